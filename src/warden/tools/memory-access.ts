import { isAbsolute, resolve } from "node:path";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { SerialQueue } from "../../base/serial-queue.js";
import { KeylessVault, memoryRecordBuilder } from "../../memory/keyless-vault.js";
import { RemoteVault } from "../../memory/process/remote.js";
import { readEmbeddingSetup } from "../../memory/search/embedder.js";
import type { RunIdentity } from "../../record/envelope.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import {
  type Exposure,
  leadsThroughExposed,
  trustedEnvironment,
} from "../../sandbox/boundary/trusted-programs.js";

type Target = Parameters<KeylessVault["forget"]>[0];

/** These kinds of memory restrain the agent, so only its owner may erase them. */
const OWNER_ONLY_KINDS = ["core", "rules", "pair"] as const;

/**
 * A session's access to the agent's memory. The warden can erase by itself. Anything that needs the vault key
 * runs in the vault process.
 */
export class MemoryAccess {
  readonly #keylessVault: KeylessVault;
  readonly #vault: RemoteVault;
  readonly #forgetting = new SerialQueue();

  constructor(
    { home, agent }: RunSpec,
    run: RunIdentity,
    private readonly exposure: Exposure,
  ) {
    const { LORICA_VAULT_KEY: key, LORICA_VAULT_PASSPHRASE, TPM2TOOLS_TCTI } = process.env;
    const environment = {
      ...trustedEnvironment(exposure),
      LORICA_VAULT_KEY: key && resolve(key),
      LORICA_VAULT_PASSPHRASE,
      TPM2TOOLS_TCTI,
    };
    this.#keylessVault = new KeylessVault({ home, agent }, memoryRecordBuilder(run));
    this.#vault = new RemoteVault({ home, agent, run }, environment);
  }

  /**
   * Sends an operation to the vault process. Refuses if that would load an embedding model which an agent
   * could have changed.
   */
  readonly ask: RemoteVault["ask"] = async (operation, given) => {
    const model = readEmbeddingSetup(this.#keylessVault.home);
    if (model && isAbsolute(model) && leadsThroughExposed(model, this.exposure))
      throw new LoricaError(
        "COMMAND_REFUSED",
        `the vault would load ${model}, which an agent can write; the owner must move it`,
      );
    return this.#vault.ask(operation, given);
  };

  /**
   * Resolves to the reason if a model must not read the text. A failure counts as a reason. With no safety
   * pairs, no vault is started.
   */
  async screen(text: () => string): Promise<string | undefined> {
    try {
      if ((await this.#keylessVault.store.newestOf("pair")) < 0) return undefined;
      return await this.ask("screen", { text: text() });
    } catch (error) {
      return `it could not be screened: ${errorMessage(error)}`;
    }
  }

  /** Permanently erases memories, and resolves to their number. */
  forget(target: Target): Promise<number> {
    const done = this.#forgetting.run(async () => {
      await this.#requireErasableByAgent(target);
      return this.#keylessVault.forget(target);
    });
    return done.then(({ length }) => length);
  }

  async close(): Promise<void> {
    await Promise.all([this.#vault.close(), this.#forgetting.drained()]);
    await this.#keylessVault.close();
  }

  async #requireErasableByAgent(target: Target): Promise<void> {
    const named = new Set<unknown>([target].flat());
    for (const kind of OWNER_ONLY_KINDS)
      if ((await this.#keylessVault.store.select({ kind })).some(({ cid }) => named.has(cid)))
        throw new LoricaError(
          "CALL_REFUSED",
          "only its owner can remove an agent's core, rules or safety pairs",
        );
  }
}
