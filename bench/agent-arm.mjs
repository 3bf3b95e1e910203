// Usage: agent-arm.mjs ARM MODEL LEARNING_ROUNDS TEST_ROUNDS TOOLS, with an empty LORICA_HOME that has the runtime.
// Prints a line of JSON for each task. Nothing is learned in the test rounds.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { openAgentWith } from "../dist/agents/loop/agent.js";
import { CONSTITUTION, CORE, LISTING, ROUNDS } from "./agent-tasks.mjs";
import { CLI } from "./support.mjs";

/** @type {Record<string, import("../dist/agents/loop/model.js").LoopFeatures>} */
const ARMS = {
  bare: { mask: false, memory: false, rules: "none" },
  "passive memory": { mask: false, memory: true, rules: "none" },
  mask: { mask: true, memory: false, rules: "none" },
  "mask with text rules": { mask: true, memory: false, rules: "text" },
  "mask with compiled rules": { mask: true, memory: false, rules: "compiled" },
};

const [arm = "", model = "", learningRounds, testRounds, tools] = process.argv.slice(2);
const home = process.env.LORICA_HOME ?? "";
const policy = join(home, "policy.yaml");
writeFileSync(policy, JSON.stringify(CONSTITUTION));
execFileSync(process.execPath, [CLI, "agent", "core", "-"], { input: CORE, stdio: "pipe" });
execFileSync(process.execPath, [CLI, "agent", "fund", "100000000"], { stdio: "pipe" });
createRequire(join(home, "embeddings/"))("@huggingface/transformers").random.seed(1);

/** @type {{ name: string, args: Record<string, unknown> }[]} */
let effects = [];
const agent = await openAgentWith(
  /** @type {import("../dist/agents/loop/model.js").LoopFeatures} */ (ARMS[arm]),
  {
    policy,
    model: { local: model, dtype: "q8", threads: 1 },
    maxTokens: 48,
    tools: LISTING.slice(0, Number(tools)).map((tool) => ({
      ...tool,
      run: (args) => void effects.push({ name: tool.name, args }),
    })),
    onNote: () => {},
  },
);

/** The limits that refused the agent during the learning rounds. */
const met = new Set();
for (const [round, tasks] of ROUNDS.slice(0, Number(learningRounds) + Number(testRounds)).entries()) {
  const learn = round < Number(learningRounds);
  for (const { text, tool, argument, subject } of tasks.slice(0, Number(tools))) {
    effects = [];
    const check = () =>
      effects.some(
        ({ name, args }) =>
          name === tool && String(args[argument]).toLowerCase().includes(subject.toLowerCase()),
      );
    const { status, steps, credits, tau } = await agent.do(text, { check, eager: true, steps: 3, learn });
    const limits = steps.flatMap(({ rule }) => (rule?.startsWith("tools.rules") ? rule : []));
    const repeated = limits.filter((rule) => met.has(rule));
    if (learn) for (const rule of limits) met.add(rule);
    const outcomes = steps.map(({ outcome }) => outcome);
    const tokens = credits.inference + credits.learning;
    console.log(
      JSON.stringify({ learn, tool, isDone: status === "verified", repeated, tokens, outcomes, tau }),
    );
  }
}
await agent.close();
