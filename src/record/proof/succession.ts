// Key rotation. A chain announces each of its keys in a record, and the outgoing key signs for the new one.
import { canonicalize, isObject, type Json } from "../capsule/canonical.js";
import { isHex, ML_DSA_KEY_BYTES, ML_DSA_SIGNATURE_BYTES, type Primitives } from "./primitives.js";

/** The keys that signed an imported chain's records, as the importer knew them. */
export type Inheritance = {
  readonly ed25519: { readonly epoch: number; readonly key: string }[];
  readonly ml_dsa_65: string | null;
};

/**
 * A chain's statement of the keys for one epoch. It is stored in a record, but can be verified without it.
 */
export type KeyStatement = {
  readonly origin: string;
  readonly epoch: number;
  readonly ed25519: string;
  readonly ml_dsa_65: string;
  /** Whether each record must have an ML-DSA signature. Once true, always true. */
  readonly every_record: boolean;
  /**
   * The position of the record that holds this statement. With `previous_hash`, it prevents replay elsewhere.
   */
  readonly sequence: number;
  readonly previous_hash: string | null;
  /** The hash of the previous epoch's statement, so that each key vouches for all the keys before it. */
  readonly succeeds: string | null;
  readonly inherits: Inheritance | null;
};

export type Announcement = {
  readonly statement: KeyStatement;
  readonly signatures: {
    readonly ed25519: string;
    readonly previous_ed25519?: string;
    readonly previous_ml_dsa_65?: string;
  };
};

/**
 * The text that is signed for a statement. Its prefix keeps the signature from being valid for a record's
 * hash or a checkpoint.
 */
export function statementText(statement: KeyStatement): string {
  return `lorica keys 1\n${canonicalize(statement)}`;
}

function isInheritance(value: Json | undefined): boolean {
  if (!isObject(value) || !Array.isArray(value.ed25519)) return false;
  const areKeysValid = value.ed25519.every(
    (entry) => isObject(entry) && Number.isSafeInteger(entry.epoch) && isHex(entry.key, 32),
  );
  return areKeysValid && (value.ml_dsa_65 === null || isHex(value.ml_dsa_65, ML_DSA_KEY_BYTES));
}

export function isAnnouncement(value: Json | undefined): value is Announcement {
  if (!isObject(value) || !isObject(value.statement) || !isObject(value.signatures)) return false;
  const { origin, epoch, ed25519, ml_dsa_65, every_record, sequence, inherits } = value.statement;
  const { signatures } = value;
  return (
    typeof origin === "string" &&
    typeof every_record === "boolean" &&
    [epoch, sequence].every(Number.isSafeInteger) &&
    isHex(ed25519, 32) &&
    isHex(ml_dsa_65, ML_DSA_KEY_BYTES) &&
    (inherits === null || isInheritance(inherits)) &&
    isHex(signatures.ed25519, 64) &&
    (epoch === 0 ||
      (isHex(signatures.previous_ed25519, 64) &&
        isHex(signatures.previous_ml_dsa_65, ML_DSA_SIGNATURE_BYTES)))
  );
}

/**
 * A chain's verified keys, in order. Each statement is signed by both the new key and the outgoing keys, and
 * hashes the statement before it. Trusting any one of the keys therefore means trusting all of them.
 */
export class KeySuccession {
  readonly statements: KeyStatement[];
  readonly #keys: Set<string>;

  /** `checked` are statements that were verified earlier. They are not verified again. */
  constructor(
    private readonly primitives: Primitives,
    checked: readonly KeyStatement[] = [],
  ) {
    this.statements = [...checked];
    this.#keys = new Set(checked.map(({ ed25519 }) => ed25519));
  }

  get current(): KeyStatement | undefined {
    return this.statements.at(-1);
  }

  /**
   * The key that must sign the record at `sequence`. The record of a rotation is signed by the outgoing key.
   */
  signerAt(sequence: number): KeyStatement | undefined {
    return this.statements.findLast(
      (statement) => statement.sequence < sequence + (statement.epoch === 0 ? 1 : 0),
    );
  }

  /**
   * Verifies an announcement and adds it as the next epoch. If it is invalid, returns the reason and adds
   * nothing.
   */
  extend({ statement, signatures }: Announcement): string | undefined {
    const { verifyEd25519, verifyMlDsa, sha3, didKey } = this.primitives;
    const previous = this.current;
    const text = statementText(statement);
    if (statement.epoch !== this.statements.length) return `epoch ${statement.epoch} is out of order`;
    if (statement.succeeds !== (previous ? sha3(statementText(previous)) : null))
      return "it does not follow the chain's previous key";
    if (this.#keys.has(statement.ed25519)) return "it reuses a retired key";
    if (!verifyEd25519(signatures.ed25519, text, statement.ed25519)) return "the new key did not sign it";
    if (previous) {
      if (statement.origin !== previous.origin || statement.inherits) return "it changes the chain's origin";
      if (statement.sequence <= previous.sequence) return "it comes before the key that it succeeds";
      if (previous.every_record && !statement.every_record) return "it gives up ML-DSA signatures";
      const handedOver =
        verifyEd25519(signatures.previous_ed25519 ?? "", text, previous.ed25519) &&
        verifyMlDsa(signatures.previous_ml_dsa_65 ?? "", text, previous.ml_dsa_65);
      if (!handedOver) return "the outgoing keys did not sign it";
    } else {
      if ((statement.sequence === 0) !== (statement.inherits === null))
        return "it does not account for the records before it";
      if (statement.origin !== didKey(statement.inherits?.ed25519[0]?.key ?? statement.ed25519))
        return "its origin is not the first key";
    }
    this.statements.push(statement);
    this.#keys.add(statement.ed25519);
    return undefined;
  }
}
