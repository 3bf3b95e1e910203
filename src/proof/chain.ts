import {
  canonicalize,
  canonicalTime,
  contentOf,
  HASH,
  type Json,
  type JsonObject,
  type Sha3,
} from "../capsule/index.js";

/** Each level includes those before it: links, then content hashes, then signatures. */
export type Level = "structural" | "full" | "signatures";

export interface Primitives {
  readonly sha3: Sha3;
  /** Checks an Ed25519 signature of the text's UTF-8 bytes. The signature and the key are hex. */
  verify(signature: string, text: string, publicKey: string): boolean;
}

export interface TrustedKey {
  /** 64 lowercase hex digits. */
  readonly publicKey: string;
  /** Once a key has signed, those of earlier epochs may not. */
  readonly epoch: number;
}

/** What a source found at one position. A `flaw` is a fault that only the source can see. */
export type Entry = { record: JsonObject; flaw?: string | undefined } | { record?: undefined; flaw: string };

export interface Fault {
  /** Counted from 0 in the order of the source. */
  readonly position: number;
  readonly id: string | null;
  readonly message: string;
}

export interface Verdict {
  readonly level: Level;
  readonly total: number;
  /** The first record that is wrong. Nothing after it was checked. */
  readonly fault: Fault | undefined;
  /** The first record whose signer is not among the trusted keys. It does not stop the other checks. */
  readonly unconfirmed: (Fault & { readonly fingerprint: string }) | undefined;
  /** The trusted keys that signed. */
  readonly signers: readonly string[];
  /** The hash of the last record that passed. */
  readonly head: string | null;
  /** How many records that passed carry an ML-DSA signature. None of those was checked. */
  readonly postQuantum: number;
}

const SIGNATURE = /^[0-9a-f]{128}$/;
const POST_QUANTUM_SIGNATURE = /^(?:[0-9a-f]{6618})?$/;
const FINGERPRINT = /^(?:[0-9a-f]{16}|qp_key_[0-9a-f]{4})$/;

/**
 * Checks a chain one record at a time, in constant memory. A chain cut short looks valid, and so does one
 * rewritten by a holder of a trusted key: only a checkpoint kept elsewhere shows either.
 */
export class ChainVerifier {
  private total = 0;
  private head: string | null = null;
  private epoch = 0;
  private postQuantum = 0;
  private fault: Verdict["fault"];
  private unconfirmed: Verdict["unconfirmed"];
  private readonly signers = new Set<string>();

  constructor(
    private readonly level: Level,
    private readonly trusted: readonly TrustedKey[],
    private readonly primitives: Primitives,
  ) {}

  /** `read` is not called after a fault: the rest of the chain is only counted. */
  add(read: () => Entry): void {
    if (!this.fault) this.check(read());
    this.total++;
  }

  /** Fails the chain for a fault of its source that belongs to no one record. */
  reject(message: string): void {
    this.fault ??= { position: this.total, id: null, message };
  }

  verdict(): Verdict {
    const { level, total, fault, unconfirmed, head, postQuantum } = this;
    return { level, total, fault, unconfirmed, head, postQuantum, signers: [...this.signers] };
  }

  private check({ record, flaw }: Entry): void {
    const message = record
      ? (this.checkLink(record) ?? this.checkContent(record) ?? this.checkSignature(record) ?? flaw)
      : flaw;
    if (message !== undefined) {
      this.fault = { position: this.total, id: idOf(record), message };
      return;
    }
    this.head = record?.hash as string;
    if (record?.signature_pq) this.postQuantum++;
  }

  private checkLink({ sequence, previous_hash, hash }: JsonObject): string | undefined {
    if (sequence !== this.total) return `Sequence gap: expected ${this.total}, found ${show(sequence)}`;
    if ((previous_hash ?? null) !== this.head) {
      if (this.total === 0) return "Genesis capsule has a previous_hash";
      return "Chain broken: previous_hash is not the hash of the record before";
    }
    return matches(HASH, hash) ? undefined : `Record is not sealed: its hash is ${show(hash)}`;
  }

  private checkContent(record: JsonObject): string | undefined {
    if (this.level === "structural") return undefined;
    if (this.primitives.sha3(canonicalize(contentOf(record))) === record.hash) return undefined;
    return "Content hash mismatch: the record is not as it was sealed";
  }

  private checkSignature(record: JsonObject): string | undefined {
    if (this.level !== "signatures") return undefined;
    const reason = malformedSeal(record) ?? this.checkSigner(record);
    return reason && `Signature verification failed: ${reason}`;
  }

  private checkSigner(record: JsonObject): string | undefined {
    const { hash, signature, signed_by } = record as Record<"hash" | "signature" | "signed_by", string>;
    const signs = (key: TrustedKey): boolean => this.primitives.verify(signature, hash, key.publicKey);
    // The short form of a fingerprint has 16 bits, so it may name several keys.
    const named = this.trusted.filter((key) => key.publicKey.startsWith(keyPrefix(signed_by)));
    const signer = named.findLast(signs);
    if (signer) {
      if (signer.epoch < this.epoch) return `the retired key ${signed_by} signed after its successor`;
      this.epoch = signer.epoch;
      this.signers.add(signer.publicKey);
      return undefined;
    }
    if (named.length > 0) return `the signature is not by key ${signed_by}`;
    if (this.trusted.some(signs)) return `signed_by is ${signed_by}, but another key signed`;
    this.unconfirmed ??= {
      position: this.total,
      id: idOf(record),
      fingerprint: signed_by,
      message: `self-consistent, signer unconfirmed: no trusted key has the fingerprint ${signed_by}`,
    };
    return undefined;
  }
}

/** The hex digits with which the public key that a fingerprint names begins. */
export function keyPrefix(fingerprint: string): string {
  return fingerprint.replace("qp_key_", "");
}

/** No hash covers the seal, so its form is all that can be checked. */
function malformedSeal({ signature, signed_by, signature_pq, signed_at }: JsonObject): string | undefined {
  if (!matches(SIGNATURE, signature)) return "signature is not 128 lowercase hex digits";
  if (!matches(FINGERPRINT, signed_by)) return `signed_by is ${show(signed_by)}, not a fingerprint`;
  if (!matches(POST_QUANTUM_SIGNATURE, signature_pq ?? ""))
    return "signature_pq is not an ML-DSA-65 signature";
  if (signed_at === null || signed_at === undefined) return undefined;
  return typeof signed_at === "string" && canonicalTime(signed_at) ? undefined : "signed_at is not a time";
}

function matches(pattern: RegExp, value: Json | undefined): boolean {
  return typeof value === "string" && pattern.test(value);
}

function idOf(record: JsonObject | undefined): string | null {
  return typeof record?.id === "string" ? record.id : null;
}

function show(value: Json | undefined): string {
  return value === undefined ? "none" : canonicalize(value).slice(0, 40);
}
