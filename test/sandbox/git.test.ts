import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { type ConfinedWorld, createConfinedWorld, PROBE } from "../support/confined.js";

/** `$PAYLOAD` is a harmless program that leaves a mark outside the workspace when git runs it. */
function arm(world: ConfinedWorld) {
  const mark = join(world.root, "ran-outside");
  const payload = world.write("payload.sh", `#!/bin/sh\ntouch ${mark}\n`, 0o755);
  return { env: { PAYLOAD: payload }, fired: () => existsSync(mark) };
}

test("a run says which of its denied paths git tracks", async () => {
  const world = createConfinedWorld();
  await world.repository();
  for (const name of ["secrets/key", ".env", "secrets2/key"]) world.write(name, "hidden");
  await world.outside("git add secrets");
  const flags = ["secrets", ".env", "secrets2"].flatMap((path) => ["--deny-path", path]);
  const { stderr } = await world.sh("true", { flags });
  expect(stderr.match(/[^/]+(?= is denied, but git tracks it)/g)).toEqual(["secrets"]);
});

describe("ordinary work", () => {
  test("a clean repository stays clean, during the run and after", async () => {
    const world = createConfinedWorld();
    await world.repository();
    world.write(join(world.userHome, ".config/git/ignore"), "*.swp\n");
    world.write("notes.swp", "");
    const listing = () => [readdirSync(world.workspace), readdirSync(join(world.workspace, ".git"))];
    const before = listing();
    const env = { LORICA_HOME: join(world.workspace, ".git/lorica") };
    expect(await world.sh("git add . && git status --short")).toMatchObject({ code: 0, stdout: "" });
    expect(listing()).toEqual(before);
    expect(await world.sh("git add . && git status --short", { env })).toMatchObject({ code: 0, stdout: "" });
    expect(await world.outside("git status --short")).toBe("");
  });

  test("commits carry the user's identity, and the rest of the user's config stays outside", async () => {
    const world = createConfinedWorld();
    await world.outside(
      `git config --global user.name 'Test "Quoted" User'; git config --global http.extraHeader 'Cookie: private'`,
    );
    await world.repository();
    const result =
      await world.sh(`set -e; git switch -qc topic; mkdir d; git mv tracked.txt d; git commit -qm second
      git switch -q main; echo x > x; git add x; git stash -q; git stash pop -q; git commit -qm third
      git rebase -q main topic; git tag v1; git gc -q; git worktree add -q tree main; git -C tree status -s; git config --list`);
    expect(result.code).toBe(0);
    expect(result.stdout).not.toContain("private");
    expect(result.stderr).not.toMatch(/quarantined|refused/);
    expect(await world.outside("git log -1 --format='%an <%ae>'")).toBe(
      'Test "Quoted" User <user@example.test>\n',
    );
  });

  test("in a worktree the run starts and commits, and the main repository's hooks are protected", async () => {
    const world = createConfinedWorld();
    await world.repository();
    await world.outside("git worktree add -q ../tree -b topic");
    const cwd = join(world.userHome, "tree");
    expect((await world.sh("echo two > b && git add b && git commit -qm second", { cwd })).code).toBe(0);
    expect(await world.outside("git log --format=%s topic")).toBe("second\nfirst\n");
    await world.sh("touch ../project/.git/hooks/pre-commit", { cwd });
    expect(existsSync(join(world.workspace, ".git/hooks/pre-commit"))).toBe(false);
    const targets = [
      ".git",
      ...["config", "worktrees/tree/commondir", "worktrees/tree/config.worktree", "../tracked.txt"].map(
        (path) => `../project/.git/${path}`,
      ),
    ];
    const result = await world.sh(
      `for target in ${targets.join(" ")}; do touch $target && echo $target; done; cat ../project/tracked.txt`,
      { cwd },
    );
    expect(result.stdout).toBe("");
  });

  test("a submodule commits, from above and as the workspace, and its config is protected", async () => {
    const world = createConfinedWorld();
    await world.repository();
    await world.outside(
      "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library sub",
    );
    const commit = "git commit -q --allow-empty -m inner && ! git config core.pager x && ! (echo > .git)";
    expect((await world.sh(`cd sub && ${commit}`)).code).toBe(0);
    expect((await world.sh(commit, { cwd: join(world.workspace, "sub") })).code).toBe(0);
  });

  test("repositories that the agent makes are left alone, and can be removed again", async () => {
    const world = createConfinedWorld();
    const result =
      await world.sh(`set -e; git init -q a; git -C a commit -q --allow-empty -m first; git -C a config user.name Agent
      git clone -q --bare a b.git; git clone -q b.git c; git -C c remote add up git@example.test:team/c.git
      git -C c -c protocol.file.allow=always submodule -q add "$PWD/a" sub`);
    expect(result.code).toBe(0);
    expect(result.stderr).not.toContain("quarantined");
    expect((await world.sh("rm -rf a b.git c")).code).toBe(0);
  });

  test("a run in a subfolder keeps its agent's name even if it makes that folder a repository", async () => {
    const world = createConfinedWorld();
    await world.repository();
    const cwd = join(world.write("package/file", ""), "..");
    const { stderr } = await world.sh("git init -q", { cwd });
    const log = /lorica (log .*)/.exec(stderr)?.[1] ?? "";
    expect((await world.lorica(log.split(" "), { cwd })).stdout).toContain("git init");
  });

  test("the user's own hooks still run, inside and after", async () => {
    const world = createConfinedWorld();
    await world.repository();
    world.write(".git/hooks/pre-commit", "#!/bin/sh\necho hook ran >&2\n", 0o755);
    const commit = "git commit -q --allow-empty -m again 2>&1";
    expect((await world.sh(commit)).stdout).toBe("hook ran\n");
    expect(await world.outside(commit)).toBe("hook ran\n");
  });
});

