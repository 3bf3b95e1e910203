// The checks of a c2sp.org/tlog-witness witness. This one is stricter than the specification: it cosigns a
// checkpoint only if it covers exactly the records that the overseer has stored.
import { LoricaError } from "../../base/errors.js";
import { NODE_PRIMITIVES } from "../../ledger/keys/primitives.js";
import { type StoredChain, treeSoFar } from "../../ledger/postgres/chains.js";
import { type Checkpoint, checkpointFlaw, parseCheckpoint } from "../../record/proof/checkpoint.js";
import { isConsistent } from "../../record/proof/merkle.js";

const REQUEST = /^old (0|[1-9]\d{0,14})\n((?:[A-Za-z0-9+/]{43}=\n){0,63})\n/;
const SIGNATURES_MAX = 16;

/**
 * An add-checkpoint request: a new checkpoint, and a consistency proof from the size that was last cosigned.
 */
export interface CheckpointSubmission {
  readonly oldSize: number;
  readonly proof: readonly string[];
  readonly checkpoint: Checkpoint;
}

/** The request's old size is not the last cosigned one. The client must retry from `size`. */
export class SizeConflict extends LoricaError {
  constructor(readonly size: number) {
    super("CHAIN_MOVED", `the last checkpoint that was cosigned covers ${size} records`);
  }
}

export function parseSubmission(body: string): CheckpointSubmission {
  const [head, oldSize, proof = ""] = REQUEST.exec(body) ?? [];
  if (!head || /(?!\n)\p{Cc}/u.test(body))
    throw invalid("the body is not an old size, up to 63 hashes, a blank line and a checkpoint");
  const checkpoint = parseCheckpoint(body.slice(head.length));
  if (checkpoint.signatures.length > SIGNATURES_MAX)
    throw invalid(`the checkpoint has over ${SIGNATURES_MAX} signatures`);
  const hashes = proof.split("\n").slice(0, -1);
  return {
    oldSize: Number(oldSize),
    proof: hashes.map((hash) => Buffer.from(hash, "base64").toString("hex")),
    checkpoint,
  };
}

export function cosignedSize({ checkpoint }: StoredChain): number {
  return checkpoint === null ? 0 : parseCheckpoint(checkpoint).size;
}

/** Throws unless the checkpoint may be cosigned. The checks are in the order that the specification gives. */
export function requireExtension(
  chain: StoredChain,
  { oldSize, proof, checkpoint }: CheckpointSubmission,
): void {
  const key = chain.statements.findLast(({ sequence }) => sequence < checkpoint.size);
  const flaw = key ? checkpointFlaw(NODE_PRIMITIVES, checkpoint, key) : "the chain had no key at that size";
  if (flaw) throw new LoricaError("CHECKPOINT_UNSIGNED", `the checkpoint is not the chain's: ${flaw}`);
  if (oldSize > checkpoint.size) throw invalid("the old size is larger than the checkpoint's");
  const last = chain.checkpoint === null ? { size: 0, root: "" } : parseCheckpoint(chain.checkpoint);
  if (oldSize !== last.size) throw new SizeConflict(last.size);
  if (checkpoint.size === last.size && checkpoint.root !== last.root)
    throw new LoricaError("CHAIN_FORKED", `a second checkpoint of ${last.size} records has another root`);
  if (!isConsistent(NODE_PRIMITIVES.sha256, last, checkpoint, proof))
    throw new LoricaError(
      "CHAIN_FORKED",
      `a checkpoint of ${checkpoint.size} records does not extend the cosigned one of ${last.size}`,
    );
  if (checkpoint.size !== chain.size)
    throw new LoricaError(
      "CHAIN_UNEQUAL",
      `the checkpoint covers ${checkpoint.size} records, and the overseer holds ${chain.size}`,
    );
  if (checkpoint.root !== treeSoFar(chain).root())
    throw new LoricaError(
      "CHAIN_FORKED",
      `a checkpoint covers other records than the ${chain.size} that the overseer holds`,
    );
}

function invalid(message: string): LoricaError {
  return new LoricaError("REQUEST_INVALID", message);
}
