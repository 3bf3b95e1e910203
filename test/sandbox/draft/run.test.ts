import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { watch } from "../../support/confined.js";
import { fingerprint } from "../../support/fingerprint.js";
import { said } from "../../support/warded.js";
import { createProject, DRAFT, LARGE_IGNORED, mustFail, pathsOf } from "./project.js";

const SECRET = "made-up-Password-7";
const rename = (from: string, to: string) => `node -e 'fs.renameSync("${from}", "${to}")'`;

/** Asks a run's `lorica mcp` for its tools, which starts the servers, and ends the run. */
async function listServerTools(run: ReturnType<typeof watch>) {
  const hello = {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  };
  const requests = [
    { id: 1, method: "initialize", params: hello },
    { method: "notifications/initialized" },
    { id: 2, method: "tools/list" },
  ];
  for (const request of requests)
    run.child.stdin?.write(`${JSON.stringify({ jsonrpc: "2.0", ...request })}\n`);
  await run.until('"id":2');
  run.child.stdin?.end();
  return run.done;
}

test("the agent sees uncommitted and ignored files at the usual path, with their times, and git sees no change", async () => {
  const world = await createProject(LARGE_IGNORED);
  await world.outside(
    "echo mine > untracked; echo staged >> src/b; git add src/b; touch -d 2020-01-01 untracked",
  );
  const script =
    "pwd; cat untracked deps/lib/a; stat -c %Y untracked; git diff-files --name-only; git status --short; git log --format=%s";
  const { stdout, stderr } = await world.draft(script);
  expect(stdout).toBe(await world.outside(script));
  expect(stderr).toContain("it had no changes, so it was not kept");
  expect((await world.status()).drafts).toEqual([]);
});

test("nothing that the agent destroys reaches the project, a hard-linked store or the level", async () => {
  const world = await createProject(
    `${LARGE_IGNORED}; echo stored > ../stored; ln ../stored linked; ln ../stored deps/linked; seq 300 | xargs touch`,
  );
  const before = fingerprint(world.userHome);
  const { stderr } = await world.draft(`
    echo changed >> linked; echo changed >> deps/linked; chmod 600 deps/lib/a
    git config core.fsmonitor ./evil; printf '#!/bin/sh\\n' > .git/hooks/pre-commit
    objects=$(cat .git/objects/info/alternates); ${mustFail('rm -rf "$objects"/??')}
    ${rename("src", "moved")}; find . -mindepth 1 -delete; test -z "$(ls -A)"`);
  expect(fingerprint(world.userHome)).toEqual(before);
  expect(stderr).not.toMatch(/quarantined|level/);
  expect(await world.findings()).toEqual([]);

  await world.operate("discard");
  expect(fingerprint(world.userHome)).toEqual(before);
  expect(world.stored("changed\n").filter((path) => path.includes("/drafts/"))).toEqual([]);
});

test("a draft survives a killed warden, and waits with its size until it is continued and applied", async () => {
  const world = await createProject(LARGE_IGNORED);
  const before = fingerprint(world.workspace);
  const run = world.begin(
    ["sh", "-c", "head -c 2000000 /dev/urandom > one; echo new > deps/lib/a; echo ready; sleep 60"],
    DRAFT,
  );
  await run.until("ready");
  expect((await world.status()).drafts).toMatchObject([{ state: "running", bytes: null }]);
  for (const command of ["apply", "discard"])
    expect((await world.lorica([command])).stderr).toContain("is in use");
  expect(await world.operate("diff", "--stat")).toBe("added    one\n");
  run.child.kill("SIGKILL");
  await run.done;
  expect(fingerprint(world.workspace)).toEqual(before);

  const [{ id, state, bytes }] = (await world.status()).drafts;
  expect({ state, isLarge: bytes > 2_000_000 }).toEqual({ state: "waiting", isLarge: true });
  expect(await world.operate("status")).toMatch(new RegExp(`drafts +${id.slice(0, 8)} +2\\.\\d MiB`));
  const continued = await world.draft("test -s one; cat deps/lib/a; touch two", {
    flags: ["--continue-draft", id.slice(0, 8)],
  });
  expect(continued.stdout).toBe("new\n");
  expect(await world.apply()).toMatchObject({ added: ["one", "two"], ignored: ["deps/lib/a"] });
});

