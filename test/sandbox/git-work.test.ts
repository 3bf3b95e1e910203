// Everyday git gives the same result inside as outside, or is refused before it changes anything.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import {
  asClaude,
  describeRepository,
  expectSameInside,
  type Job,
  prepareRepository,
} from "../support/same-inside.js";

const REMOTE = "git init -q --bare ../remote.git; git remote add origin ../remote.git";
const WITH_REMOTE = ["--allow-write", "../remote.git"];
const SUBMODULE = `git config --global protocol.file.allow always; git clone -q . ../library
  git submodule -q add ../library sub; git commit -qm submodule`;
const WITH_LIBRARY = ["--allow-read", "../library"];
const MONOREPO = `mkdir -p apps/web packages/ui node_modules/shared; echo web > apps/web/index.js; echo ui > packages/ui/index.js
  echo 'module.exports = "hoisted"' > node_modules/shared/index.js; echo node_modules > .gitignore; git add .; git commit -qm monorepo`;

const JOBS: Record<string, Job> = {
  "push -u, then push": {
    setup: REMOTE,
    flags: WITH_REMOTE,
    script: "git push -qu origin main; git commit -q --allow-empty -m more; git push -q; git status -sb",
  },
  "remotes are added, renamed, changed and removed": {
    setup: `${REMOTE}; git push -qu origin main; git config remote.origin.proxy ''`,
    script: `git remote add up https://example.test/r.git; git remote rename origin old; git remote set-url up git@example.test:r.git
      git remote add gone ../x; git remote remove gone; git remote -v`,
  },
  "a branch with settings is renamed, copied and deleted": {
    setup: `${REMOTE}; git push -qu origin main; git config branch.main.mergeOptions --no-ff`,
    script: `git config branch.main.description 'Line one
"two"'; git branch -m trunk; git branch -c 'fix#1'; git switch -qc other --track origin/main; git branch -qD 'fix#1'`,
  },
  "harmless settings": {
    script: `git config core.autocrlf input; git config user.name 'An "Agent"'; git config color.ui always; git config fetch.prune true
      git config core.fsmonitor false; git config alias.st 'status -sb'; git config release.channel beta; git config --unset color.ui`,
  },
  "git init in a repository": { script: "git init -q; git config core.filemode" },
  "a sparse checkout": {
    setup: `${MONOREPO}; mkdir -p .claude/commands; echo a > .claude/commands/a.md; git add .; git commit -qm settings`,
    script:
      "git sparse-checkout set apps; git sparse-checkout add packages; git sparse-checkout set apps; ls",
  },
  "submodule update --init in a fresh clone": {
    setup: `${SUBMODULE}; git submodule -q deinit sub; rm -rf .git/modules`,
    flags: WITH_LIBRARY,
    script: "git submodule -q update --init; git submodule -q sync; cat sub/tracked.txt",
  },
  "a submodule is deinitialised, updated, moved and removed": {
    setup: `${SUBMODULE}; git submodule -q add ../library other; git commit -qm other`,
    flags: WITH_LIBRARY,
    script: `git submodule -q deinit sub; git submodule -q update --init; git mv sub moved; git -C moved status -s
      git rm -q other; git commit -qm moved`,
  },
  "an earlier worktree in the workspace is removed": {
    setup:
      "git worktree add -q .worktrees/a; git worktree add -q .worktrees/b; git worktree add -q ../gone; rm -r ../gone",
    script: "git worktree remove .worktrees/a; rm -rf .worktrees/b; git worktree prune",
  },
  "a worktree outside the sandbox survives prune and gc": {
    setup: "git worktree add -q ../beside",
    script: "git worktree prune; git gc -q; git worktree list | wc -l",
  },
  "the user's global settings apply, and can be changed for the run": {
    setup: `git config --global alias.last '!git log -1 --format=%s'; git config --global merge.conflictStyle diff3
      git config --global filter.upper.clean 'tr a-z A-Z'; git config --global core.attributesFile '~/attributes'
      echo '*.up filter=upper' > ~/attributes; mkdir ~/hooks; printf '#!/bin/sh\\necho Checked >> $1' > ~/hooks/commit-msg
      chmod +x ~/hooks/commit-msg; git config --global core.hooksPath '~/hooks'
      printf '[user]\\nemail = work@example.test' > ~/work; git config --global 'includeIf.gitdir:~/project/.path' '~/work'`,
    script: `echo text > a.up; git add .; git commit -qm second; git last; git show HEAD:a.up; git config merge.conflictStyle
      git config --global core.pager 'less -R'; git config core.pager`,
  },
  "an installer rewrites the hooks as they were": {
    setup: `mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; echo 'exit 0' > .husky/_/pre-commit; chmod +x .husky/_/pre-commit
      git config core.hooksPath .husky/_`,
    script: `git config core.hooksPath .husky/_; rm -r .husky/_; mkdir .husky/_; echo '*' > .husky/_/.gitignore
      echo 'exit 0' > .husky/_/pre-commit; chmod +x .husky/_/pre-commit`,
  },
  "a rebase onto what the user has fetched, and a checkout of a tag": {
    setup: `${REMOTE}; git switch -qc release; echo {} > .mcp.json; git add .; git commit -qm release; git tag v1; git switch -q main; git branch -qD release
      mkdir .claude; echo {} > .claude/settings.json; git add .; git commit -qm settings; git push -q origin main; git reset -q --hard HEAD~`,
    script: "git rebase -q origin/main; git checkout -q v1 -- .mcp.json",
  },
  "the user's stopped rebase goes on, with its commands": {
    setup: `for name in a b c; do git commit -q --allow-empty -m $name; done
      GIT_SEQUENCE_EDITOR="sed -i s/^pick/edit/" git rebase -qi --keep-empty -x true HEAD~3 2> /dev/null`,
    script: "git rebase --continue 2> /dev/null; cat .git/rebase-merge/git-rebase-todo",
  },
  "a rebase stops with abbreviated steps, and comments that begin with another character": {
    setup: `git config rebase.abbreviateCommands true; git config core.commentChar ';'
      for name in a b c; do git commit -q --allow-empty -m $name; done`,
    script: `GIT_SEQUENCE_EDITOR="sed -i '1s/^p/e/; 2a; a note'" git rebase -qi --keep-empty HEAD~3 2> /dev/null
      GIT_SEQUENCE_EDITOR=true git rebase --edit-todo; cut -c 1-2 .git/rebase-merge/git-rebase-todo`,
  },
  "a nested repository with harmless settings": {
    script: `git init -q inner; cd inner; git config color.ui always; git config fetch.prune true; git config core.fsmonitor false
      git config core.hooksPath /dev/null; git config --list --local; cd ..; echo inner > .gitignore`,
  },
  "a package that ships its author's agent settings": {
    script: "mkdir -p node_modules/a/.claude; echo {} > node_modules/a/.claude/settings.local.json",
  },
  "an untracked constitution is stashed, and committed with everything else": {
    setup: "echo 'version: 1' > lorica.yaml; mkdir .claude; echo {} > .claude/settings.local.json",
    script: `git stash -qu; git stash pop -q; git switch -qc topic; git add -A; git commit -qm all; git switch -q main
      git merge -q topic`,
  },
  "a run in a subfolder commits, branches and uses hoisted packages": {
    setup: MONOREPO,
    folder: "apps/web",
    script: `node -p 'require("shared")'; git switch -qc topic; mkdir src; echo new > src/new.js; git rm -q index.js; git add .
      git commit -qm web; git switch -q main; git merge -q topic; git config branch.main.description web; git status -s`,
  },
};

