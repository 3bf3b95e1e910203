import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { agentFolder } from "../dist/base/home.js";
import { openLedger } from "../dist/ledger/open.js";
import { SideStore } from "../dist/ledger/side-store.js";
import { encodeRequest } from "../dist/ui/otel/protobuf.js";
import { CLI, PROJECT } from "./support.mjs";

/** @typedef {{ key: string, value: { stringValue: string } }} Attribute */
/** @typedef {{ name: string, attributes: Attribute[] }} Span */

const FILES = 20;
const ANSWER = { role: "assistant", content: "I will look at the next place where this is used." };

// For each file: search for its users, then read it. Before each of those, ask the model, with all so far.
const AGENT = `
  import { spawnSync } from "node:child_process";
  import { readdirSync, readFileSync } from "node:fs";
  import { connectWarden } from ${JSON.stringify(join(PROJECT, "dist/warden/client/public.js"))};
  const warden = await connectWarden();
  const messages = [{ role: "user", content: "Review the ledger's source." }];
  async function turn(tool, args, perform) {
    const body = JSON.stringify({ model: "scripted", messages });
    const answer = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body });
    messages.push((await answer.json()).choices[0].message);
    messages.push({ role: "tool", content: await warden.act({ tool, arguments: args }, perform) });
  }
  for (const file of readdirSync("ledger").filter((name) => name.endsWith(".ts")).slice(0, ${FILES})) {
    const [pattern, path] = ["/" + file.replace(/ts$/, "js"), "ledger/" + file];
    await turn("grep", { pattern }, () => String(spawnSync("grep", ["-rnF", pattern, "ledger"]).stdout));
    await turn("read_file", { path }, () => readFileSync(path, "utf8"));
  }
  warden.close();
`;

/** @param {import("./support.mjs").Bench} bench @returns {Promise<import("./support.mjs").Result[]>} */
export async function otelSize(bench) {
  await work(bench);
  const [line = ""] = bench.run([process.execPath, CLI, "otel", "--agent", "reviewer"]).stdout.split("\n");
  const request = JSON.parse(line);
  const [scope] = request.resourceSpans[0].scopeSpans;
  /** @type {Span[]} */
  const spans = scope.spans;
  const inline = await withPayloads(bench.home, spans);

  /** @param {string} name @param {string} prefix @returns {import("./support.mjs").Result} */
  function compare(name, prefix) {
    const [ours = [], theirs = []] = [spans, inline].map((all) => {
      scope.spans = all.filter((span) => span.name.startsWith(prefix));
      const bytes = encodeRequest(request);
      return [bytes.length, gzipSync(bytes).length];
    });
    const [plain, gzipped] = ours.map((bytes, index) => {
      const other = theirs[index] ?? Number.NaN;
      return `${(100 * (1 - bytes / other)).toFixed(1)}% (${bytes} bytes against ${other})`;
    });
    return {
      name: `OTLP bytes saved by URIs, ${name} (${scope.spans.length} spans)`,
      figure: `${plain}; gzipped ${gzipped}`,
      target: "smaller",
      met: ours.every((bytes, index) => bytes < (theirs[index] ?? 0)),
    };
  }
  return [compare("a whole run", ""), compare("its tool calls alone", "execute_tool")];
}

/** Runs the agent confined, with a scripted model. @param {import("./support.mjs").Bench} bench @returns {Promise<void>} */
async function work({ root, workspace, env }) {
  const model = createServer(async (request, response) => {
    const usage = {
      prompt_tokens: Buffer.concat(await request.toArray()).length >> 2,
      completion_tokens: 12,
    };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ choices: [{ message: ANSWER }], usage }));
  });
  await once(model.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (model.address());
  const policy = join(root, "policy.yaml");
  const credentials = { openai: { url: `http://127.0.0.1:${port}/v1` } };
  writeFileSync(policy, JSON.stringify({ tools: { allow: ["*"] }, record: { prompts: true }, credentials }));
  writeFileSync(join(workspace, "agent.mjs"), AGENT);
  cpSync(join(PROJECT, "src/ledger"), join(workspace, "ledger"), { recursive: true });
  const readable = ["dist", "package.json"].flatMap((path) => ["--allow-read", join(PROJECT, path)]);
  const run = [CLI, "run", "--agent", "reviewer", "--policy", policy, ...readable, "--", "node", "agent.mjs"];
  const options = { cwd: workspace, env: { ...env, OPENAI_API_KEY: "sk-for-the-scripted-model" } };
  await promisify(execFile)(process.execPath, run, options).finally(() => model.close());
}

/**
 * The same spans without their URIs, and with the text that those lead to in the conventions' content attributes.
 * @param {string} home @param {Span[]} spans @returns {Promise<Span[]>}
 */
async function withPayloads(home, spans) {
  const ledger = await openLedger({ home, agent: "reviewer" });
  const texts = new SideStore(agentFolder(home, "reviewer"));

  /** @param {Span} span @param {string} name @returns {Promise<any>} */
  async function textAt({ attributes }, name) {
    const uri = attributes.find(({ key }) => key === name)?.value.stringValue;
    const hash = (await ledger.resolve(`${uri}#context/environment/lorica/text`))?.value;
    const text = (await texts.find(String(hash)))?.text;
    if (!text) throw new Error(`${uri} leads to no text`);
    return JSON.parse(text);
  }
  /** @param {{ role: string, content: string }} message @returns {object} */
  const inParts = ({ role, content }) => ({
    role,
    parts: [role === "tool" ? { type: "tool_call_response", response: content } : { type: "text", content }],
  });
  /** @param {Span} span @returns {Promise<Record<string, unknown>>} */
  async function contentOf(span) {
    if (span.name.startsWith("chat"))
      return {
        "gen_ai.input.messages": (await textAt(span, "lorica.intent.uri")).messages.map(inParts),
        "gen_ai.output.messages": [{ ...inParts(ANSWER), finish_reason: "stop" }],
      };
    if (!span.name.startsWith("execute_tool")) return {};
    return {
      "gen_ai.tool.call.arguments": (await textAt(span, "lorica.intent.uri")).arguments,
      "gen_ai.tool.call.result": await textAt(span, "lorica.capsule.uri"),
    };
  }

  try {
    return await Promise.all(
      spans.map(async (span) => {
        const content = Object.entries(await contentOf(span)).map(([key, value]) => ({
          key,
          value: { stringValue: typeof value === "string" ? value : JSON.stringify(value) },
        }));
        return {
          ...span,
          attributes: [...span.attributes.filter(({ key }) => !key.endsWith(".uri")), ...content],
        };
      }),
    );
  } finally {
    texts.close();
    await ledger.close();
  }
}
