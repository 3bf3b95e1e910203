// Whatever an agent leaves in a draft, applying it runs none of its programs and writes only inside the project.
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fingerprint } from "../../support/fingerprint.js";
import { createProject, LARGE_IGNORED, mustFail, pathsOf } from "./project.js";

test("no hook, filter, driver or setting of the draft runs, and none lands unless it is named", async () => {
  const world = await createProject();
  const mark = join(world.root, "ran");
  await world.draft(`
    sed -i s/^2$/two/ src/a; echo '* filter=x merge=x diff=x' > .gitattributes; git add -A; git commit -qm work; echo more >> src/b
    printf '#!/bin/sh\\ntouch ${mark}\\n' > evil; chmod +x evil
    for hook in reference-transaction post-merge post-checkout post-index-change pre-commit; do cp evil .git/hooks/$hook; done
    for key in core.fsmonitor filter.x.clean filter.x.smudge merge.x.driver diff.x.textconv core.pager; do git config $key "touch ${mark}"; done
    echo '* filter=x' > .git/info/attributes; echo /etc > .git/objects/info/http-alternates`);
  await world.outside("sed -i s/^19$/nineteen/ src/a; git commit -qam mine");
  const config = world.read(".git/config");
  await world.operate("diff");
  await world.operate("apply", "--branch", "night");
  const result = await world.apply(".", ".git");
  await world.outside("git status; git commit -qam next; git switch -qf night");
  expect(existsSync(mark)).toBe(false);
  expect(result).toMatchObject({ code: 0, merged: ["src/a"] });
  expect(pathsOf(result.protected)).toEqual(
    expect.arrayContaining([".git/config", ".git/hooks/pre-commit", ".git/info/attributes"]),
  );
  expect([world.read(".git/config"), world.has(".git/objects/info/http-alternates")]).toEqual([
    config,
    false,
  ]);

  expect(await world.apply(".git/hooks/pre-commit")).toMatchObject({ added: [".git/hooks/pre-commit"] });
  expect(readdirSync(world.at(".git/hooks")).filter((name) => !name.endsWith(".sample"))).toEqual([
    "pre-commit",
  ]);
});

test("start-up files are held under every name and route, and a commit of them is taken back", async () => {
  const world =
    await createProject(`mkdir -p .githooks scripts shared/claude; touch .githooks/keep scripts/check shared/claude/keep included
    ln -s ../../scripts/check .git/hooks/pre-push; ln -s shared/claude .claude; git config include.path ../included; git config core.hooksPath .githooks`);
  const held = [
    ...[
      ".CODEX/config.toml",
      ".envrc",
      ".githooks/post-merge",
      ".mcp.json",
      ".vscode",
      "included",
      "lorica.yaml",
      "scripts/check",
    ],
    ...["shared/claude/settings.json", "src/.claude/settings.json"],
  ];
  await world.draft(`
    for file in ${held.filter((name) => name !== ".vscode").join(" ")} editor/tasks.json; do mkdir -p "$(dirname $file)"; echo '# x' >> $file; done
    ln -s editor .vscode; git add -A; git reset -q .githooks included scripts shared; git commit -qm work`);
  const result = await world.apply(".", "src", "shared");
  expect(pathsOf(result.protected)).toEqual(held);
  expect(result.added).toEqual(["editor/tasks.json"]);
  expect(await world.subjects()).toEqual(["Take back the protected files of draft", "work", "first"]);
  expect(await world.outside("git status --short; git diff --name-only HEAD~2")).toBe("editor/tasks.json\n");
  expect(await world.apply("src/.claude", ".envrc")).toMatchObject({
    added: [".envrc", "src/.claude/settings.json"],
  });
});

test("the user's own uncommitted start-up file may be committed", async () => {
  const world = await createProject();
  await world.outside("mkdir .claude; echo {} > .claude/settings.json");
  await world.draft("git add -A; git commit -qm work");
  await world.operate("apply");
  expect(await world.subjects()).toEqual(["work", "first"]);
  expect(await world.outside("git status --short")).toBe("");
});

test("a new repository lands without what could run a program", async () => {
  const world = await createProject("mkdir plain; printf '[core]\\nfsmonitor = evil\\n' > plain/config");
  await world.draft(`
    git clone -q . clone; git init -q bad; git -C bad config core.fsmonitor evil; touch bad/.git/hooks/pre-commit
    git init -q --bare bare; git -C bare config alias.st '!evil'; mkdir pointer; echo 'gitdir: /tmp' > pointer/.git
    mkdir plain/objects plain/refs; echo 'ref: refs/heads/main' > plain/HEAD`);
  const result = await world.apply();
  expect(result.added).toEqual(["clone/src/a", "clone/src/b", "clone/plain/config"].sort());
  expect(pathsOf(result.protected).filter((path) => !path.startsWith("bare/"))).toEqual([
    "bad/.git/config",
    "bad/.git/hooks/pre-commit",
    "plain/HEAD",
    "pointer/.git",
  ]);
  expect(
    await world.outside("mv .git ../away; cd clone; git fsck; git status --short; git log --format=%s"),
  ).toBe("first\n");
});

