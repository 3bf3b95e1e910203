import { PassThrough, Readable } from "node:stream";
import { expect, test } from "vitest";
import { readFrames, writeFrame } from "../../src/schema/processor/frames.js";
import { BYTE_TOKENIZER, EOS } from "../support/tokenizer.js";
import { CLI, createWorld } from "../support/world.js";

function connect() {
  const child = createWorld().start(process.execPath, [CLI, "logits"]);
  const replies = readFrames(child.stdout);
  return async (head: object, body: string | Float32Array = "") => {
    writeFrame(child.stdin, head, typeof body === "string" ? Buffer.from(body) : new Uint8Array(body.buffer));
    const { value } = await replies.next();
    return { ...JSON.parse(value.head), logits: [...new Float32Array(value.body.buffer)] };
  };
}

test("it masks, reports, survives a bad request, and forgets", async () => {
  const ask = connect();
  await ask({ type: "tokenizer", id: 1, eos: [EOS] }, JSON.stringify(BYTE_TOKENIZER));
  const schema = { type: "schema", id: 2, tokenizer: 1, tau: 0, whitespace: 0 };
  expect((await ask(schema, '{"items": {"pattern": "(["}}')).error).toMatchObject({
    code: "SCHEMA_UNSUPPORTED",
    keyword: "pattern",
    path: "#/items",
  });
  expect((await ask({ ...schema, tau: "high" })).error.message).toMatch(/^tau: /);
  await ask(schema, '{"const": true}');

  const step = { type: "step", id: 2, rows: [[9]] };
  const { logits } = await ask(step, new Float32Array(300));
  expect(logits).toEqual(Array.from({ length: 300 }, (_, token) => (token === 116 ? 0 : -Infinity)));
  expect((await ask({ type: "answers", id: 2, rows: [[9, 116]] })).answers).toMatchObject([
    { text: "t", isComplete: false, steps: [{ keptMass: expect.closeTo(1 / 300, 6) }] },
  ]);
  expect((await ask(step)).error.message).toMatch("a row of logits for each");
  expect((await ask({ ...step, forget: [2] })).error.message).toBe("no tokenizer or schema has the id 2");
});

test.each([
  ["", 0, /^$/],
  ['{"type": "step"}\n', 2, /holds at most/],
  ["\x09\0\0\0\0\0\0\0{", 2, /ended in the middle/],
])("the input %j ends it with code %i", async (input, code, message) => {
  const result = await createWorld().lorica(["logits"], { input });
  expect(result).toEqual({ code, stdout: "", stderr: expect.stringMatching(message) });
});

test.each([1, 7, 1000])("frames are read whole from chunks of %i bytes", async (size) => {
  const pipe = new PassThrough();
  writeFrame(pipe, { é: 1 }, Buffer.from("body"));
  writeFrame(pipe, {});
  const bytes = Buffer.concat(await pipe.end().toArray());
  const chunks = Array.from(bytes, (_, at) => bytes.subarray(at * size, (at + 1) * size));
  const frames = await Readable.from(readFrames(Readable.from(chunks))).toArray();
  expect(frames.map(({ head, body }) => `${head}${body}`)).toEqual(['{"é":1}body', "{}"]);
});
