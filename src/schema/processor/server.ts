// Serves `lorica logits`, whose client is python/src/lorica/_engine.py. Each request gets one reply, in
// order.
import type { Writable } from "node:stream";
import { z } from "zod";
import { errorCode, LoricaError, messageWithHint } from "../../base/errors.js";
import { SchemaError } from "../engine/errors.js";
import { readTokenizer } from "../tokenizers/hugging-face.js";
import { buildTokenTable } from "../tokenizers/table.js";
import { type LogitsFrame, readFrames, writeFrame } from "./frames.js";
import { type IndexedTokenTable, indexTokenTable, LogitsMasker } from "./logits-masker.js";

const common = { id: z.int(), forget: z.array(z.int()).default([]) };
const rows = z.array(z.array(z.int().nonnegative())).min(1);

const Request = z.discriminatedUnion("type", [
  // The body is a tokenizer.json.
  z.strictObject({ ...common, type: z.literal("tokenizer"), eos: z.array(z.unknown()) }),
  // The body is the schema. Without a tokenizer, the schema is only checked.
  z.strictObject({
    ...common,
    type: z.literal("schema"),
    tokenizer: z.int().optional(),
    tau: z.number(),
    maxTokens: z.int().positive().optional(),
    whitespace: z.int().optional(),
    decimalMultiples: z.boolean().optional(),
  }),
  // The bodies of the request and the reply are Float32 logits, in this machine's byte order.
  z.strictObject({
    ...common,
    type: z.literal("step"),
    rows,
    isFirst: z.boolean().optional(),
    maxTokens: z.int().positive().optional(),
  }),
  z.strictObject({ ...common, type: z.literal("answers"), rows }),
]);

/** Answers requests until the input ends. */
export async function serveLogits(input: AsyncIterable<Buffer>, output: Writable): Promise<void> {
  const server = new LogitsServer();
  for await (const frame of readFrames(input)) {
    try {
      writeFrame(output, ...server.reply(frame));
    } catch (error) {
      const location = error instanceof SchemaError ? { keyword: error.keyword, path: error.path } : {};
      writeFrame(output, { error: { code: errorCode(error), message: messageWithHint(error), ...location } });
    }
  }
}

class LogitsServer {
  readonly #tables = new Map<number, IndexedTokenTable>();
  readonly #maskers = new Map<number, LogitsMasker>();

  reply({ head, body }: LogitsFrame): [head: object, body?: Uint8Array] {
    const { data: request, error } = Request.safeParse(JSON.parse(head));
    if (!request)
      throw new LoricaError("USAGE", `${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message}`);
    for (const id of request.forget) {
      this.#tables.delete(id);
      this.#maskers.delete(id);
    }
    switch (request.type) {
      case "tokenizer":
        this.#tables.set(request.id, indexTokenTable(readTokenizer(String(body), request.eos)));
        return [{}];
      case "schema": {
        const { type, id, forget, tokenizer, maxTokens, ...options } = request;
        const table = tokenizer === undefined ? byteTokenTable() : getById(this.#tables, tokenizer);
        const masker = new LogitsMasker(String(body), table, options);
        if (tokenizer !== undefined) masker.checkBudget(maxTokens);
        this.#maskers.set(id, masker);
        return [{}];
      }
      case "step": {
        const masker = getById(this.#maskers, request.id);
        if (request.isFirst) masker.endGenerations();
        const logits = new Float32Array(body.buffer, body.byteOffset, body.length >>> 2);
        masker.step(request.rows, logits, request.maxTokens);
        return [{}, body];
      }
      case "answers":
        return [{ answers: getById(this.#maskers, request.id).answers(request.rows) }];
    }
  }
}

function getById<Item>(items: Map<number, Item>, id: number): Item {
  const item = items.get(id);
  if (item) return item;
  throw new LoricaError("USAGE", `no tokenizer or schema has the id ${id}`);
}

function byteTokenTable(): IndexedTokenTable {
  const bytes = Array.from({ length: 256 }, (_, byte) => Uint8Array.of(byte));
  return indexTokenTable(buildTokenTable(bytes, [256]));
}