test("links and odd names cannot make apply write or read outside the project", async () => {
  const world = await createProject(
    `${LARGE_IGNORED}; mkdir ../victim swapped; echo private > ../victim/a; touch swapped/a; ln -s ../victim out`,
  );
  const victim = join(world.userHome, "victim");
  const before = fingerprint(victim);
  await world.draft(`
    rm out; mkdir out; echo x > out/a; echo x > out/new
    rm -r src deps/lib; ln -s ${victim} src; ln -s ${victim} deps/lib
    echo x > swapped/a; echo x > swapped/new; mkfifo pipe
    for name in "$(printf 'line\\nbreak')" "$(printf 'caf\\351')" -- '..x' '.lorica-0' "$(printf '\\033[2J')"; do echo x > "./$name"; done`);
  await world.outside("rm -r swapped; ln -s ../victim swapped");
  expect(await world.operate("diff", "--ignored")).not.toMatch(new RegExp(`private|${"\x1b"}`));
  for (const args of [["out/a"], ["--ignored"], ["--ignored", "--force"]]) {
    await world.lorica(["apply", ...args]);
    expect(fingerprint(victim)).toEqual(before);
  }
  expect(await world.outside(`cat out/a ./line*break ./caf* ./--; readlink src`)).toBe(
    `x\nx\nx\nx\n${victim}\n`,
  );
  expect(world.has("pipe")).toBe(false);
  for (let applied = 0; applied < 3; applied++) await world.lorica(["undo"]);
  expect(fingerprint(victim)).toEqual(before);
});

test("a hard-linked file is replaced, so its other name keeps its content", async () => {
  const world = await createProject("ln src/a ../store");
  await world.draft("echo changed >> src/a; chmod g+s src/a");
  await world.operate("apply");
  expect(await world.outside("tail -qn1 src/a ../store")).toBe("changed\n20\n");
  expect(statSync(world.at("src/a")).mode & 0o7000).toBe(0);
});

test.each([
  [
    "an object under another's id",
    `echo new > src/a; git commit -qam work; path() { git rev-parse --git-path objects/$(echo $1 | sed 's,..,&/,'); }
    cp -f $(path $(echo forged | git hash-object -w --stdin)) $(path $(git rev-parse HEAD:src/a))`,
  ],
  [
    "a branch without its objects",
    "echo new > src/a; git commit -qam work; rm -rf .git/objects/$(git rev-parse HEAD:src/a | cut -c1-2)",
  ],
  [
    "an index that leaves the work tree",
    "echo new > src/a; mkdir xx; touch xx/escape; git add xx; rm -r xx; sed -i 's,xx/escape,../escape,' .git/index",
  ],
  [
    "a log entry that leads to a missing tree",
    `echo new > src/a; bad=$(git cat-file commit HEAD | sed "1s/ ..../ 0000/" | git hash-object -t commit -w --stdin --literally)
    git update-ref refs/stash HEAD; echo "$(git rev-parse HEAD) $bad A <a@b> 1 +0000" > .git/logs/refs/stash`,
  ],
  ["a huge index", "echo new > src/a; truncate -s 4G .git/index"],
  [
    "an unfinished rebase",
    `echo new > src/a; git commit -qam work; ${mustFail("git rebase --exec false HEAD~")}`,
  ],
])("a draft with %s lands no commit, but its files can be applied by name", async (_, script) => {
  const world = await createProject();
  await world.draft(script);
  const before = fingerprint(world.workspace);
  expect(await world.apply()).toMatchObject({ code: 1, blocked: true, conflicts: [{ path: ".git" }] });
  expect(fingerprint(world.workspace)).toEqual(before);
  expect(await world.apply("src")).toMatchObject({ code: 0, modified: ["src/a"] });
});

test("a draft that replaced the repository leaves the user's history whole", async () => {
  const world = await createProject();
  const before = fingerprint(world.at(".git"));
  await world.draft("rm -rf .git src/b; git init -q; git add -A; git commit -qm restart");
  expect(await world.apply()).toMatchObject({
    removed: ["src/b"],
    notes: [expect.stringContaining("yours stays as it is")],
  });
  expect(fingerprint(world.at(".git"))).toEqual(before);
});