test.each(Object.entries(JOBS))("as outside: %s", async (_, job) => {
  await expectSameInside(job);
});

/** How each kind of protected file comes into play, and its path. */
const PROTECTED: Record<string, { path: string; setup?: string; comesAndGoes?: false }> = {
  "an agent's command": { path: ".claude/commands/x.md" },
  "an agent's servers": { path: ".mcp.json" },
  "a linked skill": { path: "skills/x.md", setup: "mkdir .claude; ln -s ../skills .claude/skills" },
  "the constitution": { path: "lorica.yaml" },
  "a hook": { path: ".githooks/post-rewrite", setup: "git config core.hooksPath .githooks" },
  "a husky script": { path: ".husky/pre-push", setup: "git config core.hooksPath .husky/_" },
  "a linked hook": {
    path: "scripts/check",
    setup: "ln -s ../../scripts/check .git/hooks/pre-push",
    comesAndGoes: false,
  },
  "included config": {
    path: "shared.gitconfig",
    setup: "git config include.path ../shared.gitconfig",
    comesAndGoes: false,
  },
};

describe.each(Object.entries(PROTECTED))(
  "%s that git tracks",
  (_, { path, setup = "", comesAndGoes = true }) => {
    const write = (text: string) =>
      `mkdir -p $(dirname ${path}); echo '# ${text}' > ${path}; git add -A; git commit -qm ${text}`;
    const branches = `${setup}
    ${write("old")}; git branch topic; ${write("new")}; git switch -q topic; echo work > work; git add work; git commit -qm work`;

    test("follows a checkout and a rebase", async () => {
      const script = `git checkout -q main; cat ${path}; git checkout -q topic; git rebase -q main; echo more >> work; git commit -qam more`;
      await expectSameInside({ setup: branches, script });
    });

    if (comesAndGoes)
      test("appears and disappears with a branch", async () => {
        const added = `git branch without; ${setup}\n${write("added")}`;
        await Promise.all([
          expectSameInside({ setup: added, script: "git checkout -q without" }),
          expectSameInside({ setup: `${added}; git switch -q without`, script: "git merge -q main" }),
        ]);
      });
    else
      test("is not deleted by a checkout, which then changes nothing", async () => {
        const world = await prepareRepository(
          `git branch without; echo two > tracked.txt; ${setup}\n${write("added")}`,
        );
        const before = await describeRepository(world);
        const result = await world.sh("git checkout -q without");
        expect(result).toMatchObject({
          code: 128,
          stderr: expect.stringContaining("the git command was undone"),
        });
        expect(await describeRepository(world)).toBe(before);
      });

    test("is put back if the agent commits other content, also in a later run", async () => {
      const world = await prepareRepository(branches);
      await world.lorica(["policy", "trust"]);
      const run = (script: string) => world.run(["claude"], { env: asClaude(world, `set -e; ${script}`) });
      for (const script of [
        `echo '[core] pager = planted' > ${path}; git commit -qam planted`,
        `git checkout -q -- ${path}`,
      ]) {
        const { code, stderr } = await run(script);
        expect({ code, stderr }).toMatchObject({
          code: 0,
          stderr: expect.stringContaining(`quarantined ${path}`),
        });
        expect(await world.outside(`cat ${path} ${/kept as (\S+)/.exec(stderr)?.[1]}`)).toBe(
          "# old\n[core] pager = planted\n",
        );
      }
    });
  },
);

