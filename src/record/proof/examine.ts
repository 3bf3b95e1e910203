import { canonicalize, isObject, type Json, type JsonObject } from "../capsule/canonical.js";
import { canonicalTime, contentOf } from "../capsule/model.js";
import { ownFields, readEnvelope } from "../envelope.js";
import { type Entry, parseEntry, type RawEntry } from "./entry.js";
import { type Flaw, flawIf, newFlaw } from "./faults.js";
import { examineOperator, type OperatorClaim } from "./operators.js";
import { isHex, ML_DSA_SIGNATURE_BYTES, type Primitives } from "./primitives.js";

/** Each level includes those before it: links, then content hashes, then signatures. */
export type Level = "structural" | "full" | "signatures";

/** Which keys are likely to have signed. A wrong guess costs time and nothing else. */
export interface Suspects {
  readonly level: Level;
  readonly ed25519: readonly string[];
  readonly mlDsa: string | undefined;
}

export interface Seal {
  readonly hash: string;
  readonly signature: string;
  readonly signedBy: string;
  readonly signaturePq: string;
  /** The suspects that were found to have signed. */
  readonly ed25519By: string | undefined;
  readonly mlDsaBy: string | undefined;
}

/** All that the chain needs to know of one record, as plain data. */
export interface Examined {
  readonly id: string | null;
  /** Set if there is no record to speak of. */
  readonly unreadable?: Flaw;
  /** These two as JSON, cut short if they are not what they should be. */
  readonly sequence?: string;
  readonly previousHash?: string;
  readonly hash?: string;
  /** The first fault in the record itself, and one that only its source could see. */
  readonly flaw?: Flaw | undefined;
  readonly sourceFlaw?: Flaw | undefined;
  readonly seal?: Seal | undefined;
  /** The announcement of keys that it holds, as JSON. */
  readonly keys?: string | undefined;
  readonly operator?: OperatorClaim | undefined;
  /** Also true of an operator's act, which says nothing of what an agent did and so leaves no stretch unwatched. */
  readonly confined?: boolean;
  readonly policy?: string | undefined;
}

const FINGERPRINT = /^(?:[0-9a-f]{16}|qp_key_[0-9a-f]{4})$/;

/** The hex digits with which the public key that a fingerprint names begins. */
export function keyPrefix(fingerprint: string): string {
  return fingerprint.replace("qp_key_", "");
}

/** The costly part of checking a record. It needs no other record, so many can be examined at once. */
export function examine(raw: RawEntry, suspects: Suspects, primitives: Primitives): Examined {
  return examineParsed(parseEntry(raw), suspects, primitives);
}

export function examineParsed(
  { record, flaw: sourceFlaw }: Entry,
  suspects: Suspects,
  primitives: Primitives,
): Examined {
  if (!record) return { id: null, unreadable: sourceFlaw };
  const flaw = flawOf(record, suspects.level, primitives);
  const own = ownFields(record);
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
    keys: own?.keys === undefined ? undefined : canonicalize(own.keys),
    confined: confined || operator?.act !== undefined,
    policy,
  };
}

function flawOf(record: JsonObject, level: Level, { sha3 }: Primitives): Flaw | undefined {
  if (record.hash === undefined && isObject(record.act))
    return { kind: "unsealed", message: "This is a society's record; use lorica society verify" };
  if (!isHex(record.hash, 32)) return newFlaw("unsealed", `its hash is ${show(record.hash)}`);
  if (level === "structural") return undefined;
  if (sha3(canonicalize(contentOf(record))) !== record.hash)
    return newFlaw("content", "the record is not as it was sealed");
  const reason = level === "signatures" ? malformedSeal(record) : undefined;
  return flawIf("signature", reason);
}

/** No hash covers the seal, so its form is checked here. */
function malformedSeal({ signature, signed_by, signature_pq, signed_at }: JsonObject): string | undefined {
  if (!isHex(signature, 64)) return "signature is not 128 lowercase hex digits";
  if (typeof signed_by !== "string" || !FINGERPRINT.test(signed_by))
    return `signed_by is ${show(signed_by)}, not a fingerprint`;
  if ((signature_pq ?? "") !== "" && !isHex(signature_pq, ML_DSA_SIGNATURE_BYTES))
    return "signature_pq is not an ML-DSA-65 signature";
  if (signed_at === null || signed_at === undefined) return undefined;
  return typeof signed_at === "string" && canonicalTime(signed_at) ? undefined : "signed_at is not a time";
}

function sealOf(record: JsonObject, { ed25519, mlDsa }: Suspects, primitives: Primitives): Seal {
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
