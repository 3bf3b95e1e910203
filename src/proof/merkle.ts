// The Merkle tree of RFC 9162, section 2.1. A leaf's data is a record's hash. All hashes are hex.

type Sha256 = (bytes: string) => string;

/** The hash of the subtree over the leaves from `start` up to, but not including, `end`. */
export type Subtree = (start: number, end: number) => string;

export function leafHash(sha256: Sha256, recordHash: string): string {
  return sha256(`00${recordHash}`);
}

export function nodeHash(sha256: Sha256, left: string, right: string): string {
  return sha256(`01${left}${right}`);
}

/** Where the left branch ends: after the largest power of two that leaves some for the right. */
export function splitPoint(start: number, end: number): number {
  let left = 1;
  while (left * 2 < end - start) left *= 2;
  return start + left;
}

/** Keeps the root of a growing tree, in memory that grows with its height. */
export class MerkleFrontier {
  #size = 0;
  readonly #peaks: string[] = [];

  constructor(private readonly sha256: Sha256) {}

  add(recordHash: string): void {
    let hash = leafHash(this.sha256, recordHash);
    for (let size = this.#size++; size % 2 === 1; size = (size - 1) / 2) {
      hash = nodeHash(this.sha256, this.#peaks.pop() ?? "", hash);
    }
    this.#peaks.push(hash);
  }

  /** Needs at least one leaf. */
  root(): string {
    return this.#peaks.reduceRight((right, left) => nodeHash(this.sha256, left, right));
  }
}

/** From the leaf upwards, the subtree beside each step of the way to the root. */
function siblings(index: number, size: number): [start: number, end: number][] {
  const ranges: [number, number][] = [];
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

/** The root that a proof leads to; undefined if it cannot be one for that place in a tree of that size. */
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
