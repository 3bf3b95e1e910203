import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Ajv } from "ajv";
import formats from "ajv-formats";
import { CLI, median, PEERS, PROJECT, quantile } from "./support.mjs";
import { SCHEMA, TASKS } from "./tool-calls.mjs";

/** @typedef {{ masked: string[], unmasked: string[], processorMs: number[], modelMs: number[] }} Run */

const MODEL = join(PEERS, "models/smollm2");
const TAU = 0.01;
const MAX_TOKENS = 64;
const isValid = formats.default(new Ajv()).compile(SCHEMA);

/**
 * Greedy decoding on one thread, with the same prompts in each arm.
 * @param {import("./support.mjs").Bench} bench @returns {Promise<import("./support.mjs").Result[]>}
 */
export async function schemaModel(bench) {
  return [judge("transformers.js", await inJavaScript()), judge("Python transformers", inPython(bench))];
}

/** @returns {Promise<Run>} */
async function inJavaScript() {
  /** @type {typeof import("../dist/schema/public.js")} */
  const { schemaLogitsProcessor } = await import(join(PROJECT, "dist/schema/public.js"));
  const library = createRequire(join(PEERS, "lorica/embeddings/"))("@huggingface/transformers");
  const tokenizer = await library.AutoTokenizer.from_pretrained(MODEL);
  const settings = { dtype: "fp32", session_options: { intraOpNumThreads: 1 } };
  const model = await library.AutoModelForCausalLM.from_pretrained(MODEL, settings);
  const processor = schemaLogitsProcessor(SCHEMA, { tokenizer, tau: TAU, maxTokens: MAX_TOKENS });

  /** @type {Run} */
  const run = { masked: [], unmasked: [], processorMs: [], modelMs: [] };
  for (const { chat } of TASKS) {
    const inputs = tokenizer.apply_chat_template(chat, { add_generation_prompt: true });
    let ended = 0;
    /** @param {bigint[][]} rows @param {any} logits @returns {unknown} */
    const timed = (rows, logits) => {
      const began = performance.now();
      if (ended) run.modelMs.push(began - ended);
      processor(rows, logits);
      ended = performance.now();
      run.processorMs.push(ended - began);
      return logits;
    };
    for (const texts of [run.unmasked, run.masked]) {
      const processors = texts === run.masked ? [timed] : [];
      const output = await model.generate({
        ...inputs,
        max_new_tokens: MAX_TOKENS,
        logits_processor: processors,
      });
      const written = output.tolist()[0].slice(inputs.input_ids.dims[1]);
      texts.push(tokenizer.decode(written, { skip_special_tokens: true }));
    }
  }
  await model.dispose();
  return run;
}

/** @param {import("./support.mjs").Bench} bench @returns {Run} */
function inPython(bench) {
  const job = join(bench.root, "job.json");
  const chats = TASKS.map(({ chat }) => chat);
  const settings = { model: MODEL, command: CLI, schema: SCHEMA, tau: TAU, maxTokens: MAX_TOKENS };
  writeFileSync(job, JSON.stringify({ ...settings, chats }));
  const python = [
    "env",
    `PYTHONPATH=${join(PROJECT, "python/src")}`,
    join(PEERS, "models/python/bin/python"),
  ];
  return JSON.parse(bench.run([...python, join(PROJECT, "bench/schema_model.py"), job]).stdout);
}

/** @param {string} text @returns {any} The call, if the text is a valid one. */
function callIn(text) {
  try {
    const call = JSON.parse(text);
    return isValid(call) ? call : undefined;
  } catch {
    return undefined;
  }
}

/** As a forgiving program would: any valid call that prose or a code fence surrounds. @param {string} text @returns {any} */
function callWithin(text) {
  const start = text.indexOf("{");
  return [...text.matchAll(/}/g)].map(({ index }) => callIn(text.slice(start, index + 1))).find(Boolean);
}

/** @param {string} library @param {Run} run @returns {import("./support.mjs").Result} */
function judge(library, { masked, unmasked, processorMs, modelMs }) {
  /** @param {any[]} calls @returns {string} */
  const score = (calls) => {
    const right = calls.filter((call, index) => call?.tool === TASKS[index]?.tool);
    return `${calls.filter(Boolean).length} valid, ${right.length} of them to the right tool`;
  };
  const [middle, worst] = [median(processorMs), quantile(processorMs, 0.99)].map((ms) => ms.toFixed(2));
  return {
    name: `Tool calls from SmolLM2-135M-Instruct, ${library} (${TASKS.length} requests)`,
    figure:
      `masked: ${score(masked.map(callIn))}; unmasked: ${score(unmasked.map(callWithin))}; ` +
      `a step: processor ${middle} ms (p99 ${worst}), model ${median(modelMs).toFixed(0)} ms`,
    target: "all masked calls valid",
    met: masked.length === TASKS.length && masked.every(callIn),
  };
}
