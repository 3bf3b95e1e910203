import { parentPort, workerData } from "node:worker_threads";
import { errorMessage } from "../errors.js";
import { PRIMITIVES } from "../keys/index.js";
import { type Examined, examine, type RawEntry, type Suspects } from "../proof/index.js";

export const ROLE = "lorica examiner";

export interface Assignment {
  readonly entries: readonly RawEntry[];
  readonly suspects: Suspects;
}

/** `error` is set if the entry after the last one examined is not JSON. */
export interface Findings {
  readonly examined: readonly Examined[];
  readonly error?: string;
}

export function examineAll({ entries, suspects }: Assignment): Findings {
  const examined: Examined[] = [];
  try {
    for (const entry of entries) examined.push(examine(entry, suspects, PRIMITIVES));
    return { examined };
  } catch (error) {
    return { examined, error: errorMessage(error) };
  }
}

if (workerData === ROLE)
  parentPort?.on("message", (assignment: Assignment) => parentPort?.postMessage(examineAll(assignment)));
