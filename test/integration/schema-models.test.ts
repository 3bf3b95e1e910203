import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Ajv } from "ajv";
import formats from "ajv-formats";
import { beforeAll, describe, expect, test } from "vitest";
import { SCHEMA, TASKS } from "../../bench/tool-calls.mjs";
import { type Answer, schemaLogitsProcessor } from "../../src/schema/public.js";
import { MODELS, MODELS_PYTHON, PEERS } from "../support/peers.js";
import { CLI, createWorld, PROJECT } from "../support/world.js";

const MODEL = join(MODELS, "smollm2");
const LIBRARIES = join(PEERS, "lorica/embeddings");
const LIST = { type: "array", items: { type: "string", minLength: 2 }, minItems: 2 };
// The prompt does not mention the tools, so only the mask can turn the answer into a call.
const chats = TASKS.filter((_, at) => at % 14 === 7).map(({ chat }) => chat.slice(-1));
const job = { schema: SCHEMA, list: LIST, chats, models: MODELS, tau: 0.01, maxTokens: 40 };
const ajv = formats.default(new Ajv());

let project = "";
let python: {
  answers: Record<
    string,
    { text: string; is_complete: boolean; steps: Record<string, number | boolean>[] }[]
  >;
  errors: Record<string, object>;
  engine: number;
};

const pythonEnv = () => ({
  PATH: `${project}:${process.env.PATH}`,
  PYTHONPATH: join(PROJECT, "python/src"),
  HF_HUB_OFFLINE: "1",
  OMP_NUM_THREADS: "1",
  MODEL,
});

function expectValid(text: string, schema: object = SCHEMA) {
  expect(ajv.validate(schema, JSON.parse(text)), text).toBe(true);
}

beforeAll(() => {
  project = mkdtempSync(join(tmpdir(), "lorica-models-"));
  mkdirSync(join(project, "node_modules"));
  symlinkSync(CLI, join(project, "lorica"));
  symlinkSync(PROJECT, join(project, "node_modules/lorica"));
  symlinkSync(join(LIBRARIES, "node_modules/@huggingface"), join(project, "node_modules/@huggingface"));
  const args = [join(import.meta.dirname, "schema_processor.py"), JSON.stringify(job)];
  python = JSON.parse(String(execFileSync(MODELS_PYTHON, args, { env: pythonEnv(), stdio: "pipe" })));
  return () => rmSync(project, { recursive: true });
}, 600_000);

test("SmolLM2 makes valid calls in transformers.js, the same as in Python, and again when it samples", async () => {
  const { AutoModelForCausalLM, AutoTokenizer } = createRequire(`${LIBRARIES}/`)("@huggingface/transformers");
  const tokenizer = await AutoTokenizer.from_pretrained(MODEL);
  const settings = { dtype: "fp32", session_options: { intraOpNumThreads: 1 } };
  const model = await AutoModelForCausalLM.from_pretrained(MODEL, settings);
  tokenizer.padding_side = "left";
  const prompts = chats.map((chat) =>
    tokenizer.apply_chat_template(chat, { add_generation_prompt: true, tokenize: false }),
  );
  const inputs = tokenizer(prompts, { padding: true });
  const processor = schemaLogitsProcessor(SCHEMA, { tokenizer, tau: job.tau, maxTokens: job.maxTokens });
  const generate = (options: object) =>
    model.generate({ ...inputs, max_new_tokens: job.maxTokens, logits_processor: [processor], ...options });

  const output = await generate({});
  const greedy: Answer[] = processor.answers(output);
  const written = output.slice(null, [inputs.input_ids.dims[1], null]);
  expect(tokenizer.batch_decode(written, { skip_special_tokens: true })).toEqual(
    greedy.map(({ text }) => text),
  );
  expect(python.answers.real).toEqual(
    greedy.map(({ text, steps }) => ({
      text,
      is_complete: true,
      steps: steps.map((step) => ({
        kept_mass: expect.closeTo(step.keptMass, 2),
        divergence: expect.closeTo(step.divergence, 2),
        entropy: expect.closeTo(step.entropy, 2),
        was_first_choice_masked: step.wasFirstChoiceMasked,
        was_best_below_tau: step.wasBestBelowTau,
      })),
    })),
  );
  expect(greedy.map(({ steps }) => steps[0]?.wasFirstChoiceMasked)).toEqual([true, true, true]);

  const sampled = await generate({ do_sample: true, temperature: 1.5, return_dict_in_generate: true });
  const answers = [...greedy, ...processor.answers(sampled)];
  expect(answers).toHaveLength(6);
  for (const { text } of answers) expectValid(text);
  await model.dispose();
});

describe("in Python", () => {
  test.each([
    ["real", 3],
    ["sampled", 4],
    ["beams", 4],
    ["beams with a high tau", 1],
    ["an assistant", 1],
    ["prompt lookup", 1],
    ["a rival processor", 1],
    ["another end token", 1],
    ["its output as a prompt", 1],
    ["a copy", 1],
    ["a loop of one's own", 1],
    ["threads", 2],
    ["a fork", 2],
    ["a new engine", 1],
    ["t5", 2],
  ])("every answer is valid: %s", (name, rows) => {
    expect(python.answers[name]).toHaveLength(rows);
    for (const { text, is_complete, steps } of python.answers[name] ?? []) {
      expectValid(text, name === "t5" ? LIST : SCHEMA);
      expect([is_complete, steps.length > 3, steps.length <= 40]).toEqual([true, true, true]);
    }
  });

  test("errors say what is wrong", () => {
    const saying = (text: string) => ({ message: expect.stringContaining(text) });
    expect(python.errors).toMatchObject({
      schema: { code: "SCHEMA_UNSUPPORTED", keyword: "pattern", path: "#/items" },
      tau: saying("tau must be a number from 0 to 1"),
      budget: { code: "SCHEMA_BUDGET" },
      "no tokenizer": saying("pass it as `tokenizer`"),
      "wrong tokenizer": saying("str has no tokenizer.json"),
      command: saying("'/no/lorica' was not found"),
      killed: saying("`lorica logits` failed"),
    });
  });

  test("the engine ends with the program", () => {
    expect([python.engine > 0, existsSync(`/proc/${python.engine}`)]).toEqual([true, false]);
  });

  test("`import lorica` loads neither torch nor transformers", async () => {
    const code = "import lorica, sys; print({'torch', 'transformers'} & set(sys.modules))";
    expect(await createWorld().exec(MODELS_PYTHON, ["-c", code], { env: pythonEnv() })).toMatchObject({
      stdout: "set()\n",
    });
  });
});

test.each([
  ["schema-model.mjs", process.execPath],
  ["schema_model.py", MODELS_PYTHON],
])("the example %s sets the bedroom", async (name, program) => {
  copyFileSync(join(PROJECT, "examples", name), join(project, name));
  const { code, stdout, stderr } = await createWorld().exec(program, [join(project, name)], {
    env: pythonEnv(),
  });
  expect(code, stderr).toBe(0);
  const [, call = ""] = /^(.*)\nThe schema overruled the model at \d+ of \d+ steps\.\n$/s.exec(stdout) ?? [];
  expect(JSON.parse(call)).toEqual({ room: "bedroom", celsius: 19 });
});
