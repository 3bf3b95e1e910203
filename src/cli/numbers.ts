import { LoricaError } from "../errors.js";

export function numberIn(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined;
  if (/^-?\d*\.?\d+$/.test(text.trim())) return Number(text);
  throw new LoricaError("USAGE", `${flag}: "${text}" is not a number`);
}
