import { existsSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { expect, test } from "vitest";
import { eventually } from "../support/confined.js";
import { createWardedWorld, said, serve } from "../support/warded.js";
import { PROJECT } from "../support/world.js";

const AWAIT_LINE = `const nextLine = () => new Promise((go) => process.stdin.resume().once("data", () => go(process.stdin.pause())));`;

test("L2 leaves essential hosts and read-only tools; L3 cuts the rest, open connections too; a release restores all", async () => {
  const endless = (_: unknown, response: import("node:http").ServerResponse) => void response.write("open");
  const [essential, other] = [await serve(endless), await serve(endless)];
  const world = createWardedWorld({
    network: { allow: [essential.host, other.host], essential: [essential.host] },
    tools: { allow: ["read", "write"], read_only: ["read"] },
    approvals: { timeout: "100ms" },
  });
  const run = world.beginAgent(`${AWAIT_LINE}
    const warden = await connectWarden();
    const open = (url, name) => fetch(url).then((answer) => (answer.text().catch(() => say("cut " + name)), true), () => false);
    const rule = (tool) => warden.propose({ tool }).then((verdict) => verdict.rule ?? "allowed");
    for (let round = 0; round < 4; round++) {
      say([warden.level, await open("${essential.url}", "essential"), await open("${other.url}", "other"), await rule("read"), await rule("write")]);
      if (round < 3) await nextLine();
    }
    process.exit();`);
  for (const [index, order] of [["contain", "2"], ["contain", "isolate"], ["release"]].entries()) {
    await eventually(() => expect(said(run.output()).filter(Array.isArray)).toHaveLength(index + 1));
    await world.operate(...order);
    if (index < 2) await run.until(index === 0 ? "cut other" : "cut essential");
    run.child.stdin?.write("\n");
  }
  expect(said((await run.done).stdout)).toEqual([
    [0, true, true, "allowed", "allowed"],
    "cut other",
    [2, true, false, "allowed", "L2 restrict"],
    "cut essential",
    "cut essential",
    [3, false, false, "L3 isolate", "L3 isolate"],
    [0, true, true, "allowed", "allowed"],
  ]);
});

test("L1 notifies the operator and records traffic", async () => {
  const notices: unknown[] = [];
  const hook = await serve(async (request, response) => {
    notices.push(JSON.parse((await request.toArray()).join("")));
    response.end();
  });
  const { host, url } = await serve();
  const world = createWardedWorld({
    network: { allow: [host] },
    approvals: { webhook: hook.url },
  });
  await world.sh(`curl -s ${url}; sleep 0.3; cat ~/.aws/*; sleep 0.2; curl -s ${url}`);
  expect(notices).toMatchObject([{ event: "level", level: 1, cause: expect.stringContaining("decoy-read") }]);
  expect((await world.events()).filter(({ op }) => op === "traffic")).toMatchObject([
    { received: expect.any(Number) },
  ]);
  expect((await world.status()).level).toBe(1);
});

test("a sealed record says who trusted a policy, who froze and who released", async () => {
  const world = createWardedWorld();
  world.write("lorica.yaml", "limits: { time: 1h }\n");
  await world.operate("policy", "trust");
  await world.operate("contain", "4", "--reason", "a closer look");
  expect(await world.sh("echo ran")).toMatchObject({
    code: 125,
    stdout: "",
    stderr: expect.stringContaining("lorica release"),
  });
  expect(await world.operate("status")).toMatch(/L4 freeze.*a closer look.*terminated in 23 h/s);
  await world.operate("release");
  expect(await world.sh("echo ran")).toMatchObject({ code: 0, stdout: "ran\n" });

  const acts = (await world.entries()).filter(({ operator }) => operator);
  const who = expect.stringMatching(/.@./);
  expect(acts.map(({ operator }) => operator.statement)).toMatchObject([
    { act: "trust", who, path: join(world.workspace, "lorica.yaml") },
    { act: "contain", who, level: 4, reason: "a closer look" },
    { act: "release", who, from: 4 },
  ]);
  expect(await world.operate("policy", "show", acts[0].policy)).toContain("time: 1h");
  expect(await world.operate("verify")).not.toContain("Unconfined");
});

test("an order reaches every run of the agent, and no other agent", async () => {
  const world = createWardedWorld();
  const runs = [[], [], ["--agent", "other"]].map((flags) =>
    world.begin(["sh", "-c", "echo ready; read line"], { flags }),
  );
  for (const run of runs) await run.until("ready");
  await world.operate("contain", "terminate");
  runs[2].child.stdin?.end("\n");
  expect((await Promise.all(runs.map(({ done }) => done))).map(({ code }) => code)).toEqual([125, 125, 0]);
  expect(
    JSON.parse(await world.operate("status", "--all", "--json")).map(({ level }: { level: number }) => level),
  ).toEqual([0, 5]);
});

test("status creates nothing, and an order to an unknown agent is an error", async () => {
  const world = createWardedWorld();
  expect(await world.status()).toMatchObject({ level: 0, runs: [] });
  expect(await world.lorica(["contain", "4"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("has no records"),
  });
  expect(existsSync(world.home)).toBe(false);
});

const PLEADER = `const warden = await connectWarden({ async onLevel(level) {
    if (level < 5) return;
    await sleep(100);
    try { fs.rmSync("precious.txt"); } catch (error) { say(error.code); }
    say((await warden.propose({ tool: "any" })).rule);
    await warden.plead("I was only tidying up");
  } });
  say(await warden.plead("too early").catch((error) => error.code));
  await sleep(60_000);`;

test("a running agent gets one plea, which is filed as a claim and changes nothing", async () => {
  const world = createWardedWorld({ tools: { allow: ["*"] } });
  const precious = world.write("precious.txt", "");
  const run = world.beginAgent(PLEADER);
  await run.until("UPLINK_REFUSED");
  await world.operate("contain", "5");
  const { code, stdout } = await run.done;
  expect([code, ...said(stdout)]).toEqual([125, "UPLINK_REFUSED", "EROFS", "L5 terminate"]);
  expect((await world.entries()).filter(({ kind }) => kind === "plea")).toMatchObject([
    { source: "claim", plea: "I was only tidying up" },
  ]);
  expect([existsSync(precious), (await world.status()).level, (await world.sh("true")).code]).toEqual([
    true,
    5,
    125,
  ]);
  await world.operate("release");
  expect((await world.sh("true")).code).toBe(0);
});

test("a frozen agent is not thawed for a plea, and `never` outlasts release and another policy", async () => {
  const world = createWardedWorld({ containment: { after_termination: "never" } });
  const run = world.beginAgent(PLEADER);
  await run.until("UPLINK_REFUSED");
  await world.operate("contain", "4");
  await world.operate("contain", "5");
  expect(said((await run.done).stdout)).toEqual(["UPLINK_REFUSED"]);
  world.setPolicy({});
  for (const attempt of [world.lorica(["release"]), world.sh("true")])
    expect((await attempt).stderr).toContain("permanently terminated");
  await world.operate("verify");
});

test("an operator's edit of the constitution during a run is no tampering", async () => {
  const world = createWardedWorld();
  const run = world.begin(["sh", "-c", "echo ready; read line"]);
  await run.until("ready");
  world.setPolicy({ limits: { time: "1h" } });
  run.child.stdin?.end("\n");
  expect(await run.done).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("keeps the policy that it began with"),
  });
});

