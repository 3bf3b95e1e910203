import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createConfinedWorld, eventually } from "../support/confined.js";
import { CLI } from "../support/world.js";

const SECRET = "violet-harbour-42";
const ENV = `PORT=3000\nAPI_KEY=${SECRET}\n`;
const MASKED = "PORT=3000\nAPI_KEY=MASK\n";

function plain(text: string) {
  return text.replace(/lorica-masked-[\da-f]{24}/g, "MASK");
}

/** A repository that ignores `.env`, and has these untracked files. */
async function createProject(files: Record<string, string> = { ".env": ENV }) {
  const world = createConfinedWorld();
  world.write(".gitignore", ".env\n");
  await world.repository();
  for (const [path, content] of Object.entries(files)) world.write(path, content, 0o600);
  return {
    ...world,
    read: (path: string) => readFileSync(join(world.workspace, path), "utf8"),
    has: (path: string) => existsSync(join(world.workspace, path)),
    /** The content of each file that a summary says was kept. */
    kept: (stderr: string) =>
      Array.from(stderr.matchAll(/kept as (\S+)/g), ([, path = ""]) => plain(readFileSync(path, "utf8"))),
    /** Runs a script as any user but root would, who ignores modes unless it gives up these capabilities. */
    heedingModes(script: string) {
      const flags = process.getuid?.() === 0 ? ["--bounding-set=-dac_override,-dac_read_search"] : [];
      return world.exec("setpriv", [...flags, process.execPath, CLI, "run", "--", "sh", "-c", script]);
    },
    async inside(script: string, options?: Parameters<typeof world.sh>[1]) {
      const result = await world.sh(`set -e; ${script}`, options);
      expect(result, result.stderr).toMatchObject({ code: 0 });
      return { stdout: plain(result.stdout), stderr: result.stderr };
    },
  };
}