test("the user's later edits, secrets and garbage collection do not reach a running draft", async () => {
  const world = await createProject();
  const run = world.begin(
    [
      "sh",
      "-ec",
      "echo ready; read go; ls -A; tail -1 src/a; git fsck --no-dangling; git commit -qm two --allow-empty",
    ],
    DRAFT,
  );
  await run.until("ready");
  await world.outside(
    `echo later >> src/a; git commit -qam later; git gc -q --prune=now; echo API_KEY=${SECRET} > .env`,
  );
  run.child.stdin?.end("go\n");
  expect(await run.done).toMatchObject({ code: 0, stdout: "ready\n.git\nsrc\n20\n" });
  await world.operate("apply");
  expect(await world.subjects()).toEqual(["Merge draft", "two", "later", "first"]);
});

test("drafts with changes are never pruned, and only the newest five that have wholly landed are kept", async () => {
  const world = await createProject();
  await world.draft("touch oldest");
  const [{ id: oldest }] = (await world.status()).drafts;
  for (let number = 0; number < 6; number++) {
    await world.draft(`touch ${number}`);
    await world.operate("apply");
  }
  expect((await world.status()).drafts).toMatchObject([{ id: oldest, state: "waiting" }]);
  const [agent = ""] = readdirSync(join(world.home, "agents"));
  expect(readdirSync(join(world.home, "agents", agent, "drafts"))).toHaveLength(1 + 5);
});

describe("a large ignored folder", () => {
  test("is not copied, and can be changed, renamed and removed as if it were", async () => {
    const script = `
      ${rename("deps/lib", "deps/renamed")}; ${rename("deps/renamed/a", "src/out")}; ${rename("src/b", "deps/in")}
      rm -r deps/big; mkdir deps/big; echo fresh > deps/big/1
      ${mustFail("rmdir deps")}; mkdir other; ${mustFail("mv -T other deps")}
      ${rename("deps", "other/deps")}; mkdir deps; echo again > deps/c`;
    const list = "find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort";
    const [bare, world] = await Promise.all([createProject(LARGE_IGNORED), createProject(LARGE_IGNORED)]);
    const expected = await bare.outside(`${script}; ${list}`);
    expect((await world.draft(`test "$(stat -fc %T deps)" = overlayfs; ${script}; ${list}`)).stdout).toBe(
      expected,
    );
    expect((await world.draft(list, { flags: ["--continue-draft", "last"] })).stdout).toBe(expected);
    expect(await world.apply("--ignored")).toMatchObject({ code: 0, conflicts: [] });
    expect(await world.outside(list)).toBe(expected);
  });

  test("is not moved into itself, keeps holes in what is moved in, and lets a folder replace a link", async () => {
    const world = await createProject(`${LARGE_IGNORED}; ln -s lib deps/link`);
    const { stdout } = await world.draft(`${mustFail("mv deps deps/")}; test -e deps/lib/a
      truncate -s 100M sparse; ${rename("sparse", "deps/sparse")}; stat -c '%s %b' deps/sparse; rm deps/sparse
      rm deps/link; mkdir -p deps/link/inner; echo new > deps/link/inner/b`);
    expect(stdout).toBe("104857600 0\n");
    expect(await world.apply("deps")).toMatchObject({ code: 0, added: ["deps/link/inner/b"] });
    expect(world.read("deps/lib/inner/b")).toBe("old\n");
  });

  test("keeps its changes when LORICA_HOME is restored in another place", async () => {
    const world = await createProject(LARGE_IGNORED);
    await world.draft("echo new > deps/lib/a; echo new > src/a");
    await world.outside(`cp -a ${world.home} ${world.home}-restored; rm -rf ${world.home}`);
    const env = { LORICA_HOME: `${world.home}-restored` };
    expect((await world.lorica(["diff", "--stat", "--ignored"], { env })).stdout).toBe(
      "modified deps/lib/a\nmodified src/a\n",
    );
    expect((await world.draft("cat deps/lib/a", { env, flags: ["--continue-draft", "last"] })).stdout).toBe(
      "new\n",
    );
  });

  test("keeps a file that the user has changed meanwhile", async () => {
    const world = await createProject(LARGE_IGNORED);
    await world.draft("echo agent > deps/lib/a; rm -r deps/lib/inner; echo agent > deps/new");
    await world.outside("echo user > deps/lib/a; echo user > deps/lib/inner/b");
    const result = await world.apply("deps");
    expect(result).toMatchObject({ code: 1, added: ["deps/new"] });
    expect(pathsOf(result.conflicts)).toEqual(["deps/lib/a", "deps/lib/inner/b"]);
    expect(world.read("deps/lib/a") + world.read("deps/lib/inner/b")).toBe("user\nuser\n");
  });
});

