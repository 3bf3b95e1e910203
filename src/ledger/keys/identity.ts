// An agent's `identity.json`, which holds its signing keys.
import { join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { homeOfAgent } from "../../base/home.js";
import { readStored, type StoredFormat } from "../../base/stored.js";
import { NODE_PRIMITIVES } from "./primitives.js";
import { KEY_FILE } from "./sealed-file.js";
import {
  applySealingToFile,
  readPublicPart,
  readSecretFile,
  removeTemporaryFiles,
  writeSecretFile,
} from "./secret-file.js";
import { generateKey, SigningKey, type StoredKey } from "./signing-key.js";

const FORMAT: StoredFormat<{ epochs: StoredKey[]; checksum: string }> = {
  ...KEY_FILE,
  version: 1,
  // Without the checksum, a damaged ML-DSA key would sign without error, and nothing that it signed would
  // verify.
  isValid: (file) => file.checksum === checksum(file.epochs),
};

interface PublicEpoch {
  readonly epoch: number;
  readonly ed25519: string;
  readonly retired: boolean;
}

export function identityPath(agentFolder: string): string {
  return join(agentFolder, "identity.json");
}

/** The agent's public keys, oldest first. It works without the TPM, even if the file is sealed. */
export function readPublicEpochs(agentFolder: string): PublicEpoch[] {
  const beside = readPublicPart<PublicEpoch[]>(identityPath(agentFolder));
  return beside ?? publicHalves(Identity.read(agentFolder).epochs);
}

/** Seals or unseals the key file to match the home's setting. Call it under the ledger's write lock. */
export function applySealingToIdentity(agentFolder: string): void {
  applySealingToFile(homeOfAgent(agentFolder), identityPath(agentFolder), () =>
    readPublicEpochs(agentFolder),
  );
}

/**
 * An agent's keys, oldest first. The chain decides which of them signs, because after a crash during a
 * rotation the newest key is not in use yet. Change them only while holding the ledger's write lock.
 */
export class Identity {
  private constructor(
    private readonly folder: string,
    public epochs: readonly StoredKey[],
  ) {}

  /** Reads the key file. If there is none, the identity has no keys yet. Creates nothing. */
  static read(agentFolder: string): Identity {
    return new Identity(
      agentFolder,
      readStored(identityPath(agentFolder), FORMAT, readSecretFile)?.epochs ?? [],
    );
  }

  /** The secret key for `publicKey`. Undefined if that key is unknown or retired. */
  signingKey(publicKey: string): SigningKey | undefined {
    const stored = this.epochs.find(({ ed25519 }) => ed25519 === publicKey);
    return stored?.secret && new SigningKey(stored, stored.secret);
  }

  /**
   * Returns the key for an epoch that the chain is about to announce, generating it if needed. The key is
   * durable before it signs anything, so a crash cannot leave the chain with a key that is lost.
   */
  keyToAnnounce(epoch: number): SigningKey {
    if (epoch === this.epochs.length) this.#save([...this.epochs, generateKey(epoch)]);
    const newest = this.epochs.at(-1);
    const key = newest?.epoch === epoch && !newest.announced ? this.signingKey(newest.ed25519) : undefined;
    if (key) return key;
    // The ledger is older than the keys. Continuing would sign a second history with keys that already signed
    // one.
    throw new LoricaError(
      "LEDGER_ALTERED",
      `${identityPath(this.folder)} has keys up to epoch ${this.epochs.length - 1}, which the ledger beside it does not know of`,
      "restore the ledger from a backup, or start a new chain under another agent name",
    );
  }

  /** Records that the chain has announced `epoch`, and destroys the secret keys of earlier epochs. */
  confirm(epoch: number): void {
    if (this.epochs[epoch]?.announced !== undefined || epoch >= this.epochs.length) return;
    const confirmed = (key: StoredKey): StoredKey => ({
      ...key,
      announced: true,
      secret: key.epoch < epoch ? undefined : key.secret,
    });
    removeTemporaryFiles(identityPath(this.folder));
    this.#save(this.epochs.map((key) => (key.epoch <= epoch ? confirmed(key) : key)));
  }

  #save(epochs: readonly StoredKey[]): void {
    writeSecretFile(
      homeOfAgent(this.folder),
      identityPath(this.folder),
      `${JSON.stringify({ version: FORMAT.version, epochs, checksum: checksum(epochs) }, null, 2)}\n`,
      publicHalves(epochs),
    );
    this.epochs = epochs;
  }
}

function publicHalves(epochs: readonly StoredKey[]): PublicEpoch[] {
  return epochs.map(({ epoch, ed25519, secret }) => ({ epoch, ed25519, retired: !secret }));
}

function checksum(epochs: unknown): string {
  return NODE_PRIMITIVES.sha3(JSON.stringify(epochs ?? null));
}
