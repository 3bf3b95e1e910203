// Rebuilds the gate's state from the chain. Outside a sandbox there is no long-lived warden: each hook is a
// separate process, and must read what earlier ones did.

import { clockJumpSince } from "../../base/clock-jumps.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { answerUriOf, CALL_KINDS } from "../../record/calls.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type DecodedAs, decode, decodeAs } from "../../record/decode.js";
import { GATE_DOMAIN } from "../../record/envelope.js";
import { type HeldCall, type OperatorAnswer, verifyOperatorAnswer } from "./approvals.js";

const LOOK_BACK_RECORDS = 2000;

/** What a gate needs to continue a run. */
export interface GateState {
  readonly beganMs: number;
  readonly calls: number;
  /** Filled only if a rule reads these counts. */
  readonly callsByTool: ReadonlyMap<string, number>;
  /** The approvals that were given for the whole run. */
  readonly grants: readonly { readonly held: HeldCall; readonly answer: OperatorAnswer }[];
}

export async function readGateState(
  ledger: AgentLedger,
  home: string,
  opening: DecodedAs<"run/open">,
  { tools }: Constitution,
): Promise<GateState> {
  const ofRun = { session: opening.record.id, domain: GATE_DOMAIN };
  const intents = { ...ofRun, type: "tool", status: "pending" } as const;
  const callsByTool = new Map<string, number>();
  if (tools.rules.some((text) => text.includes("tool_calls")))
    for await (const { record } of ledger.read(intents)) {
      const tool = decodeAs(record, "gate/intent")?.tool ?? "";
      callsByTool.set(tool, (callsByTool.get(tool) ?? 0) + 1);
    }

  const grants: GateState["grants"][number][] = [];
  for await (const { record } of ledger.read({ ...ofRun, type: "auth" })) {
    const held = decodeAs(record, "gate/held");
    const settled = await ledger.newest({ parent: record.id, domain: GATE_DOMAIN, status: "pending" });
    const grant = answerUriOf(decode(settled));
    const answerRecord = grant && (await ledger.resolve(grant))?.record;
    const answer = held && answerRecord && verifyOperatorAnswer(answerRecord, home, held);
    if (answer && answer.grant.scope === "run") grants.push({ held, answer });
  }
  return {
    beganMs: opening.timeMs + clockJumpSince(opening.clock),
    calls: await ledger.count(intents),
    callsByTool,
    grants,
  };
}

/**
 * Returns the intent of the newest call that the host knows by this id, unless that call was refused or has
 * ended.
 */
export async function findOpenIntent(
  ledger: AgentLedger,
  session: string,
  hostCall: string,
): Promise<SealedCapsule | undefined> {
  for await (const { record } of ledger.read({
    session,
    domain: GATE_DOMAIN,
    newestFirst: true,
    limit: LOOK_BACK_RECORDS,
  })) {
    const event = decodeAs(record, CALL_KINDS);
    if (event?.hostCall === hostCall) return event.kind === "gate/intent" ? record : undefined;
  }
  return undefined;
}

/** Returns the intents of the host's calls that were permitted in this run and have no outcome yet. */
export async function unfinishedHostCalls(
  ledger: AgentLedger,
  session: string,
): Promise<DecodedAs<"gate/intent">[]> {
  const open = new Map<string, DecodedAs<"gate/intent">>();
  for await (const { record } of ledger.read({ session, domain: GATE_DOMAIN })) {
    const event = decode(record);
    if (event.kind === "gate/intent" && event.hostCall) open.set(event.call, event);
    else if (event.kind === "gate/outcome") open.delete(event.call);
  }
  return [...open.values()];
}
