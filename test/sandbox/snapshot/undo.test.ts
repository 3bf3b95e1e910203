import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { createConfinedWorld, eventually } from "../../support/confined.js";
import { read, SNAPSHOT, STATE } from "./support.js";

async function project() {
  const world = createConfinedWorld();
  await world.repository();
  await world.outside(`mkdir -p docs/empty locked; echo a > docs/a.md; echo b > "docs/b é.md"; echo untracked > notes.txt; echo x > "$(printf 'odd\\377')"
    echo '#!/bin/sh' > run.sh; chmod 750 run.sh; ln -s notes.txt link; echo kept > locked/file; chmod 555 locked; head -c 3000000 /dev/urandom > blob`);
  return world;
}

test("undo puts back files, modes, links, folders and git, and the run's commit can still be seen", async () => {
  const world = await project();
  const before = await world.outside(STATE);
  const mess = `echo two > tracked.txt; git commit -qam second; git rev-parse HEAD; git branch extra; rm -r docs odd* link; echo file > docs; chmod 600 run.sh
    rm notes.txt; mkdir -p notes.txt/deep; ln -s /etc link; chmod 755 locked; echo changed > locked/file; echo x >> blob
    mkdir -p new/sealed; touch new/sealed/file; chmod 0 new/sealed locked; mkfifo pipe; git init -q nested`;
  const { stdout: commit } = await world.sh(mess, SNAPSHOT);
  const changed = await world.outside("ls -la; git rev-parse HEAD");
  expect((await world.lorica(["undo", "--dry-run"])).stdout).toMatch(/^Would undo/);
  expect(await world.outside("ls -la; git rev-parse HEAD")).toBe(changed);

  expect(await world.lorica(["undo"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("git's branches"),
  });
  expect(await world.outside(STATE)).toBe(before);
  expect(await world.outside(`git fsck --no-dangling; git show -s --format=%s ${commit}`)).toBe("second\n");
  expect((await world.lorica(["undo"])).stdout).toContain("Everything is as it was");
  expect((await world.lorica(["log"])).stdout).toMatch(/operator .*undid run/);
});

test("diff is a patch of what the run changed, whatever was edited since", async () => {
  const world = await project();
  await world.sh(
    `printf 'one\\n\\ttwo\\n' > tracked.txt; echo new > new.txt; rm docs/a.md; chmod 700 run.sh; echo x >> blob; touch notes.txt`,
    SNAPSHOT,
  );
  const { stdout: patch } = await world.lorica(["diff"]);
  await world.lorica(["undo"]);
  expect((await world.lorica(["diff"])).stdout).toBe(patch);
  expect(patch).toMatch(/modified blob.*binary.*modified run.sh \(file 750 → file 700\)/s);
  await world.outside("git apply", { input: patch });
  expect([read(world, "tracked.txt"), read(world, "new.txt")]).toEqual(["one\n\ttwo\n", "new\n"]);
  expect((await world.lorica(["diff", "--stat"])).stdout).toBe(
    "modified blob\nremoved  docs/a.md\nadded    new.txt\nmodified run.sh\nmodified tracked.txt\n",
  );

  await world.sh(`printf '\\033[2J\\n' > "$(printf 'a\\033]0;b')"`, SNAPSHOT);
  expect((await world.lorica(["diff"])).stdout).not.toContain("\x1b");
});

test("the user's later edits stay, and are named", async () => {
  const world = await project();
  await world.sh(
    "for file in tracked.txt notes.txt docs/a.md made.txt; do echo agent > $file; done; rm run.sh; mkdir made; touch made/file",
    SNAPSHOT,
  );
  await world.outside(
    "for file in notes.txt made.txt run.sh made/mine; do echo user > $file; done; cp tracked.txt copy; mv copy tracked.txt; rm docs/a.md",
  );
  const { code, stdout } = await world.lorica(["undo", "--json"]);
  const left = JSON.parse(stdout).left.map(({ path }: { path: string }) =>
    path.slice(world.workspace.length + 1),
  );
  expect([code, left.sort()]).toEqual([1, ["docs/a.md", "made", "made.txt", "notes.txt", "run.sh"]]);
  expect(
    ["tracked.txt", "notes.txt", "made.txt", "run.sh", "made/mine"].map((path) => read(world, path)),
  ).toEqual(["one\n", ...Array(4).fill("user\n")]);
});

test.each([
  ["looked at the status", "touch tracked.txt; git status", "first"],
  ["staged a file", "git add notes.txt", "second"],
  ["made a branch", "git branch mine", "second"],
  ["committed", "git commit -q --allow-empty -m third", "third"],
])("if the user %s since, git ends at the right commit", async (_, later, subject) => {
  const world = await project();
  await world.sh("echo two > tracked.txt; git commit -qam second", SNAPSHOT);
  await world.outside(later);
  expect((await world.lorica(["undo"])).code).toBe(subject === "first" ? 0 : 1);
  expect(await world.outside("git fsck --no-dangling; git log -1 --format=%s; cat tracked.txt")).toBe(
    `${subject}\none\n`,
  );
});

test("undo writes through no link, and the snapshot holds nothing that is denied", async () => {
  const world = await project();
  const outside = world.write(join(world.root, "elsewhere/a.md"), "not the agent's");
  world.write(".env", "violet-harbour");
  await world.sh(`rm -r docs; ln -s ${world.root}/elsewhere docs; rm notes.txt`, {
    flags: ["--snapshot", "--deny-path", ".env"],
  });
  await world.lorica(["undo"]);
  expect([read(world, "docs/a.md"), readFileSync(outside, "utf8")]).toEqual(["a\n", "not the agent's"]);
  expect(await world.outside(`grep -rl violet-harbour ${world.home} || true`)).toBe("");

  await world.sh("rm docs/a.md", SNAPSHOT);
  await world.outside(`rm -r docs ${outside}; ln -s ${world.root}/elsewhere docs`);
  expect((await world.lorica(["undo"])).code).toBe(1);
  expect(readdirSync(join(world.root, "elsewhere"))).toEqual([]);
});

test("a run that was cut short can be undone, but not one that is under way", async () => {
  const world = await project();
  world.write("../photos/one.jpg", "");
  const run = world.begin(
    ["sh", "-c", "echo agent > tracked.txt; rm notes.txt; echo ready; sleep 30"],
    SNAPSHOT,
  );
  await run.until("ready");
  expect(await world.lorica(["undo"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("still running"),
  });
  await eventually(async () => expect(await world.events()).not.toEqual([]));
  run.child.kill("SIGKILL");
  await run.done;
  await sleep(2000);
  await world.outside(
    "echo user > docs/a.md; echo user > later.txt; mv ../photos .; rm run.sh; git add later.txt",
  );
  await world.lorica(["undo"]);
  expect(await world.outside("ls photos; test ! -e run.sh; git diff --cached --name-only")).toBe(
    "one.jpg\nlater.txt\n",
  );
  expect(["tracked.txt", "notes.txt", "docs/a.md", "later.txt"].map((path) => read(world, path))).toEqual([
    "one\n",
    "untracked\n",
    "user\n",
    "user\n",
  ]);
});

test("five snapshots are kept, with shared content, and runs can be undone one after another", async () => {
  const world = createConfinedWorld();
  expect(await world.lorica(["diff"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--snapshot"),
  });
  for (let run = 0; run < 7; run++) await world.sh(`echo ${run} > file`, SNAPSHOT);
  const ids = (await world.records()).filter(({ type }) => type === "workflow").map(({ id }) => id);
  for (const id of ids.slice(2).reverse()) expect((await world.lorica(["undo", "--run", id])).code).toBe(0);
  expect(read(world, "file")).toBe("1\n");
  expect((await world.lorica(["undo", "--run", ids[1]])).code).toBe(2);
  expect(
    await world.outside(`grep -hx "[0-9]" ${world.home}/agents/*/snapshots/objects/* | sort | xargs`),
  ).toBe("1 2 3 4 5 6\n");
});

test("what the user edits during the run stays, unless --all is given", async () => {
  const world = await project();
  const run = world.begin(["sh", "-c", "echo agent > tracked.txt; echo ready; read line"], SNAPSHOT);
  await run.until("ready");
  await world.outside("echo user > notes.txt; echo user > mine.txt");
  run.child.stdin?.end("\n");
  await run.done;
  expect(await world.lorica(["undo"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("kept     mine.txt, notes.txt"),
  });
  expect(["tracked.txt", "notes.txt", "mine.txt"].map((path) => read(world, path))).toEqual([
    "one\n",
    "user\n",
    "user\n",
  ]);
  await world.lorica(["undo", "--all"]);
  expect(read(world, "notes.txt")).toBe("untracked\n");
});

test("a run can be undone though others ended while it lasted, and others changed nothing after it", async () => {
  const world = createConfinedWorld();
  world.write("precious", "mine\n");
  const long = world.begin(["sh", "-c", "rm precious; echo ready; read line"], SNAPSHOT);
  await long.until("ready");
  for (let run = 0; run < 6; run++) await world.sh(`echo ${run} > file`, SNAPSHOT);
  long.child.stdin?.end("\n");
  await long.done;
  for (let run = 0; run < 6; run++) await world.sh("true", SNAPSHOT);
  const [{ id }] = (await world.records()).filter(({ type }) => type === "workflow");
  expect((await world.lorica(["undo", "--run", id])).code).toBe(0);
  expect([read(world, "precious"), read(world, "file")]).toEqual(["mine\n", "5\n"]);
  expect(await world.outside(`ls ${world.home}/agents/*/snapshots/*.before.json | wc -l`)).toBe("10\n");
});

test("diff and undo pass over runs that changed nothing, and a second undo goes no further back", async () => {
  const world = createConfinedWorld();
  await world.repository();
  await world.sh("echo kept > first", SNAPSHOT);
  await world.sh("echo made > second", SNAPSHOT);
  await world.outside("touch -d yesterday tracked.txt");
  await world.sh("git status", SNAPSHOT);
  expect(await world.lorica(["diff", "--stat"])).toMatchObject({
    stdout: expect.stringContaining("second"),
    stderr: expect.stringContaining("the last run changed nothing"),
  });
  expect((await world.lorica(["undo"])).stdout).toContain("removed  second");
  expect((await world.lorica(["undo"])).stdout).toContain("Everything is as it was");
  expect(await world.outside("ls")).toBe("first\ntracked.txt\n");
});

test("paths that hold a secret are undone, and neither they nor the user's edit are taken for another", async () => {
  const world = createConfinedWorld();
  for (const path of ["postgres/init.sql", "old/postgres.conf", "mariadb1/init.sql"])
    world.write(path, "mine\n");
  const env = { POSTGRES_PASSWORD: "postgres", MARIADB_PASSWORD: "mariadb1" };
  const script = "rm postgres/init.sql; mv old postgres/new; echo ready; read line";
  const run = world.begin(["sh"], { ...SNAPSHOT, env });
  run.child.stdin?.write(`${script}\n`);
  await run.until("ready");
  world.write("mariadb1/init.sql", "edited\n");
  run.child.stdin?.end("\n");
  await run.done;
  expect((await world.lorica(["undo"])).code).toBe(0);
  expect(await world.outside("grep -r . * | sort")).toBe(
    "mariadb1/init.sql:edited\nold/postgres.conf:mine\npostgres/init.sql:mine\n",
  );
  const sealed = JSON.stringify(await world.records());
  expect(sealed).toContain("[redacted]/init.sql");
  expect(sealed).not.toContain("postgres");
});

test("policy suggest keeps a folder writable whose name is redacted in the record", async () => {
  const world = createConfinedWorld();
  const [used, unused] = ["data/postgres", "other"].map((name) => join(world.root, name));
  for (const folder of [used, unused]) world.write(join(folder, "file"), "");
  const flags = ["--allow-write", used, "--allow-write", unused];
  await world.sh(`echo x > ${used}/file`, { flags, env: { POSTGRES_PASSWORD: "postgres" } });
  const { stdout } = await world.lorica(["policy", "suggest", "--run", "last"]);
  expect(parse(stdout).files).toMatchObject({ write: [used], read: [unused] });
});
