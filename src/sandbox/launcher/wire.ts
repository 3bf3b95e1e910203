import { encodePath } from "../../base/paths.js";

/** One message to or from a native program: a name, then its fields. native/wire.h describes the encoding. */
export type LauncherFrame = readonly string[];

export function encodeFrame(frame: LauncherFrame): Buffer {
  if (frame.some((field) => field.includes("\0"))) throw new RangeError("a NUL cannot enter the sandbox");
  const bytes = encodePath(`\0\0\0\0${frame.join("\0")}\0`);
  bytes.writeUInt32LE(bytes.length - 4);
  return bytes;
}

/** Reads only as fast as its consumer, which is how a slow ledger slows the agent down. */
export async function* decodeFrames(chunks: AsyncIterable<Buffer>): AsyncGenerator<LauncherFrame> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const bytes = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    let start = 0;
    while (start + 4 <= bytes.length) {
      const end = start + 4 + bytes.readUInt32LE(start);
      if (end > bytes.length) break;
      yield bytes.toString("utf8", start + 4, end - 1).split("\0");
      start = end;
    }
    rest = bytes.subarray(start);
  }
}
