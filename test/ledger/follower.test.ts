import { appendFileSync, mkdirSync, renameSync, rmSync, watch, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { watchFolder } from "../../src/base/watch-folder.js";
import { AgentLedger } from "../../src/ledger/agent-ledger.js";
import { LedgerFollower, POLL_MS, type WakeReason } from "../../src/ledger/follower.js";
import { ManualClock } from "../support/manual-clock.js";
import { createWorld } from "../support/world.js";

vi.mock("node:fs", async (original) => {
  const fs = await original<typeof import("node:fs")>();
  return { ...fs, watch: vi.fn(fs.watch) };
});

/** Long enough for the watches to start and the checks that follow to end. It is a multiple of the poll. */
const UNTIL_IDLE_MS = 7 * POLL_MS;

/** Follows a stand-in ledger, whose writes and visible size the test controls separately. */
function follow() {
  const { root } = createWorld();
  const clock = new ManualClock();
  const state = { size: 0, reads: 0 };
  const ledger = {
    path: join(root, "ledger.db"),
    async size() {
      state.reads++;
      return state.size;
    },
  };
  const file = join(root, "fleet", "lease.json");
  const follower = new LedgerFollower(ledger, clock, [file]);
  const reasons: WakeReason[] = [];
  const unsubscribe = follower.subscribe((reason) => reasons.push(reason));
  onTestFinished(() => follower.close());
  return {
    clock,
    state,
    follower,
    unsubscribe,
    file,
    writeLog: () => appendFileSync(`${ledger.path}-wal`, "frame"),
    /** Advances the clock, and returns the wake-ups since the last call. */
    async after(ms: number) {
      await clock.advance(ms);
      return reasons.splice(0);
    },
  };
}

function replace(file: string) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.tmp`, "");
  renameSync(`${file}.tmp`, file);
}

test("an idle follower has one timer, which fires once a second", async () => {
  const { clock, state, after } = follow();
  await after(UNTIL_IDLE_MS);
  state.reads = 0;
  expect(await after(3 * POLL_MS)).toEqual(["poll", "poll", "poll"]);
  expect([state.reads, clock.pendingTimers]).toEqual([0, 1]);
});

test("an append wakes it within 5 ms, whichever connection made it, even if the ledger is new", async () => {
  const place = { home: createWorld().home, agent: "a" };
  const [own, other] = [new AgentLedger(place), new AgentLedger(place)];
  const clock = new ManualClock();
  const follower = new LedgerFollower(own, clock);
  const listener = vi.fn();
  follower.subscribe(listener);
  for (const writer of [other, own, other]) {
    await clock.advance(UNTIL_IDLE_MS);
    listener.mockClear();
    await writer.append({ type: "tool" });
    await clock.advance(5);
    expect(listener.mock.calls).toEqual([["ledger"]]);
  }
  follower.close();
  await Promise.all([own.close(), other.close()]);
});

test.each([20, 300, 4200])(
  "a commit that is visible only %i ms after its last write is seen within 50 ms",
  async (flushMs) => {
    const { state, writeLog, after } = follow();
    await after(UNTIL_IDLE_MS);
    writeLog();
    expect(await after(flushMs)).not.toContain("ledger");
    state.size++;
    expect((await after(50)).filter((reason) => reason !== "files")).toEqual(["ledger"]);
  },
);

test("while any other watch is busy, it finds a change that raised no event within 50 ms", async () => {
  const { state, after } = follow();
  const { root, write } = createWorld();
  const other = watchFolder(root, () => {});
  onTestFinished(() => other.close());
  await after(UNTIL_IDLE_MS);
  write(join(root, "noise"), "");
  state.size++;
  expect(await after(50)).toEqual(["files", "ledger"]);
});

test("asked to poll quickly, it has the files checked every 50 ms", async () => {
  const { follower, after } = follow();
  await after(UNTIL_IDLE_MS);
  follower.keepPollingQuickly();
  expect(await after(100)).toEqual(["files", "files"]);
});

test("a watched file wakes it at once, even if its folder is new or was replaced", async () => {
  const { file, after } = follow();
  await after(UNTIL_IDLE_MS);
  for (const _round of [1, 2]) {
    for (const _write of [1, 2]) {
      replace(file);
      expect(await after(0)).toContain("files");
    }
    replace(join(dirname(file), "other.json"));
    expect(await after(0)).toEqual([]);
    rmSync(dirname(file), { recursive: true });
    expect(await after(0)).toContain("files");
  }
});

test("it polls every 50 ms in the first second and while watches fail, and goes back to events afterwards", async () => {
  const { state, after } = follow();
  const working = vi.mocked(watch).getMockImplementation() as typeof watch;
  vi.mocked(watch).mockImplementation(() => {
    throw Object.assign(new Error("the inotify limit is reached"), { code: "ENOSPC" });
  });
  for (const waitMs of [100, UNTIL_IDLE_MS]) {
    await after(waitMs);
    state.size++;
    expect(await after(50)).toEqual(["files", "ledger"]);
  }
  vi.mocked(watch).mockImplementation(working);
  await after(UNTIL_IDLE_MS);
  expect(await after(POLL_MS)).toEqual(["poll"]);
});

test("a deadline brings the poll forward", async () => {
  const { follower, after } = follow();
  await after(UNTIL_IDLE_MS);
  for (const ms of [0, 300, Number.POSITIVE_INFINITY]) follower.pollWithin(ms);
  expect([await after(299), await after(1)]).toEqual([[], ["poll"]]);
});

test("`until` does not lose a wake-up that comes during its check", async () => {
  const { follower } = follow();
  let checks = 0;
  const result = await follower.until(async () => {
    if (++checks === 2) return "done";
    follower.wake();
    return undefined;
  });
  expect(result).toBe("done");
});

test("it stops with its last listener, and permanently once closed", async () => {
  const { clock, follower, unsubscribe, after } = follow();
  await after(UNTIL_IDLE_MS);
  unsubscribe();
  expect(clock.pendingTimers).toBe(0);
  follower.close();
  follower.subscribe(() => {});
  expect(clock.pendingTimers).toBe(0);
});
