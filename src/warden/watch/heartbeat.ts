import { randomBytes } from "node:crypto";
import type { CancelTimer, Clock } from "../../base/clock.js";
import { heartbeatAnswer } from "../client/protocol.js";

const TICK_MS = 100;

interface HeartbeatParts {
  readonly clock: Clock;
  readonly intervalMs: number;
  readonly policy: string;
  isFrozen(): boolean;
  /**
   * True while the agent is waiting for the warden. The agent can cause that, so at most `heldUpMsMax` of it
   * is excused per challenge.
   */
  isHeldUp(): boolean;
  readonly heldUpMsMax: number;
  challenge(nonce: string): void;
  onFailure(detail: string): void;
}

/**
 * Sends the agent one challenge per interval, and reports a wrong or missing answer. It counts ticks instead
 * of elapsed time, so that a suspended laptop or a busy warden is not held against the agent.
 */
export class Heartbeat {
  nonce = "";
  #previous = "";
  #isAnswered = true;
  #waitedMs = 0;
  #excusedMs = 0;
  readonly #cancelTimer: CancelTimer;

  constructor(private readonly parts: HeartbeatParts) {
    this.#renew();
    this.#cancelTimer = parts.clock.every(TICK_MS, () => this.#tick());
  }

  /** Checks an answer to a challenge. */
  checkAnswer(nonce: string, answer: string): void {
    // A second connection may answer the previous challenge late. That counts as neither a failure nor an
    // answer.
    const isKnown = nonce !== "" && [this.nonce, this.#previous].includes(nonce);
    if (!isKnown || answer !== heartbeatAnswer(nonce, this.parts.policy))
      this.parts.onFailure("a wrong answer to a challenge");
    else if (nonce === this.nonce) this.#isAnswered = true;
  }

  stop(): void {
    this.#cancelTimer();
  }

  #tick(): void {
    if (this.parts.isFrozen()) return;
    if (this.parts.isHeldUp() && this.#excusedMs < this.parts.heldUpMsMax) this.#excusedMs += TICK_MS;
    else this.#waitedMs += TICK_MS;
    if (this.#waitedMs < this.parts.intervalMs) return;
    if (!this.#isAnswered)
      this.parts.onFailure(`no answer to a challenge within ${this.parts.intervalMs / 1000} s`);
    this.#renew();
  }

  #renew(): void {
    [this.#previous, this.nonce] = [this.nonce, randomBytes(16).toString("hex")];
    this.#isAnswered = false;
    this.#waitedMs = 0;
    this.#excusedMs = 0;
    this.parts.challenge(this.nonce);
  }
}
