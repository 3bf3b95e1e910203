// Merges that random edits reach too rarely for the property tests to guard them.
import { expect, test } from "vitest";
import { createConfinedWorld } from "../../support/confined.js";
import { driveLibrary } from "./drivers.js";
import { runScript } from "./oracle.js";

const PROJECT = `git init -q --template=; mkdir src; seq 20 > a; seq 100 120 > src/b; echo other > other
  git add .; git commit -qm first`;
const EDIT_A = "sed -i 1s/.*/edited/ a";

async function prepare(scripts: { earlier?: string; agent: string; user: string }) {
  const world = createConfinedWorld();
  const driver = driveLibrary(world);
  const shell = (script: string): string => runScript(world, world.workspace, script);
  shell(`${PROJECT}\n${scripts.earlier ?? ""}`);
  await driver.run(scripts.agent);
  shell(scripts.user);
  const conflicts = async (flags?: Parameters<typeof driver.apply>[0]): Promise<string[]> =>
    (await driver.apply(flags)).conflicts.map(({ path }) => path.slice(world.workspace.length + 1));
  return { ...driver, shell, conflicts };
}

test("a file that the agent moved and the user removed does not come back", async () => {
  const { shell, conflicts } = await prepare({ agent: "mv a moved", user: "rm a" });
  expect(await conflicts()).toEqual(["a", "moved"]);
  expect(shell("ls")).toBe("other\nsrc\n");
});

test("a file stays where it is if the agent moved it onto a conflict", async () => {
  const { shell, conflicts } = await prepare({ agent: "mv a other", user: "echo mine > other" });
  expect(await conflicts()).toEqual(["a", "other"]);
  expect(shell("head -n 1 a; cat other")).toBe("1\nmine\n");
});

test("naming one end of a move brings the user's edit and mode along", async () => {
  const { shell, apply } = await prepare({ agent: "mv a moved; rm other", user: `${EDIT_A}; chmod 600 a` });
  expect((await apply({ paths: ["moved"] })).notes).toEqual([expect.stringContaining("/a is applied too")]);
  expect(shell("ls; head -n 1 moved; stat -c %a moved")).toBe("moved\nother\nsrc\nedited\n600\n");
});

test("a change that followed the user's move waits in the draft again after it is undone", async () => {
  const { shell, apply, undo } = await prepare({ agent: `${EDIT_A}; rm other`, user: "mv a moved" });
  await apply();
  await undo(["moved"]);
  expect(shell("head -n 1 moved")).toBe("1\n");
  await apply();
  expect(shell("ls; head -n 1 moved")).toBe("moved\nsrc\nedited\n");
});

test("a change does not follow the user's move into a protected file", async () => {
  const { shell, conflicts } = await prepare({ agent: EDIT_A, user: "mv a .envrc" });
  expect(await conflicts()).toEqual([".envrc", "a"]);
  expect(shell("head -n 1 .envrc")).toBe("1\n");
});

test("a conflict in a file that is only staged lets the rest land, and is not staged", async () => {
  const agent = `git rm -q other; git commit -qm agent; ${EDIT_A}; git add a`;
  const { shell, conflicts } = await prepare({ agent, user: "sed -i 1s/.*/mine/ a" });
  expect(await conflicts()).toEqual(["a"]);
  expect(shell("git log -1 --format=%s; git status --short; head -n 1 a")).toBe("agent\n M a\nmine\n");
});

test("what the user unstaged and the agent committed is not staged for reverting", async () => {
  const scripts = { earlier: `${EDIT_A}; git add a`, agent: "git commit -qm agent", user: "git reset -q" };
  const { shell, conflicts } = await prepare(scripts);
  expect(await conflicts()).toEqual([]);
  expect(shell("git log -1 --format=%s; git status --short")).toBe("agent\n");
});

test("--force keeps the file that the user committed in a folder that the agent moved", async () => {
  const user = "echo mine > src/new; git add .; git commit -qm user";
  const { shell, conflicts } = await prepare({ agent: "git mv src lib; git commit -qm agent", user });
  expect(await conflicts()).toEqual(["src/new"]);
  expect(await conflicts({ force: true })).toEqual([]);
  expect(shell("git ls-tree -r --name-only HEAD; git status --short")).toBe("a\nlib/b\nother\nsrc/new\n");
});

test("--force replaces the user's file where the draft has a folder", async () => {
  const { shell, conflicts } = await prepare({
    agent: "mkdir new; echo agent > new/c",
    user: "echo mine > new",
  });
  expect(await conflicts({ force: true })).toEqual([]);
  expect(shell("cat new/c")).toBe("agent\n");
});

test("--branch ends without what the agent committed and then took back", async () => {
  const agent = `${EDIT_A}; echo new > new; git add .; git commit -qm agent; seq 20 > a; mv new newer`;
  const { shell, apply } = await prepare({ agent, user: ":" });
  await apply({ branch: "night" });
  expect(shell("git diff --name-only main night")).toBe("newer\n");
});

test("a folder goes if each side has removed a part of it", async () => {
  const { shell, conflicts } = await prepare({
    earlier: "echo c > src/c",
    agent: "rm src/b",
    user: "rm src/c",
  });
  expect(await conflicts()).toEqual([]);
  expect(shell("ls")).toBe("a\nother\n");
});
