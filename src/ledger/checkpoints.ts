import { LoricaError } from "../base/errors.js";
import { parseCheckpoint, writeCheckpoint } from "../record/proof/checkpoint.js";
import { MerkleFrontier, nodeHash, type Subtree, splitPoint } from "../record/proof/merkle.js";
import { PRIMITIVES } from "./keys/primitives.js";
import { announcementOf, type Sealer } from "./sealer.js";
import type { Store } from "./store.js";

const { sha256 } = PRIMITIVES;
// Smaller subtrees are hashed anew from their records. Full ones from this size up are kept.
export const KEPT_FROM_LEAVES = 256;

function altered(what: string): LoricaError {
  return new LoricaError(
    "LEDGER_ALTERED",
    `the ledger has changed since its last checkpoint: ${what}`,
    "run lorica verify",
  );
}

/** The chain's Merkle tree. Appends do not maintain it, so it may write: use it in a write transaction. */
export function treeOf(store: Store): Subtree {
  return function subtree(start, end): string {
    const leaves = end - start;
    const isKept = leaves >= KEPT_FROM_LEAVES && Number.isInteger(Math.log2(leaves));
    let hash = isKept ? store.subtree(start, end) : undefined;
    if (hash) return hash;
    if (leaves > KEPT_FROM_LEAVES) {
      const middle = splitPoint(start, end);
      hash = nodeHash(sha256, subtree(start, middle), subtree(middle, end));
    } else {
      const hashes = store.hashes(start, end);
      if (hashes.length !== leaves) throw altered("records are missing");
      const tree = new MerkleFrontier(sha256);
      for (const each of hashes) tree.add(each);
      hash = tree.root();
    }
    if (isKept) store.addSubtree(start, end, hash);
    return hash;
  };
}

/**
 * A process's first ML-DSA signature costs a third of a short run, and protects nothing while the note lies
 * beside the key. So a checkpoint that is only kept gets its second signature when it is first handed over.
 */
export type Purpose = "keep" | "hand over";

/** The checkpoint of the chain as it is now, signed if there is none yet. Undefined for an empty chain. */
export function checkpointNow(
  store: Store,
  sealer: Sealer,
  purpose: Purpose,
): { note: string; size: number } | undefined {
  const size = (store.head()?.sequence ?? -1) + 1;
  const subtree = treeOf(store);
  const last = store.lastCheckpoint();
  const made = last && parseCheckpoint(last.note);
  // The key must never put its name to two histories.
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