describe("what the agent reads", () => {
  test("an ignored .env, a token in .npmrc and a login in .git/config are masked, and named at the start", async () => {
    const world = await createProject({ ".env": ENV, ".npmrc": `//a.example/:_authToken=${SECRET}\n` });
    await world.outside(`git remote add origin https://me:${SECRET}@a.example/r.git`);
    const { stdout, stderr } = await world.inside(
      `cat .env .npmrc; git remote get-url origin; ! grep -rs 'violet-[h]' . /run /tmp ~; git status -s`,
    );
    expect(stdout).toBe(`${MASKED}//a.example/:_authToken=MASK\nhttps://me:MASK@a.example/r.git\n`);
    expect(stderr).toMatch(/^lorica: secrets are masked in \.env, \.npmrc, \.git\/config \(--allow-read/);
    expect(world.read(".env")).toBe(ENV);
  });

  test("--allow-read and files.read show one real file, and a link of the agent's shows no other", async () => {
    const world = await createProject({ ".env": ENV, "app/.env": ENV, "notes.txt": "" });
    const script = "cat .env app/.env";
    expect((await world.inside(script, { flags: ["--allow-read", ".env"] })).stdout).toBe(ENV + MASKED);
    world.write("lorica.yaml", "files: { read: [app/.env, notes.txt, .] }");
    await world.lorica(["policy", "trust"]);
    await world.inside("ln -sf .env notes.txt");
    expect((await world.inside(script)).stdout).toBe(MASKED + ENV);
  });

  test("files without secrets, examples and installed packages are not touched", async () => {
    const example = "DB_PASSWORD=postgres\n";
    const world = await createProject({
      ".env": example,
      ".env.example": example,
      "a/.env": "PORT=1\n",
      "node_modules/a/.env": ENV,
    });
    const { stdout, stderr } = await world.inside(
      "cat .env node_modules/a/.env; grep -cF .env /proc/mounts || true; rm a/.env",
    );
    expect(stdout).toBe(`${example + ENV}0\n`);
    expect(stderr).not.toMatch(/secret/);
    expect(world.has("a/.env")).toBe(false);
  });

  test("a plain folder, another writable folder and a repository around a subfolder are masked too", async () => {
    const folder = createConfinedWorld();
    folder.write("apps/web/.env.local", ENV);
    const other = folder.write(join(folder.root, "other/.env"), ENV);
    const flags = ["--allow-write", join(other, "..")];
    expect(plain((await folder.sh(`cat apps/web/.env.local ${other}`, { flags })).stdout)).toBe(
      MASKED + MASKED,
    );

    const world = await createProject({ ".env": ENV, "apps/web/.env": ENV });
    const cwd = join(world.workspace, "apps/web");
    const { stdout } = await world.inside("cat .env ../../.env; ! echo 2> /dev/null >> ../../.env", { cwd });
    expect(stdout).toBe(MASKED + MASKED);
  });

  test("another repository that is allowed for reading is masked, and a folder of keys is not", async () => {
    const world = await createProject({ "../library/.env": ENV, "../keys/a.key": "given\n" });
    await world.outside("git init -q ../library");
    const flags = ["--allow-read", "../library", "--allow-read", "../keys"];
    expect((await world.inside("cat ../library/.env ../keys/a.key", { flags })).stdout).toBe(
      `${MASKED}given\n`,
    );
  });

  test("a suggested constitution does not uncover a writable folder's secrets by making it readable", async () => {
    const world = await createProject({ "../data/.env": ENV });
    await world.inside("true", { flags: ["--allow-write", "../data"] });
    world.write("lorica.yaml", (await world.lorica(["policy", "suggest", "--run", "last"])).stdout);
    await world.lorica(["policy", "trust"]);
    expect((await world.inside("cat ../data/.env")).stdout).toBe(MASKED);
  });

  test("a file is masked under its links too, and the agent cannot cut them to uncover it", async () => {
    const world = await createProject({ "shared/values": ENV, "b/.env": ENV });
    await world.outside("mkdir a; ln -s ../shared/values a/.env; ln b/.env b/notes.txt");
    const script = "cat shared/values b/notes.txt";
    const first = await world.sh(`${script}; rm a/.env b/.env; mv shared moved; mv b node_modules`);
    expect(plain(first.stdout)).toBe(MASKED + MASKED);
    expect((await world.inside(script)).stdout).toBe(MASKED + MASKED);
  });

  test.each(["0.env.example", "z.env.example", "0.key", "z.key"])(
    "a further link named %s uncovers nothing",
    async (name) => {
      const world = await createProject({ "shared/values": `${ENV}TOKEN=q8Zr4TnW2xLk9VbP7mYc3HsD\n` });
      await world.outside(`ln -s shared/values m.env; ln -s shared/values ${name}`);
      for (const script of ["cat shared/values; ! rm m.env", "cat shared/values"])
        expect((await world.inside(script)).stdout).not.toContain(SECRET);
    },
  );

  test("a link's target is not uncovered by locking its folder", async () => {
    const world = await createProject({ "shared/values": ENV });
    await world.outside("ln -s shared/values .env; chmod 000 shared");
    const { stdout } = await world.heedingModes("chmod 755 shared; cat .env");
    await world.outside("chmod 755 shared");
    expect(stdout).not.toContain(SECRET);
  });

  test.each([
    ["mv web own", "true"],
    ["ln -s web own", "rm own; mv web own"],
  ])("a secret does not pass for the agent's own after %s", async (first, second) => {
    const world = await createProject({ "web/.env": "PASSWORD=hunter2\n" });
    await world.inside(`mkdir own; echo A=1 > own/.env; rm -r own; ${first}`);
    await world.inside(second);
    expect((await world.inside("cat own/.env")).stdout).toBe("PASSWORD=MASK\n");
  });

  test("a file that is too large to search is empty and read-only", async () => {
    const world = await createProject({ ".env": ENV + "#\n".repeat(1 << 20) });
    expect((await world.sh("cat .env; echo > .env; rm .env")).stdout).toBe("");
    expect(world.read(".env")).toContain(SECRET);
  });

  test("a committed secret is named, and one that was never committed is masked in the tracked file", async () => {
    const world = await createProject({ ".env.test": "TOKEN=committed\n" });
    await world.outside(`git add .env.test; git commit -qm settings; echo API_KEY=${SECRET} >> .env.test`);
    const { stdout, stderr } = await world.inside(
      "cat .env.test; git status -s; git stash -q; git commit -qa --allow-empty -m all",
    );
    expect(stdout).toBe("TOKEN=committed\nAPI_KEY=MASK\n");
    expect(stderr).toContain("git tracks secrets in .env.test, so they cannot be hidden");
    expect(await world.outside("git status -s; git show HEAD:.env.test")).toBe(
      " M .env.test\nTOKEN=committed\n",
    );
  });

  test("a build's copy of a committed key is not masked", async () => {
    const world = await createProject({ "test/a.key": "committed\n", "target/a.key": "committed\n" });
    await world.outside("git add test; git commit -qm key");
    expect((await world.inside("cat target/a.key")).stdout).toBe("committed\n");
  });

  test("what the agent made up stays readable in its next run, unlike what the user adds or it was passed", async () => {
    const world = await createProject({});
    const options = { env: { TOKEN: "passed-just-once" }, flags: ["--allow-env", "TOKEN"] };
    await world.inside("printf 'DB_PASSWORD=made-up\\nTOKEN=%s\\n' $TOKEN > .env", options);
    await world.outside(`echo API_KEY=${SECRET} >> .env`);
    expect((await world.inside("cat .env")).stdout).toBe("DB_PASSWORD=made-up\nTOKEN=MASK\nAPI_KEY=MASK\n");
    expect((await world.inside("cat .env", { flags: ["--agent", "other"] })).stdout).not.toContain("made-up");
  });

  test("a masked value reaches no record, even from the command line", async () => {
    const world = await createProject();
    await world.inside(`/bin/echo ${SECRET}; touch ${SECRET}.txt; echo A=1 >> .env`);
    const records = await world.records();
    expect(JSON.stringify(records)).not.toContain(SECRET);
    expect(records[0].context.environment.lorica.masked).toEqual([join(world.workspace, ".env")]);
    expect(await world.outside(`grep -rl ${SECRET} ${world.home} || true`)).toBe("");
  });
});

describe("an edit", () => {
  test.each([
    ["echo X=1 >> .env", `${ENV}X=1\n`],
    ["sed -i s/3000/4000/ .env", ENV.replace("3000", "4000")],
    ["sed s/API_KEY/NEW_KEY/ .env > /tmp/new; mv /tmp/new .env", ENV.replace("API", "NEW")],
    ["sed -i.bak 1d .env; rm .env.bak", `API_KEY=${SECRET}\n`],
    ["mv .env .env.off; test ! -e .env; mv .env.off .env", ENV],
    ["echo X=1 > new; mv -n new .env || true", ENV],
    ["git stash -qa; test ! -e .env; git stash pop -q > /dev/null", ENV],
  ])("reaches the real file, with its secrets: %s", async (script, expected) => {
    const world = await createProject();
    const { stdout, stderr } = await world.inside(`${script}; cat .env`);
    expect(stdout).toBe(expected.replace(SECRET, "MASK"));
    expect(world.read(".env")).toBe(expected);
    expect(statSync(join(world.workspace, ".env")).mode & 0o777).toBe(0o600);
    expect(stderr).not.toMatch(/refused|quarantined|placeholders/);
  });

  test.each([
    ["cp .env.example .env", "API_KEY=\n"],
    ["rm .env; cp .env.example .env", "API_KEY=\n"],
    ["sed -i s/API_KEY/HARMLESS/ .env", "PORT=3000\nHARMLESS=MASK\n"],
    ["cat app/.env >> .env", `${MASKED}TOKEN=MASK\n`],
  ])("that would lose or uncover a secret is kept aside: %s", async (script, edited) => {
    const world = await createProject({
      ".env": ENV,
      ".env.example": "API_KEY=\n",
      "app/.env": "TOKEN=other\n",
    });
    const { stderr } = await world.inside(script, { flags: ["--quiet"] });
    expect(world.read(".env")).toBe(ENV);
    expect(stderr).toContain("quarantined .env: an edit");
    expect(world.kept(stderr)).toEqual([edited]);
  });

  test("can be undone, and is applied after a crash", async () => {
    const world = await createProject({ ".env": ENV, "app/.env": ENV });
    await world.inside("echo X=1 >> .env", { flags: ["--snapshot"] });
    expect((await world.lorica(["diff", "--stat"])).stdout).toBe("modified .env\n");
    expect((await world.lorica(["undo"])).code).toBe(0);
    expect(world.read(".env")).toBe(ENV);

    const run = world.begin(["sh", "-c", "echo Y=2 >> .env; rm app/.env; echo ready; read line"]);
    await run.until("ready");
    run.child.kill("SIGKILL");
    await run.done;
    await world.inside("true");
    expect([world.read(".env"), world.read("app/.env")]).toEqual([`${ENV}Y=2\n`, ENV]);
  });

  test("by the user during the run shows, masked, whether it replaces the file or not", async () => {
    const world = await createProject();
    const run = world.begin(["sh", "-c", "echo ready; while read line; do cat .env; echo done $line; done"]);
    await run.until("ready");
    const inside = (path: string) => {
      const [launcher] = readFileSync(`/proc/${run.child.pid}/task/${run.child.pid}/children`, "utf8").split(
        " ",
      );
      return plain(readFileSync(`/proc/${launcher}/root${world.workspace}/${path}`, "utf8"));
    };
    await world.outside("echo TOKEN=second >> .env");
    await eventually(() => expect(inside(".env")).toBe(`${MASKED}TOKEN=MASK\n`));
    await world.outside("sed -i s/3000/4000/ .env");
    const expected = "PORT=4000\nAPI_KEY=MASK\nTOKEN=MASK\n";
    await eventually(() => expect(inside(".env")).toBe(expected));
    run.child.stdin?.end("1\n");
    expect(plain((await run.done).stdout)).toBe(`ready\n${expected}done 1\n`);
    expect(world.read(".env")).toBe(`PORT=4000\nAPI_KEY=${SECRET}\nTOKEN=second\n`);
  });

  test("that adds the first secret from outside during the run has the file masked from then on", async () => {
    const world = await createProject({ "app/.env": "PORT=3000\n" });
    const run = world.begin([
      "sh",
      "-c",
      "echo ready; read line; cat .env app/.env; sed -i s/3000/4000/ .env",
    ]);
    let notes = "";
    run.child.stderr?.on("data", (text) => {
      notes += text;
    });
    await run.until("ready");
    await world.outside(`echo PORT=3000 > .env; echo API_KEY=${SECRET} | tee -a .env app/.env`);
    await eventually(() => expect(notes.match(/secrets are masked/g)).toHaveLength(2));
    run.child.stdin?.end("\n");
    expect(plain((await run.done).stdout)).toBe(`ready\n${MASKED}${MASKED}`);
    expect(world.read(".env")).toBe(ENV.replace("3000", "4000"));
  });

  test("of the mode can make the real file more private, and never less", async () => {
    const world = await createProject({ ".env": ENV, "app/.env": ENV });
    await world.outside("chmod 644 .env");
    await world.inside("chmod 600 .env; chmod 666 app/.env");
    expect(await world.outside("stat -c %a .env app/.env")).toBe("600\n600\n");
  });

  test("by both keeps the user's in place, and the agent's aside", async () => {
    const world = await createProject();
    const run = world.begin(["sh", "-c", "echo AGENT=1 >> .env; echo ready; read line"]);
    await run.until("ready");
    await world.outside("echo USER=1 >> .env");
    run.child.stdin?.end("\n");
    expect(world.kept((await run.done).stderr)).toEqual([`${MASKED}AGENT=1\n`]);
    expect(world.read(".env")).toBe(`${ENV}USER=1\n`);
  });
});

describe("removing and moving", () => {
  test("a secret that the user adds outlasts the run's moving its own edit away and back", async () => {
    const world = await createProject();
    const run = world.begin([
      "sh",
      "-c",
      "echo AGENT=1 >> .env; echo ready; read line; mv .env a; mv a .env",
    ]);
    await run.until("ready");
    await world.outside("echo TOKEN=second >> .env");
    run.child.stdin?.end("\n");
    expect(world.kept((await run.done).stderr)).toEqual([`${MASKED}AGENT=1\n`]);
    expect(world.read(".env")).toBe(`${ENV}TOKEN=second\n`);
  });

  test("a masked file does not replace another's secrets", async () => {
    const world = await createProject({ ".env": ENV, ".env.local": "TOKEN=other\n" });
    await world.inside("mv .env .env.local");
    expect([world.read(".env"), world.read(".env.local")]).toEqual([ENV, "TOKEN=other\n"]);
  });

  test("a file stays masked if it is renamed so that the sweep sets it aside", async () => {
    const names = ["a.env.bak", "a~quarantined-b.env", `${"a".repeat(210)}.env`];
    const world = await createProject(Object.fromEntries(names.map((_, index) => [`${index}.env`, ENV])));
    const moves = names.map((name, index) => `mv ${index}.env app/.claude/${name}`);
    await world.inside(`mkdir -p app/.claude; ${moves.join("; ")}`);
    expect((await world.inside("grep -rl 'violet-[h]' . || true")).stdout).toBe("");
  });

  test("a file stays masked for a process that was in an agent's folder before that became writable", async () => {
    const world = await createProject({ "web/.env": ENV, ".claude/settings.json": "{}\n" });
    const { stdout } = await world.inside('top=$PWD; cd .claude; mv "$top/web" "$PWD/web"; cat web/.env');
    expect(stdout).toBe(MASKED);
    expect((await world.inside("grep -rl 'violet-[h]' . || true")).stdout).toBe("");
  });

  test.each(["555", "000"])(
    "a moved folder with mode %s does not keep its file from the quarantine",
    async (mode) => {
      const world = await createProject({ "web/.env": ENV });
      const { stderr } = await world.heedingModes(`mv web node_modules; chmod ${mode} node_modules`);
      await world.outside("chmod 755 node_modules");
      expect(world.has("node_modules/.env")).toBe(false);
      expect(world.kept(stderr)).toEqual([ENV]);
    },
  );

  test.each(["rm .env", "git clean -qfdx", "git stash -qa", "mv .env notes.txt"])(
    "after %s the file is put back",
    async (script) => {
      const world = await createProject();
      const { stderr } = await world.inside(`${script}; test ! -e .env`);
      expect(stderr).toContain(".env holds secrets, so it was put back");
      expect(world.read(".env")).toBe(ENV);
      expect(await world.outside(`grep -rl ${SECRET} . ${world.home}`)).toBe("./.env\n");
    },
  );

  test("a masked start-up file stays guarded, and git clean still succeeds", async () => {
    const settings = `{"env": {"API_KEY": "${SECRET}"}}`;
    const world = await createProject({ ".mcp.json": settings });
    const { stdout } = await world.inside(
      "cat .mcp.json; if (echo {} > .mcp.json); then exit 1; fi; git clean -qfdx",
    );
    expect(stdout).toBe(settings.replace(SECRET, "MASK"));
    expect(world.read(".mcp.json")).toBe(settings);
  });

  test("a renamed file or folder takes its secrets along, and stays masked", async () => {
    const world = await createProject({ ".env": ENV, "web/.env": ENV });
    await world.inside("mv .env .env.local; mv web site; sed -i s/3000/4000/ site/.env");
    expect([world.has(".env"), world.read(".env.local"), world.read("site/.env")]).toEqual([
      false,
      ENV,
      ENV.replace("3000", "4000"),
    ]);
    expect((await world.inside("cat .env.local site/.env")).stdout).not.toContain(SECRET);
  });

  test.each(["rm -r web", "mv web node_modules", "mv web .git/refs", "mv web shown"])(
    "after %s the real file is kept in the quarantine",
    async (script) => {
      const world = await createProject({ "web/.env": ENV, "shown/readme": "" });
      const flags = ["--allow-read", "shown"];
      const { stderr } = await world.inside(script, { flags });
      expect(world.kept(stderr)).toEqual([ENV]);
      expect(await world.outside(`grep -rl ${SECRET} . || true`)).toBe("");
    },
  );

  test("a file is put back only when the last run in its folder has ended", async () => {
    const world = await createProject();
    const first = world.begin(["sh", "-c", "rm .env; echo ready; read line"]);
    await first.until("ready");
    const second = world.begin(["sh", "-c", "echo ready; read line; cat .env"]);
    await second.until("ready");
    first.child.stdin?.end("\n");
    expect(world.kept((await first.done).stderr)).toEqual([ENV]);
    second.child.stdin?.end("\n");
    expect((await second.done).stdout).toBe("ready\n");
    expect(world.read(".env")).toBe(ENV);
    expect(await world.outside(`grep -rl ${SECRET} ${world.home} || true`)).toBe("");
  });

  test("a copy is named as holding placeholders, and never gets the secrets", async () => {
    const world = await createProject();
    const { stderr } = await world.inside("cp .env .env.local");
    expect(stderr).toContain(".env.local was copied from a masked file");
    expect(plain(world.read(".env.local"))).toBe(MASKED);
  });
});

describe("git", () => {
  test.each([
    ["echo > .gitignore", [".env"]],
    ["echo '!/.env' >> .gitignore", [".env"]],
    ["mv .env .env.old", [".env.old"]],
    ["echo dist >> .gitignore", []],
  ])("after %s the summary names the masked files that git no longer ignores", async (script, names) => {
    const world = await createProject({ ".env": ENV, ".env.local": "TOKEN=never-ignored\n" });
    const { stderr } = await world.inside(script);
    const named = Array.from(stderr.matchAll(/git no longer ignores \S+\/([^\s/]+),/g), ([, name]) => name);
    expect(named).toEqual(names);
  });

  test("commits and stashes no placeholder even if it is forced to", async () => {
    const world = await createProject({ ".env.local": ENV });
    await world.inside(
      "touch a b; git add a; git stash -qu; git stash pop -q; git add -A; git commit -qm all",
    );
    expect(await world.outside("git ls-files; git status -s")).toBe(
      ".gitignore\na\nb\ntracked.txt\n?? .env.local\n",
    );
    const forced = await world.inside(
      "touch c; if git add -f c .env.local; then exit 1; fi; git add c; git status -s",
    );
    expect(forced.stdout).toBe("A  c\n");
    expect(forced.stderr).toContain("git would track .env.local with placeholders");

    const { stderr } = await world.inside(
      "GIT_INDEX_FILE=.git/other git add -f .env.local; mv .git/other .git/index",
    );
    expect(stderr).toContain("git rm --cached");
    expect((await world.inside("cat .env.local")).stdout).toBe(MASKED);
    expect(world.read(".env.local")).toBe(ENV);
  });

  test("a config keeps its login through the agent's changes, and the login cannot be sent elsewhere", async () => {
    const world = await createProject({});
    const url = `https://me:${SECRET}@a.example/r.git`;
    await world.outside(
      `git remote add origin ${url}; git init -q inner; git -C inner remote add origin ${url}`,
    );
    const steal = "git remote set-url origin $(git remote get-url origin | sed s/a.example/b.example/)";
    const { stdout } =
      await world.inside(`git remote rename origin up; git remote rename up origin; git config color.ui false
      git config color.ui; ! ${steal}; git -C inner config color.ui false; git -C inner remote get-url origin`);
    expect(stdout).toBe("false\nhttps://me:MASK@a.example/r.git\n");
    const look =
      "for folder in . inner; do git -C $folder remote get-url origin; git -C $folder config color.ui; done";
    expect(await world.outside(look)).toBe(`${url}\nfalse\n`.repeat(2));

    const { stderr } = await world.inside(`git remote remove origin; cd inner; ${steal}`);
    expect(world.kept(stderr)[0]).toContain(url);
    expect(await world.outside("git remote; git -C inner remote get-url origin")).toBe(`${url}\n`);
  });
});

test("an MCP server gets the project's files masked, except one that it is given by name", async () => {
  const world = await createProject({ ".env": ENV, "app/.env": ENV });
  const report = world.write(join(world.root, "report/seen"), "");
  const script = `cd ${world.workspace}; for folder in . app; do cat $folder/.en[v]; done > ${report}`;
  const probe = { command: ["sh", "-c", script], read: [".", "app/.env"], write: [join(report, "..")] };
  world.write("lorica.yaml", JSON.stringify({ servers: { probe } }));
  await world.lorica(["policy", "trust"]);
  const hello = {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  };
  const run = world.begin(["lorica", "mcp"]);
  for (const request of [
    { id: 1, method: "initialize", params: hello },
    { method: "notifications/initialized" },
    { id: 2, method: "tools/list" },
  ])
    run.child.stdin?.write(`${JSON.stringify({ jsonrpc: "2.0", ...request })}\n`);
  await run.until('"id":2');
  run.child.stdin?.end();
  await run.done;
  expect(plain(readFileSync(report, "utf8"))).toBe(MASKED + ENV);
});
