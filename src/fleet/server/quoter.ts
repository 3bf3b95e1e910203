import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { builtFile } from "../../base/installation.js";
import { SerialQueue } from "../../base/serial-queue.js";
import type { Quote } from "../../ledger/tpm/quote.js";

const THREAD = builtFile("fleet/server/quoter-thread.js");
const WAITING_MAX = 8;

/**
 * Gets quotes from the overseer's TPM, one at a time and in a worker thread, so that they cannot delay
 * leases.
 */
export class Quoter {
  readonly #queue = new SerialQueue();
  #waiting = 0;

  async quote(constitution: string, challenge: Buffer): Promise<{ key: string; quote: Quote }> {
    if (this.#waiting >= WAITING_MAX)
      throw new LoricaError("TOO_MANY_REQUESTS", "the overseer's TPM is busy", "try again in a moment");
    this.#waiting++;
    const workerData = { constitution, challenge: challenge.toString("hex") };
    const quoted = this.#queue.run(() => once(new Worker(THREAD, { workerData, execArgv: [] }), "message"));
    return quoted
      .finally(() => this.#waiting--)
      .then(
        ([answer]) => answer,
        (error) =>
          Promise.reject(
            new LoricaError("QUOTE_REFUSED", `the overseer cannot get a TPM quote: ${errorMessage(error)}`),
          ),
      );
  }
}
