import { expect, test } from "vitest";
import { openLedger } from "../../src/ledger/public.js";
import { createWorld } from "../support/world.js";
import { STEPS, writeChain } from "./chains.js";

test("inspect finds a record by sequence, id or URI, in a file, a database or the agent's chain", async () => {
  const world = createWorld();
  const { lines, database } = await writeChain(world, "a");
  const { id, hash } = JSON.parse(lines[2]);
  world.write("chain", lines.join("\n"));
  world.write("one", lines[2]);
  await world.lorica(["prove", "capsule://a/2", "--out", "receipt"]);
  for (const args of [
    ["chain", "--seq", "2"],
    ["--db", database, "--id", id.toUpperCase()],
    ["chain", "--uri", `capsule://sha3_${hash}`],
    ["--agent", "a", "--seq", "2"],
    ["capsule://a/2"],
    ["one"],
    ["receipt"],
  ]) {
    expect((await world.lorica(["inspect", ...args])).stdout, args.join(" ")).toMatch(
      /not verified[\s\S]*summary +step 2/,
    );
  }
  for (const [args, message] of [
    [["chain"], "more than one"],
    [["chain", "--seq", "9"], "no such record"],
    [["chain", "--seq", "x"], "whole number"],
    [["capsule://a/2#outcome/nothing"], "has no #outcome/nothing"],
    [["capsule://b/2"], "no chain yet"],
  ] as const) {
    expect(await world.lorica(["inspect", ...args])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  }
});

test("a fragment names a part exactly, and an agent's text cannot drive the terminal", async () => {
  const world = createWorld();
  await writeChain(world, "a", [
    ...STEPS,
    { outcome: { summary: "\x1b[2J\nhash 0", result: { "a/b ~": [7] } } },
  ]);
  expect((await world.lorica(["inspect", "capsule://a/1#outcome/result/big"])).stdout).toBe(
    "9007199254740993\n",
  );
  expect((await world.lorica(["inspect", "capsule://a/4"])).stdout).toContain("\\u001b[2J\\nhash 0");
  const ledger = await openLedger({ home: world.home, agent: "a" });
  const part = async (fragment: string) => (await ledger.resolve(`capsule://a/4#outcome/${fragment}`))?.value;
  expect(await part("result/a~1b%20~0/0")).toBe(7);
  for (const missing of ["side_effects/length", "constructor", "summary/0"])
    expect(await part(missing)).toBeUndefined();
  await expect(part("100%")).rejects.toMatchObject({ code: "URI_INVALID" });
  await ledger.close();
});

test("hash is the SHA3-256 of the bytes, and a folder is a usage error", async () => {
  const world = createWorld();
  const abc = "3a985da74fe225b2045c172d6bd390bd855f086e3e9d525b46bfe24511431532\n"; // From FIPS 202's examples.
  expect((await world.lorica(["hash", world.write("f", "abc")])).stdout).toBe(abc);
  expect((await world.lorica(["hash", "-"], { input: "abc" })).stdout).toBe(abc);
  for (const path of [".", "missing"])
    expect(await world.lorica(["hash", path])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("cannot read"),
    });
});
