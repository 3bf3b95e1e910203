// Reads text files that users supply. They must be UTF-8: any other encoding is refused, never guessed.
import { createReadStream } from "node:fs";
import { errorMessage, LoricaError } from "./errors.js";
import { readAtMost } from "./streams.js";

/**
 * Decodes a user's bytes as strict UTF-8; all such decoding goes through here. It keeps any byte-order mark
 * and the line endings, so the result represents the exact bytes.
 */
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

/** Removes a byte-order mark, and converts line endings to `\n`. */
export function normalizeText(text: string): string {
  return text.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
}

/** Reads a whole file as normalized text. The path `-` means standard input. */
export async function readText(path: string, bytesMax: number): Promise<string> {
  try {
    const bytes = await readAtMost(path === "-" ? process.stdin : createReadStream(path), bytesMax);
    return normalizeText(decodeText(bytes));
  } catch (cause) {
    const message = `cannot read ${path === "-" ? "standard input" : path}: ${errorMessage(cause)}`;
    throw new LoricaError("FILE_UNREADABLE", message, undefined, { cause });
  }
}
