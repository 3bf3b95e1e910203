// The framing of the `lorica logits` protocol. A frame starts with two 32-bit little-endian lengths. A JSON
// head of the first length follows, and then a binary body of the second.
import type { Writable } from "node:stream";
import { LoricaError } from "../../base/errors.js";

const PREFIX_BYTES = 8;
const HEAD_BYTES_MAX = 64 * 2 ** 20;
const BODY_BYTES_MAX = 2 ** 30;

export interface LogitsFrame {
  head: string;
  /** Aligned to four bytes, so that it can be read as floats without copying. */
  body: Buffer;
}

export async function* readFrames(input: AsyncIterable<Buffer>): AsyncGenerator<LogitsFrame> {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  let parts = [prefix];
  let part = 0;
  let filled = 0;
  for await (const chunk of input) {
    for (let at = 0; ; ) {
      const target = parts[part] as Buffer;
      const copied = chunk.copy(target, filled, at);
      at += copied;
      filled += copied;
      if (filled < target.length) break;
      filled = 0;
      if (part === 0) parts = [prefix, ...allocate(prefix)];
      part = (part + 1) % parts.length;
      if (part === 0) yield { head: String(parts[1]), body: parts[2] as Buffer };
    }
  }
  if (part > 0 || filled > 0) throw new LoricaError("USAGE", "the input ended in the middle of a request");
}

function allocate(prefix: Buffer): Buffer<ArrayBuffer>[] {
  const [head, body] = [prefix.readUInt32LE(0), prefix.readUInt32LE(4)];
  if (head <= HEAD_BYTES_MAX && body <= BODY_BYTES_MAX)
    return [Buffer.allocUnsafe(head), Buffer.allocUnsafeSlow(body)];
  throw new LoricaError(
    "USAGE",
    `a request holds at most ${HEAD_BYTES_MAX} bytes of JSON and ${BODY_BYTES_MAX} of data`,
    "this command is only meant for input from lorica.transformers",
  );
}

export function writeFrame(output: Writable, head: object, body: Uint8Array = new Uint8Array(0)): void {
  const text = JSON.stringify(head);
  const start = Buffer.from(`${" ".repeat(PREFIX_BYTES)}${text}`);
  start.writeUInt32LE(start.length - PREFIX_BYTES, 0);
  start.writeUInt32LE(body.length, 4);
  output.write(start);
  if (body.length > 0) output.write(body);
}
