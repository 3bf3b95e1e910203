import { expect, test } from "vitest";
import { cl100kTokens, END_OF_TEXT, readMaskbench } from "../../bench/maskbench.mjs";
import { compileSchema, createVocabulary, SchemaError } from "../../src/schema/public.js";
import { leastBudget, validatorOf, walk, wanderer } from "../schema/walks.js";

const tokens = cl100kTokens();
const vocabulary = createVocabulary({ tokens, eos: [END_OF_TEXT] });
const all = readMaskbench();
const cases = all.flatMap((one) => {
  try {
    return { ...one, compiled: compileSchema(one.schema, vocabulary) };
  } catch (error) {
    if (error instanceof SchemaError) return [];
    throw error;
  }
});

test("MaskBench: no invalid instance gets through the masks, and 98% of the schemas pass", () => {
  const passing = cases.filter(({ name, compiled, instances }) => {
    const verdicts = instances.map(({ valid, text, tokens }) => {
      const matcher = compiled.matcher();
      const isAdmitted = [...tokens, END_OF_TEXT].every(
        (token) => matcher.mask()[token >>> 5] & (1 << token) && matcher.accept(token),
      );
      expect(isAdmitted && !valid, `${name}: ${text}`).toBe(false);
      return isAdmitted === valid;
    });
    return verdicts.every(Boolean);
  });
  expect(all).toHaveLength(600);
  expect(passing.length).toBeGreaterThanOrEqual(0.98 * all.length);
});

test("MaskBench: seeded walks meet no dead end, and end as values that Ajv accepts", () => {
  for (const [index, { name, schema, compiled }] of cases.entries()) {
    const validate = validatorOf(JSON.parse(schema));
    const choose = wanderer(index, tokens);
    for (const spare of [0, 15, 60]) {
      const maxTokens = leastBudget(compiled) + spare;
      const { text, length } = walk(compiled.matcher({ maxTokens }), choose, tokens);
      expect(validate(JSON.parse(text)), `${name}: ${text}`).toBe(true);
      expect(length).toBeLessThanOrEqual(maxTokens);
    }
    const free = compiled.matcher();
    for (let step = 0; step < 40; step++) expect(free.accept(choose(free.mask())), name).toBe(true);
  }
});
