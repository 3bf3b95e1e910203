import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { expect, test } from "vitest";
import { INITIAL_CONTAINMENT_STATE } from "../../../src/policy/containment/levels.js";
import { buildContainmentRecord } from "../../../src/warden/level/state.js";
import { buildRunRecord } from "../../../src/warden/session/records.js";
import { watch } from "../../support/confined.js";
import { createWardedWorld } from "../../support/warded.js";
import { CLI, createWorld, PROJECT } from "../../support/world.js";
import { CALL, CLOSING, OPENING } from "../exports/records.js";
import { AGENT, createWorkedWorld, exported, ledgerOf, PRIVATE, read, serveCollector } from "./support.js";

const URI = "lorica.capsule.uri";

test("a run becomes one trace that names its records, holds no payload, and is the same live and rebuilt", async () => {
  const world = await createWorkedWorld();
  const live = watch(world.start(process.execPath, [CLI, "otel", "--follow"], AGENT));
  await world.work();
  await live.until("invoke_agent clerk");
  live.child.kill("SIGINT");
  const followed = await live.done;
  expect(followed.code).toBe(0);

  const { spans, points, stdout } = await exported(world, ["--run", "last"]);
  expect(read(followed.stdout).spans).toEqual(spans);
  expect(stdout).not.toContain(PRIVATE);
  const named = (name: string) => spans.find((span) => span.name === name);
  const run = named("invoke_agent clerk");
  const [opening] = await world.records("--agent", "clerk", "--run", "last");
  expect(run).toMatchObject({ traceId: opening.id.replaceAll("-", ""), "process.exit.code": "0" });
  for (const span of spans.filter((other) => other !== run)) {
    expect(span).toMatchObject({ traceId: run.traceId, parentSpanId: run.spanId, "lorica.confined": true });
    expect(BigInt(span.startTimeUnixNano)).toBeGreaterThan(BigInt(run.startTimeUnixNano));
    expect(BigInt(span.endTimeUnixNano)).toBeLessThanOrEqual(BigInt(run.endTimeUnixNano));
  }
  expect(named("execute_tool note")).toMatchObject({
    "lorica.source": "claim",
    "lorica.rule": "tools.allow: note",
  });
  expect(named("execute_tool note")).not.toHaveProperty("status");
  expect(named("execute_tool wipe")).toMatchObject({
    status: { code: 2 },
    "error.type": "refused",
    "lorica.rule": "tools.deny: wipe",
  });
  expect(named("chat small")).toMatchObject({
    kind: 3,
    "lorica.source": "proxy",
    "gen_ai.provider.name": "anthropic",
    "gen_ai.usage.input_tokens": "100",
    "gen_ai.usage.cache_read.input_tokens": "40",
  });
  expect(points).toMatchObject([
    { name: "gen_ai.execute_tool.duration", "gen_ai.tool.name": "note", count: "1" },
    { name: "lorica.refusals", "gen_ai.tool.name": "wipe", asInt: "1" },
    { name: "lorica.refusals", "lorica.op": "connect", asInt: "1" },
    { name: "gen_ai.client.operation.duration", count: "1" },
    { name: "gen_ai.client.token.usage", "gen_ai.token.type": "input", sum: 100 },
    { name: "gen_ai.client.token.usage", "gen_ai.token.type": "output", sum: 20 },
    { name: "gen_ai.invoke_agent.duration", count: "1" },
  ]);

  const ledger = await ledgerOf(world);
  const kindAt = async (uri: string) =>
    (await ledger.resolve(`${uri}#context/environment/lorica/kind`))?.value;
  expect(await Promise.all(spans.map((span) => kindAt(span[URI])))).toEqual([
    "outcome",
    "refusal",
    "outcome",
    "activity",
    "close",
  ]);
  expect(await kindAt(named("chat small")["lorica.intent.uri"])).toBe("intent");
  // The URI alone says whose chain to look in.
  expect(JSON.parse(await world.operate("inspect", named("refusals").events[0][URI]))).toMatchObject({
    op: "connect",
  });
  expect(await world.operate("verify", "--agent", "clerk")).toContain("PASS");
});