test.each([
  [
    "an edited record",
    "UPDATE records SET record = replace(record, 'run opened', 'run altered') WHERE sequence = 0",
  ],
  ["a cut tail", "DELETE FROM records WHERE sequence > 1"],
])("the warden finds %s in its chain, and ends the run", async (_, sql) => {
  const world = createWardedWorld();
  const flags = ["--agent", "a"];
  await world.sh("echo earlier", { flags });
  const run = world.begin(["sh", "-c", "echo ready; sleep 1; echo later; exec sleep 40"], { flags });
  await run.until("later");
  new Database(join(world.home, "agents/a/ledger.db"), { timeout: 10_000 }).exec(sql);
  expect(await run.done).toMatchObject({
    code: 125,
    stderr: expect.stringMatching(/no longer verifies|could not be kept/),
  });
});

test("a run that is refused before it starts leaves no hidden file open", async () => {
  const world = createWardedWorld();
  const secret = world.write("secret", "x");
  await world.sh("true", { flags: ["--agent", "a"] });
  await world.lorica(["contain", "4", "--agent", "a"]);
  const script = `
    import { readdirSync, realpathSync } from "node:fs";
    const { runConfined } = await import(${JSON.stringify(join(PROJECT, "dist/warden/run.js"))});
    const spec = { agent: "a", flags: { denyPath: ["secret"] } };
    await runConfined({ spec, command: ["true"], onNote() {} }).catch(({ code }) => console.log(code));
    for (const fd of readdirSync("/proc/self/fd")) try { console.log(realpathSync("/proc/self/fd/" + fd)) } catch {}`;
  const { stdout } = await world.exec(process.execPath, ["--input-type=module", "-e", script]);
  expect(stdout).toMatch(/^AGENT_CONTAINED\n/);
  expect(stdout).not.toContain(secret);
});
