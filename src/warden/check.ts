// Runs the command that decides whether a task or a contract has been completed.
import { LoricaError } from "../base/errors.js";
import type { RunSpec } from "../sandbox/boundary/model.js";
import { runConfined } from "./run.js";
import { ENDING_SIGNALS } from "./session/session.js";

const OUTPUT_BYTES_MAX = 2000;

export interface CheckResult {
  /** The id of the run, whose closing record holds the exit code. */
  readonly run: string;
  readonly code: number;
  readonly passed: boolean;
  /** The last part of the command's output. */
  readonly output: string;
}

/**
 * Runs a shell command in a sandbox to check some work. Throws if it was interrupted or could not run,
 * because that is no verdict.
 */
export async function runCheck(
  spec: RunSpec,
  command: string,
  onNote: (note: string) => void,
): Promise<CheckResult> {
  let [output, wasStopped] = [Buffer.alloc(0), false];
  const onOutput = (chunk: Buffer): void => {
    output = Buffer.concat([output, chunk]).subarray(-OUTPUT_BYTES_MAX);
  };
  const stop = (): void => {
    wasStopped = true;
  };
  for (const signal of ENDING_SIGNALS) process.on(signal, stop);
  const job = { command: ["sh", "-c", command], snapshot: false, unattended: true, onOutput, onNote };
  const { id, closing } = await runConfined({ spec, ...job }).finally(() => {
    for (const signal of ENDING_SIGNALS) process.off(signal, stop);
  });
  if (wasStopped) throw new LoricaError("ABORTED", "the check was stopped, and so gave no verdict");
  if (closing.error) throw new LoricaError("CHECK_FAILED", `the check could not be run: ${closing.error}`);
  const passed = closing.code === 0 && !closing.terminated && !closing.limit;
  return { run: id, code: closing.code, passed, output: output.toString() };
}
