import { errorCode, errorMessage } from "../../base/errors.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { type LedgerFollower, POLL_MS } from "../../ledger/follower.js";
import { Rereader } from "../../ledger/rereader.js";
import type { Setting } from "../../sandbox/boundary/model.js";

/** The time spent verifying at each poll, which comes to about 1% of a core. */
const STEP_MS = POLL_MS / 100;

/** Verifies the agent's chain in the background, over and over, so that tampering with it ends the run. */
export class ChainMonitor {
  #step: Promise<void> | undefined;
  #unsubscribe: (() => void) | undefined;

  constructor(
    private readonly ledger: AgentLedger,
    private readonly setting: Pick<Setting, "home" | "agent">,
    private readonly onFault: (message: string) => void,
  ) {}

  start(follower: Pick<LedgerFollower, "subscribe">): void {
    const rereader = new Rereader(this.ledger, this.setting);
    this.#unsubscribe = follower.subscribe((reason) => {
      if (reason === "poll") this.#step ??= this.#verifyMore(rereader);
    });
  }

  /** Resolves once the current step has finished. */
  async stop(): Promise<void> {
    this.#unsubscribe?.();
    await this.#step;
  }

  async #verifyMore(rereader: Rereader): Promise<void> {
    // A storage error is not evidence of tampering. If it lasts, the next write fails and ends the run.
    const fault = await rereader
      .step(STEP_MS)
      .catch((error) => (errorCode(error) === "LEDGER_STORAGE" ? undefined : errorMessage(error)));
    this.#step = undefined;
    if (!fault) return;
    this.#unsubscribe?.();
    this.onFault(`the chain no longer verifies: ${fault}`);
  }
}