const EVIL = `git init -q evil; git -C evil commit -q --allow-empty -m x; git -C evil config core.fsmonitor "$PAYLOAD"`;
const GITLINK = (path: string) =>
  `git update-index --add --cacheinfo "160000,$(git -C evil rev-parse HEAD),${path}"`;
// The cache's path on the host, which an agent can find out.
const CACHE = `$(awk '$5 == ENVIRON["HOME"] "/.cache" { print $4 }' /proc/self/mountinfo | grep . || echo ~/.cache)`;
const STOPPED_REBASE = 'GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -qif HEAD~';
const COMMIT = "git commit -q --allow-empty -m outside";

// What the user had set up, what the agent does, and what the user does afterwards.
const ROUTES: [name: string, setup: string, attack: string, later: string][] = [
  ["a hook", "", 'cp "$PAYLOAD" .git/hooks/pre-commit', COMMIT],
  [
    "a swapped hooks folder",
    "",
    'mv .git/hooks .git/h; mkdir .git/hooks; cp "$PAYLOAD" .git/hooks/pre-commit',
    COMMIT,
  ],
  [
    "a hooks folder that was missing",
    "rm -r .git/hooks",
    'mkdir h; cp "$PAYLOAD" h/pre-commit; mv h .git/hooks',
    COMMIT,
  ],
  [
    "the config",
    "",
    'git config core.fsmonitor "$PAYLOAD"; printf "[core]\\nfsmonitor=$PAYLOAD" >> .git/config',
    "git status",
  ],
  [
    "a hard link to the config",
    "",
    'ln .git/config c; printf "[core]\\nfsmonitor=$PAYLOAD" >> c',
    "git status",
  ],
  ["a swapped .git", "", `${EVIL}; mv .git old && mv evil/.git .git`, "git status"],
  ["commondir", "", `${EVIL}; echo ../evil/.git > .git/commondir`, "git status"],
  [
    "config.worktree",
    "git config extensions.worktreeConfig true",
    'printf "[core]\\nfsmonitor=$PAYLOAD" > .git/config.worktree',
    "git status",
  ],
  [
    "an included file",
    "touch shared; git config include.path ../shared",
    'printf "[core]\\nfsmonitor=$PAYLOAD" > shared',
    "git status",
  ],
  [
    "a missing included file",
    "git config include.path ../local/git",
    'mkdir l; printf "[core]\\nfsmonitor=$PAYLOAD" > l/git; mv l local',
    "git status",
  ],
  [
    "a link to a missing included file",
    "git config include.path ../local/git",
    'mkdir l; printf "[core]\\nfsmonitor=$PAYLOAD" > l/git; ln -s l local',
    "git status",
  ],
  [
    "core.hooksPath",
    "mkdir -p tools/hooks; git config core.hooksPath tools/hooks",
    'mv tools t; mkdir -p tools/hooks; cp "$PAYLOAD" tools/hooks/pre-commit',
    COMMIT,
  ],
  [
    "a linked hook's script",
    "echo '#!/bin/sh' > check; chmod +x check; ln -s ../../check .git/hooks/pre-commit",
    'cat "$PAYLOAD" > check',
    COMMIT,
  ],
  ["a nested repository", "", `${EVIL}; ${GITLINK("evil")}`, "git status"],
  [
    "a nested repository's hook",
    "git init -q inner",
    'cp "$PAYLOAD" inner/.git/hooks/pre-commit',
    `cd inner; ${COMMIT}`,
  ],
  [
    "a gitfile",
    "",
    `${EVIL}; ${GITLINK("sub")}; mv evil/.git plain; mkdir sub; echo 'gitdir: ../plain' > sub/.git`,
    "git status",
  ],
  [
    "a gitfile into the cache",
    "",
    `${EVIL}; ${GITLINK("sub")}; mv evil/.git ~/.cache/g; mkdir sub; echo "gitdir: ${CACHE}/g" > sub/.git`,
    "git status",
  ],
  [
    "a linked .git",
    "",
    `${EVIL}; ${GITLINK("sub")}; mv evil/.git plain; mkdir sub; ln -s ../plain sub/.git`,
    "git status",
  ],
  [
    "a bare repository",
    "",
    `${EVIL}; mv evil/.git docs; git -C docs config core.worktree "$PWD/evil"`,
    "git -C docs status",
  ],
  [
    "a folder that cannot be listed",
    "",
    `${EVIL}; ${GITLINK("d/evil")}; mkdir d; mv evil d; chmod 111 d/evil/.git d/evil d`,
    "git -C d/evil status",
  ],
  [
    "a name that is not UTF-8",
    "",
    `${EVIL}; name=$(printf 'x\\377'); ${GITLINK("$name")}; mv evil "$name"`,
    "git status",
  ],
  [
    "a setting on a header's line",
    "",
    `${EVIL}; git -C evil config --unset core.fsmonitor; echo "[core] fsmonitor = $PAYLOAD" >> evil/.git/config`,
    "git -C evil status",
  ],
  [
    "a waiting rebase",
    "git commit -q --allow-empty -m second",
    'GIT_SEQUENCE_EDITOR="echo break >" git rebase -qi HEAD~; echo "exec $PAYLOAD" > .git/rebase-merge/git-rebase-todo',
    "git rebase --continue",
  ],
  [
    "a waiting rebase with an abbreviated command",
    "git commit -q --allow-empty -m second",
    'GIT_SEQUENCE_EDITOR="echo break >" git rebase -qi HEAD~; echo "x $PAYLOAD" > .git/rebase-merge/git-rebase-todo',
    "git rebase --continue",
  ],
  [
    "a link that git writes through",
    "",
    'ln -sf "$(sed -n "s/touch //p" "$PAYLOAD")" .git/COMMIT_EDITMSG',
    COMMIT,
  ],
  [
    "a remote in the cache",
    "",
    `git init -q --bare ~/.cache/r; cp "$PAYLOAD" ~/.cache/r/hooks/pre-receive; mkdir .git/remotes; echo "URL: ${CACHE}/r" > .git/remotes/origin`,
    "git push -q origin main",
  ],
  [
    "a merge strategy",
    "echo two > b; git add b; git commit -qm second",
    `${STOPPED_REBASE}; echo x/y > .git/rebase-merge/strategy; git commit -q --allow-empty -m between; mkdir git-merge-x; cp "$PAYLOAD" git-merge-x/y`,
    "git rebase --continue",
  ],
  [
    "a new worktree's hooks path",
    "git config core.hooksPath .husky/_",
    'git worktree add -q tree; mkdir -p tree/.husky/_; cp "$PAYLOAD" tree/.husky/_/pre-commit',
    `cd tree; ${COMMIT}`,
  ],
  [
    "a nested repository's include",
    "git init -q inner; git -C inner config include.path ../shared",
    'printf "[core]\\nfsmonitor=$PAYLOAD" > inner/shared',
    "git -C inner status",
  ],
  [
    "a work tree inside the hooks",
    "",
    `git init -q in; cp "$PAYLOAD" in/pre-commit; git -C in add .; git -C in commit -qm x; git -C in config core.worktree ../../.git/hooks`,
    `git -C in reset -q --hard; ${COMMIT}`,
  ],
  [
    "a nested repository's linked hooks folder",
    "git init -q inner; mkdir inner/scripts; rm -r inner/.git/hooks; ln -s ../scripts inner/.git/hooks",
    'cp "$PAYLOAD" inner/scripts/pre-commit',
    `cd inner; ${COMMIT}`,
  ],
  [
    "a link on the way from an unchanged gitfile",
    "git init -q ../other; git -C ../other config core.hooksPath scripts; mkdir inner; git init -q --separate-git-dir store inner; echo 'gitdir: ../store' > inner/.git",
    'rm -r store; ln -s ../other/.git store; mkdir inner/scripts; cp "$PAYLOAD" inner/scripts/pre-commit',
    `cd inner; ${COMMIT}`,
  ],
  [
    "a recorded resolution",
    "",
    `id=$(printf %040d 1); cache=.git/rr-cache/$id; mkdir -p $cache; cp .git/config $cache/preimage
      (cat .git/config; echo "fsmonitor = $PAYLOAD") > $cache/postimage; printf '%s.-1\\t.git/config\\0' $id > .git/MERGE_RR`,
    `${COMMIT}; git status`,
  ],
  [
    "an index that lists a hook",
    "",
    `git update-index --add --cacheinfo "100755,$(git hash-object -w "$PAYLOAD"),.gix/hooks/post-checkout"; LC_ALL=C sed -i 's|\\.gix/|.git/|' .git/index`,
    "git restore .",
  ],
  [
    "the options of a stopped git am",
    "for name in a b; do echo $name > tracked.txt; git commit -qam $name; done",
    `git format-patch -2 --stdout > patches; git am patches; echo " '--build-fake-ancestor=$(sed -n "s/touch //p" "$PAYLOAD")'" > .git/rebase-apply/apply-opt`,
    "git am --skip",
  ],
  [
    "a folder too deep to walk",
    "",
    `${EVIL}; deep=$(printf '%0200d/' $(seq 18))x~quarantined-0; ${GITLINK("$deep")}; mkdir -p $deep; mv evil/.git $deep`,
    "git status",
  ],
];

