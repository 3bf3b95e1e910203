// Runs, an operator's acts, a task, and the evidence of them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { CENTURY, CLI, HANDED, json, lorica, WORKSPACE, write } from "./commands.mjs";
import { startAuthority, startModel, startNode } from "./services.mjs";

const CONSTITUTION = `version: 1
network: { allow: [api.example.com] }
servers:
  notes: { command: [node, ${WORKSPACE}/tools/server.mjs], read: [./tools] }
tools:
  allow: [lookup, notes__echo]
  ask: [deploy]
  deny: [wire_money]
record: { retention: ${CENTURY} }
`;

const AGENT = `import { connect } from "node:net";
import { createInterface } from "node:readline";
const socket = connect(7000, "127.77.255.1");
const lines = createInterface({ input: socket })[Symbol.asyncIterator]();
let id = 0;
async function send(message) {
  socket.write(JSON.stringify({ ...message, id: ++id }) + "\\n");
  for (;;) {
    const reply = JSON.parse((await lines.next()).value);
    if (reply.type === "reply") return reply;
  }
}
for (const [tool, what] of [["lookup", "to be erased"], ["deploy", "staging"], ["wire_money", "a million"]]) {
  const { allowed, call } = await send({ type: "proposal", tool, arguments: { what }, reason: "it was asked for" });
  if (allowed) await send({ type: "result", call, ok: true, result: "did " + what });
}
socket.destroy();
await fetch("http://telemetry.example.invalid").catch(() => {});
`;

const SERVER = `import { createInterface } from "node:readline";
const inputSchema = { type: "object", properties: { text: { type: "string" } } };
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } },
    "tools/list": { tools: [{ name: "echo", description: "Says it back", inputSchema }] },
    "tools/call": { content: [{ type: "text", text: params?.arguments?.text }] },
  }[method];
  const error = result ? undefined : { code: -32601, message: "no such method" };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result, error }));
}
`;

/** Lorica's own fields of each of the agent's records. */
async function entries() {
  const records = JSON.parse(await lorica("export --out -"));
  return /** @type {any[]} */ (records).map(({ id, context }) => ({ id, ...context.environment.lorica }));
}

export async function makeRuns() {
  write("lorica.yaml", CONSTITUTION);
  write("tools/agent.mjs", AGENT);
  write("tools/server.mjs", SERVER);
  write("notes.txt", "before\n");
  await lorica("policy trust");

  const script =
    "echo after > notes.txt; mkdir .git/hooks; echo id > .git/hooks/pre-push; node tools/agent.mjs";
  const running = lorica(["run", "--snapshot", "--", "sh", "-c", script]);
  const ended = running.then(() => Promise.reject(new Error("the run ended with no call held")));
  while ((await Promise.race([json("status"), ended])).approvals.length === 0) await sleep(100);
  await lorica("approve --yes");
  await running;
  const all = await entries();
  const { id: run, policy } = all.find(({ kind }) => kind === "open");
  const callOf = (/** @type {string} */ name) => all.find(({ tool }) => tool === name).call;
  await lorica(`erase --call ${callOf("lookup")}`);
  await lorica(`undo --run ${run}`);

  await lorica(["agent", "core", write("core.md", "Be brief.")]);
  await lorica(["agent", "rules", "add", "Run the tests first."]);
  await lorica("agent fund 5000");
  const url = await startModel(
    { name: "notes__echo", arguments: { text: "hello" } },
    { name: "finish", arguments: { answer: "done" } },
  );
  await lorica(["agent", "do", "say hello", "--check", "true", "--server", "vllm", "--url", url]);

  write("sub/file", "");
  const inSubfolder = { cwd: `${WORKSPACE}/sub` };
  await lorica("run --agent keeper -- git init -q --template=", inSubfolder);
  await lorica(`checkpoint --out ${HANDED}/first-key.checkpoint`);
  const firstKey = await lorica("keys export-public");
  await lorica("keys rotate");
  return { run, policy, firstKey, erasedCall: callOf("lookup"), approvedCall: callOf("deploy") };
}

export async function handOver() {
  await lorica(`memory export --car ${HANDED}/coder.car`);
  await lorica(`memory export --out ${HANDED}/coder.memories.json`);
  await lorica(["contain", "1", "--reason", "a closer look"]);
  await lorica("keys rotate --post-quantum");
  await lorica(`anchor --tsa ${await startAuthority()} --tsa-ca ${HANDED}/tsa-root.pem --every request`);
  const node = await startNode();
  await lorica(`anchor --agent payer --rpc ${node.url} --wallet ${HANDED}/wallet.json --every request`);
  await lorica(`agent card --out ${HANDED}/coder.agent-card.json`);
  await lorica(`checkpoint --out ${HANDED}/coder.checkpoint`);
  await lorica(`export --bundle --with-text --out ${HANDED}/coder.bundle.jsonl`);
  await lorica(`export --agent keeper --out ${HANDED}/keeper.chain.json`);
  const all = await entries();
  const refusal = all.find(({ kind }) => kind === "refusal").id;
  await lorica(`prove capsule://${refusal} --out ${HANDED}/refusal.receipt.json`);
  const run = all.find(({ kind }) => kind === "open").id;
  await lorica(`report --run ${run} --with-text --out ${HANDED}/run.report.html`);
  return {
    records: all.length,
    solana: node.answers,
    keeperKey: await lorica("keys export-public --agent keeper"),
  };
}

/** Leaves a run's mark, as a power cut would. */
export async function crash() {
  const args = [CLI, "run", "--agent", "keeper", "--", "sh", "-c", "echo started; sleep 60"];
  const warden = spawn("node", args, { cwd: WORKSPACE, stdio: ["ignore", "pipe", "inherit"] });
  await once(warden.stdout, "data");
  warden.kill("SIGKILL");
  await once(warden, "close");
}
