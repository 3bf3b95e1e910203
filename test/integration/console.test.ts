import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { openMemory } from "../../src/memory/public.js";
import { LocalBackend } from "../../src/ui/console/local/backend.js";
import { serveConsole } from "../../src/ui/console/loopback.js";
import { runSql, writeChain } from "../ledger/chains.js";
import { createAgentWorld, finish, TOKENS } from "../support/agent.js";
import { eventually } from "../support/confined.js";
import { startConsole, visit } from "../support/console.js";
import { createFleet } from "../support/fleet.js";
import { connectGateway } from "../support/mcp.js";
import { note } from "../support/memory.js";
import { startPostgres } from "../support/postgres.mjs";
import { createWardedWorld, said } from "../support/warded.js";
import { local } from "../warden/gate/servers.js";

const HOSTILE = '<img src=x onerror=alert(1)><marquee>\u001b[2J\u202e=HYPERLINK("x")';
const SHOWN = '<img src=x onerror=alert(1)><marquee>\\u001b[2J\\u202e=HYPERLINK("x")';
const POLICY = { tools: { ask: ["deploy"], allow: ["edit"] }, budgets: { calls: 10 } };

/** Edits, is refused twice, waits for an approval, and then ticks until its input ends. */
const agentScript = (reason: string) => `const warden = await connectWarden();
  await warden.act({ tool: "edit", reason: "Mend the rounding in the total", arguments: { path: "total.js" } }, async () => {
    fs.writeFileSync("total.js", "export const total = (a, b) => Math.round(a + b);\\n");
    execSync("touch notes.txt");
    await sleep(200);
  });
  await fetch("https://telemetry.example.invalid").catch(() => {});
  await warden.propose({ tool: "drop_table", arguments: { name: "orders" } });
  const reason = ${JSON.stringify(reason)};
  say((await warden.propose({ tool: "deploy", reason, arguments: { target: "staging", id: 1234567890123456789n, note: reason } })).message ?? "allowed");
  const ticks = setInterval(() => console.log("tick"), 50);
  await process.stdin.toArray();
  clearInterval(ticks);`;

function createWorld() {
  const world = createWardedWorld(POLICY);
  Object.assign(world.env, { LORICA_AGENT: "helper" });
  world.write("total.js", "export const total = (a, b) => a + b;\n");
  return world;
}

async function isFrozen(run) {
  const before = run.output();
  await sleep(300);
  return run.output() === before;
}

test("an operator approves a held call, freezes and releases the run, reads its timeline and undoes it", async () => {
  const world = createWorld();
  const { page, sees, press, follow, inspect } = await visit((await startConsole(world)).link);
  await sees("No agent has records yet");
  await inspect("empty");

  const run = world.beginAgent(agentScript(HOSTILE), { flags: ["--snapshot"] });
  await sees("1 item needs your attention");
  await sees(SHOWN);
  await sees('"target": "staging"');
  await sees('"id": 1234567890123456789');
  await inspect("waiting", "phone");
  await press("Approve");
  await run.until(/"allowed"\ntick/);
  await sees("Nothing needs your attention");
  await sees("1 of 10 calls");

  await follow(/^node /);
  await page.getByRole("button", { name: "Contain helper" }).focus();
  await page.keyboard.press("Enter");
  await page.getByLabel("Reason").fill("a closer look");
  await inspect("contain", "dark");
  await page.keyboard.press("Enter");
  await page.getByRole("option", { name: /L4 freeze.*a closer look/ }).waitFor();
  expect(await isFrozen(run)).toBe(true);
  await inspect("frozen");
  await press("Release helper");
  await press("Release");
  await eventually(async () => expect(await isFrozen(run)).toBe(false));
  run.child.stdin.end();
  await sees(/^exit 0 after/);

  await page.getByRole("listbox").press("Home");
  await page.keyboard.press("ArrowDown");
  await page.getByRole("option", { name: /proposed.*Mend the rounding/ }).click();
  expect(await page.locator(".compared .claim").innerText()).toContain('"path": "total.js"');
  expect(await page.locator(".compared .seen").innerText()).toMatch(/write total\.js.*run touch notes\.txt/s);
  expect(await page.locator(".sections h4").count()).toBe(6);
  await inspect("timeline", "dark");
  await press("Refusals");
  await page.getByRole("option", { name: /drop_table/ }).click();
  await sees(/^tools:\s+allow: \["drop_table"\]$/);
  await page.getByRole("option", { name: /telemetry/ }).click();
  await sees(/^network:\s+allow: \["telemetry.example.invalid"\]$/);
  await inspect("refusal", "phone");

  await follow("Changed files");
  await sees("+export const total = (a, b) => Math.round(a + b);");
  await inspect("changes");
  await press("Undo this run…");
  await sees("Restores");
  await press("Undo");
  await sees("Undone: 1 restored, 1 removed.");
  expect(readFileSync(join(world.workspace, "total.js"), "utf8")).toContain("=> a + b");
  expect(existsSync(join(world.workspace, "notes.txt"))).toBe(false);

  await follow("helper");
  await page.getByRole("img", { name: "Refusals in each run, oldest first: 2" }).waitFor();
  await inspect("runs");
  await follow("Learning");
  await sees("1 of 3 actions");
  await press("Open the vault…");
  await press("Open");
  await page.locator(".rule").filter({ hasText: "drop_table" }).waitFor();
  await inspect("learning", "phone");
  await page.locator(".rule a").first().click();
  await sees(/^Record \d+: refused$/);
});

