// Helpers for reading the records of a call that passed through the gate.
import type { Decoded, DecodedAs } from "./decode.js";
import type { Fields, KindIn } from "./events.js";

/** The kinds of record that state the gate's decision: held for approval, allowed, or refused. */
export const VERDICTS = ["gate/held", "gate/intent", "gate/refusal"] as const;
export const CALL_KINDS = [...VERDICTS, "gate/outcome"] as const;
export type VerdictKind = (typeof VERDICTS)[number];

/** The call's display name: the tool, followed by the model or target if it has one. */
export function callName({
  tool,
  target,
  model,
}: Pick<Fields<"gate/outcome">, "tool" | "target" | "model">): string {
  return [tool, model ?? target].filter(Boolean).join(" ");
}

/**
 * True for a call to a tool, as opposed to a model call, a proxied request or one of the warden's own tools.
 */
export function isToolCall({ tool }: DecodedAs<KindIn<"gate">>): boolean {
  return !tool.startsWith("lorica__");
}

/** The URI of the operator's answer that decided a call, if one did. */
export function answerUriOf({ record }: Decoded): string | undefined {
  const grant = record.authority.chain[0]?.grant;
  return typeof grant === "string" ? grant : undefined;
}

/** The fields that tie an approval to exactly one held call. */
export type ApprovalBinding = Record<"run" | "call" | "subject" | "arguments" | "policy", string>;
