// Parses numeric arguments. Each function throws a usage error that names the bad value.
import { LoricaError } from "../../../base/errors.js";
import type { Level } from "../../../policy/containment/levels.js";
import { LEVEL_NAMES, levelName } from "../../../record/events.js";

export function parseNumber(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^-?\d*\.?\d+$/.test(text.trim())) return Number(text);
  throw new LoricaError("USAGE", `${flag}: "${text}" is not a number`);
}

/** Also accepts grouped digits, such as 10,000 or 10_000. */
export function parseWholeNumber(what: string, text: string): number {
  if (/^(?:\d{1,13}|\d{1,3}(?:[,_]\d{3}){1,4})$/.test(text.trim())) return Number(text.replace(/[,_]/g, ""));
  throw new LoricaError("USAGE", `${what}: "${text}" is not a whole number of at most 13 digits`);
}

/** Accepts a containment level as a number (`3`), with its prefix (`L3`) or by name (`isolate`). */
export function parseLevel(text: string): Level {
  const level = LEVEL_NAMES.findIndex((name, index) =>
    [name, `${index}`, `l${index}`].includes(text.toLowerCase()),
  );
  if (level >= 0) return level as Level;
  throw new LoricaError(
    "USAGE",
    `"${text}" is not a level`,
    `the levels are ${LEVEL_NAMES.map((_, index) => levelName(index)).join(", ")}`,
  );
}
