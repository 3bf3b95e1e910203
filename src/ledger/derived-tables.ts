import type { JsonObject } from "../record/capsule/canonical.js";
import { parseJson } from "../record/capsule/parse.js";
import { ownFields } from "../record/envelope.js";
import { type Flaw, newFlaw } from "../record/proof/faults.js";
import { MerkleFrontier, nodeHash } from "../record/proof/merkle.js";
import { isAnnouncement } from "../record/proof/succession.js";
import { CACHED_SUBTREE_LEAVES_MIN } from "./checkpoints.js";
import { NODE_PRIMITIVES } from "./keys/primitives.js";
import type { Store } from "./store.js";

/**
 * Checks the cached `signers` and `subtrees` tables against the records. Signing trusts these tables, so
 * verification must report an edit to either.
 */
export function derivedTableFlaw(store: Store): Flaw | undefined {
  if (!store.signers().every((signer) => isAsAnnounced(store, signer)))
    return newFlaw("table", "signers differs from the keys that the records announce");
  const isRight = store
    .subtrees()
    .every(([start, end]) => store.subtree(start, end) === rehash(store, start, end));
  return isRight ? undefined : newFlaw("table", "subtrees differs from the records' hashes");
}

function isAsAnnounced(store: Store, signer: ReturnType<Store["signers"]>[number]): boolean {
  try {
    const keys = ownFields(parseJson(store.json(signer.sequence)) as JsonObject)?.keys;
    if (!isAnnouncement(keys)) return false;
    const { epoch, ed25519, every_record } = keys.statement;
    return epoch === signer.epoch && ed25519 === signer.publicKey && every_record === signer.everyRecord;
  } catch {
    return false;
  }
}

/**
 * Recomputes a cached subtree's hash from its two halves, which are checked separately, or from its records.
 */
function rehash(store: Store, start: number, end: number): string | undefined {
  if (end - start > CACHED_SUBTREE_LEAVES_MIN) {
    const middle = (start + end) / 2;
    const [left, right] = [store.subtree(start, middle), store.subtree(middle, end)];
    return left && right && nodeHash(NODE_PRIMITIVES.sha256, left, right);
  }
  const hashes = store.hashes(start, end);
  const tree = new MerkleFrontier(NODE_PRIMITIVES.sha256);
  for (const hash of hashes) tree.add(hash);
  return hashes.length === CACHED_SUBTREE_LEAVES_MIN ? tree.root() : undefined;
}
