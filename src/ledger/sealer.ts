import { errorCode, LoricaError } from "../base/errors.js";
import type { JsonObject } from "../record/capsule/canonical.js";
import { parseJson } from "../record/capsule/parse.js";
import { encode } from "../record/encode.js";
import { ownFields } from "../record/envelope.js";
import {
  type Announcement,
  type Inheritance,
  isAnnouncement,
  type KeyStatement,
  statementText,
} from "../record/proof/succession.js";
import { Identity, identityPath } from "./keys/identity.js";
import { NODE_PRIMITIVES } from "./keys/primitives.js";
import type { SigningKey } from "./keys/signing-key.js";
import { prepareRecord, sealRecord, sha3, type Unsealed, withAnnouncement } from "./seal.js";
import type { Head, RecordRow, Store, StoredSigner } from "./store.js";

/** The store operations that sealing needs. */
export type SealingStore = Pick<Store, "head" | "signer" | "json" | "insert" | "addSigner">;

/** Reads the announcement of a key from the record that carries it. */
export function announcementOf(store: SealingStore, { sequence }: StoredSigner): Announcement {
  try {
    const keys = ownFields(parseJson(store.json(sequence)) as JsonObject)?.keys;
    if (isAnnouncement(keys)) return keys;
  } catch (error) {
    if (errorCode(error) !== "JSON_SYNTAX") throw error;
  }
  throw new LoricaError(
    "LEDGER_ALTERED",
    `record ${sequence}, which announced a key, is gone or changed`,
    "run lorica verify",
  );
}

/**
 * Signs records with the chain's current key, and writes the records that announce keys. Every method must
 * run inside the store's write transaction, so that no writer can sign with a key that another has just
 * retired.
 */
export class Sealer {
  #key: SigningKey | undefined;

  constructor(
    private readonly agent: string,
    private readonly folder: string,
  ) {}

  /** The epoch of the key that it last signed with. */
  get epoch(): number {
    return this.#key?.epoch ?? 0;
  }

  /**
   * Seals and inserts records. Returns a row for each, or undefined for a duplicate id. The first record of a
   * chain also announces its keys.
   */
  append(store: SealingStore, records: readonly Unsealed[], postQuantum: boolean): (RecordRow | undefined)[] {
    const [first, ...others] = records;
    let signer = store.signer();
    if (!signer && first)
      return [this.#begin(store, first, postQuantum, null), ...this.append(store, others, postQuantum)];
    if (signer && postQuantum && !signer.everyRecord) signer = this.rotate(store, true);
    if (!signer) return [];

    const key = this.key(signer);
    const { everyRecord } = signer;
    let head = store.head();
    return records.map((record) => {
      const row = sealRecord(record, head, key, everyRecord);
      if (!store.insert(row)) return undefined;
      head = row;
      return row;
    });
  }

  /**
   * Continues an imported chain, by announcing this agent's first key along with the keys that signed before
   * it.
   */
  inherit(store: SealingStore, inherits: Inheritance, postQuantum: boolean, summary: string): void {
    this.#begin(store, this.#keyRecord(summary), postQuantum, inherits);
  }

  /** Switches the chain to a new key, or gives an empty chain its first key. */
  rotate(store: SealingStore, postQuantum: boolean): StoredSigner {
    const signer = store.signer();
    if (!signer) this.#begin(store, this.#keyRecord("first key"), postQuantum, null);
    else {
      const outgoing = this.key(signer);
      const previous = announcementOf(store, signer).statement;
      const key = Identity.read(this.folder).keyToAnnounce(signer.epoch + 1);
      const head = store.head();
      const statement = {
        ...statementFor(key, head),
        origin: previous.origin,
        every_record: previous.every_record || postQuantum,
        succeeds: sha3(statementText(previous)),
        inherits: null,
      };
      const text = statementText(statement);
      const signatures = {
        ed25519: key.sign(text),
        previous_ed25519: outgoing.sign(text),
        previous_ml_dsa_65: outgoing.signMlDsa(text),
      };
      const record = withAnnouncement(this.#keyRecord(`key rotated to epoch ${key.epoch}`), {
        statement,
        signatures,
      });
      store.insert(sealRecord(record, head, outgoing, previous.every_record));
      store.addSigner(statement);
    }
    return store.signer() as StoredSigner;
  }

  /**
   * Destroys the secret keys before `epoch`. Call it only in a later transaction than the one that announced
   * the key, because the old key is still needed until that one is durable.
   */
  confirmKey(epoch: number): void {
    Identity.read(this.folder).confirm(epoch);
  }

  /**
   * Loads the secret key for a public key that the chain names. Records signed with any other would never
   * verify.
   */
  key({ publicKey }: Pick<StoredSigner, "publicKey">): SigningKey {
    if (this.#key?.publicKey !== publicKey) this.#key = Identity.read(this.folder).signingKey(publicKey);
    if (this.#key) return this.#key;
    throw new LoricaError(
      "KEY_MISSING",
      `the key that signs the chain of agent ${this.agent} is not in ${identityPath(this.folder)}`,
      "restore that file from a backup, or start a new chain under another agent name",
    );
  }

  #begin(
    store: SealingStore,
    record: Unsealed,
    postQuantum: boolean,
    inherits: Inheritance | null,
  ): RecordRow {
    const head = store.head();
    if (head && !inherits)
      throw new LoricaError(
        "LEDGER_ALTERED",
        "the ledger has records, but its table of signing keys is empty",
        "restore it from a backup",
      );
    const key = Identity.read(this.folder).keyToAnnounce(0);
    const origin = NODE_PRIMITIVES.didKey(inherits?.ed25519[0]?.key ?? key.publicKey);
    const statement = {
      ...statementFor(key, head),
      origin,
      every_record: postQuantum,
      succeeds: null,
      inherits,
    };
    const announcement = { statement, signatures: { ed25519: key.sign(statementText(statement)) } };
    const row = sealRecord(withAnnouncement(record, announcement), head, key, postQuantum);
    store.insert(row);
    store.addSigner(statement);
    return row;
  }

  #keyRecord(summary: string): Unsealed {
    const sections = { type: "auth", outcome: { status: "success", summary } } as const;
    return prepareRecord(encode({ kind: "keys" }, { source: "operator" }, sections), this.agent);
  }
}

function statementFor(
  key: SigningKey,
  head: Head | undefined,
): Pick<KeyStatement, "epoch" | "ed25519" | "ml_dsa_65" | "sequence" | "previous_hash"> {
  return {
    epoch: key.epoch,
    ed25519: key.publicKey,
    ml_dsa_65: key.mlDsaPublicKey,
    sequence: head ? head.sequence + 1 : 0,
    previous_hash: head?.hash ?? null,
  };
}
