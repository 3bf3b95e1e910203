// The Merkle tree of RFC 9162, section 2.1. A leaf's data is a record's hash. All hashes are hex.

type Sha256 = (bytes: string) => string;
type Range = [start: number, end: number];
type Root = { readonly size: number; readonly root: string };

/** The hash of the subtree over the leaves from `start` up to, but not including, `end`. */
export type Subtree = (start: number, end: number) => string;

export function leafHash(sha256: Sha256, recordHash: string): string {
  return sha256(`00${recordHash}`);
}

export function nodeHash(sha256: Sha256, left: string, right: string): string {
  return sha256(`01${left}${right}`);
}

/**
 * Where the left subtree ends. Its size is the largest power of two that is less than the number of leaves.
 */
export function splitPoint(start: number, end: number): number {
  let left = 1;
  while (left * 2 < end - start) left *= 2;
  return start + left;
}

/**
 * Tracks the root of a growing tree in O(log n) memory. It keeps only the "peaks": the roots of the complete
 * subtrees that the leaves so far divide into.
 */
export class MerkleFrontier {
  #size: number;
  readonly #peaks: string[];

  /** Pass the `size` and `peaks` of an earlier frontier to resume from it. */
  constructor(
    private readonly sha256: Sha256,
    size = 0,
    peaks: readonly string[] = [],
  ) {
    this.#size = size;
    this.#peaks = [...peaks];
  }

  get peaks(): readonly string[] {
    return this.#peaks;
  }

  add(recordHash: string): void {
    let hash = leafHash(this.sha256, recordHash);
    for (let size = this.#size++; size % 2 === 1; size = (size - 1) / 2) {
      hash = nodeHash(this.sha256, this.#peaks.pop() ?? "", hash);
    }
    this.#peaks.push(hash);
  }

  /** The root hash. The tree must have at least one leaf. */
  root(): string {
    return this.#peaks.reduceRight((right, left) => nodeHash(this.sha256, left, right));
  }
}

/** The sibling subtree at each step from a leaf up to the root. */
function siblings(index: number, size: number): Range[] {
  const ranges: Range[] = [];
  for (let start = 0, end = size; end - start > 1; ) {
    const middle = splitPoint(start, end);
    ranges.unshift(index < middle ? [middle, end] : [start, middle]);
    if (index < middle) end = middle;
    else start = middle;
  }
  return ranges;
}

export function inclusionProof(subtree: Subtree, index: number, size: number): string[] {
  return siblings(index, size).map(([start, end]) => subtree(start, end));
}

/**
 * The root that an inclusion proof leads to. Undefined if the proof cannot be for that index in a tree of
 * that size.
 */
export function rootFromProof(
  sha256: Sha256,
  leaf: { recordHash: string; index: number; size: number },
  proof: readonly string[],
): string | undefined {
  const ranges = siblings(leaf.index, leaf.size);
  if (!(leaf.index >= 0 && leaf.index < leaf.size) || proof.length !== ranges.length) return undefined;
  return ranges.reduce(
    (hash, [start], step) =>
      start > leaf.index
        ? nodeHash(sha256, hash, proof[step] ?? "")
        : nodeHash(sha256, proof[step] ?? "", hash),
    leafHash(sha256, leaf.recordHash),
  );
}

/**
 * The subtrees in a consistency proof: the last complete subtree of the older tree, and its sibling at each
 * step up to the new root. If that subtree is the whole older tree, the verifier already has its hash, and
 * the proof omits it.
 */
function consistencyPath(oldSize: number, size: number): { last: Range; siblingRanges: Range[] } {
  const siblingRanges: Range[] = [];
  let [start, end] = [0, size];
  while (end !== oldSize) {
    const middle = splitPoint(start, end);
    siblingRanges.unshift(oldSize <= middle ? [middle, end] : [start, middle]);
    if (oldSize <= middle) end = middle;
    else start = middle;
  }
  return { last: [start, end], siblingRanges };
}

/**
 * Proves that the tree of `size` leaves starts with the tree of `oldSize` leaves. `oldSize` must not exceed
 * `size`.
 */
export function consistencyProof(subtree: Subtree, oldSize: number, size: number): string[] {
  if (oldSize === 0) return [];
  const { last, siblingRanges } = consistencyPath(oldSize, size);
  return (last[0] === 0 ? siblingRanges : [last, ...siblingRanges]).map(([start, end]) =>
    subtree(start, end),
  );
}

/** True if `proof` shows that `newer` only appends leaves to `older`. */
export function isConsistent(sha256: Sha256, older: Root, newer: Root, proof: readonly string[]): boolean {
  if (older.size > newer.size) return false;
  if (older.size === 0) return proof.length === 0;
  const { last, siblingRanges } = consistencyPath(older.size, newer.size);
  const [first, ...hashes] = last[0] === 0 ? [older.root, ...proof] : proof;
  if (first === undefined || hashes.length !== siblingRanges.length) return false;
  let [oldRoot, newRoot] = [first, first];
  for (const [step, hash] of hashes.entries()) {
    const isLeft = (siblingRanges[step] as Range)[0] < older.size;
    if (isLeft) oldRoot = nodeHash(sha256, hash, oldRoot);
    newRoot = isLeft ? nodeHash(sha256, hash, newRoot) : nodeHash(sha256, newRoot, hash);
  }
  return oldRoot === older.root && newRoot === newer.root;
}
