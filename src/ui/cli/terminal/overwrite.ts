// Decides when a command may overwrite its own earlier output without `--force`.
import { statSync } from "node:fs";
import { readFileRange } from "../../../base/streams.js";

/** Returns true if nothing is lost when the new file `draft` replaces the file `earlier`. */
export type OverwriteCheck = (earlier: string, draft: string) => boolean | Promise<boolean>;

const ARRAY_END = "\n]\n";
const PIECE_BYTES = 1 << 20;
/** Lorica's HTML pages start with at least this many bytes that do not depend on their data. */
const PAGE_START_BYTES = 512;

/** True if the draft starts with the whole earlier file, apart from the bracket that closes a JSON array. */
export function isContinuation(earlier: string, draft: string): boolean {
  const { size } = statSync(earlier);
  const isArray =
    size > ARRAY_END.length &&
    readFileRange(earlier, ARRAY_END.length, size - ARRAY_END.length).toString() === ARRAY_END;
  return haveSamePrefix(earlier, draft, isArray ? size - ARRAY_END.length : size);
}

/**
 * True if both files are the same kind of page. A page only shows stored data, so it can be generated again.
 */
export function isSamePage(earlier: string, draft: string): boolean {
  return haveSamePrefix(earlier, draft, PAGE_START_BYTES);
}

function haveSamePrefix(one: string, other: string, bytes: number): boolean {
  for (let at = 0; at < bytes; at += PIECE_BYTES) {
    const length = Math.min(PIECE_BYTES, bytes - at);
    if (!readFileRange(one, length, at).equals(readFileRange(other, length, at))) return false;
  }
  return true;
}
