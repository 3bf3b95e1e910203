import { isContainer, JsonNumber, stringifyExact } from "../../base/exact-json.js";
import { TEXT_CHARACTERS_MAX } from "../../ledger/side-store.js";
import type { ArgumentCheck } from "../../policy/constitution/argument-schemas.js";
import type { Verdict } from "../../policy/constitution/verdict.js";
import type { Effects } from "../../policy/containment/declarations.js";
import type { Usage } from "../../sandbox/egress/routes/usage.js";
import type { Estimate } from "./budget.js";
import type { CallSource } from "./records.js";

export const HOST_NAME = /^[a-z][a-z0-9-]{0,31}$/;
const DEPTH_MAX = 48;
/** Each comparison of a number with millions of digits would keep the warden busy for seconds. */
const NUMBER_CHARACTERS_MAX = 4096;

export interface Proposal {
  readonly source: CallSource;
  /** Fits `TOOL_NAME`. */
  readonly tool: string;
  readonly server?: string | undefined;
  /** The program whose own tool this is, and that program's id for the call. */
  readonly host?: string | undefined;
  readonly hostCall?: string | undefined;
  /** Its host's adapter knows that this tool changes nothing. */
  readonly readsOnly?: boolean | undefined;
  readonly target?: string | undefined;
  readonly arguments: Readonly<Record<string, unknown>>;
  /** Nothing is kept of its arguments or its result, not even a hash against which to try a guess. */
  readonly isUnkept?: boolean | undefined;
  /** The agent's own words. They are kept with the arguments. */
  readonly reason?: string | undefined;
  readonly check?: ArgumentCheck | undefined;
  readonly effects?: Effects | undefined;
  /** Stands in for the tool policy's, where another part of the constitution decides. */
  readonly verdict?: Verdict | undefined;
  readonly model?: (Estimate & { readonly prompt: Buffer }) | undefined;
  /** Withdraws the call while it is held. */
  readonly signal?: AbortSignal | undefined;
  onHeld?(id: string): void;
}

export interface Outcome {
  /** It is `unknown` if nothing reported how the call ended, or whether it ran at all. */
  readonly status: "success" | "failure" | "cancelled" | "unknown";
  /** Sealed as it is, so it must hold nothing private. */
  readonly summary: string;
  /** Goes to the side store. */
  readonly result?: unknown;
  readonly usage?: Usage | undefined;
  /** Set if the agent is not given the result. */
  readonly withheld?: true;
}

/** The intent is durable. The caller acts, and must then call `finish`. */
export interface Permit {
  readonly id: string;
  finish(outcome: Outcome): Promise<void>;
}

export interface Refusal extends Pick<Verdict, "rule" | "reason" | "advice"> {
  readonly id: string;
}

/** Carries out a call whose result is not kept, and seals how it went. */
export async function finishUnkept<Result>(permit: Permit, call: () => Promise<Result>): Promise<Result> {
  try {
    const result = await call();
    await permit.finish({ status: "success", summary: "the tool answered" });
    return result;
  } catch (error) {
    await permit.finish({ status: "failure", summary: "the tool failed" });
    throw error;
  }
}

/** What the agent is told. */
export function explain({ rule, reason, advice }: Omit<Refusal, "id">): string {
  return `Lorica refused this call: ${reason} (rule: ${rule}).${advice ? ` What would be allowed: ${advice}` : ""}`;
}

export function isTooDeep(value: unknown, depth = 0): boolean {
  if (!isContainer(value)) return false;
  return depth >= DEPTH_MAX || Object.values(value).some((member) => isTooDeep(member, depth + 1));
}

function hasOverlongNumber(value: unknown): boolean {
  if (value instanceof JsonNumber) return value.text.length > NUMBER_CHARACTERS_MAX;
  return isContainer(value) && Object.values(value).some(hasOverlongNumber);
}

/** Checked before anything else walks the arguments. Those that no rule will read may have any length. */
export function sizeRefusal(args: Proposal["arguments"], areUnread: boolean): Verdict | undefined {
  if (
    !isTooDeep(args) &&
    !hasOverlongNumber(args) &&
    (areUnread || stringifyExact(args).length <= TEXT_CHARACTERS_MAX / 2)
  )
    return undefined;
  const advice = `keep them to ${TEXT_CHARACTERS_MAX / 2} characters of JSON, nested ${DEPTH_MAX} deep, and each number to ${NUMBER_CHARACTERS_MAX} characters`;
  return { decision: "deny", rule: "size", reason: "the arguments are too large", advice };
}
