import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { openLedger } from "../dist/ledger/open.js";
import { SideStore } from "../dist/ledger/side-store.js";
import { defaultConstitution } from "../dist/policy/constitution/settings.js";
import { compileToolPolicy } from "../dist/policy/tools/verdict.js";
import { CLI, median, PROJECT, quantile } from "./support.mjs";

/** @import { Bench, Result } from "./support.mjs" */

const CALLS = 2000;
const WARM_UP = 1000;
const FREEZES = 15;
const HIDE_CGROUPS = [
  "unshare",
  "--map-root-user",
  "--mount",
  "sh",
  "-ec",
  'mount -t tmpfs none /sys/fs/cgroup; exec "$@"',
  "-",
];

/** Every rule is about every tool and reads an argument, so none can be skipped. */
const RULES = Array.from({ length: 100 }, (_, index) =>
  index % 3 === 0
    ? `forbid (principal, action, resource) when { context.args.text like "*secret-${index}*" };`
    : `permit (principal, action, resource) when { context.args.text like "note-${index}*" && context.calls < 1000000 };`,
).join("\n");
const ARGUMENTS = { text: "note-98: water the plants", path: "/srv/notes/todo.txt", lines: 20 };

/** Times each step in turn, many times over. @param {(() => unknown)[]} steps @returns {Promise<number[][]>} */
async function timeInTurns(steps) {
  /** @type {number[][]} */
  const times = steps.map(() => []);
  for (let round = 0; round < WARM_UP + CALLS; round++) {
    for (const [index, step] of steps.entries()) {
      const began = performance.now();
      await step();
      if (round >= WARM_UP) times[index]?.push(performance.now() - began);
    }
  }
  return times;
}

/** @param {Bench} bench @returns {Promise<Result>} */
export async function verdict(bench) {
  const judge = compileToolPolicy({ ...defaultConstitution().tools, rules: [RULES] });
  const call = { agent: "a", workspace: bench.workspace, tool: "echo", arguments: ARGUMENTS };
  const facts = { calls: 0, toolCalls: 0, tokens: 0, cost: 0, seconds: 0, level: 0 };
  if (judge(call, facts).decision !== "allow") throw new Error("the call should pass");
  const [times = []] = await timeInTurns([() => judge(call, facts)]);
  return {
    name: "A verdict on 100 Cedar rules",
    figure: `${median(times).toFixed(2)} ms (p99 ${quantile(times, 0.99).toFixed(2)} ms)`,
    target: "at most 0.5 ms",
    met: median(times) <= 0.5,
  };
}

/** @param {Bench} bench @param {string[]} args @returns {Promise<Client>} */
async function connect(bench, args) {
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args,
      env: bench.env,
      cwd: bench.workspace,
      stderr: "ignore",
    }),
  );
  return client;
}

/** Its intent and outcome, to be written again. @param {Bench} bench @returns {object[]} */
function lastCallsRecords(bench) {
  const lines = bench
    .run([process.execPath, CLI, "log", "--json", "--run", "last"])
    .stdout.trim()
    .split("\n");
  return lines.slice(-2).map((line) => {
    const { type, domain, trigger, context, reasoning, authority, execution, outcome } = JSON.parse(line);
    return { type, domain, trigger, context, reasoning, authority, execution, outcome };
  });
}

/** @param {Bench} bench @returns {Promise<Result[]>} */
export async function gatedCall(bench) {
  const server = [join(PROJECT, "test/support/mcp-server.mjs"), "both"];
  const policy = join(bench.root, "policy.yaml");
  const [alone, confined] = [
    ["mcp", "--policy", policy],
    ["run", "--policy", policy, "lorica", "mcp"],
  ];
  const ways = [
    { way: "`lorica mcp` alone", args: alone, tools: { allow: ["a__echo"] } },
    { way: "under `lorica run`", args: confined, tools: { allow: ["a__echo"] } },
    { way: "under `lorica run` and 100 Cedar rules", args: confined, tools: { rules: RULES } },
  ];
  const results = [];
  for (const { way, args, tools } of ways) {
    writeFileSync(policy, JSON.stringify({ tools, servers: { a: { command: ["node", ...server] } } }));
    const [direct, gated] = [await connect(bench, server), await connect(bench, [CLI, ...args])];
    /** @param {Client} client @param {string} name @returns {Promise<void>} */
    const call = async (client, name) => {
      if ((await client.callTool({ name, arguments: ARGUMENTS })).isError)
        throw new Error("the call should pass");
    };
    const ledger = await openLedger({ home: bench.home, agent: "writes" });
    const texts = new SideStore(join(bench.home, "agents/writes"));
    await call(gated, "a__echo");
    const drafts = lastCallsRecords(bench);
    const writeDurably = async () => {
      for (const draft of drafts) {
        await texts.keep(JSON.stringify(ARGUMENTS), { run: "a", call: "a", retentionMs: 1e9 });
        await ledger.append({ ...draft, parent_id: randomUUID() });
      }
    };
    const [bare = [], whole = [], writes = []] = await timeInTurns([
      () => call(direct, "echo"),
      () => call(gated, "a__echo"),
      writeDurably,
    ]);
    await Promise.all([direct.close(), gated.close(), ledger.close(), texts.close()]);
    const added = whole.map((ms) => ms - median(bare) - median(writes));
    results.push({
      name: `What a gated MCP call adds beyond its four durable writes, ${way}`,
      figure: `${median(added).toFixed(2)} ms (p99 ${quantile(added, 0.99).toFixed(1)} ms; gated ${median(whole).toFixed(2)}, direct ${median(bare).toFixed(2)}, writes ${median(writes).toFixed(2)})`,
      target: "at most 2 ms",
      met: median(added) <= 2,
    });
  }
  return results;
}

/** @param {Bench} bench @returns {Result[]} */
export function freeze(bench) {
  const policy = join(bench.root, "policy.yaml");
  writeFileSync(policy, "containment: { terminate_after: 500ms }");
  bench.run(["cc", "-O1", "-o", "severe", join(PROJECT, "bench/severe.c")]);
  return [[], HIDE_CGROUPS].map((wrapper, way) => {
    let freezer = "";
    const delays = Array.from({ length: FREEZES }, (_, round) => {
      const agent = ["--agent", `a-${way}-${round}`];
      const [program = "", ...args] = [
        ...wrapper,
        process.execPath,
        CLI,
        "run",
        "--policy",
        policy,
        ...agent,
        "./severe",
      ];
      if (spawnSync(program, args, { cwd: bench.workspace, env: bench.env }).status !== 125)
        throw new Error("it was not terminated");
      freezer =
        /"freezer":"(\w+)"/.exec(bench.run([process.execPath, CLI, "log", "--json", ...agent]).stdout)?.[1] ??
        "";
      const [called = Number.NaN, ...lastSigns] = new Float64Array(
        Uint8Array.from(readFileSync(join(bench.workspace, "times"))).buffer,
      );
      return Math.max(called, ...lastSigns) - called;
    });
    return {
      name: `From a severe call to the last sign of life among 50 processes, by ${freezer}`,
      figure: `${median(delays).toFixed(1)} ms (worst of ${FREEZES}: ${Math.max(...delays).toFixed(1)} ms)`,
      target: "at most 20 ms",
      met: Math.max(...delays) <= 20,
    };
  });
}
