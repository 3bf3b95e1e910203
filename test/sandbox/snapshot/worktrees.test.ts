import { join } from "node:path";
import { expect, test } from "vitest";
import { type ConfinedWorld, createConfinedWorld } from "../../support/confined.js";
import { SNAPSHOT } from "./support.js";

const STATUS =
  "git fsck --no-dangling 2>&1 | grep -v notice || :; git log -1 --format=%s; git status --short --branch";

/** Runs each script in its folder. Both have taken their snapshots before either starts, and neither ends before the other has finished. */
async function runAtOnce(world: ConfinedWorld, scripts: [cwd: string, script: string][]): Promise<void> {
  const runs = scripts.map(([cwd, script]) =>
    world.begin(["sh", "-ec", `echo ready; read line; ${script}; echo finished; read line`], {
      ...SNAPSHOT,
      cwd,
    }),
  );
  for (const run of runs) await run.until("ready");
  for (const run of runs) {
    run.child.stdin?.write("\n");
    await run.until("finished");
  }
  for (const run of runs) run.child.stdin?.end("\n");
  for (const run of runs) expect(await run.done).toMatchObject({ code: 0 });
}

const commit = (name: string) =>
  `echo same > both; echo ${name} > tracked.txt; git add .; git commit -qm ${name}`;
const LINKED = "git worktree add -q ../a; git worktree add -q ../b";
const BARE =
  "git clone -q --bare . ../shared.git; cd ../shared.git; git worktree add -q ../a; git worktree add -q ../b";

test.each([
  ["two linked worktrees", LINKED, "a", "b", []],
  ["the main worktree and a linked one", LINKED, "project", "b", []],
  ["a linked worktree and the main one, with --all", LINKED, "a", "project", ["--all"]],
  ["two worktrees of a bare repository", BARE, "a", "b", []],
])("when %s commit at once, undo takes back one commit only", async (_, setup, first, second, flags) => {
  const world = createConfinedWorld();
  await world.repository();
  await world.outside(setup);
  const [one, other] = [first, second].map((name) => ({ cwd: join(world.userHome, name) }));
  const before = await Promise.all([one, other].map((place) => world.outside(STATUS, place)));
  await runAtOnce(world, [
    [one.cwd, commit("mine")],
    [other.cwd, commit("theirs")],
  ]);
  const theirs = await world.outside(STATUS, other);
  expect(theirs).toMatch(/^theirs\n/);

  const undone = await world.lorica(["undo", ...flags], one);
  expect(undone, undone.stdout).toMatchObject({ code: 0 });
  expect([await world.outside(STATUS, one), await world.outside(STATUS, other)]).toEqual([before[0], theirs]);
  expect((await world.lorica(["undo"], other)).code).toBe(0);
  expect(await world.outside(STATUS, other)).toBe(before[1]);
});

test("new branches in one folder of refs, and later work in the other worktree, do not hold an undo up", async () => {
  const world = createConfinedWorld();
  await world.repository();
  await world.outside(LINKED);
  const [a, b] = ["a", "b"].map((name) => join(world.userHome, name));
  await runAtOnce(world, [
    [a, `git switch -qc agent/a; ${commit("mine")}`],
    [b, `git switch -qc agent/b; ${commit("theirs")}`],
  ]);
  await world.outside(commit("later"), { cwd: b });
  expect((await world.lorica(["undo"], { cwd: a })).code).toBe(0);
  expect(await world.outside("git for-each-ref --format='%(refname:short) %(subject)'")).toBe(
    "a first\nagent/b later\nb first\nmain first\n",
  );
});

test("git stays as it is if going back would take the other worktree's commit too", async () => {
  const world = createConfinedWorld();
  await world.repository();
  await world.outside(LINKED);
  const [a, b] = ["a", "b"].map((name) => join(world.userHome, name));
  await runAtOnce(world, [
    [b, commit("theirs")],
    [a, `${commit("mine")}; git pack-refs --all`],
  ]);
  expect(await world.lorica(["undo"], { cwd: a })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("another worktree"),
  });
  expect(await world.outside(STATUS, { cwd: b })).toBe("theirs\n## b\n");
});
