import { isAbsolute, resolve } from "node:path";
import { LoricaError } from "../../errors.js";
import type { Session } from "../../gate/index.js";
import { Custodian, certifierFor, RemoteVault, readEmbeddingSetup } from "../../memory/index.js";
import type { Setting } from "../boundary.js";
import { type Exposure, leadsThroughExposed, trustedEnvironment } from "../unconfined.js";

/** One run's way to its agent's memory. The warden erases; all that needs the vault key happens in another process. */
export class MemoryAccess {
  readonly #custodian: Custodian;
  readonly #vault: RemoteVault;
  #forgetting: Promise<unknown> = Promise.resolve();

  constructor(
    { home, agent }: Setting,
    run: Session,
    private readonly exposure: Exposure,
  ) {
    const { LORICA_VAULT_KEY: key, LORICA_VAULT_PASSPHRASE } = process.env;
    const environment = {
      ...trustedEnvironment(exposure),
      LORICA_VAULT_KEY: key && resolve(key),
      LORICA_VAULT_PASSPHRASE,
    };
    this.#custodian = new Custodian({ home, agent }, certifierFor(run));
    this.#vault = new RemoteVault({ home, agent, run }, environment);
  }

  readonly ask: RemoteVault["ask"] = async (operation, given) => {
    const model = readEmbeddingSetup(this.#custodian.home);
    if (model && isAbsolute(model) && leadsThroughExposed(model, this.exposure))
      throw new LoricaError(
        "COMMAND_REFUSED",
        `the vault would load ${model}, which an agent can write; the owner must move it`,
      );
    return this.#vault.ask(operation, given);
  };

  /** Resolves to how many went. */
  forget(target: Parameters<Custodian["forget"]>[0]): Promise<number> {
    const done = this.#forgetting.then(() => this.#custodian.forget(target));
    this.#forgetting = done.catch(() => {});
    return done.then(({ length }) => length);
  }

  async close(): Promise<void> {
    await Promise.all([this.#vault.close(), this.#forgetting]);
    await this.#custodian.close();
  }
}
