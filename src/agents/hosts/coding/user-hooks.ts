// Carries the user's own hooks into the sandbox. One of them may be a safety check, so the user is told about
// any that is left out or may fail there.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative, sep } from "node:path";
import { printableShellWord } from "../../../base/display.js";
import { isWithin } from "../../../base/paths.js";
import { containsSecret } from "../../../base/secrets.js";
import { type HookSettings, isLoricaHook, withoutHandlers } from "../hooks/registration.js";
import type { HookDialect, ProfileRequest } from "../model.js";

/** Returns the hooks without those that Lorica installed, and without those that contain a secret. */
export function hooksForSandbox(
  dialect: HookDialect,
  { onNote }: ProfileRequest,
  given: unknown,
): HookSettings {
  return withoutHandlers(given, (handler, event) => {
    if (isLoricaHook(dialect, handler)) return true;
    const isSecret = containsSecret(JSON.stringify(handler));
    if (isSecret)
      onNote(`one of your ${event} hooks seems to hold a secret, and does not run in the sandbox`);
    return isSecret;
  });
}

/**
 * Returns the entries of the host's `folder` that these settings mention, so that the sandbox can show them.
 * Warns about other mentioned paths in the home folder that the sandbox will not show.
 */
export function entriesNamedIn(
  { onNote, workspace, constitution: { files } }: ProfileRequest,
  settings: unknown,
  folder: string,
): string[] {
  const text = JSON.stringify(settings)
    .replace(/\\"/g, "")
    .replace(/(?<![\w/])~(?=\/)|\$\{?HOME\b\}?/g, () => homedir());
  const named = text
    .split(homedir())
    .slice(1)
    .map((rest) => join(homedir(), /^[^\s"';|&<>()\\]*/.exec(rest)?.[0] ?? ""));
  const entries = [...new Set(named)]
    .filter((path) => existsSync(path) && path !== homedir() && path !== folder)
    .flatMap((path) => {
      const [entry = ""] = relative(folder, path).split(sep);
      if (isWithin(path, folder))
        return /^\.|\.(?:jsonl?|toml|sqlite)$|^(?:projects|sessions|file-history|plugins)$/.test(entry)
          ? []
          : entry;
      const isShown = [workspace, ...files.read, ...files.write, ...(process.env.PATH ?? "").split(":")].some(
        (place) => place && isWithin(path, place),
      );
      if (!isShown)
        onNote(
          `your hooks or status line name ${path}; if they need it, add --allow-read ${printableShellWord(path)}`,
        );
      return [];
    });
  return [...new Set(entries)];
}
