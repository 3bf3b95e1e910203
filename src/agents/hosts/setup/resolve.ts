// Turns a profile's `instructions`, `plugins`, `memory` and `servers` into what they mean for this user.
import { basename, dirname, join } from "node:path";
import { workspaceRoot } from "../../../base/home.js";
import { namesIn, tracePath } from "../../../base/paths.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { gitFolderOfWorkTree } from "../../../sandbox/git/repository/layout.js";
import { resolveUserPath } from "../../../sandbox/profile/setup/imports.js";
import type { NamedPath, PluginPath, UserSetup } from "../../../sandbox/profile/setup/model.js";
import { SettingsFile } from "../coding/settings-file.js";
import type { ProfileDefinition } from "../profile/format.js";
import type { ProfilePaths } from "../profile/paths.js";
import { lookUp, parseName, resolveName, type Scope } from "../profile/placeholders.js";
import type { UserSettings } from "../profile/user-settings.js";
import type { UserServers } from "./servers.js";

/** In the path of `memory`, this stands for the project. */
const PROJECT = "PROJECT";

export function resolveSetup(
  { instructions = {}, plugins = [], memory, upkeep }: ProfileDefinition,
  { resolveAll }: ProfilePaths,
  user: UserSettings,
  workspace: string,
): UserSetup {
  const [notes] = resolveAll(memory);
  const resolveReal = (templates: readonly string[] | undefined): string[] =>
    resolveAll(templates).map((path) => tracePath(path).real);
  const pathsAt = (name: string): NamedPath[] => {
    const [, file = "", ...keys] = name.split(".");
    return pathsNamedIn(user.paths[file] ?? "", valuesAt(user.files[file], keys));
  };
  return {
    instructions: {
      user: resolveAll(instructions.user),
      project: instructions.project ?? [],
      inParents: instructions.parents ?? false,
      hasImports: instructions.imports ?? false,
      named: (instructions.named ?? []).flatMap(pathsAt),
    },
    plugins: plugins.flatMap(({ path, named, links, catalogue }): PluginPath[] =>
      [
        ...resolveAll(path).map((each) => ({ path: each, namedIn: each })),
        ...(named ? pathsAt(named) : []),
        ...resolveAll(links).flatMap(readLinkFiles),
      ].map((each) => ({
        ...each,
        catalogue,
      })),
    ),
    memory: notes?.replace(new RegExp(`(?<=/)${PROJECT}(?=/|$)`), () => projectName(workspace)),
    upkeep: { changes: resolveReal(upkeep?.changes), removals: resolveReal(upkeep?.removals) },
  };
}

/** `scope` may know secrets. */
export function resolveServers(
  { servers = [], server_rules: rules = {} }: ProfileDefinition,
  user: UserSettings,
  scope: Scope,
): UserServers {
  const textsAt = (name: string | undefined): string[] =>
    [name && lookUp(parseName(name), scope)].flat().filter((rule) => typeof rule === "string");
  return {
    sections: servers.flatMap((text) => {
      const name = parseName(text);
      const [section, file] = [lookUp(name, scope), user.paths[resolveName(name, scope)?.[1] ?? ""]];
      return isJsonMapping(section) && file ? { servers: withoutBuiltIns(section), file } : [];
    }),
    rules: { ask: textsAt(rules.ask), deny: textsAt(rules.deny) },
    variable(name) {
      const value = user.variable(name);
      return value === undefined ? undefined : String(value);
    },
  };
}

/** goose lists its own extensions beside the user's servers. They run inside the agent. */
function withoutBuiltIns(section: Readonly<Record<string, unknown>>): Record<string, unknown> {
  const isBuiltIn = (entry: unknown): boolean =>
    isJsonMapping(entry) && (entry.type === "builtin" || entry.type === "platform");
  return Object.fromEntries(Object.entries(section).filter(([, entry]) => !isBuiltIn(entry)));
}

/** Follows keys into a value. `*` stands for every key, and a list stands for each of its items. */
function valuesAt(value: unknown, keys: readonly string[]): unknown[] {
  if (Array.isArray(value)) return value.flatMap((item) => valuesAt(item, keys));
  const [key, ...rest] = keys;
  if (key === undefined) return [value];
  return Object.entries(isJsonMapping(value) ? value : {}).flatMap(([name, member]) =>
    key === "*" || key === name ? valuesAt(member, rest) : [],
  );
}

/**
 * The values that are paths outside the project. One without a leading `/`, `~/` or dot is left out, since
 * hosts look for it in the project or in a registry.
 */
function pathsNamedIn(namedIn: string, values: readonly unknown[]): NamedPath[] {
  return values.flatMap((value) => {
    const path = typeof value === "string" ? value.replace(/^file:\/\//, "") : "";
    if (!/^(?:~|\.{1,2})?\/[^\0]*$/.test(path)) return [];
    // A glob stands for the folder that it starts in.
    const literal = path.replace(/\/[^/]*\*.*$/s, "");
    return literal === "" ? [] : { path: resolveUserPath(literal, dirname(namedIn)), namedIn };
  });
}

/** Reads the files `FOLDER/*` + `/NAME` that link a plugin to its folder, as `{ "type": "link", "source": PATH }`. */
function readLinkFiles(pattern: string): NamedPath[] {
  const folder = dirname(dirname(pattern));
  return namesIn(folder).flatMap((name) => {
    const file = join(folder, name, basename(pattern));
    try {
      const { type, source } = new SettingsFile(file).content;
      return type === "link" ? pathsNamedIn(file, [source]) : [];
    } catch {
      return []; // The host cannot load that plugin either.
    }
  });
}

/** The path of the repository's main work tree, with a dash for each character but letters and digits. */
function projectName(workspace: string): string {
  const root = workspaceRoot(workspace);
  const gitFolder = gitFolderOfWorkTree(root);
  return (gitFolder && basename(gitFolder) === ".git" ? dirname(gitFolder) : root).replace(
    /[^A-Za-z\d]/g,
    "-",
  );
}
