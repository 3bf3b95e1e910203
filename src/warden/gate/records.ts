// Builds the records of a gated call: one for each verdict, and one for its outcome.

import type { Verdict } from "../../policy/tools/verdict.js";
import { callName, type VerdictKind } from "../../record/calls.js";
import type { CapsuleDraft, SealedCapsule } from "../../record/capsule/model.js";
import { byPolicy, type CapsuleSections, encode } from "../../record/encode.js";
import type { RunIdentity } from "../../record/envelope.js";
import type { Event, Fields, KindIn } from "../../record/events.js";

/** Who reports a call: the gateway or the proxy, which make the call themselves, or the agent (`claim`). */
export type CallSource = "gateway" | "proxy" | "claim";

/** The fields that all records of one call share. */
export interface CallFacts
  extends Omit<Fields<"gate/outcome">, "text" | "usage" | "used" | "withheld" | "unreported"> {
  readonly source: CallSource;
}

/** A verdict, with what the gate adds to it about approval. */
export interface GateVerdict extends Verdict {
  /** True for a denial that does not count against the agent, because no operator answered. */
  readonly excused?: boolean;
  /** The operator who decided, and the id of the record of their answer. */
  readonly answer?: { readonly who: string; readonly record: string };
}

export function verdictRecord(
  session: RunIdentity,
  event: Event<VerdictKind> & CallFacts,
  { reason, answer }: GateVerdict,
  ids: Pick<CapsuleDraft, "id" | "parent_id">,
): CapsuleDraft {
  const isHeld = event.kind === "gate/held";
  return callRecord(session, event, {
    ...ids,
    reasoning: { model: event.model ?? null, prompt_hash: event.model === undefined ? null : event.text },
    authority: {
      ...byPolicy(session),
      type: isHeld ? "escalated" : answer && event.kind === "gate/intent" ? "human_approved" : "policy",
      approver: answer?.who ?? null,
      chain: answer ? [{ grant: `capsule://${answer.record}` }] : [],
      escalation_reason: isHeld ? event.rule : null,
    },
    execution: { tool_calls: [{ tool: event.tool }] },
    outcome: { status: event.kind === "gate/refusal" ? "blocked" : "pending", summary: reason },
  });
}

export function outcomeRecord(
  session: RunIdentity,
  event: Event<"gate/outcome"> & CallFacts,
  intent: SealedCapsule | undefined,
  { status, summary, durationMs }: { status: string; summary: string; durationMs: number },
): CapsuleDraft {
  const duration_ms = Math.round(durationMs);
  const { usage } = event;
  const remarks = `${event.withheld ? "; its result was withheld" : ""}${event.unreported ? "; no hook reported this call" : ""}${intent ? "" : ", of a call that the gate never saw"}`;
  return callRecord(session, event, {
    parent_id: intent?.id ?? session.id,
    reasoning: { model: event.model ?? null, prompt_hash: intent?.reasoning.prompt_hash ?? null },
    authority: intent?.authority ?? { type: "autonomous" },
    execution: {
      duration_ms,
      tool_calls: [{ tool: event.tool, success: status === "success", duration_ms }],
      resources_used: usage ? { tokens_in: usage.input, tokens_out: usage.output } : {},
    },
    outcome: { status, summary: summary + remarks },
  });
}

function callRecord(
  run: RunIdentity,
  event: Event<KindIn<"gate">> & CallFacts,
  sections: CapsuleSections,
): CapsuleDraft {
  return encode(
    event,
    { source: event.source, run },
    {
      type: event.kind === "gate/held" ? "auth" : event.model === undefined ? "tool" : "chat",
      trigger: { type: "agent", request: callName(event) },
      ...sections,
    },
  );
}
