// What readers of a gated call's records share.
import type { Decoded, DecodedAs } from "./decode.js";
import type { Fields, KindIn } from "./events.js";

export const VERDICTS = ["gate/held", "gate/intent", "gate/refusal"] as const;
export const CALL_KINDS = [...VERDICTS, "gate/outcome"] as const;
export type VerdictKind = (typeof VERDICTS)[number];

export function callName({
  tool,
  target,
  model,
}: Pick<Fields<"gate/outcome">, "tool" | "target" | "model">): string {
  return [tool, model ?? target].filter(Boolean).join(" ");
}

/** Whether it is a call of a tool, and not of a model, a route or the warden's own. */
export function isToolCall({ tool, source }: DecodedAs<KindIn<"gate">>): boolean {
  return source !== "proxy" && !tool.startsWith("lorica__");
}

/** The URI of the operator's answer that decided a call, if one did. */
export function answerUriOf({ record }: Decoded): string | undefined {
  const grant = record.authority.chain[0]?.grant;
  return typeof grant === "string" ? grant : undefined;
}

/** What ties an approval to exactly one held call. */
export type Binding = Record<"run" | "call" | "subject" | "arguments" | "policy", string>;