describe("secrets and denied files", () => {
  const SETUP = `${LARGE_IGNORED}; echo .env >> .gitignore; mkdir private deps/private
    for file in .env deps/lib/.env; do echo API_KEY=${SECRET} > $file; done
    echo denied-text | tee private/tracked deps/private/file; git remote add origin https://me:${SECRET}@example.test/a.git`;
  const DENY = ["--deny-path", "private", "--deny-path", "deps/private"];

  test("are not in the draft, and are not lost when it lands", async () => {
    const world = await createProject(SETUP);
    const { stdout } = await world.draft(
      `grep -rs -e made-up -e denied-text . || true; git status --short
      echo DEBUG=1 | tee -a .env >> deps/lib/.env; rm -f deps/private; mkdir private; echo planted > private/tracked
      git add -A; git commit -qm work --allow-empty`,
      { flags: ["--draft", ...DENY] },
    );
    expect(stdout).toBe("");
    expect(await world.operate("diff", "--ignored", ".env")).not.toContain(SECRET);
    const result = await world.apply("--ignored");
    expect(result).toMatchObject({ code: 0, modified: [".env", "deps/lib/.env"], removed: [] });
    expect(pathsOf(result.protected)).toEqual(["private/tracked"]);
    for (const file of [".env", "deps/lib/.env"])
      expect(world.read(file)).toBe(`API_KEY=${SECRET}\nDEBUG=1\n`);
    expect(world.read("private/tracked") + world.read("deps/private/file")).toBe(
      "denied-text\ndenied-text\n",
    );
    expect(await world.outside("git status --short; git ls-files -t private")).toBe("H private/tracked\n");
  });

  test.each([
    ["removes", "rm .env", "lacks one of your secrets"],
    ["moves into plain sight", "sed -i 's/API_KEY=/NAME=/' .env", "unmasked"],
  ])("a draft that %s a secret conflicts", async (_, script, reason) => {
    const world = await createProject(SETUP);
    await world.draft(script);
    expect(await world.apply(".env")).toMatchObject({
      code: 1,
      conflicts: [{ reason: expect.stringContaining(reason) }],
    });
    expect(world.read(".env")).toBe(`API_KEY=${SECRET}\n`);
  });

  test("a committed placeholder does not land, so that no checkout replaces the secret", async () => {
    const world = await createProject(SETUP);
    await world.draft("git add -f .env; git commit -qm env");
    expect(await world.apply()).toMatchObject({ blocked: true, conflicts: [{ path: ".env" }] });
    await world.outside("git reset -q --hard");
    expect(world.read(".env")).toBe(`API_KEY=${SECRET}\n`);
    expect(await world.outside("git ls-files .env")).toBe("");
  });

  test("stay out of a large ignored folder that has a link, nested rules or a later secret", async () => {
    const world = await createProject(
      `${SETUP}; touch deps/.env.example; echo denied-text > ../outside; ln -s ../../outside deps/.env.local`,
    );
    const flags = ["--draft", "--deny-path", "deps/private/file", "--deny-path", "deps/private"];
    await world.outside("cp deps/private/file deps/private/other");
    const run = world.begin(
      ["sh", "-c", "echo ready; read go; cat deps/.env.local deps/private/other deps/.env"],
      { flags },
    );
    await run.until("ready");
    world.write("deps/.env", `API_KEY=${SECRET}\n`);
    run.child.stdin?.end("go\n");
    expect(await run.done).toMatchObject({
      stdout: "ready\n",
      stderr: expect.stringContaining("it had no changes"),
    });
  });

  test.runIf(process.getuid?.() === 0)(
    "include another user's private files, when root runs the warden",
    async () => {
      const world = await createProject();
      await world.outside(
        "mkdir theirs; echo private | tee own > theirs/file; chmod 700 own theirs; chown -R 4242:4242 own theirs",
      );
      expect((await world.draft("ls")).stdout).toBe("src\n");
    },
  );

  test.each([
    ["denies a file that it has", [], ["--deny-path", "private"]],
    ["denies a folder that it has written in", [], ["--deny-path", "deps/private"]],
    ["masks a secret that it has", ["--allow-read", ".env"], []],
  ])("a draft cannot be continued by a run that %s", async (_, first, second) => {
    const world = await createProject(SETUP);
    await world.draft("touch deps/private/new", { flags: ["--draft", ...first] });
    const result = await world.sh("echo started", { flags: ["--continue-draft", "last", ...second] });
    expect(result).toMatchObject({
      code: 125,
      stdout: "",
      stderr: expect.stringContaining("already has a copy"),
    });
  });
});

