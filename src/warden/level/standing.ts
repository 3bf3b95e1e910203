// An agent's level is the newest record of one domain of its chain. So it outlasts a restart, every change
// is sealed, and the chain is all that an operator and a warden need to share.

import { clockSetting, jumpSince } from "../../base/clock.js";
import { errorCode, LoricaError } from "../../base/errors.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { openings } from "../../ledger/runs.js";
import type { ContainmentPolicy } from "../../policy/constitution/model.js";
import { defaultConstitution } from "../../policy/constitution/settings.js";
import { readKeptPolicy } from "../../policy/constitution/store.js";
import {
  afterOrder,
  afterTime,
  type Level,
  NORMAL,
  type Standing,
} from "../../policy/containment/standing.js";
import type { Hold } from "../../policy/orders/holds.js";
import type { CapsuleDraft, SealedCapsule } from "../../record/capsule/model.js";
import { requireAs } from "../../record/decode.js";
import { byPolicy, encode } from "../../record/encode.js";
import type { Source } from "../../record/envelope.js";
import { CONTAINMENT_DOMAIN, type Session } from "../../record/envelope.js";
import type { Event } from "../../record/events.js";
import { levelName } from "../../record/events.js";
import type { Operator } from "../gate/operator.js";

export type StandingEvent = Event<"containment" | "containment.report">;

/** Moves a standing's times along with the wall clock, so that setting it neither ends a freeze nor lifts a level. */
export function byPresentClock(standing: Standing): Standing {
  const jumpMs = jumpSince(standing.clock);
  const clock =
    jumpMs === 0 && standing.clock?.boot === clockSetting().boot ? standing.clock : clockSetting();
  return {
    ...standing,
    sinceMs: standing.sinceMs + jumpMs,
    quietSinceMs: standing.quietSinceMs + jumpMs,
    clock,
  };
}

export function standingIn(record: SealedCapsule | undefined): Standing {
  return byPresentClock(record ? requireAs(record, "containment").standing : NORMAL);
}

/** The level that is in force, where a fleet may hold the agent above its own. */
export function underHold(own: Standing, { level, cause }: Hold): Standing {
  return level > own.level ? { ...own, level, cause } : own;
}

export function standingRecord(run: Session, event: StandingEvent, source: Source): CapsuleDraft {
  const { finding, standing } = event;
  const isEnforced = event.kind === "containment";
  const cause = finding ? `${finding.kind}: ${finding.detail}` : standing.cause;
  return encode(
    event,
    { source, run },
    {
      type: standing.level === 5 && isEnforced ? "kill" : "system",
      parent_id: run.id,
      authority: byPolicy(run),
      outcome: {
        status: finding ? "blocked" : "success",
        summary: `${cause}; ${isEnforced ? "" : "would be "}${levelName(standing.level)}`,
      },
    },
  );
}

/** The containment section that the agent last ran under, for a command that has no constitution. */
export async function lastTerms(ledger: AgentLedger, home: string): Promise<ContainmentPolicy> {
  for await (const { policy = "" } of openings(ledger)) {
    try {
      return readKeptPolicy(home, policy).policy.containment;
    } catch (error) {
      if (errorCode(error) !== "POLICY_UNKNOWN") throw error;
    }
  }
  return defaultConstitution().containment;
}

/** Seals an operator's order. Level 0 is a release. It is void if the level has moved since the `seen` records that they knew of. */
export async function orderLevel(
  ledger: AgentLedger,
  home: string,
  operator: Operator,
  level: Level,
  reason: string,
  seen: number = Number.POSITIVE_INFINITY,
): Promise<SealedCapsule> {
  const terms = await lastTerms(ledger, home);
  const cause = `${level === 0 ? "released" : "ordered"} by ${operator.who}${reason && `: ${reason}`}`;
  const sealed = await ledger.amend(CONTAINMENT_DOMAIN, (newest) => {
    if (newest && newest.sequence >= seen) return undefined;
    const before = afterTime(standingIn(newest), Date.now(), terms);
    if (before.final) throw finallyTerminated(before);
    const standing = afterOrder(before, level, cause, Date.now(), terms);
    const act = { act: level === 0 ? "release" : "contain", level, from: before.level, reason };
    const draft = operator.record(act, `${levelName(level)}, ${cause}`, { kind: "containment", standing });
    return { ...draft, type: level === 5 ? "kill" : "auth" };
  });
  return sealed as SealedCapsule;
}

export function finallyTerminated({ cause }: Standing): LoricaError {
  return new LoricaError(
    "AGENT_CONTAINED",
    `this agent was terminated for good (${cause})`,
    "its constitution says `after_termination: never`; its evidence is kept, and --agent names a new one",
  );
}
