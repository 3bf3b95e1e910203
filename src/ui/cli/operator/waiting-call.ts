// Formats a call that is waiting for approval. Shared by the local and fleet `status` and `approve` commands.

import { stringifyExact } from "../../../base/exact-json.js";
import { callName } from "../../../record/calls.js";
import { formatRunDuration, shortId } from "../../../record/describe/phrases.js";
import type { HeldCallDetails } from "../../../warden/operator/held-call.js";

/** Long arguments are truncated unless `whole` is true. */
export function describeWaiting(call: HeldCallDetails, whole: boolean): string[] {
  const json = (value: unknown): string[] => {
    const text = stringifyExact(value, undefined, whole ? 2 : 0) ?? "(erased)";
    return whole || text.length <= 200
      ? text.split("\n")
      : [`${text.slice(0, 200)}… (cut; \`lorica approve\` shows all, then asks)`];
  };
  const labelled = (label: string, lines: string[]): string[] =>
    lines.map((line, index) => `  ${(index === 0 ? label : "").padEnd(10)} ${line}`);
  return [
    `${shortId(call.id)}  ${callName(call)} (${call.rule}; ${formatRunDuration(Math.max(0, Date.parse(call.expires) - Date.now()))} left)`,
    ...(call.source === "claim" || (call.source === "proxy" && !call.target)
      ? labelled("claimed", ["the agent will do this itself, and the name is its own"])
      : []),
    ...(call.reason ? labelled("it says", [call.reason]) : []),
    ...(call.target ? [] : labelled("arguments", json(call.arguments))),
    ...(call.effects ? labelled("effects", json(call.effects)) : []),
  ];
}
