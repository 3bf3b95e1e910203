// A fleet's hold lies over an agent's own level, and leaves that as it is. So no local command lifts it, and
// lifting it frees no agent that had earned its level.

import { errorMessage } from "../../base/errors.js";
import type { Level } from "../containment/standing.js";
import { isInForce, isJoined, type KeptLease, readLease } from "./folder.js";
import { targetsOf, wardenOf } from "./names.js";
import { type Order, ordersFor } from "./orders.js";

export interface Hold {
  readonly level: Level;
  readonly cause: string;
  /** What lifts it. */
  readonly cure: string;
}

export const NO_HOLD: Hold = { level: 0, cause: "the overseer's lease is in force", cure: "" };
const UNLEASED: Hold = {
  level: 4,
  cause: "the constitution requires an overseer's lease, and there is none",
  cure: "it is lifted once an overseer answers; see lorica fleet sync",
};

/** Orders outlast the lease that brought them: cutting a machine off must not set its agents free. */
export function holdOn(home: string, agent: string, requiresLease: boolean): Hold {
  let lease: KeptLease | undefined;
  try {
    lease = isJoined(home) ? readLease(home) : undefined;
  } catch (error) {
    return { ...UNLEASED, cause: errorMessage(error) };
  }
  const [highest] = ordersFor(lease?.orders ?? [], "hold", targetsOf(lease?.warden ?? "", agent)).sort(
    (a, b) => b.statement.level - a.statement.level || b.serial - a.serial,
  );
  const ordered = highest ? holdIn(highest) : NO_HOLD;
  return requiresLease && ordered.level < 4 && !(lease && isInForce(lease)) ? UNLEASED : ordered;
}

/** Whether one of these holds accounts for the level that a machine reports of the agent with this chain. */
export function isHeldAt(holds: readonly Order<"hold">[], chain: string, level: number): boolean {
  const targets = [chain, ...targetsOf(wardenOf(chain))];
  return ordersFor(holds, "hold", targets).some(({ statement }) => statement.level === level);
}

function holdIn({ statement }: Order<"hold">): Hold {
  const { level, who, reason, target } = statement;
  return {
    level,
    cause: `${level === 0 ? "released" : "held"} by ${who}${reason && `: ${reason}`}`,
    cure: `an operator lifts it with: lorica fleet release ${target === "*" ? "--all" : target}`,
  };
}
