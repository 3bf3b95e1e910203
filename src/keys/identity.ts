import { readFileSync } from "node:fs";
import { join } from "node:path";
import { errorCode, errorMessage, LoricaError } from "../errors.js";
import { writeDurably } from "../files.js";
import { PRIMITIVES } from "./primitives.js";
import { generateKey, SigningKey, type StoredKey } from "./signing-key.js";

const FORMAT_VERSION = 1;

export function identityPath(agentFolder: string): string {
  return join(agentFolder, "identity.json");
}

/**
 * An agent's keys, oldest first. Which of them signs is for its chain to say: after a crash in the middle
 * of a rotation, the newest is not in use yet. Change them only while holding the ledger's write lock.
 */
export class Identity {
  private constructor(
    private readonly path: string,
    public epochs: readonly StoredKey[],
  ) {}

  /** With no file, an identity that has no keys yet. Creates nothing. */
  static read(agentFolder: string): Identity {
    const path = identityPath(agentFolder);
    try {
      const file = JSON.parse(readFileSync(path, "utf8"));
      if (file?.version !== FORMAT_VERSION)
        throw new Error(`it is not an identity of version ${FORMAT_VERSION}`);
      // A damaged ML-DSA key would sign without complaint, and nothing that it signed would verify.
      if (file.checksum !== checksum(file.epochs)) throw new Error("it is damaged");
      return new Identity(path, file.epochs);
    } catch (error) {
      if (errorCode(error) === "ENOENT") return new Identity(path, []);
      // A parser's message may quote the file, which is secret.
      const reason = error instanceof SyntaxError ? "it is not JSON" : errorMessage(error);
      throw new LoricaError("KEY_UNREADABLE", `cannot read ${path}: ${reason}`, "restore it from a backup");
    }
  }

  /** Undefined if that key is not here, or is retired. */
  signingKey(publicKey: string): SigningKey | undefined {
    const stored = this.epochs.find(({ ed25519 }) => ed25519 === publicKey);
    return stored?.secret && new SigningKey(stored, stored.secret);
  }

  /** The key for an epoch that the chain is about to announce. It is durable before it signs anything. */
  keyToAnnounce(epoch: number): SigningKey {
    if (epoch === this.epochs.length) this.#save([...this.epochs, generateKey(epoch)]);
    const newest = this.epochs.at(-1);
    const key = newest?.epoch === epoch && !newest.announced ? this.signingKey(newest.ed25519) : undefined;
    if (key) return key;
    // Going on would put a second history under keys that have signed one already.
    throw new LoricaError(
      "LEDGER_ALTERED",
      `${this.path} has keys up to epoch ${this.epochs.length - 1}, which the ledger beside it does not know of`,
      "restore the ledger from a backup, or start a new chain under another agent name",
    );
  }

  /** Notes that the chain has announced `epoch`, and destroys the secret halves of the keys before it. */
  confirm(epoch: number): void {
    if (this.epochs[epoch]?.announced !== undefined || epoch >= this.epochs.length) return;
    const confirmed = (key: StoredKey): StoredKey => ({
      ...key,
      announced: true,
      secret: key.epoch < epoch ? undefined : key.secret,
    });
    this.#save(this.epochs.map((key) => (key.epoch <= epoch ? confirmed(key) : key)));
  }

  #save(epochs: readonly StoredKey[]): void {
    writeDurably(
      this.path,
      `${JSON.stringify({ version: FORMAT_VERSION, epochs, checksum: checksum(epochs) }, null, 2)}\n`,
    );
    this.epochs = epochs;
  }
}

function checksum(epochs: unknown): string {
  return PRIMITIVES.sha3(JSON.stringify(epochs ?? null));
}
