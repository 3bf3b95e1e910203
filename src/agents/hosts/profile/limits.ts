// What a profile from a file may not do, however much the user trusts it. A constitution's denials always hold,
// and a fleet's constitution is widened no further than a built-in profile could widen it.
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { defaultHome } from "../../../base/home.js";
import { isWithin, tracePath } from "../../../base/paths.js";
import { literalDeniedPaths } from "../../../policy/constitution/denied-paths.js";
import type { Constitution } from "../../../policy/constitution/model.js";
import { isImposed } from "../../../policy/orders/governing.js";
import { builtInProfiles } from "./built-in.js";
import type { ProfileDefinition } from "./format.js";
import { resolvePaths } from "./paths.js";
import { invalidProfile } from "./placeholders.js";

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
  const denied = read.find((path) => isWithinAny(path, hidden));
  if (denied) throw invalidProfile(`the profile reads ${denied}, which is hidden from the agent`);
  if (!isImposed(home, constitution)) return;

  const builtIn = builtInProfiles().map(listExposedPaths);
  const readable = [...files.read, ...files.write, ...builtIn.flatMap((each) => each.shown)];
  const copied = builtIn.flatMap((each) => each.read);
  const [widening] = [
    ...[...shown, ...read.filter((path) => !copied.includes(path))]
      .filter((path) => !isWithinAny(path, readable))
      .map((path) => `expose ${path}`),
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

function isWithinAny(path: string, folders: readonly string[]): boolean {
  return folders.some((folder) => isWithin(tracePath(path).real, tracePath(folder).real));
}
