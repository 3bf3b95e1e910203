// Lets an operator list, inspect and answer the held tool calls of agents on other machines.
import { LoricaError } from "../../base/errors.js";
import { saltedHash } from "../../ledger/side-store.js";
import { wardenOf } from "../../policy/orders/names.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decodeAs } from "../../record/decode.js";
import { GATE_DOMAIN } from "../../record/envelope.js";
import { type ApprovalChoice, approvalBinding, type HeldCall } from "../../warden/gate/approvals.js";
import { type HeldCallDetails, toHeldCallDetails } from "../../warden/operator/held-call.js";
import type { ApiPage, WaitingCall, WaitingText } from "./api-types.js";
import { chainPath, fetchAllPages, type OverseerApi, pollUntil, sendOrder } from "./operator-api.js";

/**
 * Returns up to `limit` of the fleet's calls that are waiting for approval, and how many there are in total.
 */
export async function listWaitingCalls(
  link: OverseerApi,
  limit?: number,
): Promise<{ calls: (HeldCallDetails & { agent: string })[]; total: number }> {
  const all = interleaveByMachine(await fetchAllPages<WaitingCall>(link, "/v1/approvals", { limit: "1000" }));
  const calls: (HeldCallDetails & { agent: string })[] = [];
  for (const listed of all.slice(0, limit)) {
    const found = await fetchWaitingCall(link, listed);
    if (found) calls.push({ agent: listed.chain, ...found.call });
  }
  return { calls, total: all.length };
}

/**
 * Approves or denies a held call through the overseer. Returns the record in which the agent's gate applied
 * the answer.
 */
export async function answerRemoteCall(
  link: OverseerApi,
  chain: string,
  held: HeldCall,
  { act, scope, note }: ApprovalChoice,
): Promise<SealedCapsule> {
  await sendOrder(link, {
    act: "answer",
    target: chain,
    approve: act === "approve",
    scope,
    note,
    ...approvalBinding(held),
  });
  const settled = await pollUntil(
    () => firstRecord(link, chain, { parent: held.record.id, domain: GATE_DOMAIN }),
    Boolean,
  );
  if (settled) return settled;
  throw new LoricaError(
    "ANSWER_UNHEARD",
    "the overseer has the answer, but the run has not applied it",
    "the answer expires in 60 seconds; the agent's machine may be disconnected, or may have pinned another --signer",
  );
}

/**
 * Fetches a waiting call for display. The details come from its sealed record, and its text is included only
 * if it matches the hash in that record. Undefined if the record is not a well-formed held call.
 */
export async function fetchWaitingCall(
  link: OverseerApi,
  { chain, id }: WaitingCall,
): Promise<{ held: HeldCall; call: HeldCallDetails } | undefined> {
  const record = await firstRecord(link, chain, { id });
  const { salt, text } = await link.call<WaitingText>("GET", `${chainPath(chain)}/waiting/${id}`);
  const held = decodeAs(record, "gate/held");
  if (!held) return undefined;
  const matchesRecord = salt !== null && text !== null && saltedHash(salt, text) === held.text;
  try {
    return { held, call: toHeldCallDetails(held, matchesRecord ? text : undefined) };
  } catch {
    // A malformed record from one compromised machine must not hide the other machines' calls.
    return undefined;
  }
}

async function firstRecord(
  link: OverseerApi,
  chain: string,
  filter: Record<string, string>,
): Promise<SealedCapsule | undefined> {
  const query = new URLSearchParams({ ...filter, limit: "1" });
  return (await link.call<ApiPage<SealedCapsule>>("GET", `${chainPath(chain)}/records?${query}`)).items[0];
}

/**
 * Orders the calls round-robin by machine, so that one machine cannot push the others' calls out of the list.
 */
function interleaveByMachine(calls: readonly WaitingCall[]): WaitingCall[] {
  const counts = new Map<string, number>();
  const ranked = calls.map((call) => {
    const turn = counts.get(wardenOf(call.chain)) ?? 0;
    counts.set(wardenOf(call.chain), turn + 1);
    return { call, turn };
  });
  return ranked.sort((a, b) => a.turn - b.turn).map(({ call }) => call);
}
