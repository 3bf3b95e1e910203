// The checks on a single record: its hash, the form of its seal, and its signatures. They need no other
// record, so they can run in parallel. `ChainVerifier` then decides whether the right key signed.
import { canonicalize, isObject, type Json, type JsonObject } from "../capsule/canonical.js";
import { canonicalTime, contentOf } from "../capsule/model.js";
import { ownFields, readEnvelope } from "../envelope.js";
import { type ParsedEntry, parseEntry, type RawEntry } from "./entry.js";
import { type Flaw, flawIf, newFlaw } from "./faults.js";
import { examineOperator, type OperatorClaim } from "./operators.js";
import { isHex, ML_DSA_SIGNATURE_BYTES, type Primitives } from "./primitives.js";

/**
 * How much to verify. Each level includes the ones before it: links, then content hashes, then signatures.
 */
export type VerifyLevel = "structural" | "full" | "signatures";

/** The keys that probably signed, so that signatures can be checked early. A wrong hint only costs time. */
export interface KeyHints {
  readonly level: VerifyLevel;
  readonly ed25519: readonly string[];
  readonly mlDsa: string | undefined;
}

export interface ExaminedSeal {
  readonly hash: string;
  readonly signature: string;
  readonly signedBy: string;
  readonly signaturePq: string;
  /** The hinted keys under which the signatures were found to be valid, if any. */
  readonly ed25519By: string | undefined;
  readonly mlDsaBy: string | undefined;
}

/**
 * Everything that `ChainVerifier` needs to know about one record, as plain data that can pass between
 * threads.
 */
export interface ExaminedRecord {
  readonly id: string | null;
  /** Set if the entry could not be parsed as a record. */
  readonly unreadable?: Flaw;
  /** `sequence` and `previousHash` are JSON text, truncated if it is unexpectedly long. */
  readonly sequence?: string;
  readonly previousHash?: string;
  readonly hash?: string;
  /** The first flaw in the record itself. */
  readonly flaw?: Flaw | undefined;
  /** A flaw in how the source stores the record, such as a column that disagrees with it. */
  readonly sourceFlaw?: Flaw | undefined;
  readonly seal?: ExaminedSeal | undefined;
  /** The key announcement that the record carries, as JSON. */
  readonly keys?: string | undefined;
  readonly operator?: OperatorClaim | undefined;
  /**
   * Also true for an operator's signed act. That reports nothing that an agent did, so it is not
   * self-reported.
   */
  readonly confined?: boolean;
  readonly policy?: string | undefined;
}

const FINGERPRINT = /^(?:[0-9a-f]{16}|qp_key_[0-9a-f]{4})$/;

/** The hex digits at the start of the public key that a fingerprint refers to. */
export function keyPrefix(fingerprint: string): string {
  return fingerprint.replace("qp_key_", "");
}

/** Does the expensive part of verifying a record. */
export function examineRecord(raw: RawEntry, suspects: KeyHints, primitives: Primitives): ExaminedRecord {
  return examineParsed(parseEntry(raw), suspects, primitives);
}

export function examineParsed(
  { record, flaw: sourceFlaw }: ParsedEntry,
  suspects: KeyHints,
  primitives: Primitives,
): ExaminedRecord {
  if (!record) return { id: null, unreadable: sourceFlaw };
  const flaw = flawOf(record, suspects.level, primitives);
  const loricaFields = ownFields(record);
  const { confined, policy } = readEnvelope(record);
  const checksSignatures = flaw === undefined && suspects.level === "signatures";
  const operator = checksSignatures ? examineOperator(record, primitives) : undefined;
  return {
    id: typeof record.id === "string" ? record.id.slice(0, 64) : null,
    sequence: show(record.sequence),
    previousHash: show(record.previous_hash ?? null),
    hash: isHex(record.hash, 32) ? record.hash : "",
    flaw,
    sourceFlaw,
    seal: checksSignatures ? sealOf(record, suspects, primitives) : undefined,
    operator,
    keys: loricaFields?.keys === undefined ? undefined : canonicalize(loricaFields.keys),
    confined: confined || operator?.act !== undefined,
    policy,
  };
}

function flawOf(record: JsonObject, level: VerifyLevel, { sha3 }: Primitives): Flaw | undefined {
  if (record.hash === undefined && isObject(record.act))
    return { kind: "unsealed", message: "This is a society's record; use lorica society verify" };
  if (!isHex(record.hash, 32)) return newFlaw("unsealed", `its hash is ${show(record.hash)}`);
  if (level === "structural") return undefined;
  if (sha3(canonicalize(contentOf(record))) !== record.hash)
    return newFlaw("content", "the record is not as it was sealed");
  const reason = level === "signatures" ? malformedSeal(record) : undefined;
  return flawIf("signature", reason);
}

/**
 * Returns what is wrong with the form of the seal. No hash covers the seal, so this is checked separately.
 */
function malformedSeal({ signature, signed_by, signature_pq, signed_at }: JsonObject): string | undefined {
  if (!isHex(signature, 64)) return "signature is not 128 lowercase hex digits";
  if (typeof signed_by !== "string" || !FINGERPRINT.test(signed_by))
    return `signed_by is ${show(signed_by)}, not a fingerprint`;
  if ((signature_pq ?? "") !== "" && !isHex(signature_pq, ML_DSA_SIGNATURE_BYTES))
    return "signature_pq is not an ML-DSA-65 signature";
  if (signed_at === null || signed_at === undefined) return undefined;
  return typeof signed_at === "string" && canonicalTime(signed_at) ? undefined : "signed_at is not a time";
}

function sealOf(record: JsonObject, { ed25519, mlDsa }: KeyHints, primitives: Primitives): ExaminedSeal {
  const {
    hash,
    signature,
    signed_by: signedBy,
  } = record as Record<"hash" | "signature" | "signed_by", string>;
  const signaturePq = (record.signature_pq ?? "") as string;
  const prefix = keyPrefix(signedBy);
  return {
    hash,
    signature,
    signedBy,
    signaturePq,
    ed25519By: ed25519.find(
      (key) => key.startsWith(prefix) && primitives.verifyEd25519(signature, hash, key),
    ),
    mlDsaBy: signaturePq && mlDsa && primitives.verifyMlDsa(signaturePq, hash, mlDsa) ? mlDsa : undefined,
  };
}

function show(value: Json | undefined): string {
  return value === undefined ? "none" : canonicalize(value).slice(0, 70);
}
