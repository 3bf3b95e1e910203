// Text that people bring in files. All of it is UTF-8: another encoding is refused, and never guessed.
import { createReadStream } from "node:fs";
import { errorMessage, LoricaError } from "./errors.js";
import { readAtMost } from "./streams.js";

/** The one way from a user's bytes to text. It keeps a byte-order mark and line ends, so it stands for the exact bytes. */
export function decodeText(bytes: Uint8Array): string {
  if (bytes.includes(0))
    throw new RangeError(
      "it is not UTF-8 text, since it holds a NUL, as the UTF-16 of PowerShell's > does; save it as UTF-8",
    );
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new RangeError("it is not UTF-8 text; save it as UTF-8");
  }
}

/** Without a byte-order mark, and with Unix line ends. */
export function normalizeText(text: string): string {
  return text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
}

/** All of a file, with no byte-order mark and with Unix line ends. `-` is standard input. */
export async function readText(path: string, bytesMax: number): Promise<string> {
  try {
    const bytes = await readAtMost(path === "-" ? process.stdin : createReadStream(path), bytesMax);
    return normalizeText(decodeText(bytes));
  } catch (cause) {
    const message = `cannot read ${path === "-" ? "standard input" : path}: ${errorMessage(cause)}`;
    throw new LoricaError("FILE_UNREADABLE", message, undefined, { cause });
  }
}
