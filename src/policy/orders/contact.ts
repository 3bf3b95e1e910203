import { existsSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { builtFile } from "../../base/installation.js";
import { startDetached } from "../../base/uploader.js";
import {
  constitutionPath,
  fleetPath,
  isInForce,
  isJoined,
  type LiaisonState,
  readLease,
  readLiaisonState,
} from "./folder.js";

const LIAISON = builtFile("fleet/sync/main.js");
const SILENCE_MS_MAX = 10_000;
const START_MS = 3000;
const CONTACT_MS_MAX = 8000;

let startedAt = Number.NEGATIVE_INFINITY;

/** The state of the liaison, if one is at work. */
export function livingLiaison(home: string): LiaisonState | undefined {
  try {
    const state = readLiaisonState(home);
    const silenceMs = Date.now() - statSync(fleetPath(home, "liaison.json")).mtimeMs;
    return state && Math.abs(silenceMs) < SILENCE_MS_MAX && process.kill(state.pid, 0) ? state : undefined;
  } catch {
    return undefined; // A new one writes the file anew.
  }
}

/** On a machine that has joined a fleet, starts the liaison unless it is at work. */
export function summonLiaison(home: string): void {
  if (!isJoined(home) || performance.now() - startedAt < START_MS || livingLiaison(home)) return;
  startedAt = performance.now();
  // No secret of the user's, and nothing by which Node would load other code.
  const kept = Object.entries(process.env).filter(([name]) =>
    /^(?:HOME|TPM2TOOLS_TCTI|NODE_EXTRA_CA_CERTS|SYSTEMROOT)$/i.test(name),
  );
  startDetached(LIAISON, [home], { cwd: home, env: Object.fromEntries(kept) }, "records");
}

/** Resolves once this machine knows the fleet's orders, or knows that it cannot. A lease alone may predate them. */
export async function hearFromFleet(home: string): Promise<void> {
  for (
    const deadline = performance.now() + CONTACT_MS_MAX;
    isJoined(home) && performance.now() < deadline;
    await sleep(20)
  ) {
    const liaison = livingLiaison(home);
    if (liaison?.trouble || (liaison?.isInTouch && isUpToDate(home))) return;
    summonLiaison(home);
  }
}

function isUpToDate(home: string): boolean {
  try {
    const lease = readLease(home);
    return (
      lease !== undefined &&
      isInForce(lease) &&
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
