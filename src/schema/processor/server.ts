// Serves `lorica logits`, whose client is python/src/lorica/_engine.py. Each request gets one reply, in order.
import type { Writable } from "node:stream";
import { z } from "zod";
import { errorCode, LoricaError, messageWithHint } from "../../base/errors.js";
import { SchemaError } from "../engine/refusal.js";
import { readTokenizer } from "../tokenizers/hugging-face.js";
import { tableOf } from "../tokenizers/table.js";
import { Constraint, type Lexicon, lexiconOf } from "./constraint.js";
import { type Frame, readFrames, writeFrame } from "./frames.js";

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
  const server = new Server();
  for await (const frame of readFrames(input)) {
    try {
      writeFrame(output, ...server.reply(frame));
    } catch (error) {
      const place = error instanceof SchemaError ? { keyword: error.keyword, path: error.path } : {};
      writeFrame(output, { error: { code: errorCode(error), message: messageWithHint(error), ...place } });
    }
  }
}

class Server {
  readonly #lexicons = new Map<number, Lexicon>();
  readonly #constraints = new Map<number, Constraint>();

  reply({ head, body }: Frame): [head: object, body?: Uint8Array] {
    const { data: request, error } = Request.safeParse(JSON.parse(head));
    if (!request)
      throw new LoricaError("USAGE", `${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message}`);
    for (const id of request.forget) {
      this.#lexicons.delete(id);
      this.#constraints.delete(id);
    }
    switch (request.type) {
      case "tokenizer":
        this.#lexicons.set(request.id, lexiconOf(readTokenizer(String(body), request.eos)));
        return [{}];
      case "schema": {
        const { type, id, forget, tokenizer, maxTokens, ...options } = request;
        const lexicon = tokenizer === undefined ? bytesOnly() : held(this.#lexicons, tokenizer);
        const constraint = new Constraint(String(body), lexicon, options);
        if (tokenizer !== undefined) constraint.checkBudget(maxTokens);
        this.#constraints.set(id, constraint);
        return [{}];
      }
      case "step": {
        const constraint = held(this.#constraints, request.id);
        if (request.isFirst) constraint.endGenerations();
        const logits = new Float32Array(body.buffer, body.byteOffset, body.length >>> 2);
        constraint.step(request.rows, logits, request.maxTokens);
        return [{}, body];
      }
      case "answers":
        return [{ answers: held(this.#constraints, request.id).answers(request.rows) }];
    }
  }
}

function held<Thing>(things: Map<number, Thing>, id: number): Thing {
  const thing = things.get(id);
  if (thing) return thing;
  throw new LoricaError("USAGE", `nothing has the id ${id}`);
}

function bytesOnly(): Lexicon {
  const bytes = Array.from({ length: 256 }, (_, byte) => Uint8Array.of(byte));
  return lexiconOf(tableOf(bytes, [256]));
}
