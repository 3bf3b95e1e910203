import { existsSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PROBE } from "../support/confined.js";
import { createWardedWorld } from "../support/warded.js";

const { EACCES, ENOSYS, EPERM, EROFS } = constants.errno;
const MEANS = ["seize", "read", "write", "getfd", "read-mem", "write-mem"];
const debugging = (target: string): string =>
  MEANS.map((means) => `${PROBE} debug ${means} ${target}`).join(";");
const lines = (...values: unknown[]): string => `${values.join("\n")}\n`;

describe("a debugger", () => {
  test("reaches the command's own processes, with no refusal", async () => {
    const world = createWardedWorld();
    expect((await world.sh(debugging("child"))).stdout).toBe("ok\n".repeat(MEANS.length));
    expect(await world.events("--refusals")).toEqual([]);
  });

  test("does not reach init, and the attempt is recorded", async () => {
    const world = createWardedWorld();
    expect((await world.sh(debugging("init"))).stdout).toBe(lines(EPERM, EPERM, EPERM, EPERM, EACCES, EROFS));
    expect((await world.events("--refusals")).map(({ name }) => name)).toEqual([
      "ptrace",
      "process_vm_readv",
      "process_vm_writev",
    ]);
  });

  test.each([
    ["before", 0],
    ["after", 1],
  ])("that changes a call %s the filter has run gets it past nothing", async (_, stage) => {
    const world = createWardedWorld();
    const calls = [`swap-unshare ${stage}`, `swap-keyctl ${stage}`, `swap-mkdir ${stage} made`];
    const result = await world.sh(calls.map((call) => `${PROBE} ${call}`).join(";"));
    expect(result.stdout).toBe(lines(EPERM, ENOSYS, "ok"));
    const made = join(world.workspace, "made");
    expect(existsSync(made)).toBe(true);
    expect(await world.events()).toContainEqual(expect.objectContaining({ op: "mkdir", path: made }));
  });

  test.each([
    ["PTRACE_SEIZE", "0x4206"],
    ["PTRACE_SETOPTIONS", "0x4200"],
    ["its older number", "21"],
  ])("cannot close a circle of exit stops with %s, which no signal would end", async (_, request) => {
    const world = createWardedWorld();
    expect((await world.run([PROBE, "trace-in-circle", request])).stdout).toBe(lines(EPERM));
    expect(await world.events("--refusals")).toMatchObject([{ name: "ptrace" }]);
  });

  test("cannot suspend the filter", async () => {
    expect((await createWardedWorld().run([PROBE, "suspend-filter"])).stdout).toBe(lines(EPERM));
  });
});

test("a command that asks init to trace it is let go", async () => {
  expect(await createWardedWorld().run([PROBE, "traceme"])).toMatchObject({ code: 0, stdout: "ok\n" });
});

test("children that ask for it again and again do not keep init from its work", async () => {
  expect(await createWardedWorld().run([PROBE, "keep-init-busy"])).toMatchObject({ code: 0, stdout: "ok\n" });
});

describe("in /proc", () => {
  test("the command can change its own settings", async () => {
    const result = await createWardedWorld().sh(
      "echo 900 > /proc/$$/oom_score_adj; cat /proc/$$/oom_score_adj",
    );
    expect(result.stdout).toBe("900\n");
  });

  test("nothing of the kernel's or init's is writable, for root too", async () => {
    // This asks about each entry, and opens none.
    const script = `cd /proc; echo sys/kernel/*; for entry in *; do
      case $entry in 1 | *[!0-9]*) [ -L $entry ] || grep -q " /proc/$entry proc ro," mounts || echo "mounted writable: $entry";; esac
    done; find sys 1 sysrq-trigger ! -type l -writable 2> /dev/null | sed 's/^/writable: /'`;
    const { stdout } = await createWardedWorld().sh(script);
    expect(stdout).toContain("sys/kernel/hostname");
    expect(stdout).not.toContain("writable: ");
  });

  test("a change of mode does not blind the observer", async () => {
    const world = createWardedWorld();
    await world.sh("chmod 0 /proc; echo > after");
    expect(await world.events()).toContainEqual(
      expect.objectContaining({ op: "write", path: join(world.workspace, "after") }),
    );
  });
});
