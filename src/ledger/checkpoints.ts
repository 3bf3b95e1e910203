// Computes the Merkle tree of a chain in SQLite, and signs checkpoints of it.
import { LoricaError } from "../base/errors.js";
import { parseCheckpoint, writeCheckpoint } from "../record/proof/checkpoint.js";
import { MerkleFrontier, nodeHash, type Subtree, splitPoint } from "../record/proof/merkle.js";
import { NODE_PRIMITIVES } from "./keys/primitives.js";
import { announcementOf, type Sealer } from "./sealer.js";
import type { Store } from "./store.js";

const { sha256 } = NODE_PRIMITIVES;
/**
 * Complete subtrees with at least this many leaves are cached. Smaller ones are rehashed from their records.
 */
export const CACHED_SUBTREE_LEAVES_MIN = 256;

function altered(what: string): LoricaError {
  return new LoricaError(
    "LEDGER_ALTERED",
    `the ledger has changed since its last checkpoint: ${what}`,
    "run lorica verify",
  );
}

/**
 * The chain's Merkle tree. It is computed on demand and cached in the store, so use it in a write
 * transaction.
 */
export function treeOf(store: Store): Subtree {
  return function subtree(start, end): string {
    const leaves = end - start;
    const isCached = leaves >= CACHED_SUBTREE_LEAVES_MIN && Number.isInteger(Math.log2(leaves));
    let hash = isCached ? store.subtree(start, end) : undefined;
    if (hash) return hash;
    if (leaves > CACHED_SUBTREE_LEAVES_MIN) {
      const middle = splitPoint(start, end);
      hash = nodeHash(sha256, subtree(start, middle), subtree(middle, end));
    } else {
      const hashes = store.hashes(start, end);
      if (hashes.length !== leaves) throw altered("records are missing");
      const tree = new MerkleFrontier(sha256);
      for (const each of hashes) tree.add(each);
      hash = tree.root();
    }
    if (isCached) store.addSubtree(start, end, hash);
    return hash;
  };
}

/**
 * Whether a checkpoint only stays in the ledger ("keep") or is given to someone ("hand over"). One that stays
 * is signed with Ed25519 alone, and gets its ML-DSA signature when it is first given out. A process's first
 * ML-DSA signature costs a third of a short run, and protects nothing while the note is stored next to the
 * key.
 */
export type CheckpointPurpose = "keep" | "hand over";

/** Returns a checkpoint of the whole chain, signing a new one if needed. Undefined for an empty chain. */
export function checkpointNow(
  store: Store,
  sealer: Sealer,
  purpose: CheckpointPurpose,
): { note: string; size: number } | undefined {
  const size = (store.head()?.sequence ?? -1) + 1;
  const subtree = treeOf(store);
  const last = store.lastCheckpoint();
  const made = last && parseCheckpoint(last.note);
  // The key must never sign two conflicting histories, so the chain must still extend its last checkpoint.
  if (last && last.size > size) throw altered("its last records are gone");
  if (last && subtree(0, last.size) !== made?.root) throw altered("its records differ");
  if (last?.size === size && (purpose === "keep" || made?.signatures.length !== 1)) return last;

  const signer = store.signer();
  if (!signer) return undefined;
  const key = sealer.key(signer);
  const { statement } = announcementOf(store, signer);
  const head = { origin: statement.origin, size, root: subtree(0, size) };
  const note = writeCheckpoint(sha256, head, statement, (body) => ({
    ed25519: key.sign(body),
    ml_dsa_65: purpose === "keep" ? undefined : key.signMlDsa(body),
  }));
  store.addCheckpoint(size, note);
  return { note, size };
}
