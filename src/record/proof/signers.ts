import { canonicalize } from "../capsule/canonical.js";
import { parseJson } from "../capsule/parse.js";
import { type ExaminedRecord, type ExaminedSeal, type KeyHints, keyPrefix } from "./examine.js";
import type { Primitives } from "./primitives.js";
import { type Inheritance, isAnnouncement, type KeyStatement, KeySuccession } from "./succession.js";

export interface TrustedKey {
  /** 64 lowercase hex digits. */
  readonly publicKey: string;
  /** The key's position in the order of rotation. Once a key has signed, keys of earlier epochs may not. */
  readonly epoch: number;
}

/** The keys that the person verifying trusts. */
export interface VerifierTrust {
  readonly keys: readonly TrustedKey[];
  /** The ML-DSA key for a chain that does not announce its own. */
  readonly mlDsa?: string | undefined;
  /** The keys for the records before an import. They count only if the chain then announces exactly these. */
  readonly inherited?: Inheritance | undefined;
  /** If given, an operator's act signed by any other key is a fault. */
  readonly operators?: readonly string[] | undefined;
}

/** A record whose signer is not among the trusted keys. */
export interface Unconfirmed {
  readonly position: number;
  readonly id: string | null;
  readonly fingerprint: string;
  /**
   * The whole key, if the chain announces it. The signatures are valid under it, but anyone can make a key.
   */
  readonly claimedKey?: string | undefined;
}

/** The state needed to check the signer of the next record. */
export interface SignerState {
  readonly statements: readonly KeyStatement[];
  readonly foreignEpoch: number;
  readonly usesPostQuantum: boolean;
}

/**
 * Guarantees that each record is signed by the key that was current at its position, so a retired key cannot
 * add records after its successor. Once a chain uses ML-DSA, every later record must too, so those signatures
 * cannot be stripped from its end. "Foreign" records are those before the first key announcement, as in a
 * chain from the Python reference.
 */
export class SignerVerifier {
  readonly succession: KeySuccession;
  /** The keys that signed before the chain announced any. */
  readonly foreign = new Set<string>();
  readonly postQuantum = { checked: 0, unchecked: 0 };
  readonly #foreignKeys: readonly TrustedKey[];
  #foreignEpoch: number;
  #usesPostQuantum: boolean;
  #unknown: Unconfirmed | undefined;
  #announced: Unconfirmed | undefined;
  #first: Unconfirmed | undefined;

  constructor(
    private readonly trust: VerifierTrust,
    private readonly primitives: Primitives,
    before?: SignerState,
  ) {
    this.succession = new KeySuccession(primitives, before?.statements);
    this.#foreignEpoch = before?.foreignEpoch ?? 0;
    this.#usesPostQuantum = before?.usesPostQuantum ?? false;
    this.#foreignKeys =
      trust.inherited?.ed25519.map(({ epoch, key }) => ({ epoch, publicKey: key })) ?? trust.keys;
  }

