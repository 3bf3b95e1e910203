// The worker thread that runs the per-record checks. The main thread also calls `examineAll` for short
// chains.
import { parentPort, workerData } from "node:worker_threads";
import { errorMessage } from "../../base/errors.js";
import { parseEntry, type RawEntry } from "../../record/proof/entry.js";
import { type Examined, examineParsed, type Suspects } from "../../record/proof/examine.js";
import { PRIMITIVES } from "../keys/primitives.js";
import { type Lookup, lookupOf } from "../store.js";

export const ROLE = "lorica examiner";

export interface Assignment {
  readonly entries: readonly RawEntry[];
  readonly suspects: Suspects;
  /** Also return each record's lookup columns, for a caller that will store the records. */
  readonly withLookups?: boolean;
}

/** `error` is set if the entry after the last one examined is not JSON. */
export interface Findings {
  readonly examined: readonly Examined[];
  readonly lookups: readonly Lookup[];
  readonly error?: string;
}

export function examineAll({ entries, suspects, withLookups }: Assignment): Findings {
  const examined: Examined[] = [];
  const lookups: Lookup[] = [];
  try {
    for (const raw of entries) {
      const entry = parseEntry(raw);
      examined.push(examineParsed(entry, suspects, PRIMITIVES));
      if (withLookups) lookups.push(lookupOf(entry.record ?? {}));
    }
    return { examined, lookups };
  } catch (error) {
    return { examined, lookups, error: errorMessage(error) };
  }
}

if (workerData === ROLE)
  parentPort?.on("message", (assignment: Assignment) => parentPort?.postMessage(examineAll(assignment)));
