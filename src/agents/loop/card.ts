// An agent's card is a signed summary of its track record. It is the receipt for a record that summarises the
// whole chain before it, so anyone who has that chain can recompute the summary.
import { isDeepStrictEqual } from "node:util";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { AgentLedger } from "../../ledger/agent-ledger.js";
import { noChainError } from "../../ledger/chain.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { makeReceipt } from "../../ledger/verify/receipts.js";
import { memoryRecordBuilder } from "../../memory/keyless-vault.js";
import type { JsonObject } from "../../record/capsule/canonical.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decodeAs } from "../../record/decode.js";
import type { Fields } from "../../record/events.js";
import { type ReceiptVerdict, verifyReceipt } from "../../record/proof/receipt.js";
import { memberStatus } from "../society/machine/state.js";
import { memberNamed, recordTerminations } from "../society/membership.js";
import { openAgentSociety } from "./credit-balance.js";
import { TrackRecordCounter } from "./track-record.js";

const ATTEMPTS_MAX = 5;

type CardFields = Fields<"card">;

export interface Card extends CardFields {
  readonly id: string;
  readonly issued: string;
  /** What the chain holds after the card. Set only if the chain was checked too. */
  readonly since?: { readonly records: number; readonly terminations: number };
}

/**
 * Appends a card record to the agent's chain, and returns its receipt. Tries again if another writer appends
 * first, because a card must cover every earlier record.
 */
export async function issueCard(home: string, agent: string): Promise<JsonObject> {
  const [ledger, society, tally] = [
    new AgentLedger({ home, agent }),
    await readSocietyStatus(home, agent),
    new TrackRecordCounter(),
  ];
  try {
    for (let [attempt, covers] = [1, 0]; attempt <= ATTEMPTS_MAX; attempt++) {
      for await (const { record } of ledger.read({ afterSequence: covers - 1 })) {
        tally.add(record);
        covers++;
      }
      if (covers === 0) throw noChainError(agent);
      const statement: CardFields = { name: agent, covers, track_record: tally.trackRecord, society };
      const { sequence } = await ledger.append(
        memoryRecordBuilder()({ kind: "card", ...statement }, "card issued"),
      );
      if (sequence === covers) return await makeReceipt({ home, agent }, sequence);
    }
    throw new LoricaError("LEDGER_BUSY", "the chain kept growing while its card was made", "try again");
  } finally {
    await ledger.close();
  }
}

async function readSocietyStatus(home: string, agent: string): Promise<CardFields["society"]> {
  const society = await openAgentSociety(home, agent);
  if (!society) return null;
  const member = memberNamed(society.state, agent);
  await recordTerminations(society, [member.id]).finally(() => society.close());
  const { id, head } = society.replay;
  return { name: society.name, id, head, karma: member.karma, standing: memberStatus(member) };
}

/**
 * Verifies that the holder of the card's DID signed it. That alone does not show that its figures are true;
 * given `chain`, the path of an export of that agent's chain, this also recomputes them.
 */
export async function checkCard(receipt: JsonObject, chain: string | undefined): Promise<Card> {
  const { fault, succession, head } = verifyCardReceipt(receipt);
  if (fault) throw invalidCard(fault.message);
  const stated = decodeAs(JSON.parse(String(receipt.record)), "card");
  if (!stated) throw invalidCard("it is a receipt for some other record");
  const { name, track_record, society, covers, record } = stated;
  if (covers !== record.sequence) throw invalidCard("it does not cover all of its chain");
  const card = {
    id: succession[0]?.origin ?? "",
    name,
    issued: record.trigger.timestamp,
    covers,
    track_record,
    society,
  };
  if (chain === undefined) return card;

  const tally = new TrackRecordCounter();
  const since = { records: 0, terminations: 0 };
  let [next, holdsCard] = [0, false];
  const verification = await (await import("../../ledger/verify/verify.js")).verifySource(
    { file: chain },
    {
      level: "signatures",
      trust: { keys: succession.map(({ epoch, ed25519 }) => ({ epoch, publicKey: ed25519 })) },
      onPassed(entries) {
        for (const entry of entries) {
          const chainRecord: SealedCapsule = JSON.parse("text" in entry ? entry.text : "{}");
          // The verifier passes over an imported chain twice, so skip the entries already counted.
          if (chainRecord.sequence !== next) continue;
          if (next++ < covers) tally.add(chainRecord);
          if (holdsCard) since.records++;
          if (holdsCard && chainRecord.type === "kill") since.terminations++;
          holdsCard ||= chainRecord.hash === head;
        }
      },
    },
  );
  if (verification.fault) throw invalidCard(`its chain does not verify: ${verification.fault.message}`);
  if (!holdsCard || verification.receipt)
    throw invalidCard(`${chain} is not its agent's chain up to the card`);
  if (!isDeepStrictEqual(tally.trackRecord, track_record))
    throw invalidCard("its chain shows a different track record");
  return { ...card, since };
}

function verifyCardReceipt(receipt: JsonObject): ReceiptVerdict {
  try {
    return verifyReceipt(receipt, { keys: [] }, NODE_PRIMITIVES);
  } catch (error) {
    throw invalidCard(errorMessage(error));
  }
}

function invalidCard(reason: string): LoricaError {
  return new LoricaError("CARD_INVALID", `this card is not valid: ${reason}`);
}
