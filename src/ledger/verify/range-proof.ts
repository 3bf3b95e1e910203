// Builds and signs the proof in a report's header. record/proof/range.ts verifies it.
import { LoricaError } from "../../base/errors.js";
import { type Checkpoint, type HexByAlgorithm, parseCheckpoint } from "../../record/proof/checkpoint.js";
import { consistencyProof, type Subtree, splitPoint } from "../../record/proof/merkle.js";
import { type RangeProof, reportSigningText } from "../../record/proof/report-header.js";
import type { AnchoredCheckpoint } from "../anchors/queue.js";
import { type ChainOptions, withChain, withSigningKey } from "../chain.js";
import { treeOf } from "../checkpoints.js";
import { NODE_PRIMITIVES } from "../keys/primitives.js";
import { announcementOf } from "../sealer.js";

const ANCHORED_WITHIN_MAX = 20;

/**
 * Proves that a range of records is consistent with the `newest` checkpoint, with the anchored checkpoints in
 * and just after the range, and with the `held` checkpoints that other people have.
 */
export function proveRange(
  options: ChainOptions,
  { from, to }: { from: number; to: number },
  newest: Checkpoint,
  held: readonly Checkpoint[],
): Promise<RangeProof> {
  return withChain(options, (chain) =>
    chain.write((store) => {
      const tree = treeOf(store);
      const foreign = held.find(({ size, root }) => size > newest.size || tree(0, size) !== root);
      if (foreign)
        throw new LoricaError(
          "CHECKPOINT_INVALID",
          `the checkpoint of ${foreign.size} records does not match this chain as it is now`,
          "run lorica verify --checkpoint FILE",
        );
      const sizeOf = ({ note }: AnchoredCheckpoint): number => parseCheckpoint(note).size;
      const within = store.anchors.anchored(from).filter((each) => sizeOf(each) < to);
      const after = store.anchors.earliest(to - 1);
      const bare = [newest, ...held].map(({ note }): AnchoredCheckpoint => ({ note, anchors: [] }));
      // If two checkpoints have the same size, the later one in this list wins.
      const all = [...bare, ...within.slice(-ANCHORED_WITHIN_MAX), ...(after ? [after] : [])];
      const bySize = new Map(all.map((each) => [sizeOf(each), each]));
      return {
        from,
        to,
        previous: store.hashes(from - 1, from)[0] ?? null,
        peaks: peaksOf(tree, 0, from),
        keys: store
          .signers()
          .filter(({ sequence }) => sequence < newest.size)
          .map((signer) => announcementOf(store, signer)),
        checkpoints: [...bySize]
          .filter(([size]) => size <= newest.size)
          .sort(([a], [b]) => a - b)
          .map(([size, each]) => ({
            ...each,
            proof: consistencyProof(tree, Math.min(size, to), Math.max(size, to)),
          })),
      };
    }),
  );
}

/** The roots of the complete subtrees that the leaves from `start` to `end` divide into, largest first. */
function peaksOf(tree: Subtree, start: number, end: number): string[] {
  if (start === end) return [];
  const middle = splitPoint(start, end + 1);
  return [tree(start, middle), ...peaksOf(tree, middle, end)];
}

/** Signs a report's header with the keys of `epoch`, which must not be retired. */
export function signReportHeader(
  options: ChainOptions,
  epoch: number,
  line: string,
): Promise<HexByAlgorithm> {
  const text = reportSigningText(NODE_PRIMITIVES.sha3, line);
  return withSigningKey(options, epoch, (key) => ({
    ed25519: key.sign(text),
    ml_dsa_65: key.signMlDsa(text),
  }));
}
