import { readEnvelope } from "../../record/envelope.js";
import { parseEntry, type RawEntry } from "../../record/proof/entry.js";
import { newFlaw } from "../../record/proof/faults.js";
import { saltedHash } from "../side-store.js";
import type { Batch } from "../sources/batch.js";
import { BUNDLED_TEXT } from "./formats.js";

const START = `{"format":"${BUNDLED_TEXT}",`;

/**
 * Guarantees that each side-store text in a bundle is the one that was sealed. Each text comes directly
 * before its record, and must match the salted hash in it.
 */
export class BundledTexts {
  count = 0;
  #awaited: string | undefined;

  /** True if the last entry was a text whose record has not been seen yet. */
  get isWaiting(): boolean {
    return this.#awaited !== undefined;
  }

  /** Returns the batch without its texts, and with a flaw if one of them does not match its record. */
  takeOut(batch: Batch): Batch {
    let { flaw } = batch;
    const entries = batch.entries.filter((entry) => {
      const isText = "text" in entry && entry.text.trimStart().startsWith(START);
      const awaited = this.#awaited;
      this.#awaited = isText ? hashOf(entry) : undefined;
      if (awaited === undefined) return !isText;
      const { record } = parseEntry(entry);
      if (readEnvelope(record).textHash === awaited) this.count++;
      else flaw ??= newFlaw("text", "a text in the bundle is not the one that the next record sealed");
      return !isText;
    });
    return { ...batch, entries, flaw };
  }
}

function hashOf(entry: RawEntry): string {
  const { salt, text } = parseEntry(entry).record ?? {};
  // The salt's length is fixed. Otherwise the start of a text could be hidden by moving it into the salt.
  const isWellFormed = typeof salt === "string" && /^[0-9a-f]{32}$/.test(salt) && typeof text === "string";
  return isWellFormed ? saltedHash(salt, text) : "malformed";
}
