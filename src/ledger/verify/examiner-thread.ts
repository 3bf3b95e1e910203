// The worker thread that runs the per-record checks. The main thread also calls `examineAll` for short
// chains.
import { parentPort, workerData } from "node:worker_threads";
import { errorMessage } from "../../base/errors.js";
import { parseEntry, type RawEntry } from "../../record/proof/entry.js";
import { type ExaminedRecord, examineParsed, type KeyHints } from "../../record/proof/examine.js";
import { NODE_PRIMITIVES } from "../keys/primitives.js";
import { type Lookup, lookupOf } from "../store.js";

export const ROLE = "lorica examiner";

export interface ExamineRequest {
  readonly entries: readonly RawEntry[];
  readonly keyHints: KeyHints;
  /** Also return each record's lookup columns, for a caller that will store the records. */
  readonly withLookups?: boolean;
}

/** `error` is set if the entry after the last one examined is not JSON. */
export interface ExamineResult {
  readonly examined: readonly ExaminedRecord[];
  readonly lookups: readonly Lookup[];
  readonly error?: string;
}

export function examineAll({ entries, keyHints: suspects, withLookups }: ExamineRequest): ExamineResult {
  const examined: ExaminedRecord[] = [];
  const lookups: Lookup[] = [];
  try {
    for (const raw of entries) {
      const entry = parseEntry(raw);
      examined.push(examineParsed(entry, suspects, NODE_PRIMITIVES));
      if (withLookups) lookups.push(lookupOf(entry.record ?? {}));
    }
    return { examined, lookups };
  } catch (error) {
    return { examined, lookups, error: errorMessage(error) };
  }
}

if (workerData === ROLE)
  parentPort?.on("message", (assignment: ExamineRequest) => parentPort?.postMessage(examineAll(assignment)));
