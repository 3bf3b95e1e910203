// A card is a receipt for a record that states the track record of the chain before it.
import { isDeepStrictEqual } from "node:util";
import type { JsonObject, SealedCapsule } from "../capsule/index.js";
import { LoricaError } from "../errors.js";
import { fieldsOf } from "../gate/index.js";
import { PRIMITIVES } from "../keys/index.js";
import { AgentLedger, loadVerifier, makeReceipt, noChain } from "../ledger/index.js";
import { certifierFor } from "../memory/index.js";
import { verifyReceipt } from "../proof/index.js";
import { memberNamed, standingOf } from "../society/index.js";
import { societyOf } from "./purse.js";
import { Tally, type TrackRecord } from "./track-record.js";

const CARD_DOMAIN = "lorica.card";
const ATTEMPTS_MAX = 5;

interface Statement {
  readonly name: string;
  /** How many records. It must be all before the card, or an issuer could leave out its bad days. */
  readonly covers: number;
  readonly track_record: TrackRecord;
  /** To be checked against that society's records, up to `head`. */
  readonly society: { name: string; id: string; head: string | null; karma: number; standing: string } | null;
}

export interface Card extends Statement {
  readonly id: string;
  readonly issued: string;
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
      const { sequence } = await ledger.append({
        ...certifierFor()("card issued", statement),
        domain: CARD_DOMAIN,
      });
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
  society.close();
  const [member, { id, head }] = [memberNamed(society.state, agent), society.replay];
  return { name: society.name, id, head, karma: member.karma, standing: standingOf(member) };
}

/** Shows that the holder of the card's DID said this. With `chain`, an export of that agent, also that it is so. */
export async function checkCard(receipt: JsonObject, chain: string | undefined): Promise<Card> {
  const { fault, succession, head } = verifyReceipt(receipt, { keys: [] }, PRIMITIVES);
  if (fault) throw untrue(fault.message);
  const record: SealedCapsule = JSON.parse(String(receipt.record));
  const stated = fieldsOf<Statement>(record, CARD_DOMAIN);
  if (!stated) throw untrue("it is a receipt for some other record");
  const { name, track_record, society, covers } = stated;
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
  let [next, holdsCard] = [0, false];
  const verification = await (await loadVerifier()).verifySource(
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
          holdsCard ||= each.hash === head;
        }
      },
    },
  );
  if (verification.fault) throw untrue(`its chain does not verify: ${verification.fault.message}`);
  if (!holdsCard || verification.receipt) throw untrue(`${chain} is not its agent's chain up to the card`);
  if (!isDeepStrictEqual(tally.trackRecord, track_record))
    throw untrue("its chain tells another track record");
  return card;
}

function untrue(reason: string): LoricaError {
  return new LoricaError("CARD_INVALID", `this card does not hold: ${reason}`);
}
