import { LoricaError } from "../../base/errors.js";
import { saltedHash } from "../../ledger/side-store.js";
import { wardenOf } from "../../policy/orders/names.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decodeAs } from "../../record/decode.js";
import { GATE_DOMAIN } from "../../record/envelope.js";
import { bindingOf, type Choice, type HeldCall } from "../../warden/gate/approvals.js";
import { type Waiting, waitingWith } from "../../warden/operator/waiting.js";
import type { Page, WaitingCall, WaitingText } from "./reports.js";
import { allAt, chainPath, give, type Line, patiently } from "./steering.js";

/** The first `most` of the calls that wait, and how many there are. */
export async function waitingCalls(
  link: Line,
  most?: number,
): Promise<{ calls: (Waiting & { agent: string })[]; total: number }> {
  const all = inTurns(await allAt<WaitingCall>(link, "/v1/approvals", { limit: "1000" }));
  const calls: (Waiting & { agent: string })[] = [];
  for (const listed of all.slice(0, most)) {
    const found = await lookInto(link, listed);
    if (found) calls.push({ agent: listed.chain, ...found.call });
  }
  return { calls, total: all.length };
}

/** Resolves to the record with which the gate then settled the call. */
export async function answerFromAfar(
  link: Line,
  chain: string,
  held: HeldCall,
  { act, scope, note }: Choice,
): Promise<SealedCapsule> {
  await give(link, {
    act: "answer",
    target: chain,
    approve: act === "approve",
    scope,
    note,
    ...bindingOf(held),
  });
  const settled = await patiently(
    () => firstRecord(link, chain, { parent: held.record.id, domain: GATE_DOMAIN }),
    Boolean,
  );
  if (settled) return settled;
  throw new LoricaError(
    "ANSWER_UNHEARD",
    "the answer is with the overseer, but the run has not taken it up",
    "it lapses in 60 seconds; its machine may be cut off, or have pinned another --signer",
  );
}

/** What is shown comes from the sealed record, and from no text but the one whose hash that holds. */
export async function lookInto(
  link: Line,
  { chain, id }: WaitingCall,
): Promise<{ held: HeldCall; call: Waiting } | undefined> {
  const record = await firstRecord(link, chain, { id });
  const { salt, text } = await link.call<WaitingText>("GET", `${chainPath(chain)}/waiting/${id}`);
  const held = decodeAs(record, "gate/held");
  if (!held) return undefined;
  const isSealed = salt !== null && text !== null && saltedHash(salt, text) === held.text;
  try {
    return { held, call: waitingWith(held, isSealed ? text : undefined) };
  } catch {
    return undefined; // One captured machine must not blind an operator to the others.
  }
}

async function firstRecord(
  link: Line,
  chain: string,
  filter: Record<string, string>,
): Promise<SealedCapsule | undefined> {
  const query = new URLSearchParams({ ...filter, limit: "1" });
  return (await link.call<Page<SealedCapsule>>("GET", `${chainPath(chain)}/records?${query}`)).items[0];
}

/** Each machine's first call comes before any machine's second, so that none can crowd the others out. */
function inTurns(calls: readonly WaitingCall[]): WaitingCall[] {
  const counts = new Map<string, number>();
  const ranked = calls.map((call) => {
    const turn = counts.get(wardenOf(call.chain)) ?? 0;
    counts.set(wardenOf(call.chain), turn + 1);
    return { call, turn };
  });
  return ranked.sort((a, b) => a.turn - b.turn).map(({ call }) => call);
}
