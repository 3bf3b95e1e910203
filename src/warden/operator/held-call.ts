// Describes a held call for the operator who must approve or deny it.
import { LoricaError } from "../../base/errors.js";
import { parseExact } from "../../base/exact-json.js";
import { decodeAs } from "../../record/decode.js";
import type { HeldCall } from "../gate/approvals.js";
import { isTooDeep } from "../gate/proposal.js";
import type { OpenAgent } from "./open-agent.js";

export interface HeldCallDetails {
  readonly id: string;
  readonly run: string;
  /** `claim` if the agent will make the call itself, and `gateway` or `proxy` if the warden will. */
  readonly source: string;
  readonly tool: string;
  readonly target: string | undefined;
  readonly rule: string;
  readonly reason: string;
  readonly expires: string;
  readonly redacted: boolean;
  /** Undefined once erased. */
  readonly arguments?: unknown;
  readonly effects?: unknown;
}

/** Reads a call's arguments and declared effects from the side store. Returns `{}` if they were erased. */
export async function readStoredProposal(
  { texts }: OpenAgent,
  hash: string,
): Promise<{ arguments?: Record<string, unknown>; effects?: Record<string, unknown[]> }> {
  const { reason: _, ...proposal } = parseExact((await texts.text(hash)) ?? "{}");
  return proposal;
}

export async function readHeldCallDetails({ texts }: OpenAgent, held: HeldCall): Promise<HeldCallDetails> {
  return toHeldCallDetails(held, await texts.text(held.text));
}

/**
 * `kept` is the call's text from the side store. The caller must have checked it against the record's hash.
 */
export function toHeldCallDetails(held: HeldCall, kept: string | undefined): HeldCallDetails {
  const { record, run = "", source, tool, target, rule, redacted } = held;
  const parsed = parseExact(kept ?? "{}");
  const proposal = isTooDeep(parsed, -2) ? {} : Object(parsed);
  return {
    id: record.id,
    run,
    source,
    redacted,
    tool,
    target,
    rule,
    reason: decodeAs(record, "gate/held", kept)?.freeText?.reason ?? "",
    expires: new Date(held.expiresMs).toISOString(),
    arguments: proposal.arguments,
    effects: proposal.effects,
  };
}

/**
 * Throws unless the operator can see the whole call. An agent could hide a command from its approver by
 * making it look like a secret, which would then be redacted.
 */
export function requireFullyVisible({ redacted, arguments: args }: HeldCallDetails): void {
  if (redacted || args === undefined)
    throw new LoricaError(
      "CALL_UNSEEN",
      "part of this call is redacted or erased, and could be anything",
      "to approve it anyway, add --unseen",
    );
}