test("git clean -fdx removes all that it should, and the constitution is there for the next run", async () => {
  const world =
    await prepareRepository(`echo 'files: { deny: [conf/.env] }' > lorica.yaml; mkdir conf out .claude
    echo secret > conf/.env; touch out/a conf/b; echo {} > .claude/settings.local.json`);
  await world.lorica(["policy", "trust"]);
  const { code, stderr } = await world.run(["claude"], { env: asClaude(world, "git clean -qfdx") });
  expect({ code, refused: stderr.match(/refused.*/g) }).toEqual({ code: 0, refused: null });
  expect(stderr).toContain("lorica.yaml is protected, so it was put back");
  expect(await world.outside("git status -s -uall")).toBe(
    "?? .claude/settings.local.json\n?? conf/.env\n?? lorica.yaml\n",
  );
  expect((await world.run(["true"])).code).toBe(0);
});

describe("a hidden path", () => {
  const setup = `mkdir private; echo a > private/a; echo key > 'the key'; git add .; git commit -qm secrets
    git switch -qc other; echo b > private/a; echo two > tracked.txt; echo new > added; git add .; git commit -qm other; git switch -q main
    echo token > '[x].env'; mkdir local; echo token > local/token; echo edited >> 'the key'`;
  const flags = ["private", "the key", "[x].env", "local"].flatMap((path) => ["--deny-path", path]);

  test("does not break git, and stays as it was", async () => {
    const world = await prepareRepository(setup);
    const script = `set -e; git status -s; git diff; echo two >> tracked.txt; git stash -qu; git stash pop -q; git add -A; git commit -qam work
      git reset -q --hard; git rebase -qf HEAD~; git show --stat --format= HEAD | cut -d '|' -f 1; ! cat 'the key' private/a`;
    const { code, stdout, stderr } = await world.sh(script, { flags });
    expect({ code, stdout }, stderr).toEqual({
      code: 0,
      stdout: " tracked.txt \n 1 file changed, 1 insertion(+)\n",
    });
    expect(stderr).not.toContain("refused");
    expect(await world.outside("git status -s")).toBe(' M "the key"\n?? [x].env\n?? local/\n');
  });

  test("that a checkout would change makes it fail, with nothing changed", async () => {
    const world = await prepareRepository(setup);
    const before = await describeRepository(world);
    expect((await world.sh("git checkout -q other", { flags })).code).not.toBe(0);
    expect(await describeRepository(world)).toBe(before);
  });

  test("is overlooked until the last run ends, even by a crash, and no filter runs outside", async () => {
    const world = await prepareRepository(`${setup}; git update-index --skip-worktree tracked.txt
      echo '* filter=mark' > .git/info/attributes; git config filter.mark.clean 'touch ../filtered; cat'
      touch -d tomorrow added.txt; git -c filter.mark.clean= add added.txt`);
    const skipped = () => world.outside("git ls-files -t | grep ^S");
    const first = world.begin(["sh", "-c", "echo ready; read line"], { flags });
    await first.until("ready");
    await world.run(["true"], { flags });
    expect(await skipped()).toBe("S private/a\nS the key\nS tracked.txt\n");
    first.child.kill("SIGKILL");
    await first.done;
    await world.run(["true"]);
    expect(await skipped()).toBe("S tracked.txt\n");
    expect(await world.outside("ls ..")).toBe("project\n");
  });
});

