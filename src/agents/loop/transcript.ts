// Rebuilds the steps of an interrupted task from the gate's records and the side store.
import { LoricaError } from "../../base/errors.js";
import { parseExact } from "../../base/exact-json.js";
import { isRedacted } from "../../base/secrets.js";
import { CALL_KINDS, isToolCall } from "../../record/calls.js";
import { type DecodedAs, decodeAs } from "../../record/decode.js";
import { GATE_DOMAIN } from "../../record/envelope.js";
import type { KindIn } from "../../record/events.js";
import { callKey, explainGateRefusal } from "../../warden/gate/proposal.js";
import type { AgentServices } from "../../warden/session/agent-services.js";
import type { Action, Step } from "./model.js";
import { formatResult, REPLIES } from "./prompt.js";

type Call = DecodedAs<KindIn<"gate">>;

/** The opening and closing records of one attempt at a task. */
export interface AttemptRecords {
  readonly begin: DecodedAs<"task/begin">;
  readonly end: DecodedAs<"task/end"> | undefined;
}

export interface SealedStep {
  /** Its action has secrets redacted, so use it only for display, and `hasKey` for comparing. */
  readonly step: Step;
  /** True if the original call, before redaction, has this `callKey`. */
  hasKey(key: string): boolean;
}

/**
 * Reads the steps of one attempt. Throws if the arguments of a call that was allowed have since been erased.
 */
export async function readSealedSteps(
  { ledger, texts }: AgentServices,
  { begin, end }: AttemptRecords,
): Promise<SealedStep[]> {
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

/**
 * Makes a step from the last record of a call. A call that never got past waiting for approval gives none.
 */
function stepOf(action: Action | undefined, entry: Call, result: unknown): Step[] {
  const { status, summary } = entry.record.outcome;
  if (entry.kind === "gate/held") return [];
  if (entry.kind === "gate/refusal")
    return action
      ? [
          {
            action,
            outcome: "refused",
            reply: explainGateRefusal({ ...entry, reason: summary }),
            rule: entry.rule,
          },
        ]
      : [];
  if (!action)
    throw new LoricaError(
      "TASK_ERASED",
      "an interrupted task may be the same as this one, and the record of its calls has been erased",
      "use --fresh to start over, which may repeat those calls",
    );
  if (entry.kind === "gate/intent" || status === "cancelled" || status === "unknown")
    return [{ action, outcome: "unknown", reply: REPLIES.unknown }];
  const reply = result === null ? REPLIES.erased : formatResult(result);
  return [
    {
      action,
      outcome: status === "success" ? "done" : "failed",
      reply: entry.withheld ? REPLIES.withheld : reply,
    },
  ];
}