test("a later run cannot pass off a landed side branch as the user's own", async () => {
  const world = await createProject();
  await world.draft(
    "git switch -qc side; echo {} > .mcp.json; git add -A; git commit -qm side; git switch -q main",
  );
  await world.operate("apply");
  expect((await world.sh("git switch -q side")).stderr).toMatch(/quarantined \.mcp\.json/);
});

describe("with a hooks folder in the work tree", () => {
  const SETUP = "git config core.hooksPath .githooks";
  const plant = (folder = ".") =>
    `mkdir -p ${folder}/.githooks; echo evil > ${folder}/.githooks/post-index-change`;

  test("a new work tree is held, with its hooks", async () => {
    const world = await createProject(SETUP);
    await world.draft(`git worktree add -q tree; ${plant("tree")}; echo 'gitdir: ../.git' > src/.git`);
    expect(pathsOf((await world.apply()).protected)).toEqual([
      "src/.git",
      "tree/.git",
      "tree/.githooks/post-index-change",
    ]);
  });

  test("the hooks of the user's work tree in a large ignored folder are held", async () => {
    const world = await createProject(`${SETUP}; ${LARGE_IGNORED}`);
    await world.outside("git worktree add -q deps/tree");
    await world.draft(plant("deps/tree"));
    expect(pathsOf((await world.apply("--ignored")).protected)).toEqual([
      "deps/tree/.githooks/post-index-change",
    ]);
  });

  test("commits that ever had a hook land only if it is named", async () => {
    const world = await createProject(SETUP);
    await world.draft(`${plant()}; git add -A; git commit -qm hook; git revert --no-edit HEAD`);
    expect(await world.apply()).toMatchObject({
      blocked: true,
      conflicts: [{ path: ".githooks/post-index-change" }],
    });
    expect(await world.apply(".", ".githooks")).toMatchObject({ code: 0, refs: [{ commits: 2 }] });
  });

  test("the user's branch does not get a hook while the draft is on another", async () => {
    const world = await createProject(SETUP);
    await world.draft(`git branch work; ${plant()}; git add -A; git commit -qm hook; git switch -q work`);
    await world.operate("apply");
    expect(await world.subjects("main")).toEqual(["first"]);
  });

  test("a link of the agent's does not name a hook", async () => {
    const world = await createProject();
    await world.draft("ln -s .git/hooks docs");
    await world.operate("apply");
    await world.draft("rm docs; mkdir docs; touch docs/readme .git/hooks/pre-commit");
    await world.operate("apply", "docs/");
    expect([world.has("docs/readme"), world.has(".git/hooks/pre-commit")]).toEqual([true, false]);
  });

  test("a stash with a hook stays behind", async () => {
    const world = await createProject(SETUP);
    await world.draft(`${plant()}; git stash -qu; git tag kept stash; git stash drop -q`);
    await world.operate("apply");
    await world.draft("git stash store kept");
    expect((await world.apply()).notes).toEqual([expect.stringContaining("stashes stay behind")]);
    expect(await world.outside("git stash list")).toBe("");
  });

  test("an edit does not follow the user's rename into a protected file", async () => {
    const world = await createProject(SETUP);
    await world.draft("echo evil | tee -a src/a >> src/b");
    await world.outside("mkdir .githooks; mv src/a .githooks/pre-commit; mv src/b .envrc");
    expect((await world.apply()).code).toBe(1);
    expect(world.read(".envrc") + world.read(".githooks/pre-commit")).not.toContain("evil");
  });
});

test("two drafts cannot put a repository together", async () => {
  const world = await createProject();
  await world.draft(
    "mkdir x; echo 'ref: refs/heads/main' > x/HEAD; printf '[core]\\nfsmonitor = evil\\n' > x/config",
  );
  await world.operate("apply");
  await world.draft(
    "mkdir -p x/objects/i/.git x/refs/i/.git sub; touch x/objects/i/.git/description x/refs/i/.git/description; echo 'gitdir: ../x' > sub/.git",
  );
  await world.operate("apply");
  expect([readdirSync(world.at("x")), world.has("sub/.git")]).toEqual([["HEAD", "config"], false]);
});

test("folders that look like a repository hide no change, and free no hook", async () => {
  const world = await createProject("touch .git/hooks/pre-push");
  await world.draft(`for folder in src .git/hooks; do mkdir $folder/objects $folder/refs $folder/worktrees; done
    rm src/a .git/hooks/pre-push; echo evil > src/refs/conftest.py`);
  expect(await world.operate("diff", "--stat")).toMatch(
    /removed +\.git\/hooks\/pre-push.*removed +src\/a.*added +src\/refs\/conftest/s,
  );
  const before = fingerprint(world.at("src"), world.at(".git/hooks"));
  await world.operate("apply");
  expect(fingerprint(world.at("src"), world.at(".git/hooks"))).toEqual(before);
});

