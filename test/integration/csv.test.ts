import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { CELLS, csvOfSummaries, rowsOf } from "../ui/exports/csv.js";

test("CSV reads the same in Python, and has no formula when split at semicolons", () => {
  const csv = csvOfSummaries(Object.keys(CELLS));
  const script = `import csv, io, json, sys
text = sys.stdin.buffer.read().decode()
lines = lambda: io.StringIO(text, newline="")
print(json.dumps([list(csv.DictReader(lines(), strict=True)), list(csv.reader(lines(), delimiter=";"))]))`;
  const [rows, split] = JSON.parse(execFileSync("python3", ["-c", script], { input: csv }).toString());
  expect(rows).toEqual(rowsOf(csv));
  expect(split.flat().length).toBeGreaterThan(split.length);
  expect(split.flat().filter((cell) => /^[\s"]*[-=+@]/.test(cell.normalize("NFKC")))).toEqual([]);
});
