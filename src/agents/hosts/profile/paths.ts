// Works out the paths that a profile names. They depend only on the user's home folder and variables, and
// never on the workspace, because an agent could otherwise choose which of the user's files is read.
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { ProfileDefinition } from "./format.js";
import { fillText, invalidProfile, listOf, type Scope, valueAt } from "./placeholders.js";

const XDG_FOLDERS = { config: ".config", data: ".local/share", state: ".local/state", cache: ".cache" };

export const XDG_NAMES = Object.keys(XDG_FOLDERS);

export interface ProfilePaths {
  /** Knows `home`, `env`, `xdg` and `folders`. */
  readonly scope: Scope;
  /** The path of each folder, by its name. */
  readonly folders: Readonly<Record<string, string>>;
  /** Returns each of the paths that has a value, in order. */
  resolveAll(templates: string | readonly string[] | undefined): string[];
}

export function resolvePaths({ folders: definitions = {} }: ProfileDefinition): ProfilePaths {
  const folders: Record<string, string> = {};
  const xdg = Object.fromEntries(
    Object.entries(XDG_FOLDERS).map(([name, usual]) => [
      name,
      process.env[`XDG_${name.toUpperCase()}_HOME`] || join(homedir(), usual),
    ]),
  );
  const values = { home: homedir(), xdg, folders };
  const scope: Scope = (name) => (name[0] === "env" ? process.env[name[1] ?? ""] : valueAt(values, name));
  const resolveAll: ProfilePaths["resolveAll"] = (templates) =>
    listOf(templates).flatMap((template) => fillPath(template, scope) ?? []);
  for (const [name, { path }] of Object.entries(definitions)) {
    const [first] = resolveAll(path);
    if (!first) throw invalidProfile(`the folder ${name} has no path`, "end its list with the usual path");
    folders[name] = first;
  }
  return { scope, folders, resolveAll };
}

export function fillPath(template: string, scope: Scope): string | undefined {
  const path = fillText(template, scope);
  return path && resolve(path.replace(/^~(?=\/|$)/, () => homedir()));
}
