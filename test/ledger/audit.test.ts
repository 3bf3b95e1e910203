import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { openLedger } from "../../src/ledger/public.js";
import { createWorld } from "../support/world.js";
import { entries, runSql, verdictOf, writeChain } from "./chains.js";

async function setUp() {
  const world = createWorld();
  const ledger = await openLedger({ home: world.home, agent: "a" });
  onTestFinished(() => ledger.close());
  return { world, ledger, records: async () => (await entries(ledger)).map(({ record }) => record) };
}

test("the intent is durable before the action runs, and the outcome is its child", async () => {
  const { world, ledger, records } = await setUp();
  const service = {
    region: "west",
    deploy: ledger.audit(
      (name: string) => ({
        type: "tool",
        trigger: { request: `deploy ${name}` },
        reasoning: { options: [{ description: "wait", rejection_reason: "the window closes" }] },
        authority: { type: "human_approved", approver: "on call" },
      }),
      async function deploy(this: { region: string }, name: string) {
        return { name, region: this.region, seen: (await verdictOf(world, "--agent", "a")).total_capsules };
      },
      { values: true },
    ),
  };
  const result = await service.deploy("web");
  expect(result).toEqual({ name: "web", region: "west", seen: 1 });
  const [intent, outcome] = await records();
  expect(intent).toMatchObject({
    trigger: { source: "deploy", request: "deploy web" },
    reasoning: { options: [{ rejection_reason: "the window closes" }] },
    authority: { approver: "on call" },
    execution: { tool_calls: [{ tool: "deploy", arguments: { args: ["web"] } }] },
    outcome: { status: "pending" },
  });
  expect(outcome).toMatchObject({
    parent_id: intent.id,
    type: "tool",
    outcome: { status: "success", result },
  });
});

test("50 calls at once are all stored, and each nested call finds its own parent and session", async () => {
  const { world, ledger, records } = await setUp();
  const inner = ledger.audit({}, (call: number) => call, { values: true });
  const outer = ledger.audit(
    (call: number) => ({ context: { session_id: `s${call}` } }),
    (call: number) => sleep(call % 7).then(() => inner(call)),
  );
  await Promise.all(Array.from({ length: 50 }, (_, call) => outer(call)));
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0, total_capsules: 200 });
  const all = await records();
  for (let call = 0; call < 50; call++) {
    const [first, nested, nestedOutcome, last] = all.filter(
      ({ context }) => context.session_id === `s${call}`,
    );
    expect([first, nested, nestedOutcome, last].map((record) => record.parent_id)).toEqual([
      null,
      first.id,
      nested.id,
      first.id,
    ]);
    expect(nestedOutcome.outcome.result).toBe(call);
  }
});

test("whatever is passed, returned or thrown reaches the caller unchanged, and makes a record that verifies", async () => {
  const { world, ledger, records } = await setUp();
  const cycle: Record<string, unknown> = {};
  cycle.self = cycle;
  const values = [
    undefined,
    new Date(),
    2n ** 70n,
    new RangeError("bad"),
    cycle,
    "\ud83d",
    Object.create(null),
    "x".repeat(9e6),
  ];
  for (const value of values) {
    expect(await ledger.audit({}, (given: unknown) => given, { values: true })(value)).toBe(value);
    await expect(ledger.audit({}, () => Promise.reject(value), { values: true })()).rejects.toBe(value);
  }
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({
    code: 0,
    total_capsules: 4 * values.length,
  });
  expect((await records())[15].outcome).toMatchObject({
    status: "failure",
    error: "bad",
    result: { name: "RangeError" },
  });
});

test("arguments, results and errors stay out of the ledger unless the caller asks", async () => {
  const { ledger, records } = await setUp();
  const echo = (text: string) => (text.endsWith("!") ? Promise.reject(new Error(text)) : text);
  await Promise.allSettled(["private", "private!"].map((text) => ledger.audit({}, echo)(text)));
  expect((await records()).map(({ outcome }) => outcome.status)).toEqual([
    "pending",
    "pending",
    "success",
    "failure",
  ]);
  expect(JSON.stringify(await records())).not.toContain("private");
});

test("with no sealed intent there is no action, and an unsealed outcome is never silent", async () => {
  const { world, ledger } = await setUp();
  const { database } = await writeChain(world, "a");
  const breakLedger = ledger.audit({}, () => {
    runSql(database, "DROP TABLE signers");
    return "done";
  });
  await expect(breakLedger()).rejects.toMatchObject({ code: "OUTCOME_UNSEALED", cause: { result: "done" } });

  rmSync(join(dirname((await writeChain(world, "b")).database), "identity.json"));
  const keyless = await openLedger({ home: world.home, agent: "b" });
  let ran = false;
  await expect(keyless.audit({}, () => (ran = true))()).rejects.toMatchObject({ code: "KEY_MISSING" });
  await keyless.close();
  expect(ran).toBe(false);
});

test("close waits for calls that nobody awaits, but not for the call that closes", async () => {
  const { world, ledger } = await setUp();
  void ledger.audit({}, () => sleep(50).then(ledger.audit({}, () => 1)))();
  await expect(ledger.audit({}, () => ledger.close())()).rejects.toMatchObject({ code: "OUTCOME_UNSEALED" });
  expect(await verdictOf(world, "--agent", "a")).toMatchObject({ code: 0, total_capsules: 5 });
});
