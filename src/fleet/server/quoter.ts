import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { builtFile } from "../../base/installation.js";
import type { Quote } from "../../ledger/tpm/quote.js";

const THREAD = builtFile("fleet/server/quoter-thread.js");
const WAITING_MAX = 8;

/** Asks this machine's TPM, one quote at a time and off the thread that grants leases. */
export class Quoter {
  #turn: Promise<unknown> = Promise.resolve();
  #waiting = 0;

  async quote(constitution: string, challenge: Buffer): Promise<{ key: string; quote: Quote }> {
    if (this.#waiting >= WAITING_MAX)
      throw new LoricaError("TOO_MANY_REQUESTS", "the overseer's TPM is busy", "try again in a moment");
    this.#waiting++;
    const workerData = { constitution, challenge: challenge.toString("hex") };
    const quoted = this.#turn.then(() => once(new Worker(THREAD, { workerData, execArgv: [] }), "message"));
    this.#turn = quoted.catch(() => {}).then(() => this.#waiting--);
    return quoted.then(
      ([answer]) => answer,
      (error) =>
        Promise.reject(new LoricaError("QUOTE_REFUSED", `the overseer cannot quote: ${errorMessage(error)}`)),
    );
  }
}
