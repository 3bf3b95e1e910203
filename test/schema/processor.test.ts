// The rows here move as `generate` moves them. test/integration/schema-models.test.ts has the real libraries.
import { expect, test } from "vitest";
import {
  type SchemaLogitsProcessor,
  schemaLogitsProcessor,
} from "../../src/schema/processor/transformers.js";
import { BYTE_TOKENIZER, EOS, PAD } from "../support/tokenizer.js";

const WIDTH = 320; // Wider than the tokenizer, as many models are.
const tokenizer = { _tokenizerJSON: BYTE_TOKENIZER, eos_token_id: EOS };
const WORDS = { enum: ["no", "nope", "yes , sir"] };
const ids = (text: string) => [...Buffer.from(text)];

function scored(
  processor: SchemaLogitsProcessor,
  rows: number[][],
  score = (_row: number, _token: number) => 0,
) {
  const data = Float32Array.from({ length: rows.length * WIDTH }, (_, at) =>
    score(Math.floor(at / WIDTH), at % WIDTH),
  );
  processor(
    rows.map((row) => row.map(BigInt)),
    { data, tolist: () => [] },
  );
  return rows.map((_, row) => [...data.subarray(row * WIDTH, (row + 1) * WIDTH)]);
}

/** What each row may write next; `$` is the end. */
const offers = (processor: SchemaLogitsProcessor, ...rows: (string | number[])[]) =>
  scored(
    processor,
    rows.map((row) => (typeof row === "string" ? ids(row) : row)),
  ).map((logits) =>
    logits
      .map((logit, token) => (logit < 0 ? "" : token === EOS ? "$" : String.fromCharCode(token)))
      .join(""),
  );

/** Greedy decoding, by a model that prefers these texts. It yields after each step. */
function* decode(processor: SchemaLogitsProcessor, rows: number[][], wishes: string[], steps = 20) {
  for (let step = 0; step < steps && !(step > 0 && rows.every((row) => row.at(-1) === EOS)); step++) {
    const wished = (row: number, token: number) => (token === (ids(wishes[row] ?? "")[step] ?? EOS) ? 9 : 0);
    for (const [row, logits] of scored(processor, rows, wished).entries())
      rows[row]?.push(logits.indexOf(Math.max(...logits)));
    yield;
  }
}

function generate(processor: SchemaLogitsProcessor, prompts: number[][], wishes: string[], steps?: number) {
  const rows = structuredClone(prompts);
  Array.from(decode(processor, rows, wishes, steps));
  return rows;
}

const words = (options = {}) => schemaLogitsProcessor(WORDS, { tokenizer, whitespace: 0, ...options });
const texts = (processor: SchemaLogitsProcessor, rows: number[][]) =>
  processor.answers(rows).map(({ text }) => text);

test("each row of a padded batch has its own state, and one that ends early only ends", () => {
  const processor = words();
  const rows = generate(processor, [[PAD, EOS, 34], ids('a"n')], ['"no" and so on', '"yes , sir"']);
  expect(rows[0]?.slice(7)).toEqual(Array(8).fill(EOS));
  const answers = processor.answers(rows);
  expect(answers).toMatchObject([
    { text: '"no"', isComplete: true },
    { text: '"yes , sir"', isComplete: true },
  ]);
  expect(answers[0]?.steps.map((step) => step.wasFirstChoiceMasked)).toEqual([
    false,
    false,
    false,
    false,
    true,
  ]);
  expect(answers[1]?.steps).toHaveLength(12);
});

test("rows with the same tokens keep their own reports", () => {
  const processor = words();
  const answers = processor.answers(generate(processor, [[PAD], [PAD]], ['"no"', 'xno"']));
  expect(answers.map(({ steps }) => steps[0]?.wasFirstChoiceMasked)).toEqual([false, true]);
});

test("a processor serves again: the same prompt, a longer one, the chat's next turn, and its own output", () => {
  const processor = words();
  const [first = []] = generate(processor, [ids("p")], ['"no"']);
  for (const prompt of [[...first, ...ids("more")], ids("p"), ids("p?"), ids("something else")])
    expect(generate(processor, [prompt], ['"nope"'])[0]).toEqual([...prompt, ...ids('"nope"'), EOS]);

  const fresh = words();
  const output = generate(fresh, [ids("p")], ['"no"']);
  expect(texts(fresh, output)).toEqual(['"no"']);
  expect(texts(fresh, generate(fresh, output, ['"nope"']))).toEqual(['"nope"']);
});

