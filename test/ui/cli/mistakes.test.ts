import { chmodSync, existsSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, createAgentWorld, finish } from "../../support/agent.js";
import { eventually } from "../../support/confined.js";
import { connectGateway } from "../../support/mcp.js";
import { createWardedWorld, serve } from "../../support/warded.js";
import { createWorld } from "../../support/world.js";
import { local } from "../../warden/gate/servers.js";

test("undo does not call a renamed workspace restored", async () => {
  const world = createWardedWorld();
  Object.assign(world.env, { LORICA_AGENT: "a" });
  await world.sh("echo 6 > added", { flags: ["--snapshot"] });
  const moved = `${world.workspace}-moved`;
  renameSync(world.workspace, moved);
  expect(await world.lorica(["undo"], { cwd: moved })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`${world.workspace}, which is gone`),
  });
  renameSync(moved, world.workspace);
  await world.operate("undo");
  expect(existsSync(join(world.workspace, "added"))).toBe(false);
});

test("a denied path or a tool that seems misspelt is named", async () => {
  const world = createWorld();
  world.write(".env", "");
  const run = await world.lorica(["run", "--deny-path", ".env", "--deny-path", ".evn", "--", "true"]);
  expect(run.stderr.match(/\.\w+ is denied, but does not exist/g)).toEqual([
    ".evn is denied, but does not exist",
  ]);

  const tools = {
    allow: ["notes__read", "note__read", "notes_write", "Bash", "mcp__other__x", "*__list"],
    schemas: { deploy: { type: "object", title: "t", propertys: {} } },
  };
  const servers = { notes: { command: ["cat"] } };
  world.write("lorica.yaml", JSON.stringify({ files: { deny: [".env", ".evn"] }, servers, tools }));
  const { stderr } = await world.lorica(["policy", "trust"]);
  expect(stderr.match(/[\w.]+(?= is (denied|not a tool of any server|not a JSON Schema keyword))/g)).toEqual([
    ".evn",
    "propertys",
    "note__read",
    "notes_write",
  ]);
});

test("a path with a space and no quotes starts nothing", async () => {
  const world = createWorld();
  mkdirSync(join(world.root, "out dir"));
  const { code, stderr } = await world.lorica([
    "run",
    "--allow-write",
    join(world.root, "out"),
    "dir",
    "--",
    "true",
  ]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(`write --allow-write '${world.root}/out dir'`)]);
});

test.each([
  ["#!/bin/sh\r\necho hi\r\n", "./agent", "Windows line ends"],
  ["#!/usr/bin/env sh\r\necho hi\r\n", "./agent", "Windows line ends"],
  ["#!/bin/hs\n", "./agent", "interpreter /bin/hs, which does not exist"],
  ["#!../.bashrc\n", "./agent", /interpreter \.\.\/\.bashrc, .*use --allow-read$/m],
  ["#!/bin/sh\n", "agent", "the file in this folder is ./agent"],
])("a script %j that does not start as %s is told why", async (script, program, cause) => {
  const world = createWorld();
  world.write("../.bashrc", "");
  chmodSync(world.write("agent", script), 0o755);
  expect(await world.lorica(["run", "--", program])).toMatchObject({
    code: 127,
    stderr: expect.stringMatching(cause),
  });
});

test("an operator's denial comes with no advice to stop asking", async () => {
  const world = createWardedWorld({ tools: { ask: ["deploy"] } });
  const run = world.beginAgent(
    `await (await connectWarden()).propose({ tool: "deploy", arguments: {} }); process.exit();`,
  );
  await world.waiting();
  await world.operate("deny");
  await run.done;
  const log = await world.operate("log");
  expect([log.includes("REFUSED"), log.includes("tools.allow")]).toEqual([true, false]);
});

test("a refused call appears after its program in the log, with what would allow it, once", async () => {
  const world = createWardedWorld();
  const { stderr } = await world.agent(`const warden = await connectWarden();
    for (const _ of [1, 2]) await warden.propose({ tool: "deploy", arguments: {} });`);
  expect(stderr).toContain("2 calls of deploy (not under tools.allow in lorica.yaml)");
  expect((await world.operate("log")).match(/ ran |REFUSED|tools: .*/g)).toEqual([
    " ran ",
    "REFUSED",
    'tools: { allow: ["deploy"] }',
    "REFUSED",
  ]);
});

test("a server whose script is missing is reported with Node's error, and not with the end of its stack", async () => {
  const world = createWardedWorld({ servers: { notes: { command: ["node", "/nope.mjs"] } } });
  const gateway = await connectGateway(world);
  await gateway.names();
  await eventually(() => expect(gateway.stderr()).toContain("Error: Cannot find module '/nope.mjs'"));
});

test("an auditor's slips each have their next step", async () => {
  const [owner, auditor] = [createWardedWorld(), createWorld()];
  const handed = (name: string) => join(auditor.workspace, name);
  await owner.sh("true");
  await owner.operate("export", "--bundle", "--out", handed("bundle"));
  await owner.operate("report", "--out", handed("report.html"));
  await owner.sh("true");
  await owner.operate("checkpoint", "--out", handed("later"));
  auditor.write("key", await owner.operate("keys", "export-public"));

  for (const [words, step] of Object.entries({
    "bundle --pubkey-file key --checkpoint later": "ask for a new one",
    "report.html --pubkey-file key --checkpoint later": "ask for a new one",
    "bundle --pubkey key": "--pubkey-file key",
    "--checkpoint later": "lorica verify FILE",
    "later --pubkey-file key": "a checkpoint goes after --checkpoint",
  })) {
    const { code, stdout, stderr } = await auditor.lorica(["verify", ...words.split(" ")]);
    expect([code === 0, stdout + stderr], words).toEqual([false, expect.stringContaining(step)]);
  }
});

