import { LoricaError } from "../base/errors.js";
import type { JsonObject } from "../record/capsule/canonical.js";
import type { CapsuleUri } from "../record/capsule/uri.js";
import { parseEntry } from "../record/proof/entry.js";
import { type ChainSource, readChainSource } from "./sources/source.js";
import { BUNDLE, RECEIPT } from "./verify/formats.js";

export type Reference = Partial<Pick<CapsuleUri, "id" | "sequence" | "hash_value">>;

/**
 * Finds the one record in a source that matches. It verifies nothing, so that a broken chain can be
 * inspected.
 */
export async function findRecord(
  source: ChainSource,
  { id, sequence, hash_value }: Reference,
): Promise<JsonObject> {
  const matches = (record: JsonObject): boolean =>
    (id == null || (typeof record.id === "string" && record.id.toLowerCase() === id)) &&
    (sequence == null || record.sequence === sequence) &&
    (hash_value == null || record.hash === hash_value);
  let found: JsonObject | undefined;
  let flaw: string | undefined;
  for await (const { entries } of readChainSource(source)) {
    for (const raw of entries) {
      let entry = parseEntry(raw);
      if (entry.record?.format === RECEIPT) entry = parseEntry({ text: String(entry.record.record) });
      if (!entry.record) flaw ??= entry.flaw.message;
      if (!entry.record || entry.record.format === BUNDLE || !matches(entry.record)) continue;
      if (found)
        throw new LoricaError(
          "RECORD_AMBIGUOUS",
          "more than one record matches",
          "name one with --seq N or --id UUID",
        );
      found = entry.record;
    }
  }
  if (found) return found;
  throw new LoricaError(
    "RECORD_UNKNOWN",
    "there is no such record",
    flaw && `one could not be read: ${flaw}`,
  );
}
