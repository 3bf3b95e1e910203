// A hold is a minimum containment level that a fleet imposes on an agent. It is separate from the agent's own
// level, so no local command lifts it, and lifting it does not lower a level that the agent's own findings
// caused.

import { errorMessage } from "../../base/errors.js";
import type { Level } from "../containment/levels.js";
import { isJoined, isLeaseValid, readLease, type StoredLease } from "./fleet-files.js";
import { targetsOf, wardenOf } from "./names.js";
import { type Order, ordersFor } from "./orders.js";

export interface Hold {
  readonly level: Level;
  readonly cause: string;
  /** Tells the user how the hold is lifted. */
  readonly remedy: string;
}

export const NO_HOLD: Hold = { level: 0, cause: "the overseer's lease is in force", remedy: "" };
const NO_LEASE_HOLD: Hold = {
  level: 4,
  cause: "the constitution requires an overseer's lease, and there is none",
  remedy: "it is lifted once an overseer answers; see lorica fleet sync",
};

/**
 * The highest hold on an agent. Orders stay in force after their lease expires, so that disconnecting a
 * machine does not release its agents. If the stored lease cannot be read, the agent is frozen.
 */
export function readFleetHold(home: string, agent: string, requiresLease: boolean): Hold {
  let lease: StoredLease | undefined;
  try {
    lease = isJoined(home) ? readLease(home) : undefined;
  } catch (error) {
    return { ...NO_LEASE_HOLD, cause: errorMessage(error) };
  }
  const [highest] = ordersFor(lease?.orders ?? [], "hold", targetsOf(lease?.warden ?? "", agent)).sort(
    (a, b) => b.statement.level - a.statement.level || b.serial - a.serial,
  );
  const ordered = highest ? toHold(highest) : NO_HOLD;
  return requiresLease && ordered.level < 4 && !(lease && isLeaseValid(lease)) ? NO_LEASE_HOLD : ordered;
}

/** Whether one of these holds explains the level that a machine reports for the agent with this chain. */
export function isHeldAt(holds: readonly Order<"hold">[], chain: string, level: number): boolean {
  const targets = [chain, ...targetsOf(wardenOf(chain))];
  return ordersFor(holds, "hold", targets).some(({ statement }) => statement.level === level);
}

function toHold({ statement }: Order<"hold">): Hold {
  const { level, who, reason, target } = statement;
  return {
    level,
    cause: `${level === 0 ? "released" : "held"} by ${who}${reason && `: ${reason}`}`,
    remedy: `an operator lifts it with: lorica fleet release ${target === "*" ? "--all" : target}`,
  };
}
