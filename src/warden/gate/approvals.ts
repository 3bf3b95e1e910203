// Approval of held calls. A held call and its answer are both records, so the chain is the only channel
// between the gate and an operator. An answer counts only if this home's operator key signed it for exactly
// that call, so a sandboxed agent, which cannot read that key, can neither forge an approval nor reuse one.

import { type Clock, SYSTEM_CLOCK } from "../../base/clock.js";
import { clockJumpSince } from "../../base/clock-jumps.js";
import { LoricaError } from "../../base/errors.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { LedgerFollower } from "../../ledger/follower.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { ApprovalBinding } from "../../record/calls.js";
import { callName } from "../../record/calls.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type DecodedAs, decode, decodeAs } from "../../record/decode.js";
import { GATE_DOMAIN } from "../../record/envelope.js";
import type { SignedAct } from "../../record/events.js";
import { isSignedByOperator, type Operator, type OperatorAct } from "./operator.js";

/** How long `answerCall` waits for the gate to act on an answer. */
const CONFIRMATION_MS = 5000;
const GRANT_LIFE_MS = 60_000;

export type HeldCall = DecodedAs<"gate/held">;

/**
 * What an operator signs to answer a held call. It cannot be replayed, because it names one call, which is
 * settled once.
 */
export interface ApprovalStatement extends OperatorAct, ApprovalBinding {
  act: "approve" | "deny";
  /** With `run`, the answer also covers the run's later calls of the same tool or to the same host. */
  scope: "call" | "run";
  note: string;
  expires_ms: number;
}

export type ApprovalChoice = Pick<ApprovalStatement, "act" | "scope" | "note">;

/** An operator's answer whose signature has been verified. */
export interface OperatorAnswer {
  readonly grant: SignedAct["statement"];
  /** The id of the record that holds it. */
  readonly record: string;
}

/**
 * The fields that tie an answer to one call: its run, id, name, the hash of its arguments, and the policy.
 */
export function approvalBinding(held: HeldCall): ApprovalBinding {
  const { run = "", record, text, policy = "" } = held;
  return { run, call: record.id, subject: callName(held), arguments: text, policy };
}

/** True if the time for an answer has passed. Changing the system clock neither shortens nor lengthens it. */
export function hasExpired(held: HeldCall, clock: Clock = SYSTEM_CLOCK): boolean {
  return timeLeftMs(held, clock) <= 0;
}

function timeLeftMs(held: HeldCall, clock: Clock): number {
  return held.expiresMs + clockJumpSince(held.clock) - clock.now();
}

/** Returns the calls of a live run that are still waiting for an answer, oldest first. */
export async function listHeldCalls(ledger: AgentLedger, run: string): Promise<HeldCall[]> {
  const waiting: HeldCall[] = [];
  for await (const { record } of ledger.read({ session: run, type: "auth" })) {
    const held = decodeAs(record, "gate/held");
    if (held && !hasExpired(held) && !(await ledger.newest({ parent: record.id, domain: GATE_DOMAIN })))
      waiting.push(held);
  }
  return waiting;
}

/** Seals an operator's answer. Resolves to the record with which the gate then settled the call. */
export async function answerCall(
  ledger: AgentLedger,
  operator: Operator,
  held: HeldCall,
  choice: ApprovalChoice,
): Promise<SealedCapsule> {
  const grant: ApprovalStatement = {
    ...choice,
    ...approvalBinding(held),
    expires_ms: Date.now() + GRANT_LIFE_MS,
  };
  const summary = `${choice.act === "approve" ? "approved" : "denied"} ${grant.subject}${choice.scope === "run" ? " for the run" : ""}`;
  await ledger.append({ ...operator.record(grant, summary), parent_id: held.record.id });
  const follower = new LedgerFollower(ledger, SYSTEM_CLOCK);
  const deadlineMs = performance.now() + CONFIRMATION_MS;
  const { settled } = await follower.until(async () => {
    const settled = await ledger.newest({ parent: held.record.id, domain: GATE_DOMAIN });
    const leftMs = deadlineMs - performance.now();
    follower.pollWithin(leftMs);
    return settled || leftMs <= 0 ? { settled } : undefined;
  });
  if (settled) return settled;
  const hint = `if its run is suspended, resume it within ${GRANT_LIFE_MS / 1000} seconds`;
  throw new LoricaError("ANSWER_UNHEARD", "the answer is sealed, but the run has not acted on it yet", hint);
}

interface AnswerSource {
  readonly home: string;
  readonly ledger: Ledger;
  readonly follower: Pick<LedgerFollower, "until" | "wake" | "pollWithin">;
  readonly clock: Clock;
}

/**
 * Waits for the first unexpired answer that this home's operator key signed for exactly this call. Resolves
 * to undefined once `isOver` is true. That is checked at each wake-up, when the call expires and when
 * `signal` aborts.
 */
export async function awaitAnswer(
  { home, ledger, follower, clock }: AnswerSource,
  held: HeldCall,
  isOver: () => boolean,
  signal: AbortSignal | undefined,
): Promise<OperatorAnswer | undefined> {
  let seen = held.record.sequence;
  const check = async (): Promise<{ answer?: OperatorAnswer } | undefined> => {
    follower.pollWithin(timeLeftMs(held, clock));
    if (isOver()) return {};
    for await (const { record } of ledger.read({ parent: held.record.id, afterSequence: seen })) {
      seen = record.sequence;
      const answer = verifyOperatorAnswer(record, home, held);
      if (answer && clock.now() < (answer.grant.expires_ms ?? 0)) return { answer };
    }
    return undefined;
  };
  const wake = (): void => follower.wake();
  signal?.addEventListener("abort", wake);
  const { answer } = await follower.until(check).finally(() => signal?.removeEventListener("abort", wake));
  return answer;
}

/**
 * Returns the answer in `record`, if this home's operator signed it for this call. Does not check its expiry.
 */
export function verifyOperatorAnswer(
  record: SealedCapsule,
  home: string,
  held: HeldCall,
): OperatorAnswer | undefined {
  const signed = decode(record).act;
  if (!signed || !isSignedByOperator(home, signed)) return undefined;
  return isBoundTo(held, signed.statement) ? { grant: signed.statement, record: record.id } : undefined;
}

export function isBoundTo(held: HeldCall, answer: Readonly<Record<string, unknown>>): boolean {
  return Object.entries(approvalBinding(held)).every(([name, value]) => answer[name] === value);
}