test("a held call spans its wait, an order is a span, and a killed warden's run is cut short", async () => {
  const world = createWardedWorld({ tools: { ask: ["deploy"], allow: ["build"] } });
  world.env.LORICA_AGENT = "clerk";
  const run = world.beginAgent(`const warden = await connectWarden();
    await warden.act({ tool: "deploy" }, () => {});
    await warden.act({ tool: "build" }, () => { say("building"); return process.stdin.toArray(); });`);
  await world.waiting();
  const [held] = (await world.entries()).filter(({ kind }) => kind === "held");
  await world.operate("approve", held.call);
  await run.until("building");
  await world.operate("contain", "1");
  const meanwhile = await exported(world);
  expect(meanwhile.spans.map(({ name }) => name)).toEqual([
    "operator approve",
    "execute_tool deploy",
    "operator contain",
  ]);
  expect(meanwhile.stderr).toContain("still under way: 2 spans");
  const [, deploy, order] = meanwhile.spans;
  expect(deploy["lorica.authority"]).toBe("human_approved");
  expect(Number(BigInt(deploy.startTimeUnixNano) / 1_000_000n)).toBe(
    Date.parse(held.record.trigger.timestamp),
  );
  expect(order["lorica.level"]).toBe("1");

  const live = watch(world.start(process.execPath, [CLI, "otel", "--run", "last", "--follow"]));
  await live.until("execute_tool deploy");
  run.child.kill("SIGKILL");
  const { spans } = read((await live.done).stdout);
  expect(spans.slice(-2)).toMatchObject([
    { name: "invoke_agent clerk", "error.type": "cut_short", "lorica.unfinished": true },
    { name: "execute_tool build", "lorica.unfinished": true },
  ]);
  expect((await exported(world, ["--run", "last"])).spans).toEqual(spans);
});

test("a host's conversation needs no closing and an outcome no intent, and windows of time share no span", async () => {
  const world = createWorld();
  const ledger = await ledgerOf(world);
  const [run, asked, slow, unasked] = [randomUUID(), randomUUID(), randomUUID(), randomUUID()];
  const seal = (minute: number, fields: { kind: string; [more: string]: unknown }, rest: object) =>
    ledger.append({
      domain: fields.kind === "open" ? "lorica.run" : "lorica.gate",
      parent_id: fields.kind === "open" ? null : run,
      trigger: { timestamp: `2026-05-01T09:0${minute}:00Z` },
      context: {
        session_id: run,
        environment: { lorica: { version: 1, source: "claim", confined: false, ...fields } },
      },
      ...rest,
    });
  const call = (id: string, tool: string) => ({
    ...CALL,
    call: id,
    tool,
    host: "editor",
    hostCall: `use_${tool}`,
  });
  await seal(0, { ...OPENING, kind: "open", command: ["editor"] }, { id: run, type: "workflow" });
  await seal(1, { kind: "intent", ...call(asked, "Edit") }, { id: asked });
  await seal(2, { kind: "intent", ...call(slow, "Bash") }, { id: slow });
  await seal(
    4,
    { kind: "outcome", ...call(slow, "Bash") },
    { parent_id: slow, outcome: { status: "failure" } },
  );
  await seal(5, { kind: "outcome", ...call(unasked, "Read") }, { execution: { duration_ms: 250 } });

  const { spans } = await exported(world);
  const lengths = spans.map(
    (span) => Number(BigInt(span.endTimeUnixNano) - BigInt(span.startTimeUnixNano)) / 1e9,
  );
  expect(spans).toMatchObject([
    { "gen_ai.tool.call.id": "use_Bash", "lorica.host": "editor", "error.type": "failure" },
    { "gen_ai.tool.call.id": "use_Read", "lorica.confined": false },
    { name: "invoke_agent clerk", "lorica.unfinished": true },
    { "gen_ai.tool.call.id": "use_Edit", "lorica.unfinished": true },
  ]);
  expect(lengths).toEqual([120, 0.25, 300, 0]);
  expect(spans[2]).not.toHaveProperty("status");
  expect((await exported(world, ["--since", "2026-05-01T09:03"])).spans).toEqual(spans.slice(0, 3));
  expect((await exported(world, ["--until", "2026-05-01T09:03"])).spans).toEqual(spans.slice(3));
});

