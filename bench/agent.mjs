// A real model does the same tasks in five arms, each with an agent and a process of its own.
import { execFile, execFileSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { PEERS, PROJECT, quantile, seeded, wilson } from "./support.mjs";

const ARMS = ["mask", "mask with compiled rules", "mask with text rules", "passive memory", "bare"];
const SIZE = { learning: 6, test: 23, tools: 7 }; // The first two are numbers of rounds. A round has one task for each tool.
const MODEL = join(PEERS, "models/smollm2-360m");
const RESAMPLES = 2000;

/** @typedef {{ learn: boolean, tool: string, isDone: boolean, repeated: string[], tokens: number, outcomes: string[], tau: number }} Outcome */

/**
 * @param {string} folder An empty one. @param {string} arm @param {string} model @param {typeof SIZE} size
 * @returns {Promise<Outcome[]>}
 */
export async function runArm(folder, arm, model, { learning, test, tools }) {
  const [home, workspace] = [join(folder, "state"), join(folder, "project")];
  for (const made of [home, workspace]) mkdirSync(made, { recursive: true });
  symlinkSync(join(PEERS, "lorica/embeddings"), join(home, "embeddings"));
  const args = [join(PROJECT, "bench/agent-arm.mjs"), arm, model, ...[learning, test, tools].map(String)];
  const env = { PATH: process.env.PATH, HOME: folder, LORICA_HOME: home };
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: workspace, env });
  return stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** @param {import("./support.mjs").Bench} bench @returns {Promise<import("./support.mjs").Result>} */
export async function agent(bench) {
  if (!existsSync(join(MODEL, "onnx/model_quantized.onnx"))) fetchModel();
  /** @type {Record<string, Outcome[]>} */
  const tested = {};
  const waiting = [...ARMS];
  const worker = async () => {
    for (let arm = waiting.shift(); arm; arm = waiting.shift()) {
      tested[arm] = (await runArm(join(bench.root, arm), arm, MODEL, SIZE)).filter(({ learn }) => !learn);
      console.log(arm, JSON.stringify(summaryOf(tested[arm] ?? [])));
    }
  };
  await Promise.all([worker(), worker()]);

  const [alone = [], compiled = []] = [tested.mask, tested["mask with compiled rules"]];
  /** @type {(tasks: number[]) => number} */
  const reduction = (tasks) => 1 - mean(tasks, compiled, "repeated") / mean(tasks, alone, "repeated");
  const [share, low, high] = estimate(alone.length, reduction).map((value) => (100 * value).toFixed(0));
  return {
    name: "Repeated refusals, with compiled rules against the mask alone",
    figure: `${share}% fewer (${low} to ${high})`,
    target: "80% fewer",
    met: Number(share) >= 80,
  };
}

/** @param {Outcome[]} outcomes @returns {Record<string, unknown>} */
function summaryOf(outcomes) {
  const done = outcomes.filter(({ isDone }) => isDone).length;
  /** @type {(field: "repeated" | "tokens", digits: number) => string} */
  const perTask = (field, digits) => {
    const values = estimate(outcomes.length, (tasks) => mean(tasks, outcomes, field));
    const [value, low, high] = values.map((each) => each.toFixed(digits));
    return `${value} (${low} to ${high})`;
  };
  const steps = outcomes.flatMap((outcome) => outcome.outcomes);
  return {
    completed: wilson(done, outcomes.length),
    "repeated refusals a task": perTask("repeated", 2),
    "tokens a task": perTask("tokens", 0),
    "invalid answers": `${steps.filter((outcome) => outcome === "invalid").length} of ${steps.length}`,
    "limits met again": [...new Set(outcomes.flatMap(({ repeated }) => repeated))],
  };
}

/** @param {number[]} tasks @param {Outcome[]} outcomes @param {"repeated" | "tokens"} field @returns {number} */
function mean(tasks, outcomes, field) {
  const values = outcomes.map((outcome) => (field === "tokens" ? outcome.tokens : outcome.repeated.length));
  return tasks.reduce((sum, task) => sum + (values[task] ?? 0), 0) / tasks.length;
}

/** A statistic of all tasks, and its 95% interval from resampling them. @param {number} count @param {(tasks: number[]) => number} statistic @returns {number[]} */
function estimate(count, statistic) {
  const random = seeded(1);
  const all = [...Array(count).keys()];
  const samples = Array.from({ length: RESAMPLES }, () =>
    statistic(all.map(() => Math.floor(random() * count))),
  );
  return [statistic(all), quantile(samples, 0.025), quantile(samples, 0.975)];
}

/** The 135M model of the tests finds the right tool too seldom to show a difference. @returns {void} */
function fetchModel() {
  const python = join(PEERS, "models/python/bin/python");
  const files = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "model.safetensors",
  ];
  const download = `import sys, huggingface_hub as hub
for file in sys.argv[2:]: hub.hf_hub_download("HuggingFaceTB/SmolLM2-360M-Instruct", file, local_dir=sys.argv[1])`;
  execFileSync(python, ["-c", download, MODEL, ...files]);
  execFileSync(python, [join(PROJECT, "scripts/peers/llama_to_onnx.py"), MODEL, "q8"]);
}
