import { LoricaError } from "../../base/errors.js";

export function numberIn(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^-?\d*\.?\d+$/.test(text.trim())) return Number(text);
  throw new LoricaError("USAGE", `${flag}: "${text}" is not a number`);
}

/** Also as people group its digits: 10,000 or 10_000. */
export function wholeNumberIn(what: string, text: string): number {
  if (/^(?:\d{1,13}|\d{1,3}(?:[,_]\d{3}){1,4})$/.test(text.trim())) return Number(text.replace(/[,_]/g, ""));
  throw new LoricaError("USAGE", `${what}: "${text}" is not a whole number of at most 13 digits`);
}
