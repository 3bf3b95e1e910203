// When a command may replace a file that it wrote earlier, without `--force`.
import { statSync } from "node:fs";
import { readPart } from "../../base/streams.js";

/** Whether nothing is lost if the file `draft` takes the place of the file `earlier`. */
export type Renewal = (earlier: string, draft: string) => boolean | Promise<boolean>;

const ARRAY_END = "\n]\n";
const PIECE_BYTES = 1 << 20;
/** Lorica's pages start with at least this much that does not depend on their data. */
const PAGE_START_BYTES = 512;

/** The draft starts with all of the earlier file, but for the bracket that closes an array. */
export function isContinuation(earlier: string, draft: string): boolean {
  const { size } = statSync(earlier);
  const isArray =
    size > ARRAY_END.length &&
    readPart(earlier, ARRAY_END.length, size - ARRAY_END.length).toString() === ARRAY_END;
  return startAlike(earlier, draft, isArray ? size - ARRAY_END.length : size);
}

/** Both are the same kind of page, which only shows what Lorica stores and can be made again. */
export function isSamePage(earlier: string, draft: string): boolean {
  return startAlike(earlier, draft, PAGE_START_BYTES);
}

function startAlike(one: string, other: string, bytes: number): boolean {
  for (let at = 0; at < bytes; at += PIECE_BYTES) {
    const length = Math.min(PIECE_BYTES, bytes - at);
    if (!readPart(one, length, at).equals(readPart(other, length, at))) return false;
  }
  return true;
}
