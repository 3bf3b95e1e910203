import { LoricaError } from "../../base/errors.js";
import { canonicalize, type JsonObject } from "../../record/capsule/canonical.js";
import { ownFields } from "../../record/envelope.js";
import { parseEntry, type RawEntry } from "../../record/proof/entry.js";
import { type ChainOptions, withChain } from "../chain.js";
import type { ChainSource } from "../sources/source.js";
import { lookupOf, type Store } from "../store.js";
import { type Verification, type VerifyOptions, verifySource } from "./verify.js";

/** Thrown to roll back the import's transaction, and then turned back into a result. */
class Rejected extends LoricaError {
  constructor(readonly verification: Verification) {
    super("IMPORT_REJECTED", "the chain did not verify");
  }
}

/**
 * Copies a chain that was sealed elsewhere into an agent that has none, and continues it under the agent's
 * key. Guarantees that only verified records are stored: the source is read once, each record is stored from
 * the bytes that were verified, and the transaction commits only if all of them pass.
 */
export async function importChain(
  source: ChainSource,
  target: ChainOptions,
  { trust, onProgress }: Pick<VerifyOptions, "trust" | "onProgress">,
): Promise<Verification> {
  return withChain(target, async (chain) => {
    try {
      const verification = await chain.writeAsync(async (store) => {
        if (store.head())
          throw new LoricaError(
            "LEDGER_EXISTS",
            `agent ${chain.agent} has a chain already`,
            "import under a new name, with --agent",
          );
        const onPassed = (entries: readonly RawEntry[]): void => {
          for (const entry of entries) insert(store, parseEntry(entry).record ?? {});
        };
        const result = await verifySource(source, { level: "signatures", trust, onProgress, onPassed });
        if (result.fault || result.unconfirmed || result.total === 0) throw new Rejected(result);
        if (result.succession.length > 0) throw alreadyOurs();

        const ed25519 = result.foreignSigners.map((key) => ({
          key,
          epoch: trust.keys.find(({ publicKey }) => publicKey === key)?.epoch ?? 0,
        }));
        const { checked, unchecked } = result.postQuantum;
        const inherits = { ed25519, ml_dsa_65: checked > 0 ? (trust.mlDsa ?? null) : null };
        chain.sealer.inherit(
          store,
          inherits,
          checked + unchecked > 0,
          `took over ${result.total} imported records`,
        );
        return result;
      });
      await chain.confirmKey();
      await chain.checkpoint("keep");
      return verification;
    } catch (error) {
      if (error instanceof Rejected) return error.verification;
      throw error;
    }
  });
}

function alreadyOurs(): LoricaError {
  return new LoricaError(
    "IMPORT_REFUSED",
    "this is a Lorica chain, and only its own key can continue it",
    "to move an agent, copy its folder from LORICA_HOME/agents",
  );
}

function insert(store: Store, record: JsonObject): void {
  if (ownFields(record)?.keys !== undefined) throw alreadyOurs();
  const lookup = lookupOf(record);
  const { sequence, hash } = record as { sequence: number; hash: string };
  const isPlain =
    typeof record.id === "string" && lookup.every((value) => value === null || typeof value === "string");
  if (isPlain && store.insert({ sequence, hash, lookup, json: canonicalize(record) })) return;
  const reason = isPlain
    ? "has the id of an earlier one"
    : "has an id, type, domain, parent, session, status or time that is not text";
  throw new LoricaError("IMPORT_REFUSED", `record ${sequence} ${reason}`);
}
