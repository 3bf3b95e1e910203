// Reads the user's own files and variables for a profile. This happens outside the sandbox, and the values
// include secrets, so only `withoutKnownSecrets` and `withoutSecrets` may pass them on to the agent.
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { type HostSettings, SettingsFile } from "../coding/settings-file.js";
import { formatOf, loadFormat } from "./documents.js";
import type { ProfileDefinition } from "./format.js";
import type { ProfilePaths } from "./paths.js";
import { valueAt } from "./placeholders.js";

/** A shorter key, such as `x` for a local server, would match ordinary settings. */
const SECRET_LENGTH_MIN = 8;

export interface UserSettings {
  /** The content of each file under `user`, by its name. A missing file is empty. */
  readonly files: Readonly<Record<string, HostSettings>>;
  readonly paths: Readonly<Record<string, string>>;
  /** Returns a variable as the program would see it outside the sandbox. */
  variable(name: string): unknown;
}

export async function readUserSettings(
  { user = {}, environment = ["env"] }: ProfileDefinition,
  { resolveAll }: ProfilePaths,
): Promise<UserSettings> {
  const files: Record<string, HostSettings> = {};
  const paths: Record<string, string> = {};
  for (const [name, entry] of Object.entries(user)) {
    // A variable that selects another place also keeps the program from reading the usual one.
    const candidates = resolveAll(entry.path);
    const path = candidates.find(
      (each) => dirname(each) === dirname(candidates[0] ?? "") && existsSync(each),
    );
    files[name] = {};
    if (!path) continue;
    const { parse } = await loadFormat(entry.format ?? formatOf(path) ?? "json");
    files[name] = new SettingsFile(path, parse).content;
    paths[name] = path;
  }
  const places = environment.map((place) =>
    place === "env" ? { ...process.env } : valueAt({ user: files }, place.split(".")),
  );
  const variable = (name: string): unknown =>
    places.map((place) => valueAt(place, [name])).find((value) => value !== undefined && value !== "");
  return { files, paths, variable };
}

/** Returns a copy without any text that contains one of `secrets`, whatever its name or look. */
export function withoutKnownSecrets(value: unknown, secrets: readonly string[]): unknown {
  if (typeof value === "string")
    return secrets.some((secret) => secret.length >= SECRET_LENGTH_MIN && value.includes(secret))
      ? undefined
      : value;
  if (Array.isArray(value))
    return value.flatMap((item) => [withoutKnownSecrets(item, secrets)].filter(isDefined));
  if (!isJsonMapping(value) || value instanceof Date) return value;
  const members = Object.entries(value).map(([name, member]) => [name, withoutKnownSecrets(member, secrets)]);
  return Object.fromEntries(members.filter(([, member]) => isDefined(member)));
}

function isDefined(value: unknown): boolean {
  return value !== undefined;
}
