// The steps of a task that was cut short, read back from the gate's records and the kept text.
import { LoricaError } from "../../base/errors.js";
import { parseExact } from "../../base/exact-json.js";
import { isRedacted } from "../../base/secrets.js";
import { CALL_KINDS, isToolCall } from "../../record/calls.js";
import { type DecodedAs, decodeAs } from "../../record/decode.js";
import { GATE_DOMAIN } from "../../record/envelope.js";
import type { KindIn } from "../../record/events.js";
import { callKey } from "../../warden/gate/call-key.js";
import { explain } from "../../warden/gate/proposal.js";
import type { Oversight } from "../../warden/oversight.js";
import type { Action, Step } from "./model.js";
import { REPLIES, replyOf } from "./prompt.js";

type Call = DecodedAs<KindIn<"gate">>;

/** The first and the last record of one go at a task. */
export interface Span {
  readonly begin: DecodedAs<"task/begin">;
  readonly end: DecodedAs<"task/end"> | undefined;
}

export interface SealedStep {
  /** Its action is as it was kept, with secrets redacted, so it is only for showing. */
  readonly step: Step;
  /** Whether the call that was really made has this `callKey`. */
  hasKey(key: string): boolean;
}

/** Throws if a call was let through whose arguments are no longer known. */
export async function stepsIn({ ledger, texts }: Oversight, { begin, end }: Span): Promise<SealedStep[]> {
  const calls = new Map<string, { first: Call; last: Call }>();
  const session = begin.run ?? "";
  for await (const { record } of ledger.read({
    session,
    domain: GATE_DOMAIN,
    afterSequence: begin.record.sequence,
  })) {
    if (end && record.sequence > end.record.sequence) break;
    const entry = decodeAs(record, CALL_KINDS);
    if (entry && isToolCall(entry))
      calls.set(entry.call, { first: calls.get(entry.call)?.first ?? entry, last: entry });
  }

  const keptIn = async (entry: Call): Promise<unknown> =>
    parseExact((await texts.text(entry.text ?? "")) ?? "null");
  const steps: SealedStep[] = [];
  for (const { first, last } of calls.values()) {
    const args = Object(await keptIn(first)).arguments;
    const keptKey = callKey(first.tool, args ?? {});
    const hasKey = isRedacted(keptKey)
      ? await texts.fingerprintOf(first.call)
      : (key: string) => key === keptKey;
    const action = args && hasKey && { name: first.tool, arguments: args };
    for (const step of stepOf(action, last, await keptIn(last))) if (hasKey) steps.push({ step, hasKey });
  }
  return steps;
}

/** A call that was only held is none. */
function stepOf(action: Action | undefined, entry: Call, result: unknown): Step[] {
  const { status, summary } = entry.record.outcome;
  if (entry.kind === "gate/held") return [];
  if (entry.kind === "gate/refusal")
    return action
      ? [{ action, outcome: "refused", reply: explain({ ...entry, reason: summary }), rule: entry.rule }]
      : [];
  if (!action)
    throw new LoricaError(
      "TASK_ERASED",
      "a task that may be this one was cut short, and what it had done has since been erased",
      "to start afresh, which may repeat that: --fresh",
    );
  if (entry.kind === "gate/intent" || status === "cancelled" || status === "unknown")
    return [{ action, outcome: "unknown", reply: REPLIES.unknown }];
  const reply = result === null ? REPLIES.erased : replyOf(result);
  return [
    {
      action,
      outcome: status === "success" ? "done" : "failed",
      reply: entry.withheld ? REPLIES.withheld : reply,
    },
  ];
}
