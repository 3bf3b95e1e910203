import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createWorld, finished } from "../support/world.js";
import { verdictOf, writeChain, writerArguments } from "./chains.js";

test("8 processes with 100 appends in flight each, half killed at work, lose nothing acknowledged and never fork", async () => {
  const world = createWorld();
  const body = (rounds: number) => `const { writeSync } = await import("node:fs");
    await Promise.all(Array.from({ length: 100 }, async () => {
      for (let round = 0; round < ${rounds}; round++) {
        const { sequence, hash } = await ledger.append({ outcome: { summary: "x".repeat(2000) } });
        writeSync(1, sequence + " " + hash + "\\n");
      }
    }));
    await ledger.close();`;
  const delays = fc.sample(fc.nat(40), { seed: 5, numRuns: 4 });
  const results = await Promise.all(
    Array.from({ length: 8 }, async (_, index) => {
      const delay = delays[index];
      const writer = world.start(
        process.execPath,
        writerArguments("a", body(delay === undefined ? 5 : Number.POSITIVE_INFINITY)),
      );
      const result = finished(writer);
      if (delay === undefined) return result;
      await once(writer.stdout, "data");
      await sleep(delay);
      writer.kill("SIGKILL");
      return result;
    }),
  );

  expect(results.map(({ code, stderr }) => [code, stderr])).toEqual([
    ...Array(4).fill([null, ""]),
    ...Array(4).fill([0, ""]),
  ]);
  const acknowledged = results.flatMap(({ stdout }) => stdout.split("\n").slice(0, -1));
  const stored = new Set(
    (await writeChain(world, "a")).lines.map((line, at) => `${at} ${JSON.parse(line).hash}`),
  );
  expect(new Set(acknowledged).size).toBeGreaterThan(2000);
  expect(acknowledged.filter((each) => !stored.has(each))).toEqual([]);
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0, total_capsules: stored.size });
});
