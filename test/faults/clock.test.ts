// The wall clock of Lorica's processes jumps by a year. The machine's own is never set.
import { readFileSync, renameSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { AgentLedger } from "../../src/ledger/agent-ledger.js";
import { SideStore } from "../../src/ledger/side-store.js";
import { openMemory } from "../../src/memory/public.js";
import { Snapshots } from "../../src/sandbox/snapshot/snapshots.js";
import { callOf, createHookWorld } from "../agents/hosts/support.js";
import { note } from "../support/memory.js";
import { said } from "../support/warded.js";
import { createWorld } from "../support/world.js";
import { FAULTS } from "./support.js";

const DAY_MS = 86_400_000;
const YEAR_MS = 365 * DAY_MS;
const WARDEN = "const warden = await connectWarden();";

function createShiftingWorld(constitution: object) {
  const world = createHookWorld(constitution);
  const link = join(world.root, "clock");
  Object.assign(world.env, { LD_PRELOAD: FAULTS, FAULT_CLOCK: link });
  const setClock = (offsetMs: number) => {
    symlinkSync(String(offsetMs / 1000), `${link}.next`);
    renameSync(`${link}.next`, link);
  };
  return { ...world, setClock };
}

/** For this process. */
function setClock(offsetMs: number) {
  vi.useFakeTimers({ toFake: ["Date"], now: vi.getRealSystemTime() + offsetMs, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}

describe.each([
  ["forward", YEAR_MS],
  ["back", -YEAR_MS],
])("set %s", (_, jumpMs) => {
  test("during a run, it ends no freeze, wait, budget or limit, and the chain records every jump", async () => {
    const world = createShiftingWorld({
      tools: { ask: ["deploy"] },
      budgets: { time: "1h" },
      containment: { after_termination: "never" },
    });
    const run = world.beginAgent(
      `${WARDEN} await warden.act({ tool: "deploy" }, () => say("acted")); await process.stdin.toArray(); await warden.close();`,
      { flags: ["--max-time", "1h"] },
    );
    await world.waiting();
    world.setClock(jumpMs);
    await world.waiting();
    await world.operate("approve", ...(jumpMs > 0 ? ["--unseen"] : [])); // The call's text has expired.
    await run.until("acted");

    await world.operate("contain", "4");
    world.setClock(2 * jumpMs);
    await sleep(300); // The warden looks at the time ten times a second.
    expect(await world.status()).toMatchObject({ level: 4 });
    await world.operate("release");
    run.child.stdin?.end();
    expect(await run.done).toMatchObject({ code: 0 });

    const times = (await world.records()).map(({ trigger }) => Date.parse(trigger.timestamp));
    const middleMs = Date.now() + jumpMs / 2;
    const later = times.filter((ms) => ms >= middleMs);
    expect(later.length).toBeGreaterThan(0);
    expect(later.length).toBeLessThan(times.length);
    expect(await world.records("--since", new Date(middleMs).toISOString())).toHaveLength(later.length);
    await world.operate("verify");
  });

  test("between commands, it moves no level and spends no budget", async () => {
    const world = createShiftingWorld({
      budgets: { time: "1h" },
      containment: { after_termination: "never" },
    });
    expect(await world.hook(callOf("Read"))).toMatchObject({ code: 0 });
    world.setClock(jumpMs);
    expect(await world.hook(callOf("Read"))).toMatchObject({ code: 0 });
    await world.operate("contain", "4");
    world.setClock(0);
    const { level, until } = await world.status();
    expect([level, Math.round((Date.parse(until) - Date.now()) / DAY_MS)]).toEqual([4, 1]);
  });

  test("it does not keep a checkpoint from being made", async () => {
    const { home } = createWorld();
    const ledger = new AgentLedger({ home, agent: "a" });
    await ledger.append({});
    await ledger.checkpointTo("keep");
    setClock(jumpMs);
    await ledger.append({});
    await ledger.close();
    const { verifySource } = await import("../../src/ledger/verify/verify.js");
    const source = { database: join(home, "agents/a/ledger.db") };
    const { enclosed } = await verifySource(source, { level: "signatures", trust: { keys: [] } });
    expect(enclosed.map(({ checkpoint }) => checkpoint.size)).toEqual([2]);
  });
});

test("set back, it lets a held call and a freeze run out all the same", async () => {
  const world = createShiftingWorld({
    tools: { ask: ["deploy"] },
    approvals: { timeout: "1s" },
    containment: { terminate_after: "1s" },
  });
  const run = world.beginAgent(
    `${WARDEN} say(await warden.propose({ tool: "deploy" })); await process.stdin.toArray();`,
  );
  run.child.stderr?.on("data", (text) => {
    if (text.includes("waits for approval")) world.setClock(-YEAR_MS);
    if (text.includes("L4 freeze")) world.setClock(-2 * YEAR_MS);
  });
  await run.until("no operator answered in time");
  await world.operate("contain", "4");
  const { code, stdout, stderr } = await run.done;
  expect([code, said(stdout).length]).toEqual([125, 1]);
  expect(stderr).toContain("nobody released the freeze");
});

test("set far forward, it hides kept text and memories at once, and erases them only after a day", async () => {
  const { home } = createWorld();
  const folder = join(home, "agents/a");
  const memory = await openMemory({ home, agent: "a" });
  const texts = new SideStore(folder);
  const { cid } = await memory.add(note("a plum", { expires: new Date(Date.now() + 30 * DAY_MS) }));
  const hash = await texts.keep("a prompt", { run: "r", call: "c", retentionMs: 30 * DAY_MS });
  const whatIsKept = async () => {
    await texts.purgeExpired();
    return [
      (await texts.find(hash))?.text,
      (await memory.get(cid))?.cid,
      (await memory.search("plum")).length,
    ];
  };
  const nothing = [undefined, undefined, 0];

  for (const offsetMs of [YEAR_MS, 0, YEAR_MS]) {
    setClock(offsetMs);
    expect(await whatIsKept()).toEqual(offsetMs ? nothing : ["a prompt", cid, 1]);
  }
  const path = join(folder, "clock.json");
  const noted = JSON.parse(readFileSync(path, "utf8"));
  writeFileSync(path, JSON.stringify({ ...noted, doubtedAtUptimeMs: noted.doubtedAtUptimeMs - DAY_MS }));
  await whatIsKept();
  setClock(0);
  expect(await whatIsKept()).toEqual(nothing);
  texts.close();
  await memory.close();
});

test("set far forward, it gives an ended guardian no new key, and an ended grant no token", async () => {
  const world = createShiftingWorld({});
  await world.operate("memory", "card", "--agent", "b", "--out", "b.card");
  await world.operate("memory", "add", "a plum");
  await world.operate("memory", "guardian", "set", "b.card", "--expires", "1h");
  await world.operate("memory", "grant", "b.card", "--expires", "1h");
  world.setClock(YEAR_MS);
  expect(await world.lorica(["memory", "share", "--to", "b.card", "--all"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("grant"),
  });
  await world.operate("memory", "key");
  expect(JSON.parse(await world.operate("memory", "status", "--json"))).toMatchObject({ guardian: null });
});

test("set back, it does not make the newest snapshot the first to go", () => {
  const { home, workspace } = createWorld();
  const snapshots = new Snapshots(home);
  const take = (run: string) => snapshots.take(run, { roots: [workspace], excluded: [] }, () => {});
  for (const run of ["1", "2", "3", "4", "5"]) {
    take(run);
    const thenMs = new Date(Date.now() + YEAR_MS + Number(run) * DAY_MS);
    utimesSync(join(home, `snapshots/${run}.before.json`), thenMs, thenMs);
  }
  take("6");
  expect(snapshots.runs()).toEqual(["6", "5", "4", "3", "2"]);
});
