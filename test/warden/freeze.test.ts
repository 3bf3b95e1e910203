import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { canFreezeByCgroup } from "../../src/sandbox/launcher/limits.js";
import { eventually, PTY, watch } from "../support/confined.js";
import { createWardedWorld, RESTLESS, type WardedWorld, WITHOUT_CGROUPS } from "../support/warded.js";
import { CLI, PROJECT } from "../support/world.js";

const TRACERS = join(PROJECT, "build/test-tracers");

function counters(world: WardedWorld) {
  const bytes = readFileSync(join(world.workspace, "counters"));
  return [0, 8, 16, 24].map((offset) => bytes.readBigUInt64LE(offset));
}

async function expectStill(world: WardedWorld, ms = 700) {
  const before = counters(world);
  await sleep(ms);
  expect(counters(world)).toEqual(before);
}

async function expectAllRunning(world: WardedWorld) {
  const before = counters(world);
  await eventually(() =>
    expect(counters(world).filter((count, index) => count <= before[index])).toEqual([]),
  );
}

describe.each([
  // Under root, which CI is, a machine without cgroup v2 fails here.
  ["as this machine allows", [], process.getuid?.() === 0 || canFreezeByCgroup() ? "cgroup" : "ptrace"],
  ["without a cgroup", WITHOUT_CGROUPS, "ptrace"],
])("a freeze, %s,", (_, wrapper, freezer) => {
  async function begin(...command: string[]) {
    const world = createWardedWorld();
    const [program, ...args] = [
      ...wrapper,
      process.execPath,
      CLI,
      "run",
      "--allow-read",
      RESTLESS,
      "--allow-read",
      TRACERS,
      "--",
      ...command,
    ];
    const run = watch(world.start(program, args));
    await run.until("ready");
    expect((await world.entries())[0].sandbox.freezer).toBe(freezer);
    return { world, run };
  }

  test("holds against fork loops and a SIGCONT timer, and resumes, again and again", async () => {
    const { world, run } = await begin(RESTLESS);
    for (const _round of [1, 2, 3]) {
      await expectAllRunning(world);
      await world.operate("contain", "freeze");
      await expectStill(world);
      await world.operate("release");
    }
    await expectAllRunning(world);
    run.child.stdin?.end();
    expect(await run.done).toMatchObject({ code: 0, stdout: "ready\nwent on\n" });
  });

  test("stops debuggers with their debuggees, and all go on afterwards", async () => {
    const { world, run } = await begin(TRACERS, "debug");
    for (const _round of [1, 2, 3]) {
      await expectAllRunning(world);
      await world.operate("contain", "freeze");
      await expectStill(world, 400);
      await world.operate("release");
    }
    await expectAllRunning(world);
    expect((await world.status()).level).toBe(0);
    await world.operate("contain", "4");
    await world.operate("contain", "5");
    expect(await run.done).toMatchObject({ code: 125, stdout: "ready\n" });
  });

  test("holds against tracers that trace each other, or have themselves killed", async () => {
    const { world, run } = await begin(TRACERS, "resist");
    await expectAllRunning(world);
    await world.operate("contain", "freeze");
    await expectStill(world, 1800);
    await world.operate("release");
    run.child.stdin?.end();
    expect((await run.done).code).toBe(0);
  });

  test("by Ctrl-Z stops a debuggee too, and its debugger does not notice", async () => {
    const world = createWardedWorld();
    const run = `${process.execPath} ${CLI} run --allow-read ${TRACERS} -- ${TRACERS} debug\r`;
    const session = watch(world.start(PTY, [...wrapper, "bash", "--norc", "-i"], { env: { TERM: "dumb" } }));
    session.child.stdin?.write(run);
    await session.until("ready");
    await expectAllRunning(world);
    session.child.stdin?.write("\x1a");
    await session.until("Stopped");
    await eventually(() => expectStill(world, 400));
    session.child.stdin?.write("fg; echo ended $((6 * 7))\r");
    await expectAllRunning(world);
    await expectAllRunning(world);
    expect(session.output()).not.toContain("the debugger saw");
    // Wait for the warden to exit, or it would still be writing while the test's folder is removed.
    session.child.stdin?.write("\x04");
    await session.until("ended 42");
  });

  test("catches the caller of a severe call before its next instruction", async () => {
    const { world, run } = await begin(RESTLESS, "severe");
    run.child.stdin?.write("\n");
    await world.reaches(4);
    await expectStill(world);
    expect(run.output()).toBe("ready\n");
    await world.operate("release");
    await run.until("went on");
    await expectAllRunning(world);
  });

  test("follows a warden that hangs, ends when it is back, and blames nobody", async () => {
    const { world, run } = await begin(RESTLESS);
    run.child.kill("SIGSTOP");
    await eventually(() => expectStill(world));
    run.child.kill("SIGCONT");
    await expectAllRunning(world);
    run.child.stdin?.end();
    expect(await run.done).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("the warden did not answer"),
    });
    expect((await world.status()).level).toBe(0);
    expect(await world.operate("log")).toContain("stalled");
  });

  test("goes unnoticed by a shell and its job, and ends in a kill at L5", async () => {
    const { world, run } = await begin(
      "bash",
      "-c",
      'set -m; (echo ready; read line; exit 7); echo "status $?"; read line',
    );
    await world.operate("contain", "4");
    await world.operate("release");
    run.child.stdin?.write("\n");
    await run.until("status 7");
    await world.operate("contain", "4");
    await world.operate("contain", "5");
    expect((await run.done).code).toBe(125);
  });
});
