import { stringifyExact } from "../../base/exact-json.js";
import type { LedgerQuery } from "../../ledger/ledger.js";
import type { Level } from "../../policy/containment/standing.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import type { TextLookup } from "../../record/decode.js";
import type { Choice } from "../../warden/gate/approvals.js";
import type { Waiting } from "../../warden/operator/waiting.js";
import type { Overview } from "./model.js";

/** The most rows that a timeline lists. A browser lays out nothing much taller. */
export const SEQUENCES_MAX = 300_000;
export const TEXT_CHARACTERS_MAX = 100_000;
const INDENTED_CHARACTERS_MAX = 10_000;

export type Query = Pick<
  LedgerQuery,
  "session" | "domain" | "type" | "status" | "parent" | "id" | "afterSequence" | "newestFirst"
>;

/** One agent's chain, here or at an overseer. */
export interface ChainView extends TextLookup {
  records(query: Query, limit: number): Promise<SealedCapsule[]>;
  /** Of the newest records that fit, oldest first. */
  sequences(query: Query): Promise<number[]>;
}

/** What the console shows and steers: this machine's agents, or a fleet's. */
export interface Desk {
  overview(): Promise<Overview>;
  chainOf(agent: string): ChainView;
  /** Resolves to the record with which the gate settled the call. */
  answer(agent: string, call: string, choice: Choice, isUnseenAccepted: boolean): Promise<SealedCapsule>;
  /** Level 0 is a release. Resolves to what came of it, in words. */
  contain(agent: string, level: Level, reason: string): Promise<string>;
}

/** Indenting can make a nested value fifty times as long, so a long one stays on one line. */
export function asText(value: unknown): string | null {
  const compact = stringifyExact(value) ?? null;
  return compact && compact.length <= INDENTED_CHARACTERS_MAX ? stringifyExact(value, undefined, 2) : compact;
}

export function approvalOf(agent: string, call: Waiting): Overview["approvals"][number] {
  const texts = { arguments: asText(call.arguments), effects: asText(call.effects) };
  const isTooLong = Object.values(texts).some((text) => text && text.length > TEXT_CHARACTERS_MAX);
  return { ...call, agent, ...(isTooLong ? { arguments: null, effects: null } : texts) };
}