  get soFar(): SignerState {
    const { statements } = this.succession;
    return { statements, foreignEpoch: this.#foreignEpoch, usesPostQuantum: this.#usesPostQuantum };
  }

  get keyHints(): Omit<KeyHints, "level"> {
    const { current } = this.succession;
    if (current) return { ed25519: [current.ed25519], mlDsa: current.ml_dsa_65 };
    return { ed25519: this.#foreignKeys.map((key) => key.publicKey), mlDsa: this.#foreignMlDsa };
  }

  /** The first record that no trusted key vouches for. */
  get unconfirmed(): Unconfirmed | undefined {
    const trusted = new Set(this.trust.keys.map((key) => key.publicKey));
    if (this.succession.statements.some(({ ed25519 }) => trusted.has(ed25519))) return this.#unknown;
    return this.#unknown ?? (this.trust.inherited ? this.#first : this.#announced);
  }

  get #foreignMlDsa(): string | undefined {
    return this.trust.inherited?.ml_dsa_65 ?? this.trust.mlDsa;
  }

  /**
   * Checks the next record's signatures and any key announcement in it. Returns what is wrong, if anything.
   */
  check(
    record: ExaminedRecord,
    seal: ExaminedSeal,
    position: number,
    previousHash: string | null,
  ): string | undefined {
    const here = { position, id: record.id, fingerprint: seal.signedBy };
    this.#first ??= here;
    const outgoing = this.succession.current;
    const flaw = record.keys === undefined ? undefined : this.#announce(record.keys, position, previousHash);
    if (flaw) return `a key announcement is invalid: ${flaw}`;
    const key = outgoing ?? this.succession.current;
    if (!key) return this.#checkForeign(seal, here);
    this.#announced ??= { ...here, claimedKey: key.ed25519 };
    return this.checkAgainst(key, seal);
  }

  /** Returns what is wrong, unless `key` made the seal. */
  checkAgainst(key: KeyStatement, seal: ExaminedSeal): string | undefined {
    const isNamed = key.ed25519.startsWith(keyPrefix(seal.signedBy));
    if (this.#signed(seal, key.ed25519)) {
      if (!isNamed) return `signed_by is ${seal.signedBy}, but another key signed`;
      return this.#checkPostQuantum(seal, key.ml_dsa_65, key.every_record);
    }
    if (isNamed) return `the signature is not by key ${seal.signedBy}`;
    const isRetired = this.succession.statements.some(({ ed25519 }) =>
      ed25519.startsWith(keyPrefix(seal.signedBy)),
    );
    if (isRetired) return `the retired key ${seal.signedBy} signed after its successor`;
    return `the chain's key is ${key.ed25519.slice(0, 16)}, and it never handed over to ${seal.signedBy}`;
  }

  #announce(json: string, position: number, previousHash: string | null): string | undefined {
    const announcement = parseJson(json);
    if (!isAnnouncement(announcement)) return "it is malformed";
    const { epoch, sequence, previous_hash, inherits } = announcement.statement;
    if (sequence !== position || previous_hash !== previousHash)
      return "it was made for another position in the chain";
    const { inherited } = this.trust;
    if (epoch === 0 && inherited && canonicalize(inherited) !== canonicalize(inherits))
      return "it inherits other keys";
    return this.succession.extend(announcement);
  }

  #checkForeign(seal: ExaminedSeal, here: Unconfirmed): string | undefined {
    const signs = (key: TrustedKey): boolean => this.#signed(seal, key.publicKey);
    // The short form of a fingerprint has 16 bits, so it may name several keys.
    const named = this.#foreignKeys.filter((key) => key.publicKey.startsWith(keyPrefix(seal.signedBy)));
    const signer = named.find((key) => key.publicKey === seal.ed25519By) ?? named.find(signs);
    if (signer) {
      if (signer.epoch < this.#foreignEpoch)
        return `the retired key ${seal.signedBy} signed after its successor`;
      this.#foreignEpoch = signer.epoch;
      this.foreign.add(signer.publicKey);
    } else if (named.length > 0) return `the signature is not by key ${seal.signedBy}`;
    else if (!this.#unknown && this.#foreignKeys.some(signs))
      return `signed_by is ${seal.signedBy}, but another key signed`;
    else this.#unknown ??= here;
    return this.#checkPostQuantum(seal, signer && this.#foreignMlDsa, false);
  }

  #checkPostQuantum(seal: ExaminedSeal, key: string | undefined, required: boolean): string | undefined {
    if (!seal.signaturePq) {
      const inUse = required || this.#usesPostQuantum;
      return inUse ? "its ML-DSA signature is missing, though the chain uses them" : undefined;
    }
    if (key && seal.mlDsaBy !== key && !this.primitives.verifyMlDsa(seal.signaturePq, seal.hash, key)) {
      return "its ML-DSA signature is wrong";
    }
    this.#usesPostQuantum = true;
    this.postQuantum[key ? "checked" : "unchecked"]++;
    return undefined;
  }

  #signed({ ed25519By, signature, hash }: ExaminedSeal, key: string): boolean {
    return ed25519By === key || this.primitives.verifyEd25519(signature, hash, key);
  }
}
