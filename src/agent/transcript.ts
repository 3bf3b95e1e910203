// The steps of a task that was cut short, read back from the gate's records and the kept text.

import type { SealedCapsule } from "../capsule/index.js";
import { LoricaError } from "../errors.js";
import { parseExact } from "../exact-json.js";
import {
  callKey,
  explain,
  GATE_DOMAIN,
  type GateEntry,
  gateEntryOf,
  isToolCall,
  wasWithheld,
} from "../gate/index.js";
import { isRedacted } from "../secrets.js";
import type { Oversight } from "../warden/index.js";
import type { Action, Step } from "./model.js";
import { REPLIES, replyOf } from "./prompt.js";

/** The first and the last record of one go at a task. */
export interface Span {
  readonly begin: SealedCapsule;
  readonly end: SealedCapsule | undefined;
}

export interface SealedStep {
  /** Its action is as it was kept, with secrets redacted, so it is only for showing. */
  readonly step: Step;
  /** Whether the call that was really made has this `callKey`. */
  hasKey(key: string): boolean;
}

/** Throws if a call was let through whose arguments are no longer known. */
export async function stepsIn({ ledger, texts }: Oversight, { begin, end }: Span): Promise<SealedStep[]> {
  const calls = new Map<string, { first: GateEntry; last: SealedCapsule }>();
  const session = begin.context.session_id ?? "";
  for await (const { record } of ledger.read({
    session,
    domain: GATE_DOMAIN,
    afterSequence: begin.sequence,
  })) {
    if (end && record.sequence > end.sequence) break;
    const entry = gateEntryOf(record);
    if (entry && isToolCall(entry))
      calls.set(entry.call, { first: calls.get(entry.call)?.first ?? entry, last: record });
  }

  const keptIn = async (entry: GateEntry | undefined): Promise<unknown> =>
    parseExact((await texts.find(entry?.text ?? ""))?.text ?? "null");
  const steps: SealedStep[] = [];
  for (const { first, last } of calls.values()) {
    const args = Object(await keptIn(first)).arguments;
    const keptKey = callKey(first.tool, args ?? {});
    const hasKey = isRedacted(keptKey)
      ? await texts.fingerprintOf(first.call)
      : (key: string) => key === keptKey;
    const action = args && hasKey && { name: first.tool, arguments: args };
    for (const step of stepOf(action, last, await keptIn(gateEntryOf(last))))
      if (hasKey) steps.push({ step, hasKey });
  }
  return steps;
}

/** A call that was only held is none. */
function stepOf(action: Action | undefined, last: SealedCapsule, result: unknown): Step[] {
  const entry = gateEntryOf(last) as GateEntry;
  const { status, summary } = last.outcome;
  if (entry.kind === "held") return [];
  if (entry.kind === "refusal")
    return action
      ? [{ action, outcome: "refused", reply: explain({ ...entry, reason: summary }), rule: entry.rule }]
      : [];
  if (!action)
    throw new LoricaError(
      "TASK_ERASED",
      "a task that may be this one was cut short, and what it had done has since been erased",
      "to start afresh, which may repeat that: --fresh",
    );
  if (entry.kind === "intent" || status === "cancelled")
    return [{ action, outcome: "unknown", reply: REPLIES.unknown }];
  const reply = result === null ? REPLIES.erased : replyOf(result);
  return [
    {
      action,
      outcome: status === "success" ? "done" : "failed",
      reply: wasWithheld(summary) ? REPLIES.withheld : reply,
    },
  ];
}
