// Background delivery of a queue that is stored in a database, such as anchors or memory blocks. A writer only
// adds to the queue and starts a detached uploader process, so it never waits for the network, even to exit.
// The uploader holds a lease, stored with the queue, which keeps other writers from starting a second one.

import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

const RETRY_DELAYS_MS = [2000, 10_000, 60_000, 300_000];
/** Longer than any lease that `drainQueue` takes, which is the last retry delay plus one attempt. */
const LEASE_MS_MAX = 900_000;

/** `failed` is retried after a delay. `abandoned` is not retried by this uploader. */
export type UploadOutcome = "done" | "failed" | "abandoned";

export interface UploadQueue {
  /** How long the lease must last to cover one attempt. At most ten minutes. */
  readonly attemptMs: number;
  /**
   * Extends the lease and returns true if anything is queued. Otherwise it must leave no lease behind, in the
   * same transaction, or a writer could see the lease and leave its item to an uploader that has exited.
   */
  renewLease(untilMs: number): Promise<boolean>;
  releaseLease(): Promise<unknown>;
  attempt(): Promise<UploadOutcome>;
}

/** Delivers until the queue is empty or the retries are used up. What is left waits for the next uploader. */
export async function drainQueue(queue: UploadQueue): Promise<void> {
  const retryDelaysMs = [...RETRY_DELAYS_MS];
  for (let delayMs: number | undefined = 0; delayMs !== undefined; ) {
    if (!(await queue.renewLease(Date.now() + delayMs + queue.attemptMs))) return;
    await sleep(delayMs);
    const outcome = await queue.attempt();
    if (outcome === "abandoned") break;
    delayMs = outcome === "done" ? 0 : retryDelaysMs.shift();
  }
  await queue.releaseLease();
}

/**
 * A lease that ends too far in the future also counts as expired: it was taken before the clock was set back.
 */
export function isLeaseExpired(untilMs: number): boolean {
  const leftMs = untilMs - Date.now();
  return leftMs <= 0 || leftMs > LEASE_MS_MAX;
}

/**
 * Starts one of Lorica's own scripts as a process that outlives this one. `queued` names what it would deliver,
 * for the warning that is shown if it cannot start.
 */
export function startDetached(
  script: string,
  args: readonly string[],
  options: { cwd: string; env?: NodeJS.ProcessEnv },
  queued: string,
): void {
  spawn(process.execPath, [script, ...args], {
    ...options,
    detached: true,
    stdio: "ignore",
    windowsHide: true,
  })
    .on("error", (error) => process.emitWarning(`Lorica left ${queued} queued: ${error.message}`))
    .unref();
}

/** Parses an HTTP `Retry-After` header, given in seconds or as a date. Returns 0 if there is none. */
export function retryAfterMs(header: string | null | undefined): number {
  const after = header ?? "";
  return (/^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now()) || 0;
}
