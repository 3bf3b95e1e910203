import { readEnvelope } from "../../record/envelope.js";
import { parseEntry, type RawEntry } from "../../record/proof/entry.js";
import { newFlaw } from "../../record/proof/faults.js";
import { saltedHash } from "../side-store.js";
import type { Batch } from "../sources/batch.js";
import { BUNDLED_TEXT } from "./formats.js";

const START = `{"format":"${BUNDLED_TEXT}",`;

/** Checks the side store's texts in a bundle. Each stands right before the record that names it. */
export class BundledTexts {
  count = 0;
  #awaited: string | undefined;

  get isWaiting(): boolean {
    return this.#awaited !== undefined;
  }

  /** The batch without its texts, and with a flaw if one of them is not as sealed. */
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
  // With a salt of any length, the start of a text could be hidden in it.
  const isWellFormed = typeof salt === "string" && /^[0-9a-f]{32}$/.test(salt) && typeof text === "string";
  return isWellFormed ? saltedHash(salt, text) : "malformed";
}