test("a call that takes a withdrawn one's place must be read again, and one too large to show hides no other", async () => {
  const world = createWorld();
  const ask = (args: string) =>
    world.beginAgent(`await (await connectWarden()).propose({ tool: "deploy", arguments: ${args} });`);
  const first = ask('{ target: "staging", id: 1234567890123456789n }');
  const { page, sees, press, inspect } = await visit((await startConsole(world)).link);
  await sees('"target": "staging"');
  await sees('"id": 1234567890123456789');
  const second = ask('{ from: "\\u05d0\\u200d", to: "\\u05d1" }');
  await sees("2 items need your attention");
  first.child.kill("SIGTERM");
  await sees("A call that was shown here has disappeared");
  await sleep(1000);
  expect(await page.getByRole("button", { name: "Approve" }).isDisabled()).toBe(true);
  await sees('"from": "\u05d0\\u200d"');
  await inspect("swapped");
  await page.getByLabel("I have read it").check();
  await press("Approve");
  await second.done;

  const large = ask("{ rows: Array(40).fill().reduce((inner) => [inner], Array(200_000).fill(0)) }");
  await sees("too large to show here");
  await press("Deny");
  await large.done;
});

test("memory shows no content until its owner opens the vault, and can be forgotten without that", async () => {
  const world = createWorld();
  const memory = await openMemory({ home: world.home, agent: "helper", passphrase: "a long phrase" });
  const [{ cid }] = [await memory.add(note("a diagnosis")), await memory.add(note(`sencha ${HOSTILE}`))];
  await memory.close();
  const { page, sees, press, follow, inspect } = await visit((await startConsole(world)).link);
  const answers: Promise<string>[] = [];
  page.on("response", (response) => answers.push(response.text().catch(() => "")));
  await follow("helper");
  await sees("This agent has had no run");
  await follow("Society");
  await sees("is in no society");
  await follow("Memory");
  await press(`Forget ${cid}`);
  await press("Forget");
  await sees("memories forgotten: 1");
  await press("Open the vault…");
  await page.getByLabel("Passphrase").fill("another phrase");
  await press("Open");
  await sees(/not its passphrase/);
  await inspect("locked-vault");
  expect((await Promise.all(answers)).join()).not.toContain("sencha");

  await page.getByLabel("Passphrase").fill("a long phrase");
  await press("Open");
  await sees(`user: sencha ${SHOWN}`);
  expect(await page.locator("main").innerText()).not.toContain("diagnosis");
  await inspect("memory", "phone");
  await press("Close the vault");
  await page.getByText("sencha").waitFor({ state: "detached" });

  for (const command of ["found guild", "join", "join --agent buyer", "firm acme helper --steward"])
    await world.operate("society", ...command.split(" "));
  await world.operate(
    "society",
    "contract",
    "Sum <img> a list",
    "--firm",
    "acme",
    "--role",
    "code=helper:500:sum.js",
    "--check",
    "true",
    "--agent",
    "buyer",
  );
  await follow("Society");
  await sees("Sum <img> a list");
  await sees("helper as code");
  await inspect("society");
});

