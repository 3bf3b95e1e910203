import { setTimeout as sleep } from "node:timers/promises";
import { tryLock } from "../../ledger/sqlite.js";

const TRY_EVERY_MS = 5;

/** Waits for the lock, and resolves to the function that frees it. */
export async function waitForLock(path: string): Promise<() => void> {
  for (;;) {
    const release = tryLock(path);
    if (release) return release;
    await sleep(TRY_EVERY_MS);
  }
}
