// What a profile from a file may not do, however much the user trusts it. A constitution's denials always hold,
// and a fleet's constitution is widened no further than a built-in profile could widen it.
import { join, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { minimatch } from "minimatch";
import { defaultHome } from "../../../base/home.js";
import { ancestors, isWithin, tracePath } from "../../../base/paths.js";
import { literalDeniedPaths, parseGlobEntry } from "../../../policy/constitution/denied-paths.js";
import type { Constitution } from "../../../policy/constitution/model.js";
import { isImposed } from "../../../policy/orders/governing.js";
import { SYNTAX } from "../../../sandbox/boundary/glob-search.js";
import { builtInProfiles } from "./built-in.js";
import type { Additions, ProfileDefinition } from "./format.js";
import { resolvePaths } from "./paths.js";
import { invalidProfile } from "./placeholders.js";
import { listLogins } from "./protected-files.js";

/** The keys of a tool that only declare its effects. */
const EFFECT_KEYS = ["runs", "writes", "patches", "fetches"];

/** The user's paths whose content a profile can pass to the agent. */
export interface ExposedPaths {
  /** The agent sees these as they are. */
  readonly shown: readonly string[];
  /** These are read outside the sandbox. The agent gets at most their values that are not secrets. */
  readonly read: readonly string[];
}

export function listExposedPaths(definition: ProfileDefinition): ExposedPaths {
  const { folders, resolveAll } = resolvePaths(definition);
  const inFolders = Object.entries(definition.folders ?? {}).flatMap(([name, { shown = [] }]) =>
    shown.map((entry) => join(folders[name] ?? "", entry)),
  );
  return {
    shown: [...inFolders, ...resolveAll(definition.readable)],
    read: Object.values(definition.user ?? {}).flatMap(({ path }) => resolveAll(path)),
  };
}

export function refuseWidening(
  definition: ProfileDefinition,
  constitution: Constitution,
  home: string,
): void {
  const { files } = constitution;
  const { shown, read } = listExposedPaths(definition);
  // The sandbox hides these from the agent, but `user` files are read outside it.
  const hidden = [home, defaultHome(), ...literalDeniedPaths(files.deny)];
  const denied = read.find((path) => isWithinAny(path, hidden) || matchesGlob(path, files.deny));
  if (denied) throw invalidProfile(`the profile reads ${denied}, which is hidden from the agent`);
  const logins = builtInProfiles().flatMap(listLogins);
  const unmasked = listUnmaskedFiles(definition);
  const login = unmasked.find((path) => isWithinAny(path, logins));
  if (login)
    throw invalidProfile(
      `the profile would copy the secrets in ${login}, which holds a login`,
      "remove `keep`",
    );
  if (!isImposed(home, constitution)) return;

  const builtIn = builtInProfiles().map(listExposedPaths);
  const readable = [...files.read, ...files.write, ...builtIn.flatMap((each) => each.shown)];
  const copied = builtIn.flatMap((each) => each.read);
  const [widening] = [
    ...[...shown, ...read.filter((path) => !copied.includes(path))]
      .filter((path) => !isWithinAny(path, readable))
      .map((path) => `expose ${path}`),
    ...unmasked.filter((path) => !isWithinAny(path, readable)).map((path) => `copy the secrets in ${path}`),
    ...(["instructions", "plugins", "memory", "upkeep"] as const)
      .filter((key) => definition[key] && !builtInProfiles().some((each) => hasSameSetup(definition, each)))
      .map((key) => `have its own \`${key}\``),
    ...Object.entries(definition.tools ?? {})
      .filter(([, entry]) => Object.keys(entry).some((key) => !EFFECT_KEYS.includes(key)))
      .map(([name]) => `change how the tool ${name} is judged`),
  ];
  if (widening)
    throw invalidProfile(
      `the fleet's constitution governs this agent, so a profile file cannot ${widening}`,
      "remove that from the profile, or have an operator allow it in the fleet's constitution",
    );
}

/** True if both profiles carry in the same files of the user's. */
function hasSameSetup(first: ProfileDefinition, second: ProfileDefinition): boolean {
  const keys = ["folders", "user", "instructions", "plugins", "memory", "upkeep"] as const;
  return keys.every((key) => isDeepStrictEqual(first[key], second[key]));
}

/** The user's files from which `keep` can copy secrets. */
function listUnmaskedFiles(definition: ProfileDefinition): string[] {
  const { resolveAll } = resolvePaths(definition);
  return listAdditions(definition)
    .flatMap(({ files = {} }) => Object.values(files))
    .flatMap(({ from, keep }) => (from && keep ? resolveAll(definition.user?.[from]?.path) : []));
}

/** Every part of a profile that can add to a run, whatever its conditions. */
export function listAdditions(definition: ProfileDefinition): Additions[] {
  const { models = [], unattended = {}, cases = [] } = definition;
  return [definition, ...models, unattended, ...cases];
}

function matchesGlob(path: string, denied: readonly string[]): boolean {
  const steps = [path, tracePath(path).real].flatMap((each) => [each, ...ancestors(each)]);
  return denied
    .flatMap((entry) => parseGlobEntry(entry) ?? [])
    .some(({ folder, pattern }) =>
      steps.some((step) => isWithin(step, folder) && minimatch(relative(folder, step), pattern, SYNTAX)),
    );
}

function isWithinAny(path: string, folders: readonly string[]): boolean {
  return folders.some((folder) => isWithin(tracePath(path).real, tracePath(folder).real));
}
