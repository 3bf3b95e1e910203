// What the gate at the model route adds to a stream. A scripted server writes the time into each answer, and
// one client reads it both directly and from inside a sandbox.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { transformSync } from "esbuild";
import { openLedger } from "../dist/ledger/open.js";
import { SideStore } from "../dist/ledger/side-store.js";
import { CLI, median, PROJECT, quantile } from "./support.mjs";

/** @import { Bench, Result } from "./support.mjs" */

const ROUNDS = 300;
const WARM_UP = 50;
const PAUSE_MS = 4;
const RULES = 'forbid (principal, action, resource) when { context.args.command like "*rm *" };';

/** Prints, for each answer, the delays of its text and of its call, and the time until its first byte. */
const CLIENT = `
  const { request } = require("node:http");
  const [base, path, field, rounds] = process.argv.slice(2);
  const now = () => Number(process.hrtime.bigint()) / 1e6;
  const turn = (role) => ({ role, [field === "contents" ? "parts" : "content"]: [{ type: "text", text: "word ".repeat(800) }] });
  const roles = Array.from({ length: 101 }, (_, at) => (at % 2 === 0 ? "user" : field === "contents" ? "model" : "assistant"));
  const body = JSON.stringify({ model: "m", stream: true, [field]: roles.map(turn) });
  const ask = () => new Promise((done) => {
    const [began, delays] = [now(), {}];
    request((process.env[base] ?? base) + path, { method: "POST" }, (response) => {
      response.on("data", (chunk) => {
        const at = now();
        delays.request ??= at - began;
        for (const [, kind, sent] of String(chunk).matchAll(/(text|call)@([\\d.]+)@/g)) delays[kind] ??= at - sent;
      }).on("end", () => done(delays));
    }).end(body);
  });
  (async () => {
    const all = [];
    while (all.length < rounds) all.push(await ask());
    console.log(JSON.stringify(all));
  })();
`;

/** The tests' answers are TypeScript, which Node 20 cannot import. */
async function importAnswers() {
  const { code } = transformSync(readFileSync(join(PROJECT, "test/support/answers.ts")), { loader: "ts" });
  return import(`data:text/javascript,${encodeURIComponent(code)}`);
}

/** Times the two durable writes of a call's intent. @param {Bench} bench @returns {Promise<number>} */
async function timeWrites(bench) {
  const lines = bench.run([process.execPath, CLI, "log", "--json"]).stdout.trim().split("\n");
  const intent = lines.map((line) => JSON.parse(line)).findLast(({ type }) => type === "tool");
  const { type, domain, trigger, context, reasoning, authority, execution, outcome } = intent;
  const ledger = await openLedger({ home: bench.home, agent: "writes" });
  const texts = new SideStore(join(bench.home, "agents/writes"));
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const began = performance.now();
    await texts.keep('{"arguments":{"command":"npm test"}}', { run: "a", call: "a", retentionMs: 1e9 });
    await ledger.append({ type, domain, trigger, context, reasoning, authority, execution, outcome });
    times.push(performance.now() - began);
  }
  await Promise.all([ledger.close(), texts.close()]);
  return median(times);
}

/** @param {Bench} bench @returns {Promise<Result[]>} */
export async function modelRoute(bench) {
  const { API_NAMES, PATHS, answerIn } = await importAnswers();
  let api = "";
  const server = createServer(async (request, response) => {
    await text(request);
    // The pieces of the text and of the arguments are halves, so the padding keeps each mark in one piece.
    const call = { tool: "shell", input: { command: `${"npm test ".repeat(9)}CALL` }, id: randomUUID() };
    /** @type {string[]} */
    const frames = answerIn(api, [{ text: "Hello." }, { text: "Let me look at that. TEXT" }, call]).frames;
    const starts = [0, ...["TEXT", "shell"].map((mark) => frames.findIndex((frame) => frame.includes(mark)))];
    for (const [index, start] of starts.entries()) {
      const now = Number(process.hrtime.bigint()) / 1e6;
      const piece = frames.slice(start, starts[index + 1]).join("");
      response.write(piece.replaceAll("TEXT", `text@${now}@`).replaceAll("CALL", `call@${now}@`));
      await sleep(PAUSE_MS);
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${Object(server.address()).port}`;
  const [script, policy] = [join(bench.workspace, "client.cjs"), join(bench.root, "policy.yaml")];
  writeFileSync(script, CLIENT);
  const model = { kind: "openai", url, key: "MODEL_KEY", allow: ["POST /*"] };
  writeFileSync(policy, JSON.stringify({ credentials: { model }, tools: { rules: RULES } }));
  const options = { cwd: bench.workspace, env: { ...bench.env, MODEL_KEY: "made-up-key-0123456789" } };

  /** @param {string[]} before @param {string} base @returns {Promise<Record<string, number>[]>} */
  async function measure(before, base) {
    const field = { responses: "input", gemini: "contents" }[api] ?? "messages";
    const args = [...before, script, base, PATHS[api](true), field, String(WARM_UP + ROUNDS)];
    return JSON.parse((await promisify(execFile)(process.execPath, args, options)).stdout).slice(WARM_UP);
  }

  const results = [];
  for (api of API_NAMES) {
    const direct = await measure([], url);
    const gated = await measure([CLI, "run", "--policy", policy, "--", process.execPath], "LORICA_URL_MODEL");
    const writesMs = await timeWrites(bench);
    for (const { kind, name, writes, targetMs } of [
      { kind: "text", name: "a text chunk", writes: 0, targetMs: 1 },
      { kind: "call", name: "a tool call, beyond its durable writes", writes: writesMs, targetMs: 5 },
      {
        kind: "request",
        name: "a request of 400 kB, with its durable writes",
        writes: 0,
        targetMs: Infinity,
      },
    ]) {
      const baseline = median(direct.map((delays) => delays[kind] ?? Number.NaN));
      const added = gated.map((delays) => (delays[kind] ?? Number.NaN) - baseline - writes);
      results.push({
        name: `What the model route adds to ${name} (${api})`,
        figure: `${median(added).toFixed(2)} ms (p99 ${quantile(added, 0.99).toFixed(1)}; direct ${baseline.toFixed(2)}, writes ${writes.toFixed(2)})`,
        target: targetMs < Infinity ? `at most ${targetMs} ms` : "none",
        met: median(added) <= targetMs,
      });
    }
  }
  server.close();
  return results;
}