test("a choice that holds nothing is said to", async () => {
  const world = createWardedWorld();
  await world.operate("memory", "add", "I drink sencha");
  const noteOf = async (words: string) => (await world.lorica(words.split(" "))).stderr;
  expect(await noteOf("log --until 2020-01-01")).toContain("no record matches");
  expect(await noteOf("log --refusals")).toContain("no refusal matches");
  expect(await noteOf("report --until 2020-01-01 --out empty.html")).toContain(
    "no record falls in that period",
  );
  expect(await noteOf("report --since 2020-01-01 --out full.html")).not.toContain("no record");
  expect(await noteOf("memory forget --session nope")).toContain("no memory matches");
});

test("the last run is a task's, and not its check's", async () => {
  const world = createAgentWorld();
  const { agent } = await world.open([call("deploy", { replicas: 42 }), finish()]);
  await agent.do("deploy it", { check: "true" });
  await agent.close();
  expect(await world.operate("log", "--run", "last")).toContain('"replicas":42');
  expect((await world.lorica(["erase", "--run", "last"])).stderr).toContain("--session lorica-tasks");
  expect(await world.operate("log")).not.toContain('"replicas":42');
});

test("a summary counts the refusals of each rule apart", async () => {
  const rules = '@id("small") forbid (principal, action, resource) when { context.args.n > 1 };';
  const world = createWardedWorld({ tools: { allow: ["deploy"], rules }, budgets: { calls: 1 } });
  const { stderr } = await world.agent(`const warden = await connectWarden();
    for (const n of [2, 2, 1, 1]) await warden.propose({ tool: "deploy", arguments: { n } });`);
  expect(stderr).toMatch(/2 calls of deploy \(tools.rules: small\)\n.*1 call of deploy \(budgets.calls\)/);
});

test.each([
  ["keys rotate --agent tpyo", "agent tpyo has no records"],
  ["agent fund 5 --agent tpyo", "agent tpyo has no records"],
  ["memory key --key-file --agent tpyo", "agent tpyo has no records"],
  ["memory import blocks.car", "restore --car"],
  ["memory import token.jsonl", "--token"],
  ["memory grant token.jsonl", "lorica memory card"],
  ["memory guardian set own.card --expires 180", "a while such as 30d"],
  ["memory search tea --from own.card", "Nothing found"],
  ["memory profile verify proof.json --challenge 81f3", "cannot read proof.json"],
  ["society verify act.jsonl --head HASH", "64 hex digits"],
  ["verify act.jsonl", "lorica society verify"],
  ["policy trust commas.yaml", "2_000_000"],
  [
    'agent rules add few --tool deploy --schema {"replicas":{"maximum":2}}',
    "replicas is not a JSON Schema keyword",
  ],
])("`lorica %s` reports: %s", async (words, told) => {
  const world = createWorld();
  await world.lorica(["memory", "card", "--out", "own.card"]);
  world.write("blocks.car", "\0");
  world.write("token.jsonl", '{"format": "lorica-token"}');
  world.write("act.jsonl", '{"sequence": 0, "act": {"type": "found"}}');
  world.write("commas.yaml", "budgets: { tokens: 2,000,000 }");
  const { stdout, stderr } = await world.lorica(words.split(" "));
  expect(stdout + stderr).toContain(told);
});

test("a model is not loaded from where an agent could write", async () => {
  const world = createAgentWorld();
  await world.sh("mkdir -p org/model");
  expect(await world.refusal("agent", "do", "anything", "--model", "org/model")).toContain(
    "which an agent can write",
  );
});

test("a held tool that its server lacks is named, and a call that a freeze cuts short says so", async () => {
  const tools = { allow: ["a__*"], ask: ["a__reed", "a__read"] };
  const world = createWardedWorld({ tools, servers: { a: local() } });
  const gateway = await connectGateway(world);
  const answer = gateway.call("a__read", { path: "/etc/hostname" });
  await world.waiting();
  expect(gateway.stderr().match(/\w+(?= is held or denied)/g)).toEqual(["a__reed"]);
  await world.operate("contain", "4");
  expect(await answer).toContain("contained meanwhile");
});

test("a route's rule that leaves out the base path is named, and two refused requests are not reported as one", async () => {
  const allow = ["GET /invoices/*", "GET /v2/rates", "HEAD /*"];
  const billing = { kind: "http", url: `${(await serve()).url}/v2`, key: "BILLING_KEY", allow };
  const world = createWardedWorld({ credentials: { billing }, environment: { deny: ["FOOD"] } });
  const { stderr } = await world.lorica(["policy", "trust", world.policy]);
  expect(stderr.match(/\S+(?= is not under \/v2)/g)).toEqual(["/invoices/*"]);
  const run = await world.agent(
    `for (const method of ["GET", "DELETE"]) await fetch(process.env.LORICA_URL_BILLING + "/invoices/1", { method });
    process.exit(1);`,
    { env: { BILLING_KEY: "a long secret", FOOD: "rice" } },
  );
  expect(run.stderr).toMatch(/refused +GET .*, and 1 like it\n/);
  expect(run.stderr).not.toContain("FOOD");
});

test("a constitution that is nested thousands deep is refused in plain words", async () => {
  const world = createWorld();
  world.write("lorica.yaml", `limits: { memory: ${"a: ".repeat(8000)}2G }\nservers:\n`);
  expect((await world.lorica(["policy", "trust"])).stderr).toContain("lorica.yaml: it is nested too deep");
});
