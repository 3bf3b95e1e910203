// The interface between the console's HTTP routes and its two data sources, and helpers that both use.
import { stringifyExact } from "../../base/exact-json.js";
import type { LedgerQuery } from "../../ledger/ledger.js";
import type { Level } from "../../policy/containment/levels.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import type { TextLookup } from "../../record/decode.js";
import type { ApprovalChoice } from "../../warden/gate/approvals.js";
import type { HeldCallDetails } from "../../warden/operator/held-call.js";
import type { ConsoleOverview } from "./api-types.js";

/** The most rows that a timeline lists. Browsers cannot lay out a much taller element. */
export const SEQUENCES_MAX = 300_000;
export const SHOWN_TEXT_CHARACTERS_MAX = 100_000;
const INDENTED_CHARACTERS_MAX = 10_000;

export type ChainQuery = Pick<
  LedgerQuery,
  "session" | "domain" | "type" | "status" | "parent" | "id" | "afterSequence" | "newestFirst"
>;

/** Read access to one agent's chain, on this machine or at an overseer. */
export interface ChainView extends TextLookup {
  records(query: ChainQuery, limit: number): Promise<SealedCapsule[]>;
  /**
   * Returns the sequence numbers of the matching records, oldest first. If there are too many, the newest are
   * kept.
   */
  sequences(query: ChainQuery): Promise<number[]>;
}

/** The agents that the console shows and controls: either this machine's or a fleet's. */
export interface ConsoleBackend {
  overview(): Promise<ConsoleOverview>;
  chain(agent: string): ChainView;
  /**
   * Approves or denies a held call, and resolves to the record in which the gate settled it. Approving a call
   * whose arguments are redacted or erased throws `CALL_UNSEEN`, unless `isUnseenAccepted` is set.
   */
  answerCall(
    agent: string,
    call: string,
    choice: ApprovalChoice,
    isUnseenAccepted: boolean,
  ): Promise<SealedCapsule>;
  /** Sets the agent's containment level; 0 releases it. Resolves to a message for the operator. */
  setLevel(agent: string, level: Level, reason: string): Promise<string>;
}

/**
 * Formats a value as indented JSON. A long one stays on one line, since indenting can make it fifty times
 * longer.
 */
export function formatJson(value: unknown): string | null {
  const compact = stringifyExact(value) ?? null;
  return compact && compact.length <= INDENTED_CHARACTERS_MAX ? stringifyExact(value, undefined, 2) : compact;
}

/**
 * Prepares a held call for the page. Arguments and effects that are too long are left out rather than
 * truncated, so that the operator never mistakes part of a call for all of it.
 */
export function toApproval(agent: string, call: HeldCallDetails): ConsoleOverview["approvals"][number] {
  const texts = { arguments: formatJson(call.arguments), effects: formatJson(call.effects) };
  const isTooLong = Object.values(texts).some((text) => text && text.length > SHOWN_TEXT_CHARACTERS_MAX);
  return { ...call, agent, ...(isTooLong ? { arguments: null, effects: null } : texts) };
}