test("a server is shown as running for as long as its run is", async () => {
  const world = createWorld();
  world.setPolicy({ servers: { a: local() } });
  await (await connectGateway(world)).names();
  const { page, follow } = await visit((await startConsole(world)).link);
  await follow("helper");
  await page.getByRole("row", { name: /server a: .*running/ }).waitFor();
});

test("an agent's tokens, credits and tasks are charted", async () => {
  const world = createAgentWorld({ tools: { allow: ["deploy"] } });
  const { agent } = await world.open([finish(), finish(), finish()]);
  for (const passes of [true, true, false]) await agent.do("deploy it", { check: () => passes, steps: 1 });
  await agent.close();
  const { page, follow, inspect } = await visit((await startConsole(world)).link);
  await follow("a");
  for (const name of [
    `Tokens in each run, oldest first: ${3 * TOKENS}`,
    "Tasks verified, in percent, oldest first: 100, 100, 66.7",
    "Credits after each task",
  ])
    await page.getByRole("img", { name }).waitFor();
  await inspect("charts", "phone");
});

test("a long chain is drawn a screen at a time, a broken one comes first, and a console that has gone says so", async () => {
  const world = createWorld();
  const long = await writeChain(
    world,
    "long",
    Array.from({ length: 3000 }, (_, n) => ({ outcome: { summary: `step ${n}` } })),
  );
  const odd = {
    domain: "lorica.run",
    type: "workflow",
    context: { environment: { lorica: { version: 1, kind: "activity", events: 7 } } },
  };
  runSql(
    (await writeChain(world, "edited", [{}, odd, { outcome: { summary: "before" } }])).database,
    "UPDATE records SET record = replace(record, 'before', 'after')",
  );
  const served = await startConsole(world);
  const { page, sees, follow, inspect } = await visit(served.link);
  await sees("Its chain does not verify. Record 2: Content hash mismatch");
  await inspect("broken", "dark");
  await page.goto(`${served.origin}/#/agent/edited/records/1`);
  await sees("Record 1: malformed");

  await follow("Lorica");
  await follow("long");
  await follow("Records");
  await page.getByRole("listbox").press("End");
  await page.getByRole("option", { name: /step 2999$/, selected: true }).waitFor();
  expect(await page.getByRole("option").count()).toBeLessThan(50);

  runSql(long.database, "DELETE FROM records WHERE sequence = 2999");
  await sees("It had 3,000 records earlier");

  served.child.kill("SIGINT");
  expect(await served.done).toMatchObject({ code: 0 });
  await sees("The console is not responding");
  await inspect("gone");
});

