import { randomBytes } from "node:crypto";
import type { CancelTimer, Clock } from "../../base/time-source.js";
import { heartbeatAnswer } from "../client/protocol.js";

const TICK_MS = 100;

export interface HeartbeatParts {
  readonly clock: Clock;
  readonly intervalMs: number;
  readonly policy: string;
  isFrozen(): boolean;
  /** Whether a call of the agent's waits for the warden. An agent can bring that about, so only so much of it is excused. */
  isHeldUp(): boolean;
  readonly heldUpMsMax: number;
  challenge(nonce: string): void;
  onFailure(detail: string): void;
}

/** Challenges the agent once in each interval. It counts ticks, so a laptop's sleep or a busy warden costs the agent nothing. */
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

  hear(nonce: string, answer: string): void {
    // A second connection may be a little late with the last one. That is no fault, and no answer either.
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