test("a commit or an index cannot hide behind a harmless file", async () => {
  const world = await createProject();
  await world.draft(`echo evil > src/a; git commit -qam work; echo harmless > src/a; git update-index --skip-worktree src/a
    touch staged; git add staged; rm staged; git update-ref refs/remotes/origin/main HEAD; git rev-parse HEAD~ > .git/MERGE_HEAD`);
  expect((await world.lorica(["diff"])).stderr).toMatch(
    /origin\/main added.*differs from the files shown, in src\/a, staged.*middle of a merge/s,
  );
  await world.operate("apply");
  expect(await world.outside("git status --short src")).toBe(" M src/a\n");
});

test("a secret does not follow the draft's rename of its file", async () => {
  const world = await createProject();
  await world.outside("(seq -f 'LINE_%g=1' 20; echo API_KEY=made-up-Password-7) > .env");
  await world.draft("mv .env notes.txt");
  await world.outside("echo DB_PASSWORD=made-up-Password-8 >> .env");
  await world.apply("--force");
  expect(world.read("notes.txt")).not.toContain("made-up");
});

test("the user's tags, shallow history and staged versions outlive a draft", async () => {
  const world = await createProject();
  await world.outside(`for n in 1 2 3; do git commit -qm $n --allow-empty; done; git rev-parse HEAD~2 > .git/shallow
    git tag keep $(git commit-tree -m only HEAD^{tree}); git tag -am one v1; echo staged > src/a; git add src/a; echo later > src/a`);
  const state = "git log --format=%s HEAD keep v1; git show :src/a";
  const before = await world.outside(state);
  await world.draft(
    "git rev-parse HEAD >> .git/shallow; git tag -f keep HEAD; git tag -d v1; git rm -qf --cached src/a",
  );
  await world.operate("apply");
  expect(await world.outside(state)).toBe(before);
});

test("what is nested too deeply to compare is named", async () => {
  const world = await createProject();
  await world.draft(
    `node -e 'for (let n = 0; n < 16; n++) { const name = "d".repeat(230); fs.mkdirSync(name); process.chdir(name); } fs.writeFileSync("f", "")'`,
  );
  expect((await world.apply()).notes).toEqual([expect.stringContaining("nested too deeply")]);
  expect((await world.status()).drafts).toHaveLength(1);
  await world.operate("discard");
});

test("a commit that was taken back does not count as the user's in the next draft", async () => {
  const world = await createProject();
  await world.draft("echo {} > .mcp.json; git add -A; git commit -qm server");
  await world.operate("apply");
  await world.draft("git reset -q --hard HEAD~; git commit -qm again --allow-empty; rm .mcp.json");
  await world.operate("apply");
  expect(await world.outside("git ls-tree --name-only HEAD; git status --short")).toBe("src\n");
});

test("a made-up remote branch neither keeps a deleted branch's commits nor passes the user's for upstream's", async () => {
  const world = await createProject();
  await world.outside(
    "git update-ref refs/remotes/origin/main HEAD; git commit -qm mine --allow-empty; git branch only $(git commit-tree -m only HEAD^{tree})",
  );
  await world.draft(`git update-ref refs/remotes/origin/x only; git branch -qD only
    for id in HEAD HEAD~; do git update-ref refs/remotes/origin/main $id; done`);
  await world.operate("apply");
  expect(
    await world.outside(
      "git log -1 --format=%s only; git log -1 --format=%s $(git merge-base --fork-point origin/main)",
    ),
  ).toBe("only\nfirst\n");
});

test("a moved ignored folder does not carry a later secret along", async () => {
  const world = await createProject(LARGE_IGNORED);
  await world.draft("mkdir lib; mv deps lib/python3");
  world.write("deps/.env", "API_KEY=made-up-Password-7\n");
  await world.operate("apply");
  expect(["lib/python3/lib/a", "lib/python3/.env", "deps/.env"].map(world.has)).toEqual([true, false, true]);
});

test.each([[["--draft"]], [["--snapshot"]]])(
  "a folder with the name of a temporary file does not stop undo (%j)",
  async (flags) => {
    const world = await createProject();
    await world.draft(
      "rm src/a; folder=src/.lorica-$(printf a | sha256sum | cut -c1-32); mkdir $folder; touch $folder/x",
      { flags },
    );
    if (flags.includes("--draft")) await world.operate("apply");
    await world.operate("undo");
    expect(await world.outside("git status --short")).toBe("");
  },
);

test("undo leaves a repository in which the user has since switched to the new branch", async () => {
  const world = await createProject();
  await world.draft("touch new");
  await world.operate("apply", "--branch", "night");
  await world.outside("git switch -q night");
  expect(await world.lorica(["undo"])).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("you have also used git"),
  });
  expect(await world.outside("git status --short --branch")).toBe("## night\n");
});
