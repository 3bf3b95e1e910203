// What callers pass to the gate and get back from it, and the limits on the size of a call.
import {
  isContainer,
  isNestedBeyond,
  JsonNumber,
  stringifyExact,
  withSortedKeys,
} from "../../base/exact-json.js";
import { normalizeNumbers } from "../../base/exact-number.js";
import { STORED_TEXT_CHARACTERS_MAX } from "../../ledger/side-store.js";
import type { DeclaredEffects } from "../../policy/containment/declarations.js";
import type { ArgumentCheck } from "../../policy/tools/argument-schemas.js";
import type { Verdict } from "../../policy/tools/verdict.js";
import type { Usage } from "../../record/events.js";
import type { UsageEstimate } from "./budget.js";
import type { CallSource } from "./records.js";

export const HOST_NAME = /^[a-z][a-z0-9-]{0,31}$/;
const DEPTH_MAX = 48;
/** Without this limit, comparing a number with millions of digits would block the warden for seconds. */
const NUMBER_CHARACTERS_MAX = 4096;

/** A tool call, model call or connection that needs the gate's verdict. */
export interface Proposal {
  readonly source: CallSource;
  /** Must match `TOOL_NAME`. */
  readonly tool: string;
  readonly server?: string | undefined;
  /** The agent program that this tool is built into, and that program's id for the call. */
  readonly host?: string | undefined;
  readonly hostCall?: string | undefined;
  /** True if the host's adapter knows that this tool changes nothing. */
  readonly isReadOnly?: boolean | undefined;
  /** True if the tool passes even when `tools.allow` lists only others. */
  readonly isAllowedByDefault?: boolean | undefined;
  /** True if the agent will declare the call's effects later. Until then, no rule about effects can refuse it. */
  readonly awaitsEffects?: boolean | undefined;
  /** True if the call replaces one that was already counted against the budgets. */
  readonly isCounted?: boolean | undefined;
  readonly target?: string | undefined;
  readonly arguments: Readonly<Record<string, unknown>>;
  /**
   * If true, its arguments and result are not stored, not even as a hash against which a guess could be
   * tested.
   */
  readonly isUnkept?: boolean | undefined;
  /** The agent's stated reason. It is stored and erased with the arguments. */
  readonly reason?: string | undefined;
  readonly check?: ArgumentCheck | undefined;
  readonly effects?: DeclaredEffects | undefined;
  /**
   * Replaces the tool policy's verdict, for a call that something else decides, such as the network rules.
   */
  readonly verdict?: Verdict | undefined;
  readonly model?: (UsageEstimate & { readonly prompt: Buffer }) | undefined;
  /** Aborting it withdraws the call while it is held. */
  readonly signal?: AbortSignal | undefined;
  onHeld?(id: string): void;
}

export interface GateOutcome {
  /** It is `unknown` if nothing reported how the call ended, or whether it ran at all. */
  readonly status: "success" | "failure" | "cancelled" | "unknown";
  /** Goes into the permanent ledger unredacted, so it must contain nothing private. */
  readonly summary: string;
  /** Goes to the side store. */
  readonly result?: unknown;
  readonly usage?: Usage | undefined;
  /** Set if the agent is not given the result. */
  readonly withheld?: true;
  /** Who reports the outcome, if not the one who proposed the call. */
  readonly source?: CallSource;
  /** Set if the host's hooks should have reported the call, and did not. */
  readonly unreported?: true | undefined;
}

/**
 * Permission to act, given once the call's intent is durable. After acting, the caller must call `finish`.
 */
export interface Permit {
  readonly id: string;
  finish(outcome: GateOutcome): Promise<void>;
}

export interface AdmittedCall extends Permit {
  /**
   * True if this permit also covers `again`, a second account of the same call. That account is judged as if
   * it had come first. An operator's approval carries over only if it `isUnchanged` from what the operator saw.
   */
  covers(again: Proposal, isUnchanged: boolean): boolean;
  /** Seals an account that this permit covers, if it has other arguments or effects, or states a reason. */
  addAccount(again: Proposal): Promise<void>;
}

export interface GateRefusal extends Pick<Verdict, "rule" | "reason" | "advice"> {
  readonly id: string;
}

/** Runs a permitted call, and seals whether it succeeded without storing its result. */
export async function runWithoutStoringResult<Result>(
  permit: Permit,
  call: () => Promise<Result>,
): Promise<Result> {
  try {
    const result = await call();
    await permit.finish({ status: "success", summary: "the tool answered" });
    return result;
  } catch (error) {
    await permit.finish({ status: "failure", summary: "the tool failed" });
    throw error;
  }
}

/** Returns the text that tells the agent why its call was refused. */
export function explainGateRefusal({ rule, reason, advice }: Omit<GateRefusal, "id">): string {
  return `Lorica refused this call: ${reason} (rule: ${rule}).${advice ? ` What would be allowed: ${advice}` : ""}`;
}

export function isTooDeep(value: unknown, depth = 0): boolean {
  return isNestedBeyond(value, DEPTH_MAX - depth);
}

function hasOverlongNumber(value: unknown): boolean {
  if (value instanceof JsonNumber) return value.text.length > NUMBER_CHARACTERS_MAX;
  return isContainer(value) && Object.values(value).some(hasOverlongNumber);
}

/**
 * Returns a denial if the arguments are too large. Call it before anything else walks them. With `areUnread`,
 * no rule will read them, so their total length is not limited.
 */
export function sizeRefusal(args: Proposal["arguments"], areUnread: boolean): Verdict | undefined {
  if (
    !isTooDeep(args) &&
    !hasOverlongNumber(args) &&
    (areUnread || stringifyExact(args).length <= STORED_TEXT_CHARACTERS_MAX / 2)
  )
    return undefined;
  const advice = `keep them to ${STORED_TEXT_CHARACTERS_MAX / 2} characters of JSON, nested ${DEPTH_MAX} deep, and each number to ${NUMBER_CHARACTERS_MAX} characters`;
  return { decision: "deny", rule: "size", reason: "the arguments are too large", advice };
}

/**
 * Returns text that is equal for equal calls, whatever the order of their keys. The stated `_reason` is
 * ignored.
 */
export function callKey(tool: string, { _reason, ...args }: Record<string, unknown>): string {
  return stringifyExact([tool, normalizeNumbers(args)], withSortedKeys);
}
