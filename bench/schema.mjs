// Masks for MaskBench's schemas, by each engine in a fresh process of its own.
import { execFileSync, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import cl100k from "tiktoken/encoders/cl100k_base.json" with { type: "json" };
import { cl100kTokens, END_OF_TEXT, readMaskbench } from "./maskbench.mjs";
import { median, PEERS, PROJECT, quantile } from "./support.mjs";

const SCHEMA_MS_MAX = 10_000;
const PYTHON = join(PEERS, "models/python/bin/python");
const RIVALS = join(PEERS, "rivals");

/** Empty for a refusal. `steps` has microseconds, by instance and token.
 * @typedef {{ compileMs?: number, steps?: number[][], admitted?: boolean[], isLost?: boolean }} Outcome */
/** @typedef {import("./maskbench.mjs").Case} Case */

/** @param {import("./support.mjs").Bench} bench @returns {Promise<import("./support.mjs").Result[]>} */
export async function schema(bench) {
  // Beside the model's PyTorch, which xgrammar needs. The tests need neither engine.
  const packages = ["llguidance==1.9.1", "xgrammar==0.2.9", "apache-tvm-ffi", "pydantic"];
  const install = ["pip", "install", "--quiet", "--system-certs", "--python", PYTHON, "--target", RIVALS];
  const uv = join(PEERS, "models/python/bin/uv");
  execFileSync(uv, [...install, "--no-deps", ...packages.slice(0, 2)]);
  execFileSync(uv, [...install, ...packages.slice(2)]);

  const cases = readMaskbench();
  const job = join(bench.root, "job.json");
  const tokens = cl100kTokens().map((token) => Buffer.from(token).toString("base64"));
  writeFileSync(job, JSON.stringify({ tokens, eos: END_OF_TEXT, splitter: cl100k.pat_str, cases }));
  const subject = [process.execPath, join(PROJECT, "bench/schema-subject.mjs")];
  const rivals = [PYTHON, join(PROJECT, "bench/schema_rivals.py")];
  const engines = {
    Lorica: await outcomesOf([...subject, "plain", job], cases),
    llguidance: await outcomesOf([...rivals, "llguidance", job], cases),
    "Lorica, with a budget": await outcomesOf([...subject, "budget", job], cases),
    xgrammar: await outcomesOf([...rivals, "xgrammar", job], cases),
  };
  const table = Object.entries(engines).map(([name, outcomes]) => [name, summary(outcomes, cases)]);
  console.table(Object.fromEntries(table));

  const ours = summary(engines.Lorica, cases);
  const [own, theirs] = [
    commonSteps(engines.Lorica, engines.llguidance),
    commonSteps(engines.llguidance, engines.Lorica),
  ];
  const masks = Object.entries({ median: 0.5, p99: 0.99 }).map(([name, share]) => {
    const [mine, peer] = [quantile(own, share), quantile(theirs, share)];
    return {
      name: `mask, ${name}, over the ${own.length} steps that both engines took`,
      figure: `${mine.toFixed(1)} µs, ${(mine / peer).toFixed(2)} times llguidance's ${peer.toFixed(1)}`,
      target: "at most 2 times",
      met: mine <= 2 * peer,
    };
  });
  return [
    {
      name: "MaskBench",
      figure: `${ours.pass} of ${cases.length} pass, ${ours["accepts invalid"]} accept an invalid instance, ${ours.lost} crash or hang`,
      target: "85% pass, and none of the others",
      met: ours.pass >= 0.85 * cases.length && ours["accepts invalid"] + ours.lost === 0,
    },
    ...masks,
    {
      name: "compile, median",
      figure: `${ours["compile p50"]} ms`,
      target: "at most 5 ms",
      met: ours["compile p50"] <= 5,
    },
  ];
}

/** An engine that dies or hangs on a schema is started again at the next.
 * @param {string[]} command @param {Case[]} cases @returns {Promise<Outcome[]>} */
async function outcomesOf([program = "", ...args], cases) {
  /** @type {Outcome[]} */
  const outcomes = [];
  while (outcomes.length < cases.length) {
    const env = { ...process.env, PYTHONPATH: RIVALS };
    const child = spawn(program, [...args, String(outcomes.length)], {
      env,
      stdio: ["ignore", "pipe", "ignore"],
    });
    /** @type {NodeJS.Timeout | undefined} */
    let deadline;
    for await (const line of createInterface(child.stdout)) {
      if (deadline) outcomes.push(JSON.parse(line));
      clearTimeout(deadline);
      deadline = setTimeout(() => child.kill("SIGKILL"), SCHEMA_MS_MAX);
    }
    if (!deadline) throw new Error(`${program} ${args.join(" ")} did not start`);
    clearTimeout(deadline);
    if (outcomes.length < cases.length) outcomes.push({ isLost: true });
  }
  return outcomes;
}

/** @param {Outcome[]} outcomes @param {Case[]} cases */
function summary(outcomes, cases) {
  /** @type {(valid: boolean) => (outcome: Outcome, index: number) => boolean} */
  const errsOn =
    (valid) =>
    ({ admitted = [] }, index) =>
      admitted.some((verdict, at) => verdict !== valid && cases[index]?.instances[at]?.valid === valid);
  const steps = outcomes.flatMap(({ steps = [] }) => steps.flat());
  const compiles = outcomes.flatMap(({ compileMs }) => compileMs ?? []);
  /** @type {(value: number) => number} */
  const rounded = (value) => Number(value.toPrecision(3));
  return {
    pass: outcomes.filter(
      (one, index) => one.admitted && !errsOn(true)(one, index) && !errsOn(false)(one, index),
    ).length,
    refused: outcomes.filter(({ admitted, isLost }) => !admitted && !isLost).length,
    "rejects valid": outcomes.filter(errsOn(true)).length,
    "accepts invalid": outcomes.filter(errsOn(false)).length,
    lost: outcomes.filter(({ isLost }) => isLost).length,
    "mask p50": rounded(median(steps)),
    "mask p99": rounded(quantile(steps, 0.99)),
    "mask mean": rounded(steps.reduce((sum, step) => sum + step) / steps.length),
    "compile p50": rounded(median(compiles)),
    "compile p99": rounded(quantile(compiles, 0.99)),
  };
}

/** @param {Outcome[]} outcomes @param {Outcome[]} others @returns {number[]} */
function commonSteps(outcomes, others) {
  return outcomes.flatMap(({ steps = [] }, index) =>
    steps.flatMap((times, at) => times.slice(0, others[index]?.steps?.[at]?.length ?? 0)),
  );
}
