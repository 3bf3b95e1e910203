// How gated calls are shown.
import { LoricaError } from "../errors.js";
import { callName, GATE_DOMAIN, type GateEntry, gateEntryOf, type HeldCall } from "../gate/index.js";
import type { OpenAgent } from "./open-agent.js";
import { duration, shortId } from "./phrases.js";

export interface Waiting {
  readonly id: string;
  readonly run: string;
  /** `claim` if the agent itself will act, and `gateway` or `proxy` if the warden will. */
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

/** What the side store holds of a proposal. */
export async function proposalOf(
  { texts }: OpenAgent,
  hash: string,
): Promise<{ arguments?: Record<string, unknown>; effects?: Record<string, unknown[]> }> {
  return JSON.parse((await texts.find(hash))?.text ?? "{}");
}

export async function waitingOf(agent: OpenAgent, held: HeldCall): Promise<Waiting> {
  return waitingWith(held, await proposalOf(agent, held.entry.text));
}

export function waitingWith(
  { record, entry }: HeldCall,
  proposal: Pick<Waiting, "arguments" | "effects">,
): Waiting {
  const { source, tool, target, rule, redacted } = entry;
  const expires = new Date(entry.expiresMs).toISOString();
  const run = record.context.session_id ?? "";
  return {
    id: record.id,
    run,
    source,
    redacted,
    tool,
    target,
    rule,
    reason: record.reasoning.reasoning,
    expires,
    arguments: proposal.arguments,
    effects: proposal.effects,
  };
}

/** With `whole`, nothing of the arguments is left out. */
export function describeWaiting(call: Waiting, whole: boolean): string[] {
  const json = (value: unknown): string[] => {
    const text = JSON.stringify(value, null, whole ? 2 : 0) ?? "(erased)";
    return whole || text.length <= 200
      ? text.split("\n")
      : [`${text.slice(0, 200)}… (cut; \`lorica approve\` shows all, then asks)`];
  };
  const labelled = (label: string, lines: string[]): string[] =>
    lines.map((line, index) => `  ${(index === 0 ? label : "").padEnd(10)} ${line}`);
  return [
    `${shortId(call.id)}  ${callName(call)} (${call.rule}; ${duration(Math.max(0, Date.parse(call.expires) - Date.now()))} left)`,
    ...(call.source === "claim"
      ? labelled("claimed", ["the agent will do this itself, and the name is its own"])
      : []),
    ...(call.reason ? labelled("it says", [call.reason]) : []),
    ...(call.target ? [] : labelled("arguments", json(call.arguments))),
    ...(call.effects ? labelled("effects", json(call.effects)) : []),
  ];
}

/** The verdict on the recorded call whose id starts so. */
export async function findCall(
  { ledger }: OpenAgent,
  wanted: string,
): Promise<Exclude<GateEntry, { kind: "outcome" }> & { policy: string }> {
  if (!/^[\da-f-]{6,36}$/i.test(wanted))
    throw new LoricaError("USAGE", `"${wanted}" is not a call's id`, "give at least six of its digits");
  for await (const { record } of ledger.read({ domain: GATE_DOMAIN, newestFirst: true })) {
    const entry = gateEntryOf(record);
    if (entry && entry.kind !== "outcome" && entry.call.startsWith(wanted.toLowerCase())) return entry;
  }
  throw new LoricaError(
    "CALL_UNKNOWN",
    `this agent has no call "${wanted}"`,
    "`lorica log` shows each call's id",
  );
}
