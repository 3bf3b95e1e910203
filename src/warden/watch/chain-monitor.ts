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
  #verifier: BackgroundVerifier | undefined;
  #unsubscribe: (() => void) | undefined;

  constructor(
    private readonly ledger: AgentLedger,
    private readonly spec: Pick<RunSpec, "home" | "agent">,
    private readonly onFault: (message: string) => void,
  ) {}

  start(follower: Pick<LedgerFollower, "subscribe">): void {
    const verifier = new BackgroundVerifier(this.ledger, this.spec);
    this.#verifier = verifier;
    const queued = new Set<WakeReason>();
    this.#unsubscribe = follower.subscribe((reason) => {
      if (reason === "files" || queued.has(reason)) return;
      queued.add(reason);
      void this.#check(async () => {
        queued.delete(reason);
        // A cut tail is cheap to see, so it does not wait for the poll.
        return reason === "poll" || (await this.#isTailCut()) ? verifier.step(STEP_MS) : undefined;
      });
    });
  }

  /** Checks once more that none of this warden's records is gone, so that a cut just before the end is found. */
  async stop(): Promise<void> {
    const verifier = this.#verifier;
    this.#halt();
    if (verifier) void this.#check(() => verifier.findLostRecord());
    await this.#queue.drained();
  }

  #halt(): void {
    this.#unsubscribe?.();
    this.#verifier = undefined;
  }

  async #check(findFault: () => Promise<string | undefined>): Promise<void> {
    await this.#queue.run(async () => {
      // A storage error is not evidence of tampering. If it lasts, the next write fails and ends the run.
      const fault = await findFault().catch((error) =>
        errorCode(error) === "LEDGER_STORAGE" ? undefined : errorMessage(error),
      );
      if (!fault) return;
      this.#halt();
      this.onFault(`the chain no longer verifies: ${fault}`);
    });
  }

  async #isTailCut(): Promise<boolean> {
    const { lastSealed } = this.ledger;
    return lastSealed !== undefined && (await this.ledger.size()) <= lastSealed.sequence;
  }
}
