import { join } from "node:path";
import { expect, test } from "vitest";
import { type ConfinedWorld, createConfinedWorld, type RunOptions } from "../../support/confined.js";
import { STATE } from "./support.js";

const AGENT = ["--agent", "mover"];
const WORK =
  "echo two > tracked.txt; echo new > new.txt; git init -q nested; echo 'echo planted' > nested/.git/hooks/pre-push";

/** Runs `script`, then `meanwhile` outside, and waits for Lorica to end the run. */
async function interrupt(world: ConfinedWorld, script: string, meanwhile: string, options: RunOptions = {}) {
  const flags = ["--snapshot", ...AGENT, ...(options.flags ?? [])];
  const run = world.begin(["sh", "-c", `${script}; echo ready; read line`], { ...options, flags });
  await run.until("ready");
  await world.outside(meanwhile, { cwd: world.root });
  return run.done;
}

test.each([
  ["the workspace", "mv user/project user/renamed", "user/renamed"],
  [
    "the workspace, and another takes its place",
    "mv user/project user/renamed; mkdir user/project",
    "user/renamed",
  ],
  ["a folder above it", "mv user other", "other/project"],
])(
  "if %s is moved, the run ends, and is swept, recorded and undone in the new place",
  async (_, move, place) => {
    const world = createConfinedWorld();
    await world.repository();
    world.write("untouched.txt", "mine\n");
    world.write(".env", "API_TOKEN=violet-harbour-1234567890\n");
    world.write(".git/hooks/pre-commit", "#!/bin/sh\n", 0o755);
    const state = `${STATE} | grep -v index`;
    const before = await world.outside(state);
    const cwd = join(world.root, place);
    const { code, stderr } = await interrupt(world, `${WORK}; echo PORT=1 >> .env`, move);
    expect([code, stderr]).toEqual([125, expect.stringContaining(`${world.workspace} was moved to ${cwd}`)]);
    expect(stderr).toContain("--agent mover");
    expect(stderr).toMatch(/added +new.txt\n +modified .env, tracked.txt\n/);
    expect(stderr).not.toContain("removed");
    expect(
      await world.outside("ls nested/.git/hooks .git/hooks | grep -v sample | xargs; cat .env", { cwd }),
    ).toMatch(/pre-commit .*pre-push~quarantined.*\nAPI_TOKEN=violet-harbour-1234567890\nPORT=1\n/);

    expect((await world.lorica(["diff", "--stat", ...AGENT], { cwd })).stdout).toBe(
      "modified .env\nadded    nested/\nadded    new.txt\nmodified tracked.txt\n",
    );
    const undone = await world.lorica(["undo", ...AGENT], { cwd });
    expect(undone, undone.stdout).toMatchObject({ code: 0 });
    expect(await world.outside(state, { cwd })).toBe(before);
  },
);

test("a run in a subfolder is followed, and can be undone after the folder is moved back", async () => {
  const world = createConfinedWorld();
  world.write("apps/web/page", "one\n");
  await world.repository();
  const cwd = join(world.workspace, "apps/web");
  const { code, stderr } = await interrupt(world, "echo two > page", "mv user/project user/renamed", { cwd });
  expect([code, stderr]).toEqual([125, expect.stringContaining("modified page")]);
  expect(stderr).not.toContain("ENOENT");
  await world.outside("mv user/renamed user/project", { cwd: world.root });
  expect((await world.lorica(["undo", ...AGENT], { cwd })).stdout).toContain("restored page");
  expect(await world.outside("git status --short")).toBe("");
});

test("another writable folder is followed too, and undo refuses once it is gone", async () => {
  const world = createConfinedWorld();
  const data = join(world.root, "data");
  world.write(join(data, "file"), "one\n");
  const flags = ["--allow-write", data];
  const { stderr } = await interrupt(world, `echo two | tee ${data}/file ${data}/new`, "mv data moved", {
    flags,
  });
  expect(stderr).toContain(`${data} was moved to ${world.root}/moved`);
  await world.outside("mv moved again", { cwd: world.root });
  expect(await world.lorica(["undo", ...AGENT])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("moved, which is gone"),
  });
  await world.outside("mv again moved", { cwd: world.root });
  expect((await world.lorica(["undo", ...AGENT])).code).toBe(0);
  expect(await world.outside("grep -r . moved", { cwd: world.root })).toBe("moved/file:one\n");
});

test("a run whose workspace is removed ends and says so", async () => {
  const world = createConfinedWorld();
  const { code, stderr } = await interrupt(world, "echo new > file", "rm -r user/project");
  expect([code, stderr]).toEqual([
    125,
    expect.stringContaining("was removed, or moved to another file system"),
  ]);
});
