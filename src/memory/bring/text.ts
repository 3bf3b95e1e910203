import { createReadStream } from "node:fs";
import { errorCode, errorMessage, LoricaError } from "../../errors.js";
import { readAtMost } from "../../streams.js";

/** All of a stream, with Unix line ends. */
export async function readUtf8(
  stream: AsyncIterable<Buffer>,
  name: string,
  bytesMax: number,
): Promise<string> {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(await readAtMost(stream, bytesMax));
    if (text.includes("\0")) throw new Error("it is not UTF-8 text; save it as that");
    return text.replace(/\r\n?/g, "\n");
  } catch (cause) {
    const isOtherEncoding = errorCode(cause) === "ERR_ENCODING_INVALID_ENCODED_DATA";
    throw unreadable(name, isOtherEncoding ? "it is not UTF-8 text; save it as that" : errorMessage(cause));
  }
}

/** `-` is standard input. */
export function readUtf8File(path: string, bytesMax: number): Promise<string> {
  return readUtf8(path === "-" ? process.stdin : createReadStream(path), path, bytesMax);
}

export function unreadable(name: string, reason: string): LoricaError {
  return new LoricaError("MEMORY_UNREADABLE", `cannot read ${name}: ${reason}`, "nothing was changed");
}
