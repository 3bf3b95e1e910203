import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { RunOutput } from "../../src/ledger/run-output.js";
import { createWorld } from "../support/world.js";

const MIB = 1 << 20;

test("the file ends with the latest output at every moment, and accounts for every byte", () => {
  const output = new RunOutput(createWorld().home, { run: "r", retentionMs: 1000 }, expect.unreachable);
  let total = 0;
  function expectEnd(end: string) {
    const kept = readFileSync(output.path, "latin1");
    const [notice = "", omitted = 0] = /\nlorica: (\d+) bytes of output are left out here\n/.exec(kept) ?? [];
    expect([kept.slice(-end.length), kept.length - notice.length + Number(omitted)]).toEqual([end, total]);
    return kept.length - notice.length;
  }
  for (const [index, size] of [14 * MIB, 1.5 * MIB, MIB, 2 * MIB, 10, 5 * MIB, MIB].entries()) {
    const chunk = Buffer.from(`end ${index}`.padStart(size));
    output.add(chunk);
    total += size;
    expect(expectEnd(`end ${index}`)).toBeLessThanOrEqual(18 * MIB);
  }
  output.close();
  expect(expectEnd("end 6")).toBe(16 * MIB);
});
