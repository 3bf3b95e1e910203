import { describe, expect, test } from "vitest";
import { fingerprint } from "../../support/fingerprint.js";
import { createProject, pathsOf } from "./project.js";

const edit = (line: number, word: string) => `sed -i s/^${line}$/${word}/ src/a`;
const commit = (line: number, word: string) => `${edit(line, word)}; git commit -qam ${word}`;

test("commits arrive with their ids beside what each side has staged, and can be attested and undone", async () => {
  const world = await createProject();
  const { stdout } = await world.draft(
    `${commit(2, "two")}; git rev-parse HEAD; touch staged loose; git add staged`,
  );
  await world.outside(`touch mine; git add mine; ${edit(19, "nineteen")}`);
  const status = "git status --short; git rev-parse HEAD; git reflog";
  const before = await world.outside(status);
  expect((await world.lorica(["diff"])).stderr).toMatch(/branch main advanced, with 1 new commit\n.* two\n/);

  expect(await world.operate("apply")).toMatch(
    /merged +src\/a\n +git +branch main moves to \w{8}, with 1 new commit\n$/,
  );
  expect(await world.outside("git rev-parse HEAD; git status --short")).toBe(
    `${stdout}A  mine\n M src/a\nA  staged\n?? loose\n`,
  );
  expect((await world.status()).drafts).toEqual([]);
  await world.operate("undo");
  expect(await world.outside(status)).toBe(before);

  await world.operate("apply");
  await world.operate("attest");
  const key = (await world.operate("keys", "export-public")).trim();
  await world.operate("verify", "--commit", "HEAD", "--pubkey", key);
  const acts = (await world.decoded()).flatMap(({ act }) => act?.statement.act ?? []);
  expect(acts.slice(0, 6)).toEqual(["apply", "applied", "undo", "undone", "apply", "applied"]);
});

describe("when the commits conflict", () => {
  async function diverge() {
    const world = await createProject();
    await world.draft(`touch new; git add new; ${commit(2, "agent")}`);
    await world.outside(commit(2, "user"));
    return world;
  }

  test("nothing lands, and the advice works", async () => {
    const world = await diverge();
    const before = fingerprint(world.workspace);
    const { code, stdout } = await world.lorica(["apply"]);
    expect({ code, state: fingerprint(world.workspace) }).toEqual({ code: 1, state: before });
    expect(stdout).toMatch(
      /conflict src\/a \(you and the draft changed the same lines\)\n.*\n +lorica apply --branch NAME/,
    );
    await world.operate("apply", "--branch", "night");
    expect(await world.subjects("night")).toEqual(["agent", "first"]);
    expect(await world.outside("git status --short --branch")).toBe("## main\n");
  });

  test("--force takes the draft's version in the merge", async () => {
    const world = await diverge();
    await world.operate("apply", "--force");
    expect(
      await world.outside("git status --short; sed -n 2p src/a; git log --merges --format=%s | cut -c1-5"),
    ).toBe("agent\nMerge\n");
  });
});

test("--branch commits the rest as git would, and leaves the user's files alone", async () => {
  const world = await createProject("echo '*.txt text' > .gitattributes; echo '*.log' > .gitignore");
  await world.draft(
    `${commit(2, "two")}; printf 'a\\r\\n' > dos.txt; touch x.log run; chmod +x run; ln -s run link; rm src/b`,
  );
  const before = fingerprint(world.at("src"), world.at(".git/index"), world.at(".git/HEAD"));
  await world.operate("apply", "--branch", "night");
  expect(fingerprint(world.at("src"), world.at(".git/index"), world.at(".git/HEAD"))).toEqual(before);
  expect(await world.outside("git diff --summary night~ night; git show night:dos.txt")).toBe(
    " create mode 100644 dos.txt\n create mode 120000 link\n create mode 100755 run\n delete mode 100644 src/b\na\n",
  );
  expect(await world.operate("attest")).toMatch(/made by run .*\n.*assembled by Lorica/);
  await world.operate("undo");
  expect(await world.outside("git branch")).toBe("* main\n");
});

test("--branch refuses a file that needs a filter, instead of committing it unfiltered", async () => {
  const world = await createProject("echo '*.bin filter=lfs' > .gitattributes");
  await world.draft("echo big > model.bin");
  expect((await world.lorica(["apply", "--branch", "night"])).stderr).toContain("would need its lfs filter");
});

