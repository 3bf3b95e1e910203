// Puts a marker of its own into each channel that carries a user's or an agent's text, erases, and looks for them all.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { runningSyncState } from "../../src/policy/orders/sync-launcher.js";
import { createAgentWorld, KEY } from "../support/coding-agents.js";
import { createFleet } from "../support/fleet.js";
import { serveModels } from "../support/models.js";
import { type Postgres, startPostgres } from "../support/postgres.mjs";
import { createWardedWorld, type WardedWorld } from "../support/warded.js";

const MARKER = /canary-[a-z]+/g;
/** A shell word that gives the marker, and does not hold it. */
const hidden = (name: string) => `"can""ary-${name}"`;

let postgres: Postgres;
beforeAll(() => {
  postgres = startPostgres();
});
afterAll(() => postgres.stop());

const markersIn = (text: string) => [...new Set(text.match(MARKER))].map((found) => found.slice(7)).sort();

async function joinFleet(world: WardedWorld) {
  const fleet = await createFleet(postgres);
  onTestFinished(() => {
    const syncState = runningSyncState(world.home);
    rmSync(join(world.home, "fleet/warden.json"), { force: true }); // So that no warden starts another.
    if (syncState) process.kill(syncState.pid, "SIGKILL");
  });
  await world.operate("fleet", "join", await fleet.invite("warden", "laptop"));
  return fleet;
}

/** The markers in each place where Lorica stores text or hands it out. */
async function search(world: WardedWorld, database: { dump(): string }) {
  const written = async (...command: string[]) => {
    const file = join(world.root, "out");
    await world.operate(...command, "--out", file, "--force");
    return readFileSync(file, "utf8");
  };
  await world.operate("fleet", "sync");
  const places = {
    home: await world.outside(`grep -rahoE '${MARKER.source}' ${world.home} || true`),
    log: await world.operate("log", "--verbose"),
    csv: await world.operate("log", "--format", "csv"),
    ocsf: await world.operate("log", "--format", "ocsf"),
    bundleWithText: await written("export", "--with-text"),
    reportWithText: await written("report", "--with-text"),
    chain: await written("export"),
    bundle: await written("export", "--bundle"),
    report: await written("report"),
    trace: await world.operate("otel"),
    overseer: database.dump(),
  };
  expect(places.overseer).toContain("lorica.run");
  return Object.fromEntries(Object.entries(places).map(([place, text]) => [place, markersIn(text)]));
}

/** `kept` must be there to begin with, or the search would prove nothing. */
async function expectErasable(world: WardedWorld, database: { dump(): string }, kept: string[]) {
  const before = await search(world, database);
  const has = expect.arrayContaining(kept);
  expect(before).toMatchObject({ home: has, log: has, bundleWithText: has, reportWithText: has });
  expect(before).toMatchObject({ chain: [], bundle: [], report: [], trace: [], overseer: [] });
  expect(await world.operate("verify", join(world.root, "out"), "--report")).toContain("PASS");

  await world.operate("erase", "--all");
  const after = await search(world, database);
  expect(after).toEqual(Object.fromEntries(Object.keys(after).map((place) => [place, []])));
  await world.operate("verify");
  return before;
}

test.each([
  {
    program: "claude",
    env: { ANTHROPIC_API_KEY: KEY },
    shell: (command: string) => ({ tool: "Bash", input: { command, description: "canary-description" } }),
    remember: (text: string) => ({ tool: "mcp__lorica__lorica__memory_add", input: { text } }),
  },
  {
    program: "codex",
    env: { OPENAI_API_KEY: KEY },
    shell: (cmd: string) => ({ tool: "exec_command", input: { cmd } }),
    remember: (text: string) => ({ tool: "lorica__memory_add", namespace: "mcp__lorica", input: { text } }),
  },
])("nothing that was said to or by the real $program outlasts erase", async (host) => {
  const world = await createAgentWorld({ record: { prompts: true } });
  await world.turn(
    world.confined([host.program, "Do canary-prompt."], ["--unattended"]),
    [
      host.shell("/bin/echo --body canary-argument"),
      host.shell("bash -c 'cat > /tmp/note <<END\ncanary-heredoc\nEND'"),
      host.shell(`echo ${hidden("result")}; /bin/echo "$PROJECT_NOTE"`),
      host.shell("curl -s 'http://refused.test/canary-url?q=canary-query'"),
      host.remember("The database is canary-memory."),
      "canary-answer",
    ],
    { env: { ...host.env, PROJECT_NOTE: "canary-variable", DEPLOY_TOKEN: "canary-secret" } },
  );
  expect(await world.operate("memory", "search", "database")).toContain("canary-memory");
  const { database } = await joinFleet(world);
  const kept = ["prompt", "argument", "heredoc", "result", "variable", "url", "query"];
  const { home } = await expectErasable(world, database, kept);
  expect(home).toContain("answer");
  expect(home).not.toContain("secret");
});

test("nothing that an agent in a fleet says through the uplink, a route or a process outlasts erase", async () => {
  const models = await serveModels();
  const world = createWardedWorld({
    tools: { allow: ["note"], ask: ["deploy"] },
    credentials: models.credentials,
    containment: { declared: true },
    record: { prompts: true },
  });
  const { database } = await joinFleet(world);
  const run = world.beginAgent(
    `const mark = (name) => "canary-" + name;
    process.title = mark("title");
    const warden = await connectWarden({ onLevel: (level) => level === 5 && warden.plead(mark("plea")) });
    const effects = { commands: ["echo " + mark("effect")] };
    await warden.act({ tool: "note", arguments: { text: mark("call") }, reason: mark("reason"), effects }, () => mark("result"));
    await warden.act({ tool: "note" }, () => { throw new Error(mark("error")); }).catch(() => {});
    await warden.propose({ tool: "other", arguments: { text: mark("refused") } });
    const body = JSON.stringify({ model: "small", messages: [mark("model")] });
    await (await fetch(process.env.ANTHROPIC_BASE_URL + "/v1/messages?q=" + mark("query"), { method: "POST", body })).text();
    await warden.propose({ tool: "deploy", arguments: { text: mark("held") }, reason: mark("why") });
    execSync("/bin/true " + mark("undeclared"));
    say("done"); // canary-script
    await sleep(60_000);`,
    { env: models.env },
  );
  const [{ id }] = await world.waiting();
  await world.operate("fleet", "sync");
  expect(markersIn(database.dump())).toEqual([]);
  await world.operate("approve", id, "--yes");
  await run.until("done");
  await world.reaches(1);
  await world.operate("contain", "5");
  await run.done;

  expect(await world.operate("log")).toMatch(/FINDING +undeclared: .*canary-undeclared/);
  const kept = [
    "script",
    "call",
    "reason",
    "effect",
    "result",
    "error",
    "refused",
    "model",
    "held",
    "why",
    "undeclared",
    "plea",
  ];
  const { bundleWithText } = await expectErasable(world, database, kept);
  expect(bundleWithText).toContain("title");
  expect(await world.operate("log")).toMatch(
    /: node \(arguments erased\).*ran +\/\S+\/true \(arguments erased\)/s,
  );
});
