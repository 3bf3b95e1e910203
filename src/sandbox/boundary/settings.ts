import { readFileSync } from "node:fs";

/** The text of a file under /proc or /sys, which this kernel may lack and a process may take with it. */
export function readSetting(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return undefined;
  }
}

/** The number after `name` in a file of "name value" or "Name: value" lines, or 0. */
export function fieldOf(text: string | undefined, name: string): number {
  // Not the m flag: a process can put a carriage return into its name.
  return Number(new RegExp(`(?:^|\\n)${name}:?\\s+(\\d+)`).exec(text ?? "")?.[1] ?? 0);
}
