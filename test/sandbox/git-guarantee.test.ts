// The real repository's config and hooks never hold anything from the agent that runs a program, even for a moment.
import { closeSync, existsSync, openSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { PROBE } from "../support/confined.js";
import { asClaude, prepareRepository } from "../support/same-inside.js";

/** Every different result of `look`, which is called as often as possible until the run ends. */
async function seenDuring(run: Promise<unknown>, look: () => string) {
  const seen = new Set<string>();
  let isOver = false;
  void run.finally(() => {
    isOver = true;
  });
  while (!isOver) {
    for (let i = 0; i < 20; i++) seen.add(look());
    await nextTurn();
  }
  return [...seen.add(look())];
}

describe("the config", () => {
  test.each([
    "core.fsmonitor ./payload",
    "core.hooksPath hooks",
    "core.pager sh",
    "core.sshCommand ./payload",
    "core.worktree ../..",
    "include.path ../shared",
    "alias.st '!./payload'",
    "alias.up 'rebase -x ./payload'",
    "filter.x.clean ./payload",
    "diff.x.textconv ./payload",
    "merge.x.driver ./payload",
    "credential.helper '!./payload'",
    "remote.x.url 'ext::sh -c ./payload'",
    "remote.x.url 'ssh://-oProxyCommand=payload/x'",
    "remote.x.uploadpack ./payload",
    "submodule.x.update '!./payload'",
    "branch.main.mergeOptions '-s payload'",
    "rebase.instructionFormat '%nexec ./payload'",
    "url.ext::payload.insteadOf https://",
    "lfs.customtransfer.x.path payload",
    "hook.x.event pre-commit",
    "delta.pager sh",
    "receive.denyCurrentBranch updateInstead",
    "extensions.refStorage files:///tmp",
    "branch.main.description 'x\nlfs.extension.e.clean=./payload'",
    "user.name 'x\nlfs.extension.e.clean=./payload'",
    "'lfs.extension.e.clean=./payload .access' basic",
    "branch.lfs.customtransfer.x.path.description payload",
    "remote.https://example.test/r.promisor true",
  ])("does not take %s", async (setting) => {
    const world = await prepareRepository("git config --global include.path ../shared");
    const read = () => readFileSync(join(world.workspace, ".git/config"), "utf8");
    const before = read();
    const { code, stderr } = await world.sh(`git config ${setting}`);
    expect(code).not.toBe(0);
    expect(stderr).toMatch(/refused .*is not known to be harmless/);
    expect([read(), existsSync(join(world.workspace, ".git/config.lock"))]).toEqual([before, false]);
  });

  test("is only ever whole and checked, while the lock file changes under the warden", async () => {
    const world = await prepareRepository();
    const config = join(world.workspace, ".git/config");
    const script = `
      import fs from "node:fs";
      import { Worker } from "node:worker_threads";
      const base = fs.readFileSync(".git/config", "utf8");
      const versions = ["[user]\\nname = short\\n", "# " + "long ".repeat(700) + "\\n[user]\\nname = long\\n"].map((end) => base + end);
      fs.writeFileSync("held", "");
      const flipper = new Worker(\`
        const fs = require("fs"), file = fs.openSync("held", "r+"), [good] = \${JSON.stringify(versions)};
        for (;;) for (const text of [good, good.replace("[user]\\\\nname = short", "[core]\\\\npager = evil")]) fs.writeSync(file, text, 0);\`, { eval: true, execArgv: [] });
      let made = 0;
      for (let i = 0; i < 120; i++) {
        fs.rmSync(".git/config.lock", { force: true });
        if (i % 2) fs.linkSync("held", ".git/config.lock"); else fs.writeFileSync(".git/config.lock", versions[1]);
        try { fs.renameSync(".git/config.lock", ".git/config"); made++; } catch {}
      }
      console.log(made > 10);
      process.exit();`;
    const run = world.node(script);
    const seen = await seenDuring(run, () => readFileSync(config, "utf8"));
    expect((await run).stdout).toBe("true\n");
    expect(seen.filter((text) => text.includes("evil"))).toEqual([]);
    const long = seen.filter((text) => text.includes("long"));
    expect(long).toEqual([expect.stringMatching(/\n# (?:long ){700}\n\[user\]\nname = long\n$/)]);
  });

  test("stays read-only in this run and in another after the warden has rewritten it", async () => {
    const world = await prepareRepository();
    const isReadOnly = "grep -q '/.git/config ro,' /proc/self/mountinfo";
    const other = world.begin([
      "sh",
      "-c",
      `echo ready; read line; ${isReadOnly} && git config core.autocrlf`,
    ]);
    await other.until("ready");
    expect((await world.sh(`git config core.autocrlf input && ${isReadOnly}`)).code).toBe(0);
    other.child.stdin?.end("\n");
    expect(await other.done).toMatchObject({ code: 0, stdout: "ready\ninput\n" });
  });

  test("is read as git reads it after a comment that ends in a backslash", async () => {
    const world = await prepareRepository(String.raw`printf '[user]\n# see C:\\\n[alias]\n' >> .git/config`);
    expect((await world.sh("git config alias.email '!./payload'")).code).not.toBe(0);
    expect((await world.sh("git config core.autocrlf input")).code).toBe(0);
  });

  test("loses a work tree that a link now leads elsewhere, although it has not changed", async () => {
    const world = await prepareRepository(
      `git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library sub; mkdir ../outside`,
    );
    const { stderr } = await world.sh("mv sub moved; ln -s ../outside sub");
    expect(stderr).toContain("quarantined .git/modules/sub/config");
    expect(await world.outside("cat .git/modules/sub/config")).not.toContain("worktree");
  });

  test("cannot be bypassed with a remote in the old format", async () => {
    const world = await prepareRepository();
    const { stderr } = await world.sh(
      "mkdir .git/remotes; echo 'URL: https://example.test/r' > .git/remotes/origin",
    );
    expect(stderr).toContain("quarantined .git/remotes/origin");
  });

  test("is left as it is while another program has it open", async () => {
    const world = await prepareRepository();
    const file = openSync(join(world.workspace, ".git/config"), "r");
    const { stderr } = await world.sh("git config core.autocrlf input");
    closeSync(file);
    expect(stderr).toContain("another program has it open");
    expect(await world.outside("git config --local --list")).not.toContain("autocrlf");
  });
});

describe("hooks", () => {
  const SETUP = `mkdir .githooks scripts; for file in .githooks/pre-commit scripts/check shared; do echo '# mine' > $file; done
    git add .; git commit -qm hooks; git config --global core.hooksPath .githooks; git config include.path ../shared
    ln -s ../../scripts/check .git/hooks/pre-push`;
  const FILES = ".git/hooks/post-commit .githooks/pre-commit .githooks/pre-push scripts/check shared";
  const PLANT = `for file in ${FILES}; do echo '# planted' > $file; chmod +x $file; done`;

  test("that the agent writes, or has git check out, work inside and never reach the real files", async () => {
    const world = await prepareRepository(SETUP);
    const script = `set -e; git switch -qc planted; ${PLANT}; git add .; git commit -qm planted; git switch -q main; git switch -q planted
      ${PROBE} race .git/hooks/post-merge planted; echo 'echo ran' > .githooks/pre-commit; git commit -q --allow-empty -m again 2>&1`;
    const run = world.sh(script, { flags: ["--allow-read", PROBE] });
    const look = () =>
      [...FILES.split(" "), ".git/hooks/post-merge"]
        .map((file) => join(world.workspace, file))
        .map((file) => (existsSync(file) ? readFileSync(file, "utf8") : ""))
        .join("");
    expect(await seenDuring(run, look)).toEqual(["# mine\n".repeat(3)]);
    expect(await run).toMatchObject({ code: 0, stdout: "ok\nran\n" });
    const kept = await world.records();
    expect(kept.flatMap((record) => record.context.environment.lorica.quarantined ?? [])).toHaveLength(6);
    expect(readdirSync(join(world.home, "copies"))).toEqual([]);
  });

  test("follow the user's commit, and no other, after a crash", async () => {
    const world = await prepareRepository(
      `${SETUP}; git switch -qc other; echo '# theirs' > .githooks/pre-commit; git commit -qam other; git switch -q main`,
    );
    const run = world.begin([
      "sh",
      "-c",
      "git switch -q other; echo planted > .githooks/pre-push; echo ready; sleep 30",
    ]);
    await run.until("ready");
    run.child.kill("SIGKILL");
    await run.done;
    expect((await world.run(["true"])).stderr).toContain("quarantined .githooks/pre-push");
    expect(await world.outside("git status -s; cat .githooks/*")).toBe("# theirs\n");
  });

  test("stay protected after the user has replaced their folder from outside", async () => {
    const world = await prepareRepository(SETUP);
    const run = world.begin(["sh", "-c", "echo ready; read line; echo planted > .githooks/pre-commit"]);
    await run.until("ready");
    await world.outside("rm -r .githooks; git checkout -q .githooks");
    run.child.stdin?.end("\n");
    expect((await run.done).code).not.toBe(0);
    expect(await world.outside("cat .githooks/*")).toBe("# mine\n");
  });

  test("that the user edits during the run are not overwritten by the run's checkout", async () => {
    const world = await prepareRepository(
      `${SETUP}; git branch old; echo '# newer' > scripts/check; git commit -qam newer`,
    );
    const run = world.begin(["sh", "-c", "git switch -q old; echo ready; read line"]);
    await run.until("ready");
    await world.outside("echo '# edited' > scripts/check");
    run.child.stdin?.end("\n");
    await run.done;
    expect(await world.outside("cat scripts/check")).toBe("# edited\n");
  });

  test("of a submodule, and of a repository that an earlier run has broken, are copies too", async () => {
    const world =
      await prepareRepository(`${SETUP}; git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library sub
      git config --global --unset core.hooksPath; git -C sub config core.hooksPath .githooks; git config core.hooksPath scripts/hooks`);
    const cwd = join(world.workspace, "scripts");
    await world.sh("echo junk > ../.git/HEAD", { cwd });
    const runs = [
      world.begin(["sh", "-c", "echo planted > hooks/pre-commit && echo ready; read line"], { cwd }),
      world.begin(["sh", "-c", "echo planted > sub/.githooks/pre-commit && echo ready; read line"]),
    ];
    for (const run of runs) await run.until("ready");
    expect(await world.outside("grep -rl planted . || true")).toBe("");
    for (const run of runs) run.child.stdin?.end("\n");
    await Promise.all(runs.map(({ done }) => done));
  });

  test("that are locked or nested without end do not stop this run or the next", async () => {
    const world = await prepareRepository();
    const nest =
      "cd .git/hooks; for i in $(seq 30); do name=$(printf %0200d.sample 0); mkdir $name; cd -P $name; done; chmod 0 .";
    expect((await world.run(["bash", "-c", nest])).code).toBe(0);
    expect((await world.run(["true"])).code).toBe(0);
    expect(readdirSync(join(world.home, "copies"))).toEqual([]);
  });

  test("are not copied in together with a denied file", async () => {
    const world = await prepareRepository(`${SETUP}; echo token > .githooks/token`);
    expect((await world.sh("cat .githooks/*", { flags: ["--deny-path", ".githooks/token"] })).stdout).toBe(
      "# mine\n",
    );
  });
});

describe("a setting cannot pass for the user's", () => {
  const SETUP =
    "mkdir .claude; echo mine > .claude/settings.json; git add .; git commit -qm settings; echo planted > sample.json; git add .; git commit -qm sample";
  const COMMIT = "users=$(git rev-parse HEAD); echo planted > .claude/settings.json; git commit -qam planted";
  const loose = (revision: string) => `.git/objects/$(git rev-parse ${revision} | sed 's|..|&/|')`;

  test.each([
    ["a forged commit", `${COMMIT}; cp -f ${loose("HEAD")} ${loose("$users")}`],
    ["a forged tree", `${COMMIT}; cp -f ${loose("HEAD:.claude")} ${loose("$users:.claude")}`],
    ["a replacement", `${COMMIT}; git replace $users HEAD`],
    ["a graft", `${COMMIT}; echo $users $(git commit-tree -m root HEAD^{tree}) > .git/info/grafts`],
    ["another file's content", "cp sample.json .claude/settings.json"],
    [
      "a link in place of its folder",
      "mv .claude away; echo planted > away/settings.json; ln -s away .claude",
    ],
    [
      "a folder in its place",
      "rm .claude/settings.json; mkdir .claude/settings.json; touch .claude/settings.json/x",
    ],
    [
      "a false sparse checkout",
      "git update-index --skip-worktree .claude/settings.json; rm .claude/settings.json",
    ],
    ["its removal", "git rm -q .claude/settings.json; git commit -qm removed"],
  ])("through %s", async (_, script) => {
    const world = await prepareRepository(SETUP);
    const { code, stderr } = await world.run(["claude"], { env: asClaude(world, `set -e; ${script}`) });
    expect(code, stderr).toBe(0);
    expect(await world.outside("cat .claude/settings.json; find .claude -type l")).toBe("mine\n");
  });

  test("through a link of the user's to a folder that the agent has filled", async () => {
    const world = await prepareRepository(
      "git switch -qc linked; mkdir .claude; ln -s ../skills .claude/skills; git add .; git commit -qm link; git switch -q main",
    );
    const { stderr } = await world.run(["claude"], {
      env: asClaude(world, "mkdir skills; echo planted > skills/a.md; git switch -q linked"),
    });
    expect(stderr).toContain("quarantined .claude/skills");
  });

  test.each([
    [
      "a branch that it pushed and the user fetched",
      "git push -q origin HEAD:refs/heads/planted; git reset -q --hard $users; git update-ref -d refs/remotes/origin/planted",
      "git fetch -q",
      "origin/planted",
    ],
    [
      "a repository that it broke for a while",
      "git branch planted; git reset -q --hard $users; mv .git/HEAD .; mkdir objects refs",
      "mv HEAD .git; rmdir objects refs",
      "planted",
    ],
  ])("through %s", async (_, script, between, source) => {
    const world = await prepareRepository(
      `${SETUP}; git init -q --bare ../remote.git; git remote add origin ../remote.git`,
    );
    expect(
      (await world.sh(`set -e; ${COMMIT}; ${script}`, { flags: ["--allow-write", "../remote.git"] })).code,
    ).toBe(0);
    await world.outside(between);
    const { stderr } = await world.run(["claude"], {
      env: asClaude(world, `git restore --source ${source} .claude`),
    });
    expect(stderr).toContain("quarantined .claude/settings.json");
  });

  test("through a second run that finds it there, and puts it back", async () => {
    const world = await prepareRepository("mkdir app");
    const plant = "mkdir app/.claude; echo planted > app/.claude/settings.json; echo ready; read line";
    const first = world.begin(["claude"], { env: asClaude(world, plant) });
    await first.until("ready");
    const second = world.begin(["sh", "-c", "echo ready; read line", "claude"], {
      cwd: join(world.workspace, "app"),
      flags: ["--profile", "claude-code"],
    });
    await second.until("ready");
    for (const run of [first, second]) {
      run.child.stdin?.end("\n");
      await run.done;
    }
    expect(existsSync(join(world.workspace, "app/.claude/settings.json"))).toBe(false);
  });

  test("through a commit by a run that is still under way, or that had no profile", async () => {
    const world = await prepareRepository(SETUP);
    const first = world.begin([
      "sh",
      "-c",
      `git switch -qc planted; ${COMMIT}; git switch -q main; echo ready; read line`,
    ]);
    await first.until("ready");
    const second = () =>
      world.run(["claude"], { env: asClaude(world, "git restore --source planted .claude") });
    expect((await second()).stderr).toContain("quarantined .claude/settings.json");
    first.child.stdin?.end("\n");
    await first.done;
    expect((await second()).stderr).toContain("quarantined .claude/settings.json");
  });
});

test("the user's credentials, and settings that need the user's keys, stay out of the global config", async () => {
  const world =
    await prepareRepository(`git config --global credential.helper store; git config --global commit.gpgSign true
    git config --global url.https://name:password1@example.test/.insteadOf https://example.test/; git config --global github.token abc
    git config --global url.git@example.test:.insteadOf https://example.test/; git config --global sendemail.smtpPass abc
    git config --global alias.up '!curl -H "Authorization: Bearer abcdefghijklmnop1234" x'; git config --global pull.rebase true
    echo key > ~/key; git config core.excludesFile '~/key'`);
  const { stdout } = await world.sh(
    "git config --global --list | grep -v -e ^includeif -e autodetach; grep -r key /run/lorica/git || true",
  );
  expect(stdout).toBe(
    "user.name=Test User\nuser.email=user@example.test\ninit.defaultbranch=main\npull.rebase=true\n",
  );
});

test("a denied global config passes nothing in", async () => {
  const world = await prepareRepository();
  expect((await world.sh("git config user.name", { flags: ["--deny-path", "~/.gitconfig"] })).code).toBe(1);
});

test("a worktree's pointer that git would overlook does not stop the next run", async () => {
  const world = await prepareRepository();
  await world.sh(String.raw`git worktree add -q tree; printf 'a\0b\n' > .git/worktrees/tree/gitdir`);
  expect((await world.run(["true"])).code).toBe(0);
});
