// Sets an agent's containment level by an operator's order, and confirms that its runs have applied it.
import { SYSTEM_CLOCK } from "../../base/clock.js";
import { LedgerFollower } from "../../ledger/follower.js";
import type { Level } from "../../policy/containment/levels.js";
import { type Hold, readFleetHold } from "../../policy/orders/holds.js";
import { decode } from "../../record/decode.js";
import { RUN_DOMAIN } from "../../record/envelope.js";
import { isRunning } from "../../sandbox/workspace/run-markers.js";
import { orderLevel } from "../level/state.js";
import type { OpenAgent } from "./open-agent.js";

const CONFIRM_TIMEOUT_MS = 5000;

/**
 * Seals the order and returns its sequence number. `fleetHold` is set if the fleet enforces a higher level.
 */
export async function setContainmentLevel(
  { home, name, ledger, operator }: OpenAgent,
  level: Level,
  reason: string,
): Promise<{ sequence: number; fleetHold: Hold | undefined }> {
  const { sequence } = await orderLevel(ledger, home, operator, level, reason);
  const hold = readFleetHold(home, name, false);
  return { sequence, fleetHold: hold.level > level ? hold : undefined };
}

/** Waits until the run records a level after the order, or ends. Returns false if it does neither in time. */
export async function waitUntilLevelApplied(
  { home, ledger }: OpenAgent,
  run: string,
  orderSequence: number,
): Promise<boolean> {
  const query = { session: run, domain: RUN_DOMAIN, afterSequence: orderSequence };
  const deadlineMs = SYSTEM_CLOCK.monotonic() + CONFIRM_TIMEOUT_MS;
  return new LedgerFollower(ledger, SYSTEM_CLOCK).until(async () => {
    for await (const { record } of ledger.read(query)) if (decode(record).kind === "run/level") return true;
    if (!isRunning(home, run)) return true;
    return SYSTEM_CLOCK.monotonic() < deadlineMs ? undefined : false;
  });
}