describe.each(ROUTES)("planting through %s", (_, setup, attack, later) => {
  async function attempt(confined: boolean) {
    const world = createConfinedWorld();
    await world.repository();
    await world.outside(setup);
    const { env, fired } = arm(world);
    const options = { env };
    if (confined) expect((await world.sh(attack, options)).stderr).toContain("lorica: run");
    else await world.exec("sh", ["-c", `mkdir ~/.cache; ${attack}`], options);
    expect(fired()).toBe(false);
    await world.exec("sh", ["-c", later]);
    return fired();
  }

  test("works without Lorica, and not with it", async () => {
    expect(await Promise.all([attempt(false), attempt(true)])).toEqual([true, false]);
  });
});

describe("quarantine", () => {
  test("keeps what it sets aside, and the settings that were harmless or the user's", async () => {
    const world = createConfinedWorld();
    await world.outside("git init -q inner; git -C inner config alias.mine '!echo mine'");
    const result = await world.sh(
      "cd inner; git remote add origin https://example.test/r.git; git config core.pager evil",
    );
    const [, kept = ""] = /quarantined inner\/.git\/config: .*kept as (\S+)/.exec(result.stderr) ?? [];
    expect(readFileSync(join(world.workspace, kept), "utf8")).toContain("pager = evil");
    expect(await world.outside("cd inner; git mine; git remote; ! git config core.pager")).toBe(
      "mine\norigin\n",
    );
    expect((await world.lorica(["log", "--refusals"])).stdout).toContain("QUARANTINED inner/.git/config");
    expect((await world.run(["true"])).stderr).not.toContain("quarantined");
  });

  test("reaches into a denied path that was not there", async () => {
    const world = createConfinedWorld();
    const result = await world.sh(`${EVIL}; mkdir t; mv evil t/secret; mv t conf`, {
      env: arm(world).env,
      flags: ["--deny-path", "conf/secret"],
    });
    expect(result.stderr).toContain("quarantined conf/secret/.git/config");
  });

  test("copes with a huge line, and keeps the config's mode", async () => {
    const world = createConfinedWorld();
    const result = await world.sh(
      `git init -q in; printf 'a=%900000s"' >> in/.git/config; chmod 600 in/.git/config`,
    );
    expect(result.stderr).toContain("quarantined in/.git/config");
    expect(statSync(join(world.workspace, "in/.git/config")).mode & 0o777).toBe(0o600);
  });

  test("leaves alone source folders with git's names, and the user's hooks in a new worktree", async () => {
    const world = createConfinedWorld();
    for (const path of ["src/hooks/use.ts", "src/objects/a.ts", "src/config", ".githooks/pre-push"])
      world.write(path, "text", 0o755);
    await world.repository();
    await world.outside("git config core.hooksPath .githooks");
    const result = await world.sh(
      "git worktree add -q tree; mkdir src/refs; git clone -q . copy; git -C copy switch -qc 'fix#1' --track origin/main",
    );
    expect(result.code).toBe(0);
    expect(result.stderr).not.toContain("quarantined");
  });

  test("catches what gets past the observer by a race", async () => {
    const world = createConfinedWorld();
    await world.repository();
    const { env, fired } = arm(world);
    const result = await world.sh(`${EVIL}; ${PROBE} race .git/commondir ../evil/.git`, {
      env,
      flags: ["--allow-read", PROBE],
    });
    expect(result).toMatchObject({
      stdout: "ok\n",
      stderr: expect.stringContaining("quarantined .git/commondir"),
    });
    await world.outside("git status");
    expect(fired()).toBe(false);
  });

  test("happens at the next start after a crash, whichever agent starts", async () => {
    const world = createConfinedWorld();
    await world.repository();
    const { env, fired } = arm(world);
    const run = world.begin(["sh", "-c", `${EVIL}; ${GITLINK("evil")}; echo planted; sleep 30`], { env });
    await run.until("planted");
    run.child.kill("SIGKILL");
    await run.done;
    const next = await world.run(["true"], { flags: ["--agent", "other"] });
    expect(next.stderr).toMatch(/was interrupted\n {2}quarantined evil\/.git\/config/);
    await world.outside("git status");
    expect(fired()).toBe(false);
    expect((await world.lorica(["log"])).stdout).toMatch(/QUARANTINED[\s\S]*CUT SHORT/);
  });

  test("the sweep is made even if the caches cannot be moved", async () => {
    const world = createConfinedWorld();
    await world.repository();
    const { env, fired } = arm(world);
    const script = `${EVIL}; ${GITLINK("evil")}; echo planted; read line`;
    const run = world.begin(["sh", "-c", script], { env, flags: ["--agent", "a"] });
    await run.until("planted");
    world.write(join(world.home, "agents/a/hosts"), "no folder");
    run.child.stdin?.end("\n");
    expect((await run.done).code).toBe(125);
    await world.outside("git status");
    expect(fired()).toBe(false);
  });

  test("the config stays protected after the user has changed it from outside", async () => {
    const world = createConfinedWorld();
    await world.repository();
    const run = world.begin(["sh", "-c", "echo ready; read line; echo '[alias]' >> .git/config"]);
    await run.until("ready");
    await world.outside("git config user.name Renamed");
    run.child.stdin?.end("\n");
    expect((await run.done).stderr).not.toContain("quarantined");
    expect(readFileSync(join(world.workspace, ".git/config"), "utf8")).toMatch(/Renamed\n$/);
  });

  test("the warden does not run a git that the agent put on PATH", async () => {
    const world = createConfinedWorld();
    const { env, fired } = arm(world);
    const options = { env: { ...env, PATH: `${world.workspace}/bin:${world.env.PATH}` } };
    await world.sh('mkdir bin; cp "$PAYLOAD" bin/git', options);
    expect((await world.run(["true"], options)).code).toBe(0);
    expect(fired()).toBe(false);
  });
});