test("a server's trace links to its run, and findings and floods of refusals are counted without their paths", async () => {
  const world = createWorld();
  const ledger = await ledgerOf(world);
  const [session, of] = [{ id: randomUUID(), policy: "", confined: true }, randomUUID()];
  const told = { source: "kernel", status: "blocked", summary: PRIVATE } as const;
  const events = Array(130).fill({ op: "write", path: PRIVATE, refused: PRIVATE, at: 0, times: 2 });
  const entry = {
    standing: { ...INITIAL_CONTAINMENT_STATE, level: 5 },
    finding: { kind: "decoy-read", detail: PRIVATE },
  } as const;
  for (const draft of [
    buildRunRecord(
      session,
      { ...OPENING, kind: "run/open", program: PRIVATE, server: { name: "files", of } },
      told,
    ),
    buildRunRecord(session, { kind: "run/activity", events }, told),
    buildContainmentRecord(session, { kind: "containment", ...entry }, "kernel"),
    buildRunRecord(session, { ...CLOSING, kind: "run/close", code: 125, terminated: PRIVATE }, told),
  ])
    await ledger.append(draft);

  const { spans, points, stdout } = await exported(world);
  expect(spans).toMatchObject([
    { name: "refusals", events: expect.objectContaining({ length: 128 }), droppedEventsCount: 2 },
    { name: "finding decoy-read", "lorica.level": "5" },
    { name: "server files", "error.type": "terminated", links: [{ traceId: of.replaceAll("-", "") }] },
  ]);
  expect(points).toMatchObject([
    { name: "lorica.refusals", asInt: "260" },
    { name: "lorica.findings", "lorica.finding": "decoy-read", asInt: "1" },
  ]);
  expect(stdout).not.toContain(PRIVATE);
});

test("a library user's audited calls nest, and their values stay in the ledger", async () => {
  const world = createWorld();
  const ledger = await ledgerOf(world);
  const charge = ledger.audit(
    { type: "tool", trigger: { source: "charge" } },
    (card: string) => {
      throw new Error(card);
    },
    { values: true },
  );
  await ledger.audit({ type: "workflow", trigger: { source: "checkout", request: PRIVATE } }, async () => {
    await charge(PRIVATE).catch(() => {});
    return PRIVATE;
  })();
  await ledger.append({
    type: "chat",
    trigger: { timestamp: "1900-01-01T00:00:00Z" },
    context: { session_id: "evening" },
    reasoning: { model: `${"m".repeat(506)}😀` },
    execution: { resources_used: { tokens_in: 7, tokens_out: PRIVATE } },
    outcome: { status: "success" },
  });

  const { spans, points, stdout } = await exported(world);
  expect(spans).toMatchObject([
    {
      name: "execute_tool charge",
      "error.type": "failure",
      parentSpanId: spans[1].spanId,
      traceId: spans[1].traceId,
    },
    { name: "workflow checkout", "lorica.source": "claim", "lorica.confined": false },
    { name: `chat ${"m".repeat(506)}\ufffd`, "gen_ai.conversation.id": "evening", startTimeUnixNano: "0" },
  ]);
  expect(points.filter(({ name }) => name === "gen_ai.client.token.usage")).toMatchObject([{ sum: 7 }]);
  expect(stdout).not.toContain(PRIVATE);
});

test("a long chain goes in batches, each span once, with a bound on the metrics' series", async () => {
  const world = createWorld();
  const ledger = await ledgerOf(world);
  const tool = (index: number) => ({ type: "tool", trigger: { source: `tool${index}` } }) as const;
  // More calls are open at once than are tracked, and the first 2,100 end after all.
  const intents = await Promise.all(
    Array.from({ length: 10_050 }, (_, index) =>
      ledger.append({ ...tool(index), outcome: { status: "pending" } }),
    ),
  );
  await Promise.all(
    intents.slice(0, 2100).map(({ id, trigger }, index) =>
      ledger.append({
        ...tool(index),
        parent_id: id,
        execution: { tool_calls: [{ tool: trigger.source }] },
        outcome: { status: "success" },
      }),
    ),
  );
  const { requests, spans, points } = await exported(world);
  expect(spans).toHaveLength(10_050);
  expect(new Set(spans.map(({ spanId }) => spanId)).size).toBe(10_050);
  expect(spans.filter((span) => !span["lorica.unfinished"])).toHaveLength(2100);
  expect(requests[0].resourceSpans[0].scopeSpans[0].spans).toHaveLength(512);
  expect(points).toHaveLength(2001);
  expect(points.at(-1)).toMatchObject({ "otel.metric.overflow": true, count: "100" });
});

test("the example shows an allowed and a refused call, sends them, and verifies", async () => {
  const collector = await serveCollector();
  const result = await createWorld().exec("node", [join(PROJECT, "examples/otel.mjs"), collector.url]);
  expect(result).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/look_up_order: ok.*refund: refused.*this tool is denied.*PASS/s),
  });
  expect(collector.received.map(({ path }) => path)).toEqual(["/v1/traces", "/v1/metrics"]);
});
