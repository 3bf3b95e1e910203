// An agent's level is stored as the newest containment record in its chain. So it survives a restart, every
// change is sealed, and operators and wardens need to share nothing but the chain.

import { clockJumpSince, clockSetting } from "../../base/clock-jumps.js";
import { errorCode, LoricaError } from "../../base/errors.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { readRunOpenings } from "../../ledger/runs.js";
import type { ContainmentPolicy } from "../../policy/constitution/model.js";
import { defaultConstitution } from "../../policy/constitution/settings.js";
import { readStoredPolicy } from "../../policy/constitution/store.js";
import {
  afterOrder,
  afterTime,
  type ContainmentState,
  INITIAL_CONTAINMENT_STATE,
  type Level,
} from "../../policy/containment/levels.js";
import type { Hold } from "../../policy/orders/holds.js";
import type { CapsuleDraft, SealedCapsule } from "../../record/capsule/model.js";
import { requireAs } from "../../record/decode.js";
import { byPolicy, encode } from "../../record/encode.js";
import type { RecordSource } from "../../record/envelope.js";
import { CONTAINMENT_DOMAIN, type RunIdentity } from "../../record/envelope.js";
import type { Event } from "../../record/events.js";
import { levelName } from "../../record/events.js";
import type { Operator } from "../gate/operator.js";

export type ContainmentEvent = Event<"containment" | "containment.report">;

/**
 * Shifts a state's times by any jump of the wall clock, so that setting the clock neither ends a freeze nor
 * lowers a level.
 */
export function adjustForClockJump(state: ContainmentState): ContainmentState {
  const jumpMs = clockJumpSince(state.clock);
  const clock = jumpMs === 0 && state.clock?.boot === clockSetting().boot ? state.clock : clockSetting();
  return {
    ...state,
    sinceMs: state.sinceMs + jumpMs,
    quietSinceMs: state.quietSinceMs + jumpMs,
    clock,
  };
}

/** Reads the state from a containment record. With no record, the agent is at L0. */
export function readContainmentState(record: SealedCapsule | undefined): ContainmentState {
  return adjustForClockJump(record ? requireAs(record, "containment").standing : INITIAL_CONTAINMENT_STATE);
}

/** Returns the state in force: the agent's own, or the fleet's hold if that is higher. */
export function applyHold(own: ContainmentState, { level, cause }: Hold): ContainmentState {
  return level > own.level ? { ...own, level, cause } : own;
}

export function buildContainmentRecord(
  run: RunIdentity,
  event: ContainmentEvent,
  source: RecordSource,
): CapsuleDraft {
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

/** Finds the containment policy of the agent's latest run, for commands that load no constitution. */
export async function readLastContainmentPolicy(
  ledger: AgentLedger,
  home: string,
): Promise<ContainmentPolicy> {
  for await (const { policy = "" } of readRunOpenings(ledger)) {
    try {
      return readStoredPolicy(home, policy).policy.containment;
    } catch (error) {
      if (errorCode(error) !== "POLICY_UNKNOWN") throw error;
    }
  }
  return defaultConstitution().containment;
}

/**
 * Seals an operator's order, where level 0 is a release. `seen` is the number of records that the operator
 * knew of. If the state has changed since then, nothing is sealed and the newer record is returned.
 */
export async function orderLevel(
  ledger: AgentLedger,
  home: string,
  operator: Operator,
  level: Level,
  reason: string,
  seen: number = Number.POSITIVE_INFINITY,
): Promise<SealedCapsule> {
  const policy = await readLastContainmentPolicy(ledger, home);
  const cause = `${level === 0 ? "released" : "ordered"} by ${operator.who}${reason && `: ${reason}`}`;
  const sealed = await ledger.appendAfterNewest(CONTAINMENT_DOMAIN, (newest) => {
    if (newest && newest.sequence >= seen) return undefined;
    const before = afterTime(readContainmentState(newest), Date.now(), policy);
    if (before.final) throw permanentTerminationError(before);
    const standing = afterOrder(before, level, cause, Date.now(), policy);
    const act = { act: level === 0 ? "release" : "contain", level, from: before.level, reason };
    const draft = operator.record(act, `${levelName(level)}, ${cause}`, { kind: "containment", standing });
    return { ...draft, type: level === 5 ? "kill" : "auth" };
  });
  return sealed as SealedCapsule;
}

export function permanentTerminationError({ cause }: ContainmentState): LoricaError {
  return new LoricaError(
    "AGENT_CONTAINED",
    `this agent was permanently terminated (${cause})`,
    "its constitution says `after_termination: never`; its records are kept, and you can start a new agent with --agent",
  );
}
