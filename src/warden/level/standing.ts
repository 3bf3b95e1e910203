// An agent's level is the newest record of one domain of its chain. So it outlasts a restart, every change
// is sealed, and the chain is all that an operator and a warden need to share.

import type { CapsuleDraft, SealedCapsule } from "../../capsule/index.js";
import { type ClockSetting, clockSetting, jumpSince } from "../../clock.js";
import { type ContainmentPolicy, defaultConstitution, readKeptPolicy } from "../../constitution/index.js";
import {
  afterOrder,
  afterTime,
  type Finding,
  type Level,
  NORMAL,
  type Standing,
} from "../../containment/index.js";
import { errorCode, LoricaError } from "../../errors.js";
import { fieldsOf, type Operator, type Session } from "../../gate/index.js";
import type { AgentLedger } from "../../ledger/index.js";
import { LEVEL_NAMES, levelName } from "../../levels.js";
import type { Hold } from "../../orders/index.js";
import { entryOf, openings } from "../records.js";

export const CONTAINMENT_DOMAIN = "lorica.containment";
/** What would have happened, in a run that only reports. */
export const REPORT_DOMAIN = "lorica.containment.report";

export interface StandingEntry {
  readonly standing: Standing;
  readonly finding?: Finding | undefined;
}

/** Moves a standing's times along with the wall clock, so that setting it neither ends a freeze nor lifts a level. */
export function byPresentClock(standing: Standing & { readonly clock?: ClockSetting }): Standing {
  const jumpMs = jumpSince(standing.clock);
  const clock =
    jumpMs === 0 && standing.clock?.boot === clockSetting().boot ? standing.clock : clockSetting();
  const moved = {
    ...standing,
    sinceMs: standing.sinceMs + jumpMs,
    quietSinceMs: standing.quietSinceMs + jumpMs,
    clock,
  };
  return moved;
}

export function standingIn(record: SealedCapsule | undefined): Standing {
  if (!record) return byPresentClock(NORMAL);
  const standing = fieldsOf<StandingEntry>(record, CONTAINMENT_DOMAIN)?.standing;
  if (standing && LEVEL_NAMES[standing.level]) return byPresentClock(standing);
  throw new LoricaError(
    "LEDGER_VERSION",
    `record ${record.sequence} holds a level that this Lorica cannot read`,
    "upgrade Lorica",
  );
}

/** The level that is in force, where a fleet may hold the agent above its own. */
export function underHold(own: Standing, { level, cause }: Hold): Standing {
  return level > own.level ? { ...own, level, cause } : own;
}

export function standingRecord(
  session: Session,
  domain: string,
  entry: StandingEntry,
  source: string,
): CapsuleDraft {
  const { finding, standing } = entry;
  const { id, policy, confined } = session;
  const cause = finding ? `${finding.kind}: ${finding.detail}` : standing.cause;
  return {
    type: standing.level === 5 && domain === CONTAINMENT_DOMAIN ? "kill" : "system",
    domain,
    parent_id: id,
    trigger: { type: "system", source },
    context: { session_id: id, environment: { lorica: { version: 1, source, confined, policy, ...entry } } },
    authority: { type: "policy", policy_reference: `sha3_${policy}` },
    outcome: {
      status: finding ? "blocked" : "success",
      summary: `${cause}; ${domain === REPORT_DOMAIN ? "would be " : ""}${levelName(standing.level)}`,
    },
  };
}

/** The containment section that the agent last ran under, for a command that has no constitution. */
export async function lastTerms(ledger: AgentLedger, home: string): Promise<ContainmentPolicy> {
  for await (const record of openings(ledger)) {
    try {
      return readKeptPolicy(home, entryOf(record)?.policy ?? "").policy.containment;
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
    const entry: StandingEntry = { standing: afterOrder(before, level, cause, Date.now(), terms) };
    const act = { act: level === 0 ? "release" : "contain", level, from: before.level, reason };
    const draft = operator.record(act, `${levelName(level)}, ${cause}`, entry);
    return { ...draft, domain: CONTAINMENT_DOMAIN, type: level === 5 ? "kill" : "auth" };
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
