// Starts the fleet sync process, and waits for it to fetch the fleet's orders.
import { existsSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { builtFile } from "../../base/installation.js";
import { startDetached } from "../../base/uploader.js";
import {
  constitutionPath,
  fleetPath,
  isJoined,
  isLeaseValid,
  readLease,
  readSyncState,
  type SyncProcessState,
} from "./fleet-files.js";

const SYNC_PROGRAM = builtFile("fleet/sync/main.js");
const SILENCE_MS_MAX = 10_000;
const RESTART_MS_MIN = 3000;
const CONTACT_MS_MAX = 8000;

let startedAt = Number.NEGATIVE_INFINITY;

/** The state of the sync process, or undefined if it is not running or has not reported recently. */
export function runningSyncState(home: string): SyncProcessState | undefined {
  try {
    const state = readSyncState(home);
    const silenceMs = Date.now() - statSync(fleetPath(home, "liaison.json")).mtimeMs;
    return state && Math.abs(silenceMs) < SILENCE_MS_MAX && process.kill(state.pid, 0) ? state : undefined;
  } catch {
    return undefined; // The process is gone or its file is damaged. A new process rewrites the file.
  }
}

/** Starts the sync process if this machine has joined a fleet and none is running. */
export function ensureSyncRunning(home: string): void {
  if (!isJoined(home) || performance.now() - startedAt < RESTART_MS_MIN || runningSyncState(home)) return;
  startedAt = performance.now();
  // The process gets none of the user's secrets, and no variable that could make Node load other code.
  const kept = Object.entries(process.env).filter(([name]) =>
    /^(?:HOME|TPM2TOOLS_TCTI|NODE_EXTRA_CA_CERTS|SYSTEMROOT)$/i.test(name),
  );
  startDetached(SYNC_PROGRAM, [home], { cwd: home, env: Object.fromEntries(kept) }, "records");
}

/**
 * Waits until this machine has the fleet's current orders, the sync process reports that it cannot get them,
 * or 8 seconds pass. A valid lease is not enough, because orders may have been given since it was granted.
 */
export async function waitForFleetOrders(home: string): Promise<void> {
  for (
    const deadline = performance.now() + CONTACT_MS_MAX;
    isJoined(home) && performance.now() < deadline;
    await sleep(20)
  ) {
    const sync = runningSyncState(home);
    if (sync?.trouble || (sync?.isInTouch && isUpToDate(home))) return;
    ensureSyncRunning(home);
  }
}

/** Whether the lease is valid, and the text of every constitution that it names has arrived. */
function isUpToDate(home: string): boolean {
  try {
    const lease = readLease(home);
    return (
      lease !== undefined &&
      isLeaseValid(lease) &&
      lease.orders.every(
        ({ statement }) =>
          statement.act !== "constitution" ||
          !statement.hash ||
          existsSync(constitutionPath(home, statement.hash)),
      )
    );
  } catch {
    return false;
  }
}