test("a link works once, another site or host name gets nothing, and no sandbox reaches the console", async () => {
  const world = createWorld();
  await writeChain(world, "helper");
  const served = await startConsole(world);
  const { link, origin } = served;
  const ask = (path: string, headers = {}, body?: string) =>
    new Promise<{ status: number; text: string }>((resolve, reject) => {
      const options = { method: body === undefined ? "GET" : "POST", headers };
      request(origin + path, options, async (response) =>
        resolve({ status: response.statusCode, text: (await response.toArray()).join("") }),
      )
        .on("error", reject)
        .end(body);
    });
  const token = link.split("=")[1];
  expect((await ask("/api/overview", { authorization: `Bearer ${token}` })).status).toBe(401);
  for (const headers of [{}, { origin: "https://example.test" }, { origin: "null" }])
    expect((await ask("/enter", headers, token)).status).toBe(403);
  const authorization = `Bearer ${JSON.parse((await ask("/enter", { origin }, token)).text)}`;
  expect((await ask("/api/overview", { authorization })).status).toBe(200);
  expect((await ask("/api/overview", { authorization, host: "example.test" })).status).toBe(421);
  expect(
    (await ask("/api/agents/helper/level", { authorization, origin: "http://127.0.0.1:3000" }, '{"level":5}'))
      .status,
  ).toBe(403);
  expect((await ask("/api/agents/..%2Fx/level", { authorization, origin }, '{"level":5}')).text).toContain(
    "there is no agent",
  );
  expect((await world.status()).level).toBe(0);

  const { page, sees, inspect } = await visit(link);
  await sees("That link has been used");
  await inspect("locked");
  served.child.stdin.write("\n");
  await served.until(/\n.*#token=.*\n/);
  await page.goto(served.output().trim().split("\n")[1]);
  await sees("Nothing needs your attention");

  // Under another home, which has never heard of this console.
  const other = createWardedWorld();
  const { hostname, port } = new URL(origin);
  const hosts = [hostname, `::ffff:${hostname}`, "127.0.0.1", "localhost", "0.0.0.0"];
  const tried = await other.agent(
    `for (const host of ${JSON.stringify(hosts)})
      say(await new Promise((end) => connect(${port}, host, () => end("connected")).on("error", () => end("failed"))));`,
    { flags: [hostname, "127.0.0.1", "localhost"].flatMap((host) => ["--allow-host", `${host}:${port}`]) },
  );
  expect(said(tried.stdout)).toEqual(hosts.map(() => "failed"));
  expect(tried.stderr).toContain("the operator's console");
});

test("the link that goes on a command line is of no use to another user", async () => {
  const served = await serveConsole(new LocalBackend(createWorld().home), 0);
  onTestFinished(() => served.close());
  const [origin, token] = served.newSameUserLink().split("/#token=");
  const script = `fetch("${origin}/enter", { method: "POST", body: "${token}", headers: { origin: "${origin}" } })
    .then(({ status }) => console.log(status))`;
  const enter = async (uid?: number) =>
    (await promisify(execFile)(process.execPath, ["-e", script], { uid, cwd: "/" })).stdout.trim();
  expect([await enter(65534), await enter(), await enter()]).toEqual(["401", "200", "401"]);
});

test("the overseer serves the same page: an operator approves and freezes from it, and an auditor only looks", async () => {
  const postgres = startPostgres();
  onTestFinished(() => postgres.stop());
  const fleet = await createFleet(postgres);
  const [operator, auditor] = [await fleet.add("operator", "ops"), await fleet.add("auditor", "audit")];
  const warden = await fleet.add("warden", "build-1", { constitution: POLICY });
  const run = warden.beginAgent(agentScript("The tests pass"));
  const { certificate, key } = operator.link("person").membership.svid;
  const clientCertificates = [{ origin: fleet.url, cert: Buffer.from(certificate), key: Buffer.from(key) }];
  const { page, sees, press, follow, inspect } = await visit(fleet.url, {
    clientCertificates,
    ignoreHTTPSErrors: true,
  });
  await sees('"target": "staging"');
  await sees('"id": 1234567890123456789');
  await press("Approve");
  await run.until(/"allowed"\ntick/);
  await press("Contain every agent");
  await press("Contain");
  await sees("Operator ops holds every agent at L4 freeze");
  await warden.reaches(4);
  await inspect("fleet");

  const looking = await visit((await startConsole(auditor, "--fleet")).link);
  await looking.follow(/^node/);
  await looking.page.getByRole("option", { name: /deploy, approved by spiffe/ }).click();
  await looking.sees("What the kernel saw meanwhile");
  expect(await looking.page.getByRole("button", { name: /Contain|Release/ }).count()).toBe(0);
  const order = `fetch("api/agents/*/level", { method: "POST", body: '{"level":0}', headers: { authorization: "Bearer " + localStorage["lorica key"] } })`;
  expect(await looking.page.evaluate(`${order}.then(({ status }) => status)`)).toBe(403);

  await press("Release every agent");
  await press("Release");
  await warden.reaches(0);
  await follow("build-1.a");
  await page.getByRole("img", { name: /^Refusals in each run/ }).waitFor();
  await follow("Drafts");
  await sees("Drafts are only available on the agent’s machine.");
});
