import { LoricaError } from "../errors.js";
import type { Setting } from "./boundary.js";
import { runConfined } from "./run.js";

export interface Acceptance {
  /** The id of the run, whose closing record holds the exit code. */
  readonly run: string;
  readonly code: number;
  readonly passed: boolean;
}

/** Runs a shell command in a sandbox, to judge work. Throws if that says nothing of the work. */
export async function runCheck(
  setting: Setting,
  command: string,
  onNote: (note: string) => void,
): Promise<Acceptance> {
  // Its output is not a result of ours, and nobody is there to answer it.
  const job = {
    command: ["sh", "-c", `exec >&2 </dev/null\n${command}`],
    snapshot: false,
    unattended: false,
  };
  const { id, closing } = await runConfined({ ...setting, ...job, onNote });
  if (closing.error) throw new LoricaError("CHECK_FAILED", `the check could not be run: ${closing.error}`);
  return { run: id, code: closing.code, passed: closing.code === 0 && !closing.terminated && !closing.limit };
}
