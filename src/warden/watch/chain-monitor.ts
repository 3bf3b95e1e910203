import { errorCode, errorMessage } from "../../base/errors.js";
import { SerialQueue } from "../../base/serial-queue.js";
import type { AgentLedger } from "../../ledger/agent-ledger.js";
import { BackgroundVerifier } from "../../ledger/background-verifier.js";
import { type LedgerFollower, POLL_MS, type WakeReason } from "../../ledger/follower.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";

/** The time spent verifying at each poll, which comes to about 1% of a core. */
const STEP_MS = POLL_MS / 100;

/** Verifies the agent's chain in the background, over and over, so that tampering with it ends the run. */
export class ChainMonitor {
  readonly #queue = new SerialQueue();
  #unsubscribe: (() => void) | undefined;

  constructor(
    private readonly ledger: AgentLedger,
    private readonly spec: Pick<RunSpec, "home" | "agent">,
    private readonly onFault: (message: string) => void,
  ) {}

  start(follower: Pick<LedgerFollower, "subscribe">): void {
    const verifier = new BackgroundVerifier(this.ledger, this.spec);
    const queued = new Set<WakeReason>();
    this.#unsubscribe = follower.subscribe((reason) => {
      if (reason === "files" || queued.has(reason)) return;
      queued.add(reason);
      void this.#queue.run(() => {
        queued.delete(reason);
        return this.#check(verifier, reason);
      });
    });
  }

  /** Resolves once the checks in progress have finished. */
  async stop(): Promise<void> {
    this.#unsubscribe?.();
    await this.#queue.drained();
  }

  async #check(verifier: BackgroundVerifier, reason: WakeReason): Promise<void> {
    let fault: string | undefined;
    try {
      // A cut tail is cheap to see, so it does not wait for the poll.
      if (reason === "poll" || (await this.#isTailCut())) fault = await verifier.step(STEP_MS);
    } catch (error) {
      // A storage error is not evidence of tampering. If it lasts, the next write fails and ends the run.
      if (errorCode(error) !== "LEDGER_STORAGE") fault = errorMessage(error);
    }
    if (!fault) return;
    this.#unsubscribe?.();
    this.onFault(`the chain no longer verifies: ${fault}`);
  }

  async #isTailCut(): Promise<boolean> {
    const { lastSealed } = this.ledger;
    return lastSealed !== undefined && (await this.ledger.size()) <= lastSealed.sequence;
  }
}
