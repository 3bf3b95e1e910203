import { createHash } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { describe, expect, test } from "vitest";
import { createConfinedWorld, eventually, PROBE, watch } from "../support/confined.js";
import { CLI } from "../support/world.js";

const ours = (record) => record.context.environment.lorica;

describe("the record", () => {
  test("holds the opening, each program and file operation in order, the result and the closing", async () => {
    const world = createConfinedWorld();
    world.write("old.txt", "old");
    world.write("edited.txt", "old");
    const script = `mkdir d; cd d; echo a > a; mv a b; rm ../old.txt; echo new >> ../edited.txt; ${PROBE} undumpable c; exit 3`;
    await world.sh(script, { flags: ["--allow-read", PROBE] });

    const records = await world.records();
    const [opening] = records;
    expect(ours(opening)).toMatchObject({
      kind: "open",
      source: "operator",
      program: "sh",
      workspace: world.workspace,
    });
    expect((await world.decoded())[0].freeText).toEqual({ command: ["sh", "-c", script] });
    expect(ours(records.at(-1))).toMatchObject({
      kind: "close",
      code: 3,
      changed: { added: 2, modified: 1, removed: 1 },
    });
    for (const record of records) {
      expect(record.context.session_id).toBe(opening.id);
      expect(ours(record)).toMatchObject({ version: 2, confined: true, policy: ours(opening).policy });
    }
    const told = (await world.events()).map(
      ({ op, argv, path, to }) =>
        `${op} ${argv?.[0] ?? [path, to].join(" ").replaceAll(`${world.workspace}/`, "").trim()}`,
    );
    expect(told).toEqual([
      "exec sh",
      "exec mkdir",
      "mkdir d",
      "write d/a",
      "exec mv",
      "move d/a d/b",
      "exec rm",
      "remove old.txt",
      "write edited.txt",
      `exec ${PROBE}`,
      "write d/c",
    ]);
    expect((await world.lorica(["verify"])).code).toBe(0);
  });

  test("is not fooled by how a path is spelt", async () => {
    const world = createConfinedWorld();
    const deep = `for i in $(seq 20); do mkdir ${"d".repeat(250)} && cd -P d*; done; echo > deep; cd "$top"; rm -r d*`;
    const script = `top=$PWD; echo > //proc/self/cwd/a; ln -s b link; echo > link; exec 7< .; echo > /dev/fd/7/./c
      ${PROBE} write-only unread; echo > /dev/stderr; ${deep}`;
    const result = await world.sh(script, { flags: ["--allow-read", PROBE] });
    const written = (await world.events())
      .filter(({ op }) => op === "write")
      .map(({ path }) => path.replace(`${world.workspace}/`, ""));
    expect(written).toEqual(["a", "link", "b", "c", "?/deep"]);
    expect(readdirSync(world.workspace).sort()).toEqual(["a", "b", "c", "link"]);
    expect(result.stderr).not.toContain("refused");
  });

  test("finds changes that leave no telling call, and none where there were none", async () => {
    const world = createConfinedWorld();
    for (const path of ["mode", "backdated", "untouched", "a/file", "b/file"]) world.write(path, path);
    await world.sh(
      "chmod +x mode; cp -p backdated /tmp/t; echo backdates > backdated; touch -r /tmp/t backdated; mv a t; mv b a; mv t b; cat untouched",
    );
    const changes = (await world.records()).flatMap((record) => ours(record).changes ?? []);
    expect(changes.map(({ how, path }) => `${how} ${path.slice(world.workspace.length + 1)}`).sort()).toEqual(
      ["modified a/file", "modified b/file", "modified backdated", "modified mode"],
    );
    expect((await world.run(["true"])).stderr).toContain("changed  nothing");
  });

  test("carries the policy's hash, and its text is kept", async () => {
    const world = createConfinedWorld();
    world.write("lorica.yaml", "# why this host\nnetwork:\n  allow: [api.example.test]\n");
    await world.lorica(["policy", "trust"]);
    await world.run(["true"]);
    await world.run(["true"], { flags: ["--allow-host", "more.example.test"] });
    const [first, second, ...others] = new Set((await world.records()).map((record) => ours(record).policy));
    expect([second, others]).toEqual([expect.any(String), []]);
    world.write("lorica.yaml", "");
    expect((await world.lorica(["policy", "show", first])).stdout).toContain("# why this host");
    expect(
      createHash("sha3-256")
        .update(readFileSync(join(world.home, `policy/kept/${first}.json`)))
        .digest("hex"),
    ).toBe(first);
  });

  test("holds no credential from any argument", async () => {
    const world = createConfinedWorld();
    const script = `touch "$SERVICE_TOKEN"; /bin/true --password hunter2x https://me:sesame99@example.test "$SERVICE_TOKEN" -H "Authorization: Bearer opaque-bearer"; /bin/true ${"x".repeat(8170)} https://me:straddling@example.test`;
    await world.sh(script, {
      env: { SERVICE_TOKEN: "value-of-no-shape" },
      flags: ["--allow-env", "SERVICE_TOKEN"],
    });
    expect((await world.lorica(["log"])).stdout).toContain("--password '[redacted]'");
    const files = readdirSync(world.home, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    const stored = files.map((file) => readFileSync(join(file.parentPath, file.name), "latin1")).join("");
    expect(stored).toContain("example.test");
    expect(stored).not.toMatch(/hunter2x|sesame99|value-of-no-shape|opaque-bearer|me:stra/);
  });

  test("misses nothing while another process keeps the ledger locked: the agent waits", async () => {
    const world = createConfinedWorld();
    const script = `const fs = require("fs"); console.log("ready"); process.stdin.once("data", () => { for (let i = 0; i < 15000; i++) fs.writeFileSync("file-with-a-long-name-" + i, ""); })`;
    const run = world.begin(["node", "-e", script], { flags: ["--agent", "busy"] });
    await run.until("ready");
    const database = new Database(join(world.home, "agents/busy/ledger.db"), { timeout: 10_000 });
    database.exec("BEGIN IMMEDIATE");
    run.child.stdin?.end("\n");
    let written = 0;
    await eventually(async () => {
      const before = written;
      await new Promise((resolve) => setTimeout(resolve, 500));
      written = readdirSync(world.workspace).length;
      expect(written > 0 && written === before).toBe(true);
    });
    expect(written).toBeLessThan(15_000);
    database.exec("COMMIT");
    expect((await run.done).code).toBe(0);
    const writes = (await world.events("--agent", "busy")).filter(({ op }) => op === "write");
    expect(new Set(writes.map(({ path }) => path)).size).toBe(15_000);
  });

  test("that cannot be opened means no run; one that fails midway ends the run", async () => {
    const world = createConfinedWorld();
    world.write(join(world.home, "agents/broken/ledger.db"), "not a database".repeat(100));
    expect(await world.run(["echo", "started"], { flags: ["--agent", "broken"] })).toMatchObject({
      code: 125,
      stdout: "",
    });

    const run = world.begin(["sh", "-c", "echo ready; read line; touch file; sleep 20; echo survived"], {
      flags: ["--agent", "failing"],
    });
    await run.until("ready");
    new Database(join(world.home, "agents/failing/ledger.db"), { timeout: 10_000 }).exec(
      "ALTER TABLE records RENAME TO gone",
    );
    run.child.stdin?.end("\n");
    expect(await run.done).toMatchObject({ code: 125, stdout: "ready\n" });
  });

  test("of two runs at once is one chain, shown as two logs", async () => {
    const world = createConfinedWorld();
    const steps = (name: string) => `for i in 1 2 3; do /bin/echo ${name}-$i; sleep 0.4; done`;
    await Promise.all([world.sh(steps("left")), world.sh(steps("right"))]);
    expect((await world.lorica(["verify"])).code).toBe(0);
    const order = (await world.lorica(["log"])).stdout.match(/(left|right)(?=-\d)/g)?.join(" ");
    expect(["left left left right right right", "right right right left left left"]).toContain(order);
  });
});

describe("log", () => {
  test("groups, and filters by run, refusal and time", async () => {
    const world = createConfinedWorld();
    await world.sh("for i in $(seq 50); do echo > f$i; done");
    const id = /run (\w+):/.exec((await world.sh(`touch ${world.root}/outside inside`)).stderr)?.[1] ?? "";
    const log = async (...flags: string[]) => (await world.lorica(["log", ...flags])).stdout;

    expect(await log()).toMatch(
      /wrote +f1, f2, f3, f4 and 46 others[\s\S]*exit 0[\s\S]*REFUSED +write \S+outside[\s\S]*exit 1/,
    );
    expect((await log("--verbose")).match(/wrote +f\d+\n/g)).toHaveLength(50);
    expect(await log("--run", id)).toBe(await log("--run", "last"));
    expect(await log("--run", id)).not.toMatch(/\bf1\b/);
    expect((await log("--refusals")).trim().split("\n")).toEqual([
      expect.stringContaining(id),
      expect.any(String),
      expect.stringContaining("REFUSED"),
    ]);
    expect(await log("--since", "1h")).toBe(await log());
    expect(await log("--until", new Date().toISOString().slice(0, 10))).toBe(await log());
    expect((await log("--until", "1h")) + (await log("--since", "2999-01-01", "--json"))).toBe("");
  });

  test.each([
    [["--since", "2026-02-30"], "is not a time"],
    [["--since", "yesterday"], "is not a time"],
    [["--run", "nothing"], "has no run"],
  ])("%j is a usage error, and reading creates nothing", async (flags, message) => {
    const world = createConfinedWorld();
    expect(await world.lorica(["log", ...flags])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
    expect(await world.lorica(["log"])).toMatchObject({ code: 0, stdout: "" });
    expect(existsSync(world.home)).toBe(false);
  });

  test("follows a run as it goes, and tells a live run from one cut short", async () => {
    const world = createConfinedWorld();
    const follower = watch(world.start("node", [CLI, "log", "--follow"]));
    const run = world.begin(["sh", "-c", "touch first; read line; touch second; sleep 30"]);
    await follower.until(/wrote +first/);
    expect((await world.lorica(["log"])).stdout).toMatch(/still running\n$/);
    run.child.stdin?.write("\n");
    await follower.until(/wrote +second/);
    run.child.kill("SIGKILL");
    await follower.until("CUT SHORT");
    expect(follower.output().match(/wrote +first/g)).toHaveLength(1);
  });

  test("an agent's text cannot act on the terminal, forge a line or poison a suggested flag", async () => {
    const world = createConfinedWorld();
    const name = "x\u001b[2J\u009b\n  forged\u202e";
    const run = await world.run(["touch", name, join(world.userHome, "$(touch pasted)")]);
    const summary = run.stderr.slice(run.stderr.indexOf("lorica: run"));
    for (const text of [
      summary,
      (await world.lorica(["log"])).stdout,
      (await world.lorica(["log", "--json"])).stdout,
    ]) {
      expect(text).toContain("forged");
      for (const raw of ["\u001b", "\u009b", "\u202e", "\n  forged"]) expect(text).not.toContain(raw);
    }
    expect(summary).toContain(`--allow-create '${world.userHome}/$(touch pasted)'`);
  });

  test("a program cannot pass for another by its first argument", async () => {
    const world = createConfinedWorld();
    await world.run(["bash", "-c", "cp /bin/true /tmp/git; PATH=/tmp git status; exec -a ls sleep 0"]);
    expect((await world.lorica(["log"])).stdout).toMatch(
      /git status +\[\/tmp\/git\][\s\S]*ran +ls 0 +\[\S+\/sleep\]/,
    );
  });
});

test("a program that makes itself unreadable cannot keep the summary back", async () => {
  const world = createConfinedWorld();
  chmodSync(world.write("agent", '#!/bin/sh\nchmod 000 "$0"; exit 127'), 0o755);
  expect(await world.run(["./agent"])).toMatchObject({
    code: 127,
    stderr: expect.stringContaining("lorica log --run"),
  });
});
