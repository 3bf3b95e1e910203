import type { Json, JsonObject } from "../capsule/canonical.js";
import type { ChainVerdict } from "./chain.js";
import { type Checkpoint, checkpointFlaw, parseCheckpoint } from "./checkpoint.js";
import { type ExaminedRecord, examineRecord } from "./examine.js";
import { type Flaw, flawIf, newFlaw } from "./faults.js";
import { rootFromProof } from "./merkle.js";
import { OperatorVerifier } from "./operators.js";
import { isHex, type Primitives } from "./primitives.js";
import { SignerVerifier, type VerifierTrust } from "./signers.js";
import { isAnnouncement, type KeySuccession } from "./succession.js";

export interface ReceiptVerdict extends ChainVerdict {
  readonly receipt: { readonly record: ExaminedRecord; readonly checkpoint: Checkpoint };
}

function textIn(value: Json | undefined): string {
  return typeof value === "string" ? value : "";
}

/**
 * Adds the announcements to `succession`. Returns what is wrong, unless all are valid and the newest key
 * signed the checkpoint.
 */
export function keysFlaw(
  primitives: Primitives,
  succession: KeySuccession,
  announcements: readonly Json[],
  checkpoint: Checkpoint,
  document: "receipt" | "attestation",
): Flaw | undefined {
  for (const announcement of announcements) {
    const flaw = isAnnouncement(announcement) ? succession.extend(announcement) : "it is malformed";
    if (flaw) return newFlaw("signature", `a key announcement is invalid: ${flaw}`);
  }
  // The newest key must have signed. Otherwise a stolen old key could vouch for a record that its successor
  // never saw.
  const key = succession.current;
  if (!key || key.origin !== checkpoint.origin || key.sequence >= checkpoint.size)
    return newFlaw("checkpoint", `it is not signed by the ${document}'s newest key`);
  return flawIf("checkpoint", checkpointFlaw(primitives, checkpoint, key));
}

/**
 * Verifies a receipt. Guarantees that its one record is in a chain whose checkpoint was signed by the
 * receipt's newest key; the verdict is `unconfirmed` unless one of its keys is trusted. A receipt holds
 * `record` (JSON as text), an inclusion `proof`, the `checkpoint` and the chain's `keys`.
 */
export function verifyReceipt(
  receipt: JsonObject,
  trust: VerifierTrust,
  primitives: Primitives,
): ReceiptVerdict {
  const checkpoint = parseCheckpoint(textIn(receipt.checkpoint));
  const signers = new SignerVerifier(trust, primitives);
  const { statements } = signers.succession;
  const record = examineRecord(
    { text: textIn(receipt.record) },
    { level: "signatures", ed25519: [], mlDsa: undefined },
    primitives,
  );
  const index = Number(record.sequence);

  function inclusionFlaw(): Flaw | undefined {
    const { proof } = receipt;
    const leaf = { recordHash: record.hash ?? "", index, size: checkpoint.size };
    const isProof = Number.isInteger(index) && Array.isArray(proof) && proof.every((hash) => isHex(hash, 32));
    return isProof && rootFromProof(primitives.sha256, leaf, proof) === checkpoint.root
      ? undefined
      : newFlaw("proof", "the checkpoint does not cover this record");
  }

  function sealFlaw(): Flaw | undefined {
    const { seal } = record;
    const key = signers.succession.signerAt(index);
    const inherited = statements[0]?.inherits?.ed25519 ?? [];
    let reason: string | undefined = "no key of the chain signed it";
    if (seal && key) reason = signers.checkAgainst(key, seal);
    else if (seal && inherited.some((old) => primitives.verifyEd25519(seal.signature, seal.hash, old.key)))
      reason = undefined;
    return flawIf("signature", reason);
  }

  const operators = new OperatorVerifier(trust.operators, false);
  const flaw =
    record.unreadable ??
    record.flaw ??
    keysFlaw(
      primitives,
      signers.succession,
      Array.isArray(receipt.keys) ? receipt.keys : [],
      checkpoint,
      "receipt",
    ) ??
    inclusionFlaw() ??
    sealFlaw() ??
    operators.check(record.id, record.operator);
  const isTrusted = statements.some(({ ed25519 }) => trust.keys.some((key) => key.publicKey === ed25519));
  const claimedKey = statements[0]?.ed25519 ?? "";
  const stretch: [number, number][] = record.confined ? [] : [[index, index]];
  return {
    level: "signatures",
    total: 1,
    fault: flaw && { ...flaw, position: 0, id: record.id },
    unconfirmed:
      isTrusted || flaw
        ? undefined
        : { position: 0, id: record.id, fingerprint: claimedKey.slice(0, 16), claimedKey },
    foreignSigners: [],
    succession: statements,
    head: record.hash ?? null,
    postQuantum: signers.postQuantum,
    unconfined: { records: stretch.length, stretches: stretch.length, first: stretch },
    operators: operators.acts,
    policies: new Set(),
    receipt: { record, checkpoint },
  };
}
