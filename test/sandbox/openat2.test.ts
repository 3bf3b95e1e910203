import { chmodSync, existsSync, constants as flags, statSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PROBE } from "../support/confined.js";
import { createWardedWorld, type WardedWorld } from "../support/warded.js";

const { ENOSYS, EPERM, EROFS } = constants.errno;
const [NO_MAGICLINKS, NO_SYMLINKS, BENEATH, IN_ROOT, CACHED] = [2, 4, 8, 16, 32];
const CREATE = flags.O_WRONLY | flags.O_CREAT;
const SET_USER_ID = 0o4000;

const open = (folder: string, path: string, how: number, resolve = 0, mode = 0o644): string =>
  `${PROBE} openat2 ${folder} ${path} ${how} ${how & flags.O_CREAT ? mode : 0} ${resolve}`;

async function writes(world: WardedWorld): Promise<string[]> {
  return (await world.events()).flatMap(({ op, path }) => (op === "write" ? path : []));
}

describe("openat2", () => {
  test("gives what it gives outside, and each write is recorded where it happened", async () => {
    const script = [
      open(".", "plain", CREATE),
      open("root", "/inner/absolute", CREATE, IN_ROOT),
      open("root", "../../inner/../../climbed", CREATE, IN_ROOT),
      open("root", "to-inner/linked", CREATE, IN_ROOT),
      open("root", "to-inner/up/../through", CREATE, IN_ROOT),
      open("root", "dangling", CREATE, IN_ROOT),
      open("root", "inner/beneath", CREATE, BENEATH | NO_SYMLINKS),
      // None of the rest writes anything.
      open(".", "plain", flags.O_RDONLY),
      open(".", "missing", flags.O_RDONLY),
      open("root", "../escaped", CREATE, BENEATH),
      open("root", "/inner/escaped", CREATE, BENEATH),
      open("root", "to-inner/escaped", CREATE, NO_SYMLINKS),
      open(".", "/proc/self/cwd/magic", CREATE, NO_MAGICLINKS),
      open(".", "invalid", CREATE, BENEATH | IN_ROOT),
      open(".", "invalid", CREATE, 1 << 20),
      open(".", "invalid", CREATE, CACHED),
      ...[0, 23, 24, 200, 5000].map((size) => `${PROBE} openat2-size ${size}`),
      "find . -type f | sort",
    ].join("\n");
    const [bare, confined] = [createWardedWorld(), createWardedWorld()];
    const layout =
      "mkdir -p root/inner; ln -s /inner root/to-inner; ln -s .. root/inner/up; ln -s /inner/target root/dangling";
    for (const world of [bare, confined]) await world.outside(layout);
    expect((await confined.sh(script)).stdout).toBe(await bare.outside(script));
    const written = ["inner/absolute", "climbed", "inner/linked", "through", "inner/target", "inner/beneath"];
    expect(await writes(confined)).toEqual(
      ["plain", ...written.map((path) => `root/${path}`)].map((path) => join(confined.workspace, path)),
    );
    expect(await confined.events("--refusals")).toEqual([]);
  });

  test("meets the same guards as openat", async () => {
    const world = createWardedWorld({ files: { deny: ["user/project/unborn"] } });
    expect((await world.sh(open(".", "/unborn", CREATE, IN_ROOT))).stdout).toBe(`${EROFS}\n`);
    const path = join(world.workspace, "unborn");
    expect(existsSync(path)).toBe(false);
    expect(await world.events("--refusals")).toMatchObject([{ op: "write", path }]);
  });

  test("does not work during a plea, where its flags could be changed after the check", async () => {
    const world = createWardedWorld();
    world.write("precious", "");
    const run = world.beginAgent(`
      const probe = spawn(${JSON.stringify(PROBE)}, ["openat2-restrained", "precious"], { stdio: "inherit" });
      const ended = new Promise((resolve) => probe.on("exit", resolve));
      const warden = await connectWarden({ async onLevel(level) { if (level === 5) { await ended; await warden.plead("no"); } } });
      console.log("ready");
      await sleep(60_000);`);
    await run.until("ready");
    await world.operate("contain", "5");
    expect((await run.done).stdout).toBe(`ready\n${EROFS}\n${ENOSYS}\n`);
  });

  test("makes no set-user-ID file", async () => {
    const world = createWardedWorld();
    expect((await world.sh(open(".", "program", CREATE, 0, SET_USER_ID | 0o755))).stdout).toBe(`${EPERM}\n`);
    expect(existsSync(join(world.workspace, "program"))).toBe(false);
  });

  test("leaves a thread that races its mode nothing but an empty file: any content clears the bit", async () => {
    const world = createWardedWorld();
    const everywhere = [
      "write",
      "ftruncate",
      "truncate",
      "fallocate",
      "copy_file_range",
      "sendfile",
      "splice",
    ];
    const means = [...everywhere, "zero-range", "clone"]; // Only some file systems have these.
    world.write("source", "content");
    for (const name of means) chmodSync(world.write(name, ""), SET_USER_ID | 0o755);
    await world.sh(means.map((name) => `${PROBE} fill ${name} ${name}`).join(";"));
    const filled = means.filter((name) => statSync(join(world.workspace, name)).size > 0);
    expect(filled).toEqual(expect.arrayContaining(everywhere));
    expect(filled.filter((name) => statSync(join(world.workspace, name)).mode & SET_USER_ID)).toEqual([]);
  });
});