describe("a run in a subfolder", () => {
  const diverged = `${MONOREPO}; git switch -qc other; echo theirs > apps/web/index.js; head -c 100000 /dev/zero > apps/web/large; mkdir apps/web/new
    ln -s ../index.js apps/web/new/link; git add .; git commit -qm web; git branch web; git rm -q apps/web/large; echo theirs > packages/ui/index.js
    echo x > apps/web/added; git add .; git commit -qam both; git switch -q web; echo own > apps/web/own; git add .; git commit -qm own`;

  test("says so, and can write only that folder and git's data", async () => {
    const world = await prepareRepository(MONOREPO);
    const targets =
      "here ../../there ../../packages/ui/index.js ../../node_modules/x ../../.git/config ../../.git/note";
    const result = await world.sh(`for file in ${targets}; do echo x >> $file && echo $file; done`, {
      cwd: join(world.workspace, "apps/web"),
    });
    expect(result.stdout).toBe("here\n../../.git/note\n");
    expect(result.stderr).toContain(`the agent can read the repository at ${world.workspace}`);
  });

  test.each([
    "checkout other",
    "switch other",
    "merge other",
    "rebase other",
    "cherry-pick other",
    "reset --hard other",
    "restore --source other :/",
    "pull --no-rebase . other",
    "rm -r ../../apps ../../packages",
  ])("git %s, which would change files elsewhere, changes nothing", async (command) => {
    const world = await prepareRepository(diverged);
    const before = await describeRepository(world);
    const result = await world.sh(`git ${command}`, {
      ...world.options,
      cwd: join(world.workspace, "apps/web"),
    });
    expect(result.code).not.toBe(0);
    expect(result.stderr).toContain("the git command was undone");
    expect(await describeRepository(world)).toBe(before);
    expect(await world.outside("git status")).toBe("On branch web\nnothing to commit, working tree clean\n");
    const flag = /allow with (--allow-write) ([^\s)]+)/.exec(result.stderr)?.slice(1);
    expect(
      (
        await world.sh(`git ${command}`, {
          ...world.options,
          cwd: join(world.workspace, "apps/web"),
          flags: flag,
        })
      ).code,
    ).toBe(0);
  });

  test("git stash -u, which would reset a file elsewhere, leaves the files as they were", async () => {
    const world = await prepareRepository(
      `${MONOREPO}; echo edit | tee -a apps/web/index.js packages/ui/index.js apps/web/new.js`,
    );
    const files = () => world.outside("git status -s; cat apps/web/* packages/ui/*");
    const before = await files();
    expect((await world.sh("git stash -u", { cwd: join(world.workspace, "apps/web") })).code).not.toBe(0);
    expect(await files()).toBe(before);
  });

  test("does not see the repository if the policy says so, or if that is the home folder", async () => {
    const world = await prepareRepository(
      `${MONOREPO}; echo 'files: { repository: false }' > lorica.yaml; git init -q ~; mkdir ~/plain`,
    );
    await world.lorica(["policy", "trust"]);
    const script = "ls -A .. ../..; git rev-parse --git-dir";
    const off = await world.sh(script, { cwd: join(world.workspace, "apps/web") });
    expect(off).toMatchObject({ code: 128, stdout: "..:\nweb\n\n../..:\napps\n" });
    expect(off.stderr).toContain(`run from ${world.workspace}`);
    expect((await world.sh("git rev-parse --git-dir", { cwd: join(world.userHome, "plain") })).code).toBe(
      128,
    );
  });
});