test("generations may overlap", () => {
  const processor = words();
  const wishes = ['"no"', '"yes , sir"', '"nope"', '"nope"'];
  const outputs = ["p", "p", "p", "other"].map((prompt) => [ids(prompt)]);
  const running = outputs.map((rows, at) => decode(processor, rows, wishes.slice(at)));
  while (running.filter((steps) => !steps.next().done).length > 0);
  expect(outputs.flatMap((rows) => texts(processor, rows))).toEqual(wishes);
});

test("beams may swap, split and take a forbidden token", () => {
  const processor = schemaLogitsProcessor({ enum: [true, false] }, { tokenizer, whitespace: 0 });
  expect(offers(processor, "p", "p", "p")).toEqual(["ft", "ft", "ft"]);
  expect(offers(processor, "pt", "pf", "p!")).toEqual(["r", "a", "$"]);
  expect(offers(processor, "pfa", "ptr", "ptr")).toEqual(["l", "u", "u"]);
  expect(offers(processor, "ptru", "pfal", "ptr!")).toEqual(["e", "s", "$"]);
  expect(offers(processor, "pfals", "ptrue", "ptru!")).toEqual(["e", "$", "$"]);
  expect(offers(processor, "pfalse", "pfals!", "ptrue!")).toEqual(["$", "$", "$"]);
  expect(
    processor.answers([[...ids("ptrue"), EOS, PAD], [...ids("pfalse"), EOS], ids("p!!!!!!")]),
  ).toMatchObject([
    { text: "true", isComplete: true },
    { text: "false", isComplete: true },
    { isComplete: false },
  ]);
});

test("a draft may be taken back", () => {
  const processor = schemaLogitsProcessor({ enum: [true, false] }, { tokenizer, whitespace: 0 });
  const steps = ["p", "pt", "ptr", "pf", "pfa"];
  expect(steps.flatMap((row) => offers(processor, row))).toEqual(["ft", "r", "u", "a", "l"]);
});

test("a token forced past the mask is an error", () => {
  const processor = words();
  offers(processor, "p");
  expect(() => offers(processor, "p!")).toThrow(expect.objectContaining({ code: "SCHEMA_OVERRIDDEN" }));
});

test("the budget closes the value; without it, the answer says that it was cut off", () => {
  const wish = [`["${"北".repeat(20)}"]`];
  const schema = { type: "array", items: { type: "string" } };
  const [closed, cut] = [{ maxTokens: 12 }, {}].flatMap((options) => {
    const processor = schemaLogitsProcessor(schema, { tokenizer, ...options });
    return processor.answers(generate(processor, [ids("p")], wish, 12));
  });
  expect(JSON.parse(closed?.text ?? "")).toEqual([expect.stringMatching(/^北北[^\uFFFD]?$/)]);
  expect([closed?.isComplete, cut?.isComplete]).toEqual([true, false]);
});

test("tau acts in each row", () => {
  const [row] = scored(words({ tau: 0.6, whitespace: 1 }), [ids("p")], (_, token) => (token === 34 ? 9 : 0));
  expect(row?.filter(Number.isFinite)).toEqual([9]);
});

test("mistakes are named at once", () => {
  expect(() => words({ maxTokens: 2 })).toThrow(expect.objectContaining({ code: "SCHEMA_BUDGET" }));
  expect(() => words({ tau: 2 })).toThrow("tau must be");
  expect(() => words({ tokenizer: Promise.resolve(tokenizer) })).toThrow(
    "not a tokenizer of transformers.js",
  );
  expect(() => words({ tokenizer: { _tokenizerJSON: BYTE_TOKENIZER } })).toThrow("no end token");
  expect(() => words().answers([ids("p")])).toThrow("not from a recent `generate`");
  expect(() => words().answers([{ generated_text: "" }])).toThrow("expected rows of token ids");
});
