import { LoricaError } from "../errors.js";
import { parseExact } from "../exact-json.js";
import type { HeldCall } from "../gate/index.js";
import type { OpenAgent } from "./open-agent.js";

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
  return parseExact((await texts.find(hash))?.text ?? "{}");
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
/** An agent can hide a command by making it look like a key. */
export function requireSeen({ redacted, arguments: args }: Waiting): void {
  if (redacted || args === undefined)
    throw new LoricaError(
      "CALL_UNSEEN",
      "part of this call is redacted or erased, and could be anything",
      "to approve it all the same, add --unseen",
    );
}
