// The parts of a session that depend on time, in this process and on a manual clock. No test here needs a sandbox.

import { writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { Duplex, PassThrough } from "node:stream";
import Database from "libsql";
import { describe, expect, onTestFinished, test } from "vitest";
import {
  membershipPath,
  readClocks,
  writeLease,
  writeSyncState,
} from "../../src/policy/orders/fleet-files.js";
import { decode } from "../../src/record/decode.js";
import { LeakScanner } from "../../src/sandbox/egress/leaks.js";
import { heartbeatAnswer, UPLINK_ADDRESS } from "../../src/warden/client/protocol.js";
import { Recorder } from "../../src/warden/confined/recorder.js";
import { SandboxEndpoints } from "../../src/warden/endpoints/sandbox-endpoints.js";
import { openSession } from "../../src/warden/session/open.js";
import { eventually } from "../support/confined.js";
import { ManualClock } from "../support/manual-clock.js";
import { createWardedWorld, serve } from "../support/warded.js";

/** After this long the session relies on file events, with only its slow poll behind them. */
const UNTIL_IDLE_MS = 7000;

async function open(constitution: object = {}) {
  const world = createWardedWorld(constitution);
  const clock = new ManualClock();
  const spec = { home: world.home, agent: "a", flags: { policy: world.policy } };
  const session = await openSession({ spec, command: ["test"], clock, onNote: () => {} });
  onTestFinished(() => session.close());
  const { gate, ledger } = session.services;
  const operate = (...args: string[]) => world.operate(...args, "--agent", "a");

  async function events() {
    const all = [];
    for await (const { record } of ledger.read()) all.push(decode(record));
    return all;
  }

  return {
    clock,
    session,
    operate,
    events,
    propose: (tool: string, signal?: AbortSignal) =>
      gate.admit({ source: "claim", tool, arguments: {}, signal }),
    /** Resolves to the id of the call that is held. */
    held: () =>
      eventually(async () => {
        const held = (await events()).find(({ kind }) => kind === "gate/held");
        expect(held).toBeDefined();
        return held?.record.id as string;
      }),
    /** Runs a command that waits for the session to confirm it, and advances the clock only once it is sealed. */
    async order(advanceMs: number, ...args: string[]) {
      const size = await ledger.size();
      const done = operate(...args);
      await eventually(async () => expect(await ledger.size()).toBeGreaterThan(size));
      await clock.advance(advanceMs);
      await done;
    },
    /** Ends the run, and checks what other processes then find in the ledger. */
    async expectStanding(level: number, findings: string[]) {
      await clock.advance(0);
      const found = (await events()).flatMap(
        (event) => (event.kind === "containment" && event.finding?.kind) || [],
      );
      await session.end({ code: 0 });
      expect({ level: JSON.parse(await operate("status", "--json")).level, findings: found }).toEqual({
        level,
        findings,
      });
      await operate("verify");
      expect(clock.pendingTimers).toBe(0);
    },
  };
}

test("the policy is frozen, and a session has one timer", async () => {
  const { session, clock } = await open({ tools: { allow: ["read"] } });
  await session.services.gateway();
  expect(Object.isFrozen(session.services.spec.constitution.tools.allow)).toBe(true);
  expect(clock.pendingTimers).toBe(1);
});

test("a cut tail ends the run even if the warden appends before it looks", async () => {
  const { session, clock, propose } = await open();
  await propose("forbidden");
  await clock.advance(UNTIL_IDLE_MS);
  new Database(session.services.ledger.path).exec("DELETE FROM records WHERE sequence > 0");
  await propose("forbidden");
  await propose("forbidden");
  await clock.advance(1000);
  expect(await session.aborted).toMatchObject({
    code: 125,
    error: expect.stringContaining("is gone or changed"),
  });
});

test("a cut that an append covered is found even if the run ends at once", async () => {
  const { session, propose } = await open();
  await propose("forbidden");
  new Database(session.services.ledger.path).exec("DELETE FROM records WHERE sequence > 0");
  await propose("forbidden");
  await propose("forbidden");
  await session.close();
  expect(await session.aborted).toMatchObject({
    code: 125,
    error: expect.stringContaining("is gone or changed"),
  });
});

test("a cut is also found in a record that was appended conditionally, as a change of level is", async () => {
  const { session, clock } = await open();
  const { ledger } = session.services;
  await ledger.appendAfterNewest("example", () => ({ type: "system", domain: "example" }));
  new Database(ledger.path).exec(`DELETE FROM records WHERE sequence = ${(await ledger.size()) - 1}`);
  await clock.advance(1000);
  expect(await session.aborted).toMatchObject({
    code: 125,
    error: expect.stringContaining("is gone or changed"),
  });
});

test("a cut tail ends the run within 50 ms", async () => {
  const { session, clock, propose } = await open();
  await propose("forbidden");
  await clock.advance(UNTIL_IDLE_MS);
  new Database(session.services.ledger.path).exec("DELETE FROM records WHERE sequence > 0");
  await clock.advance(50);
  expect(await session.aborted).toMatchObject({
    code: 125,
    error: expect.stringContaining("no longer verifies"),
  });
});

describe("the level", () => {
  test("follows an order within 50 ms, between two polls", async () => {
    const { session, clock, order } = await open();
    await clock.advance(UNTIL_IDLE_MS);
    await order(50, "contain", "4");
    expect(session.levels.level).toBe(4);
  });

  test("follows a fleet's hold with no time passing, even if the machine joins during the run", async () => {
    const { session, clock } = await open();
    const { home } = session.services.spec;
    await clock.advance(UNTIL_IDLE_MS);
    writeSyncState(home, { pid: process.pid }); // Otherwise the session would start a sync process.
    writeFileSync(membershipPath(home, "warden"), "{}");
    for (const level of [4, 0]) {
      const order = { serial: 1, statement: { act: "hold", target: "*", level, who: "ops", reason: "" } };
      writeLease(home, {
        warden: "w",
        grantor: "",
        orders: [order as never],
        unvouched: [],
        asked: readClocks(),
        lastsMs: 60_000,
      });
      await clock.advance(0);
      expect(session.levels.level).toBe(level);
    }
  });

  test("decays from L1 while the run goes on, and the operator is notified of both", async () => {
    const notices: unknown[] = [];
    const hook = await serve(async (request, response) => {
      notices.push(JSON.parse((await request.toArray()).join("")));
      response.end();
    });
    const { session, clock, expectStanding } = await open({
      containment: { quiet: "2500ms" },
      approvals: { webhook: hook.url },
    });
    session.levels.report("decoy-read", "a decoy was opened", "kernel");
    await eventually(() => expect(notices).toHaveLength(1));
    await clock.advance(2499);
    expect(session.levels.level).toBe(1);
    await clock.advance(1);
    await expectStanding(0, ["decoy-read"]);
    expect(notices).toMatchObject([
      { event: "level", level: 1, cause: expect.stringContaining("decoy-read") },
      { level: 0 },
    ]);
  });

  test("goes from L4 to L5 at the moment when nobody has released it in time", async () => {
    const { session, clock, expectStanding } = await open({ containment: { terminate_after: "90500ms" } });
    session.levels.report("escape-attempt", "the system call finit_module", "kernel");
    await clock.advance(90_499);
    expect(session.levels.level).toBe(4);
    await clock.advance(1);
    expect(await session.aborted).toEqual({ code: 125, terminated: "nobody released the freeze in time" });
    await expectStanding(5, ["escape-attempt"]);
  });

  test("rises to L1 and then L2 when the agent hammers the gate", async () => {
    const { session, clock, propose, expectStanding } = await open();
    const levels = [];
    for (const _round of [1, 2]) {
      for (let call = 0; call < 20; call++) await propose("forbidden");
      await clock.advance(1100);
      levels.push(session.levels.level);
    }
    expect(levels).toEqual([1, 2]);
    await expectStanding(2, ["hammering", "hammering"]);
  });
});

describe("a held call", () => {
  const ASK = { tools: { ask: ["deploy"] }, approvals: { timeout: "30500ms" } };

  test("passes within 50 ms of its approval, between two polls", async () => {
    const { clock, propose, held, order } = await open(ASK);
    const verdict = propose("deploy");
    const id = await held();
    await clock.advance(UNTIL_IDLE_MS);
    await order(50, "approve", id.slice(0, 8));
    expect(await verdict).toHaveProperty("finish");
  });

  test("is denied at the moment when it expires", async () => {
    const { clock, propose, held, events } = await open(ASK);
    const verdict = propose("deploy");
    await held();
    await clock.advance(30_499);
    expect((await events()).at(-1)?.kind).toBe("gate/held");
    await clock.advance(1);
    expect(await verdict).toMatchObject({ reason: "no operator answered in time" });
  });

  test.each([
    ["its caller gives up", "the caller stopped waiting for an answer"],
    ["the run ends", "the caller stopped waiting for an answer"],
    ["the agent is isolated", "this agent was contained meanwhile"],
  ])("is denied with no time passing when %s", async (cause, reason) => {
    const { session, propose, held } = await open(ASK);
    const caller = new AbortController();
    const verdict = propose("deploy", caller.signal);
    await held();
    if (cause === "its caller gives up") caller.abort();
    else if (cause === "the run ends") await session.end({ code: 0 });
    else session.levels.report("decoy-sent", "a decoy credential in a call", "proxy");
    expect(await verdict).toMatchObject({ reason });
  });
});

test("the time budget runs out on the session's clock", async () => {
  const { clock, propose } = await open({ tools: { allow: ["*"] }, budgets: { time: "1m" } });
  await clock.advance(59_999);
  expect(await propose("read")).toHaveProperty("finish");
  await clock.advance(1);
  expect(await propose("read")).toMatchObject({ rule: "budgets.time" });
});

test.each([
  [false, 500],
  [true, 100],
])("an event is sealed on time (watched closely: %s, after %i ms)", async (isWatched, ms) => {
  const { session, clock, events } = await open();
  new Recorder(session.run, clock, () => {}).add({ op: "decoy", path: "/decoy" }, isWatched);
  await clock.advance(ms - 1);
  expect((await events()).at(-1)?.kind).toBe("run/open");
  await clock.advance(1);
  expect((await events()).at(-1)?.kind).toBe("run/activity");
});

describe("heartbeats", () => {
  /** Connects an agent to the uplink. It answers the challenge that `choose` picks among those that it has had. */
  async function openWithAgent(choose: (nonces: string[]) => string | undefined) {
    const opened = await open({ containment: { heartbeat: "1500ms" } });
    const { session, clock } = opened;
    const endpoints = new SandboxEndpoints({
      services: session.services,
      run: session.run,
      levels: session.levels,
      clock,
      leaks: new LeakScanner(undefined, () => {}),
      sandbox: { sync: async () => {} },
      detector: { declarations: undefined, hasConnected: false },
      interpretHook: undefined,
      onConversation: () => {},
      isRecordBehind: () => false,
    });
    await endpoints.open([], undefined as never, undefined as never); // Only routes use the other two.
    const [toWarden, toAgent] = [new PassThrough(), new PassThrough()];
    const nonces: string[] = [];
    createInterface(toAgent).on("line", (line) => {
      const challenge = JSON.parse(line).nonce;
      if (challenge) nonces.push(challenge);
      const nonce = challenge && choose(nonces);
      const answer = heartbeatAnswer(nonce, session.run.identity.policy);
      if (nonce) toWarden.write(`${JSON.stringify({ type: "heartbeat", nonce, answer })}\n`);
    });
    endpoints.handlers.get(UPLINK_ADDRESS)?.(
      Duplex.from({ readable: toWarden, writable: toAgent }) as Socket,
    );
    await eventually(() => expect(nonces).toHaveLength(1));
    return { ...opened, endpoints, nonces };
  }

  test("keep an agent at L0, through a freeze that is longer than their interval", async () => {
    let isFrozen = false;
    const { clock, order, endpoints, nonces, expectStanding } = await openWithAgent((all) =>
      isFrozen ? undefined : all.at(-1),
    );
    await clock.advance(3500);
    await order(50, "contain", "4");
    isFrozen = true;
    await clock.advance(3200);
    await order(50, "release");
    isFrozen = false;
    await clock.advance(3500);
    expect(nonces).toHaveLength(5);
    await endpoints.close();
    await expectStanding(0, []);
  });

  test.each([
    ["never answers", () => undefined, 1500],
    ["replays an old answer", (all: string[]) => all[0], 3000],
  ])("terminate an agent that %s", async (_, choose, ms) => {
    const { session, clock, endpoints, expectStanding } = await openWithAgent(choose);
    await clock.advance(ms - 1);
    expect(session.levels.level).toBe(0);
    await clock.advance(1);
    expect((await session.aborted).code).toBe(125);
    await endpoints.close();
    await expectStanding(5, ["heartbeat"]);
  });
});
