import { hash } from "node:crypto";
import { expect, test } from "vitest";
import { applyKeyChanges, findCosigner } from "../../src/fleet/member/key-changes.js";
import { parseSubmission, requireExtension } from "../../src/fleet/server/witness.js";
import { NODE_PRIMITIVES } from "../../src/ledger/keys/primitives.js";
import { generateKey, SigningKey } from "../../src/ledger/keys/signing-key.js";
import type { StoredChain } from "../../src/ledger/postgres/chains.js";
import { base64Of, parseCheckpoint, writeCheckpoint } from "../../src/record/proof/checkpoint.js";
import { consistencyProof, MerkleFrontier } from "../../src/record/proof/merkle.js";
import { createSecrets, refusal } from "./support.js";

// A history is a string with one letter for each record.
const [KEY, NEXT_KEY] = [generateKey(0), generateKey(1)];

function treeOf(history: string) {
  const tree = new MerkleFrontier(NODE_PRIMITIVES.sha256, 0, []);
  for (const record of history) tree.add(hash("sha256", record));
  return tree;
}

const notes = new Map<string, string>(); // ML-DSA signatures are slow.

function noteOf(history: string, key = KEY) {
  const name = `${key.epoch} ${history}`;
  if (!notes.has(name)) {
    const signer = new SigningKey(key, key.secret);
    const head = { origin: "did:key:test", size: history.length, root: treeOf(history).root() };
    const sign = (body: string) => ({ ed25519: signer.sign(body), ml_dsa_65: signer.signMlDsa(body) });
    notes.set(name, writeCheckpoint(NODE_PRIMITIVES.sha256, head, key, sign));
  }
  return notes.get(name);
}

/** Offers a checkpoint of `offered` to a witness that holds "abcde" and last cosigned `cosigned`. */
function offer(
  offered: string,
  { cosigned = "abc", oldSize = cosigned.length, key = KEY, keyChangedAt = 99, hasProof = true } = {},
) {
  const chain = {
    size: 5,
    peaks: treeOf("abcde").peaks,
    statements: [
      { ...KEY, sequence: 0 },
      { ...NEXT_KEY, sequence: keyChangedAt },
    ],
    checkpoint: cosigned ? noteOf(cosigned) : null,
  };
  const subtree = (start: number, end: number) => treeOf(offered.slice(start, end)).root();
  const proof = hasProof ? consistencyProof(subtree, oldSize, offered.length) : [];
  const body = `old ${oldSize}\n${proof.map((step) => `${base64Of(step)}\n`).join("")}\n${noteOf(offered, key)}`;
  return () => requireExtension(chain as unknown as StoredChain, parseSubmission(body));
}

test("the witness accepts a checkpoint of exactly the records that it holds", () => {
  for (const cosigned of ["", "abc", "abcde"]) expect(offer("abcde", { cosigned })).not.toThrow();
});

test("the witness reports another history as a fork, wherever it differs", () => {
  expect(offer("aXcde")).toThrow(refusal("CHAIN_FORKED", "does not extend"));
  expect(offer("abcde", { hasProof: false })).toThrow(refusal("CHAIN_FORKED", "does not extend"));
  expect(offer("aXcde", { cosigned: "abcde" })).toThrow(refusal("CHAIN_FORKED", "another root"));
  expect(offer("abcdX")).toThrow(refusal("CHAIN_FORKED", "other records"));
});

test("a checkpoint that is only early, late or based on a stale size is refused without being called a fork", () => {
  expect(offer("abcd")).toThrow(refusal("CHAIN_UNEQUAL"));
  expect(offer("abcdef")).toThrow(refusal("CHAIN_UNEQUAL"));
  expect(offer("abcde", { oldSize: 2 })).toThrow(expect.objectContaining({ code: "CHAIN_MOVED", size: 3 }));
  expect(offer("abcde", { oldSize: 6, hasProof: false })).toThrow(refusal("REQUEST_INVALID"));
});

test("a checkpoint must be signed with the key that the chain had at its size", () => {
  expect(offer("abcde", { key: NEXT_KEY, keyChangedAt: 4 })).not.toThrow();
  expect(offer("abcde", { key: NEXT_KEY, keyChangedAt: 5 })).toThrow(refusal("CHECKPOINT_UNSIGNED"));
  expect(offer("abcde", { keyChangedAt: 4 })).toThrow(refusal("CHECKPOINT_UNSIGNED"));
});

test("a member accepts a cosignature from its fleet's current or former witness, for that checkpoint only", async () => {
  const first = await createSecrets();
  const second = await first.prepareNext();
  const known = applyKeyChanges(
    { keys: first.publicKeys, svid: "" },
    { ...second.publicKeys, changes: second.changes },
  );
  const note = noteOf("abcde");
  const cosign = (secrets) => secrets.cosign(parseCheckpoint(note));
  for (const secrets of [first, second])
    expect(findCosigner(known, note + cosign(secrets))).toBe(secrets.publicKeys.witness);
  expect(findCosigner(known, note + cosign(await createSecrets()))).toBeUndefined();
  expect(findCosigner(known, noteOf("abc") + cosign(second))).toBeUndefined();
});
