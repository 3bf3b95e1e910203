import { expect, test } from "vitest";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import { consistencyProof, isConsistent, MerkleFrontier } from "../../src/record/proof/merkle.js";

const { sha256, sha3 } = NODE_PRIMITIVES;
const LEAVES = Array.from({ length: 34 }, (_, n) => sha3(String(n)));

function treeOver(leaves: string[]) {
  const subtree = (start: number, end: number) => {
    const tree = new MerkleFrontier(sha256);
    for (const leaf of leaves.slice(start, end)) tree.add(leaf);
    return tree.root();
  };
  return { subtree, at: (size: number) => ({ size, root: subtree(0, size) }) };
}

test("a consistency proof holds between any two sizes, and for no other history and no other proof", () => {
  const honest = treeOver(LEAVES);
  for (let size = 1; size <= LEAVES.length; size++)
    for (let old = 1; old <= size; old++) {
      const proof = consistencyProof(honest.subtree, old, size);
      const holds = (hashes: string[], newer = honest.at(size)) =>
        isConsistent(sha256, honest.at(old), newer, hashes);
      expect(holds(proof), `${old} to ${size}`).toBe(true);
      const spoiled = [
        [...proof, LEAVES[0]],
        ...proof.flatMap((_, at) => [proof.with(at, LEAVES[0]), proof.toSpliced(at, 1)]),
      ];
      expect(spoiled.filter((hashes) => holds(hashes))).toEqual([]);
      const forked = treeOver(LEAVES.with(size % old, sha3("other")));
      expect(holds(consistencyProof(forked.subtree, old, size), forked.at(size))).toBe(false);
    }
  expect(isConsistent(sha256, honest.at(5), honest.at(4), [])).toBe(false);
  expect(isConsistent(sha256, { size: 0, root: "" }, honest.at(4), [LEAVES[0]])).toBe(false);
});
