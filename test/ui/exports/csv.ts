import { expect } from "vitest";
import { decode } from "../../../src/record/decode.js";
import { ActionReader } from "../../../src/ui/log-formats/actions.js";
import { CSV_HEADER, csvRow } from "../../../src/ui/log-formats/csv.js";

/** A text, and the cell that it must become. */
export const CELLS = {
  "=1+1": "'=1+1",
  "+1": "'+1",
  "-1": "'-1",
  "@A1": "'@A1",
  " \u00a0\u3000=1": "' \u00a0\u3000=1",
  "＝1": "'＝1",
  "＠A1": "'＠A1",
  'a;=1; "+1|-1': "a;'=1;' \"+1|'-1",
  "\t=1": "\\t=1",
  "\r\n=1": "\\u000d\\n=1",
  "\u200d\ufeff\ufe0f=1": "\\u200d\\ufeff\\ufe0f=1",
  'a","=1': 'a","=1',
  "ls -l a=b; é 日本": "ls -l a=b; é 日本",
  ["x".repeat(40_000)]: `${"x".repeat(16_000)}…`,
};

/** Every cell of ours is quoted, and none holds a line break. */
export function rowsOf(csv: string) {
  const [header, ...lines] = csv.split("\r\n").slice(0, -1);
  const names = header.split(",");
  return lines.map((line) => {
    const cells = [...line.matchAll(/"((?:[^"]|"")*)"(?:,|$)/gy)];
    expect(cells).toHaveLength(names.length);
    return Object.fromEntries(cells.map(([, text], at) => [names[at], text.replaceAll('""', '"')]));
  });
}

export function csvOfSummaries(summaries: string[]) {
  const records = summaries.map((summary) => ({ outcome: { summary } }));
  const actions = records.flatMap((record) => new ActionReader().actionsOf(decode(record)));
  return CSV_HEADER + actions.map(csvRow).join("");
}
