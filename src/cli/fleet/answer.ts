import type { SealedCapsule } from "../../capsule/index.js";
import { LoricaError } from "../../errors.js";
import type { Link, Page, WaitingCall, WaitingText } from "../../fleet/index.js";
import { bindingOf, GATE_DOMAIN, type HeldCall, heldCallIn } from "../../gate/index.js";
import { saltedHash } from "../../ledger/index.js";
import { type Waiting, waitingWith } from "../../operator/index.js";
import { shortId } from "../../story/index.js";
import { type AnswerFlags, choose, tellOutcome } from "../answer.js";
import { print } from "../output.js";
import { allAt, chainPath, give, patiently, withLink } from "./common.js";

export async function answer(act: "approve" | "deny", wanted: string, flags: AnswerFlags): Promise<void> {
  await withLink("person", async (link) => {
    const listed = pick(await allAt<WaitingCall>(link, "/v1/approvals", { limit: "1000" }), wanted);
    const found = await lookInto(link, listed);
    if (!found)
      throw new LoricaError(
        "CALL_UNKNOWN",
        `the chain of ${listed.chain} holds no such call, whatever its machine says`,
      );
    print(`Agent ${listed.chain}:`);
    const choice = await choose(act, found.call, flags);
    if (!choice) return;
    const { scope, note } = choice;
    await give(link, {
      act: "answer",
      target: listed.chain,
      approve: act === "approve",
      scope,
      note,
      ...bindingOf(found.held),
    });
    const settled = await patiently(
      () => firstRecord(link, listed.chain, { parent: listed.id, domain: GATE_DOMAIN }),
      Boolean,
    );
    if (settled) return tellOutcome(choice, settled);
    throw new LoricaError(
      "ANSWER_UNHEARD",
      "the answer is with the overseer, but the run has not taken it up",
      "it lapses in 60 seconds; its machine may be cut off, or have pinned another --signer",
    );
  });
}

/** What is shown comes from the sealed record, and from no text but the one whose hash that holds. */
export async function lookInto(
  link: Link,
  { chain, id }: WaitingCall,
): Promise<{ held: HeldCall; call: Waiting } | undefined> {
  const record = await firstRecord(link, chain, { id });
  const { salt, text } = await link.call<WaitingText>("GET", `${chainPath(chain)}/waiting/${id}`);
  try {
    const held = record && heldCallIn(record);
    if (!held) return undefined;
    const isSealed = salt !== null && text !== null && saltedHash(salt, text) === held.entry.text;
    return { held, call: waitingWith(held, isSealed ? JSON.parse(text) : {}) };
  } catch {
    return undefined; // One captured machine must not blind an operator to the others.
  }
}

async function firstRecord(
  link: Link,
  chain: string,
  filter: Record<string, string>,
): Promise<SealedCapsule | undefined> {
  const query = new URLSearchParams({ ...filter, limit: "1" });
  return (await link.call<Page<SealedCapsule>>("GET", `${chainPath(chain)}/records?${query}`)).items[0];
}

function pick(all: readonly WaitingCall[], wanted: string): WaitingCall {
  const [chain, start] = wanted.includes("/") ? wanted.split("/") : [undefined, wanted];
  const matches = all.filter(
    (call) => start && call.id.startsWith(start.toLowerCase()) && call.chain === (chain ?? call.chain),
  );
  const [only, ...others] = matches;
  if (only && others.length === 0) return only;
  if (only)
    throw new LoricaError(
      "CALL_AMBIGUOUS",
      "several calls wait; which one?",
      matches.map((call) => `${call.chain}/${shortId(call.id)}`).join("\n"),
    );
  throw new LoricaError(
    "CALL_UNKNOWN",
    `no call "${wanted}" waits; it may have been answered, or its time may be up`,
    "lorica fleet status lists those that do",
  );
}
