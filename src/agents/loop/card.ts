// A card is a receipt for a record that states the track record of the chain before it.
import { isDeepStrictEqual } from "node:util";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { AgentLedger } from "../../ledger/agent-ledger.js";
import { noChain } from "../../ledger/chain.js";
import { PRIMITIVES } from "../../ledger/keys/primitives.js";
import { makeReceipt } from "../../ledger/verify/receipts.js";
import { certifierFor } from "../../memory/custodian.js";
import type { JsonObject } from "../../record/capsule/canonical.js";
import type { SealedCapsule } from "../../record/capsule/model.js";
import { decodeAs } from "../../record/decode.js";
import type { Fields } from "../../record/events.js";
import { type ReceiptVerdict, verifyReceipt } from "../../record/proof/receipt.js";
import { standingOf } from "../society/machine/state.js";
import { memberNamed, noteTerminations } from "../society/membership.js";
import { societyOf } from "./purse.js";
import { Tally } from "./track-record.js";

const ATTEMPTS_MAX = 5;

type Statement = Fields<"card">;

export interface Card extends Statement {
  readonly id: string;
  readonly issued: string;
  /** What the chain holds after the card, if it was given. */
  readonly since?: { readonly records: number; readonly terminations: number };
}

export async function issueCard(home: string, agent: string): Promise<JsonObject> {
  const [ledger, society, tally] = [
    new AgentLedger({ home, agent }),
    await standingIn(home, agent),
    new Tally(),
  ];
  try {
    for (let [attempt, covers] = [1, 0]; attempt <= ATTEMPTS_MAX; attempt++) {
      for await (const { record } of ledger.read({ afterSequence: covers - 1 })) {
        tally.add(record);
        covers++;
      }
      if (covers === 0) throw noChain(agent);
      const statement: Statement = { name: agent, covers, track_record: tally.trackRecord, society };
      const { sequence } = await ledger.append(certifierFor()({ kind: "card", ...statement }, "card issued"));
      if (sequence === covers) return await makeReceipt({ home, agent }, sequence);
    }
    throw new LoricaError("LEDGER_BUSY", "the chain kept growing while its card was made", "try again");
  } finally {
    await ledger.close();
  }
}

async function standingIn(home: string, agent: string): Promise<Statement["society"]> {
  const society = await societyOf(home, agent);
  if (!society) return null;
  const member = memberNamed(society.state, agent);
  await noteTerminations(society, [member.id]).finally(() => society.close());
  const { id, head } = society.replay;
  return { name: society.name, id, head, karma: member.karma, standing: standingOf(member) };
}

/** Shows that the holder of the card's DID said this. With `chain`, an export of that agent, also that it is so. */
export async function checkCard(receipt: JsonObject, chain: string | undefined): Promise<Card> {
  const { fault, succession, head } = verdictOn(receipt);
  if (fault) throw untrue(fault.message);
  const stated = decodeAs(JSON.parse(String(receipt.record)), "card");
  if (!stated) throw untrue("it is a receipt for some other record");
  const { name, track_record, society, covers, record } = stated;
  if (covers !== record.sequence) throw untrue("it leaves out some of its chain");
  const card = {
    id: succession[0]?.origin ?? "",
    name,
    issued: record.trigger.timestamp,
    covers,
    track_record,
    society,
  };
  if (chain === undefined) return card;

  const tally = new Tally();
  const since = { records: 0, terminations: 0 };
  let [next, holdsCard] = [0, false];
  const verification = await (await import("../../ledger/verify/verify.js")).verifySource(
    { file: chain },
    {
      level: "signatures",
      trust: { keys: succession.map(({ epoch, ed25519 }) => ({ epoch, publicKey: ed25519 })) },
      onPassed(entries) {
        for (const entry of entries) {
          const each: SealedCapsule = JSON.parse("text" in entry ? entry.text : "{}");
          // An imported chain is read twice.
          if (each.sequence !== next) continue;
          if (next++ < covers) tally.add(each);
          if (holdsCard) since.records++;
          if (holdsCard && each.type === "kill") since.terminations++;
          holdsCard ||= each.hash === head;
        }
      },
    },
  );
  if (verification.fault) throw untrue(`its chain does not verify: ${verification.fault.message}`);
  if (!holdsCard || verification.receipt) throw untrue(`${chain} is not its agent's chain up to the card`);
  if (!isDeepStrictEqual(tally.trackRecord, track_record))
    throw untrue("its chain tells another track record");
  return { ...card, since };
}

function verdictOn(receipt: JsonObject): ReceiptVerdict {
  try {
    return verifyReceipt(receipt, { keys: [] }, PRIMITIVES);
  } catch (error) {
    throw untrue(errorMessage(error));
  }
}

function untrue(reason: string): LoricaError {
  return new LoricaError("CARD_INVALID", `this card does not hold: ${reason}`);
}
