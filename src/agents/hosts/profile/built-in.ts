// The built-in profiles. Their sources are the YAML files in profiles/. The build checks them and stores them
// as JSON, so that a run loads no YAML parser, and a run without a profile reads only their programs' names.
import { readFileSync } from "node:fs";
import { builtFile } from "../../../base/installation.js";
import type { ProfileDefinition } from "./format.js";

export const PROGRAMS_FILE = builtFile("profiles/programs.json");
export const DEFINITIONS_FILE = builtFile("profiles/definitions.json");

let programs: Readonly<Record<string, readonly string[]>> | undefined;
let definitions: readonly ProfileDefinition[] | undefined;

/** The names of the programs that each built-in profile is for, by the profile's name. */
export function builtInPrograms(): Readonly<Record<string, readonly string[]>> {
  programs ??= JSON.parse(readFileSync(PROGRAMS_FILE, "utf8")) as Record<string, string[]>;
  return programs;
}

export function builtInNames(): string[] {
  return Object.keys(builtInPrograms());
}

export function builtInProfiles(): readonly ProfileDefinition[] {
  definitions ??= JSON.parse(readFileSync(DEFINITIONS_FILE, "utf8")) as ProfileDefinition[];
  return definitions;
}

export function findBuiltInProfile(name: string): ProfileDefinition | undefined {
  return builtInProfiles().find(({ profile }) => profile === name);
}

/** Returns the program that a word of a command names, without its folder, scope, version or extension. */
export function programNamedBy(word: string): string {
  return word.replace(/^.*\//s, "").replace(/(?:@|==).*$|\.(?:exe|[cm]?js)$/s, "");
}