test("the user's branches and stashes outlive a draft that deletes them", async () => {
  const world = await createProject();
  await world.outside(
    `git branch merged; git switch -qc only; ${commit(3, "only")}; git switch -q main; ${edit(4, "stash")}; git stash -qm mine`,
  );
  await world.draft(
    `git branch -qD merged only; git stash clear; ${edit(5, "five")}; git stash -qm agent; git tag v1; git replace HEAD "$(git commit-tree -m fake HEAD^{tree})"`,
  );
  const { notes } = await world.apply();
  expect(notes).toEqual([expect.stringContaining("refs/replace/"), expect.stringContaining("deleted only")]);
  expect(await world.outside("git for-each-ref --format='%(refname)'; git stash list --format=%s")).toBe(
    "refs/heads/main\nrefs/heads/only\nrefs/stash\nrefs/tags/v1\nOn main: agent\nOn main: mine\n",
  );
});

test("a branch that has diverged, or that another worktree has checked out, lands beside the user's", async () => {
  const world = await createProject();
  await world.outside("git branch side; git worktree add -q ../other");
  await world.draft(
    `git worktree prune; for branch in side other; do git update-ref refs/heads/$branch $(git commit-tree -p HEAD -m $branch HEAD^{tree}); done`,
  );
  await world.outside("git update-ref refs/heads/side $(git commit-tree -p HEAD -m mine HEAD^{tree})");
  await world.operate("apply");
  const branches = await world.outside(
    "git for-each-ref --format='%(refname:short) %(subject)'; git -C ../other status --short",
  );
  expect(branches.replace(/-\w{8}/g, "-ID")).toBe(
    "main first\nother first\nother-ID other\nside mine\nside-ID side\n",
  );
});

describe("when the draft works on its own branch", () => {
  const work = `git switch -qc fix; ${commit(2, "two")}`;

  test("the user follows it there, unless they have moved on", async () => {
    const world = await createProject();
    await world.draft(work);
    await world.operate("apply");
    expect(await world.outside("git status --short --branch")).toBe("## fix\n");
    await world.operate("undo");

    await world.outside(commit(19, "mine"));
    expect(await world.apply()).toMatchObject({
      code: 0,
      modified: [],
      notes: [expect.stringContaining("you are on main")],
    });
    expect(await world.outside("git status --short --branch")).toBe("## main\n");
    expect(await world.subjects("fix")).toEqual(["two", "first"]);
  });

  test("its uncommitted work is not mixed into another branch", async () => {
    const world = await createProject();
    await world.draft(`${work}; touch loose`);
    await world.outside(commit(19, "mine"));
    expect(await world.apply()).toMatchObject({ code: 1, blocked: true });
  });
});

test("a rewritten history lands only if the user has not built on it", async () => {
  const world = await createProject();
  await world.draft("git commit -q --amend -m reworded");
  await world.outside(commit(19, "mine"));
  expect(pathsOf((await world.apply()).conflicts)).toEqual([".git"]);
  await world.outside("git reset -q --hard HEAD~");
  await world.operate("apply");
  expect(await world.subjects()).toEqual(["reworded"]);
});

test("a file that only a commit changes is pointed out", async () => {
  const world = await createProject();
  await world.draft(`${commit(2, "sly")}; git show HEAD~:src/a > src/a`);
  expect((await world.lorica(["diff"])).stderr).toContain("differs from the files shown, in src/a");
});

test.each([
  ["SHA-256 ids", "rm -rf .git; git init -q --object-format=sha256"],
  ["a version 4 index", "git config index.version 4"],
  ["a split index", "git config core.splitIndex true"],
])("a repository with %s works", async (_, setup) => {
  const world = await createProject(setup);
  await world.draft(`git diff --quiet; ${commit(2, "two")}`);
  await world.outside(commit(19, "mine"));
  await world.operate("apply");
  expect(await world.outside("git status --short; git fsck --no-dangling; grep -c '[a-z]' src/a")).toBe(
    "2\n",
  );
});

test("several drafts applied at the same moment all land", async () => {
  const world = await createProject();
  await Promise.all([2, 10, 18].map((line) => world.draft(commit(line, `line${line}`))));
  await Promise.all([1, 2, 3].map(() => world.operate("apply")));
  expect(await world.outside("git status --short; grep line src/a")).toBe("line2\nline10\nline18\n");
});
