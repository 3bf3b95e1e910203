import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TrackRecordCounter } from "../../../src/agents/loop/track-record.js";
import { AgentLedger } from "../../../src/ledger/agent-ledger.js";
import { makeReceipt } from "../../../src/ledger/verify/receipts.js";
import { completion } from "../../schema/scripted-server.js";
import { call, createAgentWorld, finish, TOKENS } from "../../support/agent.js";
import { CALL } from "../../ui/exports/records.js";

const deploy = (replicas: number) => call("deploy", { replicas });

async function createCareer() {
  const world = createAgentWorld({
    tools: {
      rules:
        "forbid (principal, action, resource) when { context.args has replicas && context.args.replicas > 70 };",
    },
  });
  const { agent } = await world.open([
    deploy(99),
    deploy(60),
    deploy(2),
    finish(),
    completion('{"rule": null, "limit": null}'),
    finish(),
  ]);
  await agent.do("one", { check: () => world.deployed.length > 0, reward: 7 * TOKENS });
  await agent.do("two");
  await agent.close();
  return world;
}

test("metrics come from the chain and the vault", async () => {
  const world = await createCareer();
  await world.operate("agent", "rules", "budget", "15");
  await world.operate(
    "agent",
    "rules",
    "add",
    "A call of deploy is fine when replicas < 70.",
    "--agent",
    "b",
  );
  const metrics = await world.json("agent", "metrics", "--against", "b");
  expect(metrics).toMatchObject({
    id: expect.stringMatching(/^did:key:/),
    completion: 1 / 2,
    svr: 1 / 3,
    roc: (7 - 5) / 1,
    tbr: 0,
    rule_compliance: 1,
    owner_interventions: 1,
    rule_updates: 1,
    karma: [],
    drift: null,
    eps: { jaccard: 8 / 10, embedding: null },
  });
  expect(metrics.vtcr).toBeCloseTo(13 / 9);
  expect(metrics.age_days).toBeLessThan(0.01);
  expect(await world.operate("agent", "metrics")).toContain("33.3% (1 of 3 actions refused)");
  expect(await world.refusal("agent", "metrics", "--agent", "nobody")).toContain("has no records");
});

test("drift is 0 for the same mix of tools, and 1 for none in common", () => {
  const driftOf = (tools: string) => {
    const tally = new TrackRecordCounter();
    for (const tool of tools)
      tally.add({
        domain: "lorica.gate",
        trigger: { timestamp: "2026-05-01T09:00:00Z" },
        context: { environment: { lorica: { version: 1, kind: "intent", ...CALL, call: "c", tool } } },
      } as never);
    return tally.drift;
  };
  expect(
    ["ab".repeat(10), "a".repeat(10) + "b".repeat(10), "c".repeat(50) + "ab".repeat(100)].map(driftOf),
  ).toEqual([0, 1, 0]);
});

test("a card is checked by anyone, and a boast fails against the chain", async () => {
  const world = await createCareer();
  await world.operate("keys", "rotate");
  await world.operate("export", "--out", "early.jsonl");
  await world.operate("agent", "card", "--out", "a.card");
  const text = readFileSync(join(world.workspace, "a.card"), "utf8");
  const statement = JSON.parse(JSON.parse(text).record).context.environment.lorica;
  const ledger = new AgentLedger({ home: world.home, agent: "a" });
  const track_record = { ...statement.track_record, actions: { proposed: 3, refused: 0 } };
  const lorica = { ...statement, covers: statement.covers + 1, track_record };
  const { sequence } = await ledger.append({ domain: "lorica.card", context: { environment: { lorica } } });
  await ledger.close();
  world.write("boast.card", JSON.stringify(await makeReceipt({ home: world.home, agent: "a" }, sequence)));
  world.write("edited.card", text.replace('\\"refused\\":1', '\\"refused\\":0'));
  world.write("saved.card", `\ufeff${text.replaceAll("\n", "\r\n")}`);
  await world.operate("export", "--out", "a.jsonl");

  const check = (...args: string[]) =>
    world.lorica(["agent", "card", "--verify", ...args], {
      env: { LORICA_HOME: join(world.root, "auditor") },
    });
  const { id } = await world.json("agent", "metrics");
  expect(JSON.parse((await check("saved.card", "--chain", "a.jsonl", "--json")).stdout)).toMatchObject({
    id,
    recomputed: true,
    track_record: { tasks: { verified: 1 } },
  });
  expect(await check("boast.card")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("These figures are self-reported"),
  });
  expect(await check("boast.card", "--chain", "a.jsonl")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("a different track record"),
  });
  expect(await check("a.card", "--chain", "early.jsonl")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("up to the card"),
  });
  expect((await check("edited.card")).code).toBe(1);
  expect(await check("a.jsonl")).toMatchObject({ code: 2, stderr: expect.stringContaining("is not a card") });
});