test("another writable folder is changed at once, and is covered by the snapshot", async () => {
  const world = await createProject();
  const outside = world.write(join(world.root, "out/file"), "old\n");
  await world.draft(`echo new | tee ${outside} > src/a`, {
    flags: ["--draft", "--snapshot", "--allow-write", join(outside, "..")],
  });
  expect([readFileSync(outside, "utf8"), world.read("src/a").length]).toEqual(["new\n", 51]);
  expect((await world.lorica(["diff", "--stat"])).stderr).toMatch(/outside +\S+out\/file/);
  await world.operate("undo");
  expect(readFileSync(outside, "utf8")).toBe("old\n");
});

test("a writable folder around the project gives no way into it", async () => {
  const world = await createProject();
  const cwd = world.at("src");
  const before = fingerprint(world.workspace);
  await world.draft(
    `rm a; echo x > ../top; git commit -qam gone; ${mustFail("mv ../../project ../../moved")}`,
    {
      cwd,
      flags: ["--draft", "--allow-write", world.userHome],
    },
  );
  expect(fingerprint(world.workspace)).toEqual(before);
});

test("an MCP server works on the draft too, and the agent cannot replace its code", async () => {
  const world = await createProject(
    `mkdir tools; echo 'cd "$1"; cat from-agent > from-server' > tools/server.sh`,
  );
  world.setPolicy({
    servers: {
      probe: { command: ["sh", world.at("tools/server.sh"), world.workspace], write: [world.workspace] },
    },
  });
  const script = "echo hello > from-agent; rm tools/server.sh || mv tools old || echo held; lorica mcp";
  expect((await listServerTools(world.begin(["sh", "-c", script], DRAFT))).stdout).toMatch(/^held\n/);
  expect(world.has("from-server")).toBe(false);
  await world.operate("apply");
  expect(world.read("from-server")).toBe("hello\n");
});

test("what only an MCP server may write in the project is in the draft too", async () => {
  const world = await createProject("mkdir docs; touch docs/a");
  world.setPolicy({
    servers: {
      probe: { command: ["sh", "-c", `echo new > ${world.at("docs/a")}`], write: [world.at("docs")] },
    },
  });
  await listServerTools(world.begin(["lorica", "mcp"], { ...DRAFT, cwd: world.at("src") }));
  expect(world.read("docs/a")).toBe("");
  await world.operate("apply");
  expect(world.read("docs/a")).toBe("new\n");
});

test("a file's names in the project stay linked", async () => {
  const world = await createProject("ln src/a twin");
  expect((await world.draft("echo more >> src/a; tail -1 twin")).stdout).toBe("more\n");
  expect((await world.apply()).modified).toEqual(["src/a", "twin"]);
});

test("a rule on a tool's paths follows the draft's links", async () => {
  const world = await createProject();
  const rules =
    'forbid (principal, action == Action::"edit", resource) when { context.paths.path like "*/src/*" };';
  world.setPolicy({ tools: { allow: ["edit"], rules } });
  const { stdout, stderr } = await world.agent(
    `fs.symlinkSync("src", "link");
    const warden = await connectWarden();
    for (const path of ["link/a", "other"]) say((await warden.propose({ tool: "edit", arguments: { path } })).rule ?? "allowed");
    warden.close();`,
    DRAFT,
  );
  expect(said(stdout), stderr).toEqual([expect.stringContaining("tools.rules"), "allowed"]);
});

test("a sparse file stays sparse in the draft", async () => {
  const world = await createProject();
  await world.outside("truncate -s 200M sparse");
  expect(Number((await world.draft("stat -c %b sparse; echo end >> sparse")).stdout)).toBeLessThan(100);
  await world.operate("apply");
  expect(statSync(world.at("sparse")).blocks).toBeLessThan(100);
});

test("mistakes get a message that names the cause", async () => {
  const world = await createProject();
  const message = async (...args: string[]) => (await world.lorica(args)).stderr;
  expect(await message("apply")).toContain("has no draft");
  expect(await message("run", "--continue-draft", "last", "--", "true")).toContain("there is no draft");
  expect(await message("run", "true", "--draft")).toContain("--draft comes after the command");
  await world.draft("touch one");
  expect(await message("undo")).toContain("nothing of draft");
  expect(await message("apply", "typo")).toContain("changed nothing at typo");
  expect(await message("apply", "--run", "zz")).toContain("no draft has a run zz");
  expect(await message("apply", "--branch", "main")).toContain("there is already a branch main");
  expect(await message("apply", "--branch", "a..b")).toContain("not a valid name");
  expect(
    (await world.lorica(["run", "--continue-draft", "last", "--", "true"], { cwd: world.at("src") })).stderr,
  ).toContain("was made in");
  await world.draft("touch two");
  expect(await message("discard")).toContain("there are 2 drafts");
  expect(await world.outside("git status --short")).toBe("");
});
