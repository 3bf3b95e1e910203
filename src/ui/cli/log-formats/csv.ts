import { printable, unicodeEscape } from "../../../base/words.js";
import type { Action } from "./actions.js";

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
] as const satisfies readonly (keyof Action)[];

/** Under Excel's 32,767 even if all are quotes, which are doubled. What overflowed would start a cell unguarded. */
const CELL_CHARACTERS_MAX = 16_000;
/** A terminal keeps these for emoji and scripts, but in a cell they could hide a formula's sign. */
const STILL_INVISIBLE = /\p{Cf}|\ufe0f/gu;
/** A spreadsheet that splits at another locale's separator does not see our quotes, and starts a cell there too. */
const BEFORE_FORMULA = /(?<=^|[;|；؛])(?=[\s"]*[-=+@＝＋－＠﹦﹢﹣﹫−])/gu;

export const CSV_HEADER: string = `${COLUMNS.join(",")}\r\n`;

export function csvRow(action: Action): string {
  const values = { ...action, time: new Date(action.time).toJSON() };
  return `${COLUMNS.map((column) => cell(String(values[column] ?? ""))).join(",")}\r\n`;
}

function cell(text: string): string {
  const inert = printable(text).replace(STILL_INVISIBLE, unicodeEscape).replace(BEFORE_FORMULA, "'");
  const cut =
    inert.length > CELL_CHARACTERS_MAX ? `${inert.slice(0, CELL_CHARACTERS_MAX).toWellFormed()}…` : inert;
  return `"${cut.replaceAll('"', '""')}"`;
}