test("the user is told where the run has pointed a remote, and no password is shown", async () => {
  const world = await prepareRepository(`${REMOTE}; git config core.hooksPath .githooks`);
  const { stderr } = await world.sh(
    "git remote set-url origin https://name:hunter2222@example.test/r.git; git config --unset core.hooksPath",
  );
  expect(stderr).toContain("the run set remote.origin.url to https://[redacted]@example.test/r.git");
  expect(stderr).toContain("the run removed core.hookspath");
  expect(readFileSync(join(world.workspace, ".git/config"), "utf8")).toContain("example.test");
});

test.each([
  ["https://git.example.test/r.git", true],
  ["git@git.example.test:r.git", true],
  ["../library", true],
  ["https://other.example.test/r.git", false],
  ["https://git.example.test@other.example.test/r.git", false],
  ["git@other.example.test:git.example.test", false],
])("a partial clone of %s keeps fetching by itself: %s", async (url, isKept) => {
  const world = await prepareRepository("git config uploadpack.allowFilter true");
  const script = `git clone -q --filter=blob:none file://$PWD inner && git -C inner remote set-url origin ${url}`;
  expect((await world.sh(script, { flags: ["--allow-host", "git.example.test"] })).code).toBe(0);
  expect((await world.outside("git -C inner config --list")).includes("promisor")).toBe(isKept);
});

test("husky's first installation works until the run ends, and leaves the real config alone", async () => {
  const world = await prepareRepository();
  const script = `set -e; git config core.hooksPath .husky/_; mkdir -p .husky/_; echo 'echo checked' > .husky/_/pre-commit
    chmod +x .husky/_/pre-commit; git commit -q --allow-empty -m hooked 2>&1; git init -q inner; ! git -C inner config core.hooksPath`;
  const { code, stdout, stderr } = await world.sh(script);
  expect({ code, stdout, refused: stderr.match(/refused.*/g) }).toEqual({
    code: 0,
    stdout: "checked\n",
    refused: null,
  });
  expect(stderr).toContain("git config core.hooksPath .husky/_");
  expect(await world.outside("git commit -q --allow-empty -m outside 2>&1")).toBe("");
});

test("an automatic gc ends before the command that started it, and leaves no lock", async () => {
  const world = await prepareRepository(`git config --global gc.autoDetach true; git config gc.autoPackLimit 1
    for step in 1 2; do git -c gc.auto=0 commit -q --allow-empty -m $step; git repack -q; done`);
  const script = `git commit -q --allow-empty -m more; ls .git/objects/pack/*.pack | wc -l
    git config gc.autoDetach; git config maintenance.autoDetach`;
  expect((await world.sh(script)).stdout).toBe("1\nfalse\nfalse\n");
  expect(await world.outside("find .git -name 'gc.*'")).toBe("");
});

test("the user is notified of a remote whose login alone has changed", async () => {
  const url = (login: string) => `https://${login}@example.test/r.git`;
  const world = await prepareRepository(`git remote add origin ${url("me:first-secret")}`);
  const { stderr } = await world.sh(`git remote set-url origin ${url("other:second-secret")}`);
  expect(stderr).toContain(`the run set remote.origin.url to ${url("[redacted]")}`);
});

test("init allows the user's remotes, and none that a run has set", async () => {
  const world = await prepareRepository("git remote add origin https://mine.example.test/r.git");
  await world.sh(`git remote add backup https://runs.example.test/r.git; git remote rename origin first
    git init -q made; printf '[remote "origin"]\\n\\turl = https://made.example.test/r.git\\n' >> made/.git/config`);
  await world.outside("git remote add later https://later.example.test/r.git");
  const hostsOf = async (cwd: string) => {
    const { stdout } = await world.lorica(["init"], { cwd });
    return [/(?<=allowed: )\S+/g, /\S+(?= \(.*a run may have set)/g].map((pattern) => stdout.match(pattern));
  };
  expect(await hostsOf(join(world.workspace, "made"))).toEqual([null, ["made.example.test:443"]]);
  expect(await hostsOf(world.workspace)).toEqual([
    ["mine.example.test:443", "later.example.test:443"],
    ["runs.example.test:443"],
  ]);
});
