// Formats actions as CSV. The agent controls much of the text, so no cell may be read as a spreadsheet
// formula.
import { printable, unicodeEscape } from "../../base/display.js";
import type { LogAction } from "./actions.js";

const COLUMNS = [
  "sequence",
  "part",
  "hash",
  "time",
  "run",
  "source",
  "confined",
  "kind",
  "action",
  "target",
  "times",
  "status",
  "summary",
  "rule",
  "approver",
  "reason",
  "call",
  "policy",
  "draft",
] as const satisfies readonly (keyof LogAction)[];

/**
 * Stays under Excel's limit of 32,767 even if every character is a quote, which is doubled. Text past that
 * limit would spill into a new cell that has no formula protection.
 */
const CELL_CHARACTERS_MAX = 16_000;
/**
 * Invisible characters that `printable` keeps for emoji and some scripts. In a cell they could hide a formula
 * sign.
 */
const STILL_INVISIBLE = /\p{Cf}|\ufe0f/gu;
/**
 * Matches where a formula could start: at the start of the cell, or after another locale's separator. A
 * spreadsheet that splits at such a separator ignores our quotes and starts a new cell there.
 */
const BEFORE_FORMULA = /(?<=^|[;|；؛])(?=[\s"]*[-=+@＝＋－＠﹦﹢﹣﹫−])/gu;

export const CSV_HEADER: string = `${COLUMNS.join(",")}\r\n`;

export function csvRow(action: LogAction): string {
  const values = { ...action, time: new Date(action.time).toJSON() };
  return `${COLUMNS.map((column) => cell(String(values[column] ?? ""))).join(",")}\r\n`;
}

function cell(text: string): string {
  const inert = printable(text).replace(STILL_INVISIBLE, unicodeEscape).replace(BEFORE_FORMULA, "'");
  const cut =
    inert.length > CELL_CHARACTERS_MAX ? `${inert.slice(0, CELL_CHARACTERS_MAX).toWellFormed()}…` : inert;
  return `"${cut.replaceAll('"', '""')}"`;
}
