// Outside a sandbox each hook is a process of its own, and learns from the chain what a warden would remember.

import { jumpSince } from "../../base/clock.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { answerUriOf, CALL_KINDS } from "../../record/calls.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { type DecodedAs, decode, decodeAs } from "../../record/decode.js";
import { GATE_DOMAIN } from "../../record/envelope.js";
import { type Answer, answerIn, type HeldCall } from "./approvals.js";

const LOOK_BACK_RECORDS = 2000;

export interface Past {
  readonly beganMs: number;
  readonly calls: number;
  readonly callsByTool: ReadonlyMap<string, number>;
  /** The approvals that were given for the whole run. */
  readonly grants: readonly { readonly held: HeldCall; readonly answer: Answer }[];
}

export async function pastOf(
  ledger: AgentLedger,
  home: string,
  opening: DecodedAs<"run/open">,
  { tools }: Constitution,
): Promise<Past> {
  const ofRun = { session: opening.record.id, domain: GATE_DOMAIN };
  const intents = { ...ofRun, type: "tool", status: "pending" } as const;
  const callsByTool = new Map<string, number>();
  if (tools.rules.some((text) => text.includes("tool_calls")))
    for await (const { record } of ledger.read(intents)) {
      const tool = decodeAs(record, "gate/intent")?.tool ?? "";
      callsByTool.set(tool, (callsByTool.get(tool) ?? 0) + 1);
    }

  const grants: Past["grants"][number][] = [];
  for await (const { record } of ledger.read({ ...ofRun, type: "auth" })) {
    const held = decodeAs(record, "gate/held");
    const settled = await ledger.newest({ parent: record.id, domain: GATE_DOMAIN, status: "pending" });
    const grant = answerUriOf(decode(settled));
    const given = grant && (await ledger.resolve(grant))?.record;
    const answer = held && given && answerIn(given, home, held);
    if (answer && answer.grant.scope === "run") grants.push({ held, answer });
  }
  return {
    beganMs: opening.timeMs + jumpSince(opening.clock),
    calls: await ledger.count(intents),
    callsByTool,
    grants,
  };
}

/** The intent of the newest call that has this id of its host's, unless that call was refused or has ended. */
export async function openIntentOf(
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

/** The calls of a host that were let through in this run, and have no outcome. */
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
