// Usage: schema-subject.mjs MODE JOB FIRST. Prints a line of JSON for each schema. In the mode "budget", each output
// may have 64 tokens more than the longest instance.
import { readFileSync } from "node:fs";
import { compileSchema, createVocabulary, SchemaError } from "lorica/schema";

const [mode, path = "", first] = process.argv.slice(2);
/** @type {{ tokens: string[], eos: number, cases: import("./maskbench.mjs").Case[] }} */
const { tokens, eos, cases } = JSON.parse(readFileSync(path, "utf8"));
const vocabulary = createVocabulary({
  tokens: tokens.map((token) => Buffer.from(token, "base64")),
  eos: [eos],
});

/** @param {import("./maskbench.mjs").Case} job @returns {import("./schema.mjs").Outcome} */
function measure({ schema, instances }) {
  const began = performance.now();
  const compiled = compileSchema(schema, vocabulary);
  const compileMs = performance.now() - began;
  const longest = Math.max(...instances.map(({ tokens }) => tokens.length));
  const runs = instances.map(({ tokens }) => {
    const matcher = compiled.matcher({ maxTokens: mode === "budget" ? longest + 64 : undefined });
    /** @type {number[]} */
    const steps = [];
    const isAdmitted = [...tokens, eos].every((token) => {
      const began = performance.now();
      const isAllowed = (matcher.mask()[token >>> 5] ?? 0) & (1 << token) && matcher.accept(token);
      steps.push((performance.now() - began) * 1e3);
      return isAllowed;
    });
    return { steps, isAdmitted };
  });
  return {
    compileMs,
    steps: runs.map(({ steps }) => steps),
    admitted: runs.map(({ isAdmitted }) => isAdmitted),
  };
}

console.log("ready");
for (const job of cases.slice(Number(first))) {
  try {
    console.log(JSON.stringify(measure(job)));
  } catch (error) {
    if (!(error instanceof SchemaError)) throw error;
    console.log("{}");
  }
}
