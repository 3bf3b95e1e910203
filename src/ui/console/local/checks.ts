import { setTimeout as sleep } from "node:timers/promises";
import { count } from "../../../base/display.js";
import { errorMessage } from "../../../base/errors.js";
import { SerialQueue } from "../../../base/serial-queue.js";
import { assessOwnChain, type VerifyFailure } from "../../../ledger/verify/assessment.js";
import type { ChainState } from "../api-types.js";

const RECHECK_AFTER_MS = 5000;
/** Long chains are re-verified less often, so that verifying takes at most this share of the time. */
const BUSY_SHARE = 1 / 30;
/** Delays the check of a long chain, so that the first page can load before it starts. */
const FIRST_PAUSE_MS = 700;
const LONG_CHAIN_RECORDS = 2000;
const CHECKING: ChainState = { state: "checking", detail: "Its records are being verified." };

/**
 * Keeps each agent's verification result fresh for the console. Chains are verified in the background, one at
 * a time, and only while a page keeps asking.
 */
export class Checks {
  readonly #results = new Map<string, { state: ChainState; dueAt: number }>();
  readonly #largestSize = new Map<string, number>();
  readonly #queue = new SerialQueue();

  constructor(private readonly home: string) {}

  /** Returns the latest result at once, and queues a new check if one is due. `size` is the record count now. */
  stateOf(agent: string, size: number): ChainState {
    const { state = CHECKING, dueAt = 0 } = this.#results.get(agent) ?? {};
    const longest = Math.max(size, this.#largestSize.get(agent) ?? 0);
    this.#largestSize.set(agent, longest);
    if (size < longest)
      return {
        state: "broken",
        detail: `It had ${count(longest, "record")} earlier, and some are now missing.`,
      };
    if (size === 0) return { state: "empty", detail: "It has no records." };
    if (dueAt <= performance.now())
      this.#enqueue(agent, state, size > LONG_CHAIN_RECORDS ? FIRST_PAUSE_MS : 0);
    return state;
  }

  /** Verifies the chain now, and returns the result as a sentence. */
  async again(agent: string): Promise<string> {
    await this.#enqueue(agent, CHECKING, 0);
    return this.#results.get(agent)?.state.detail ?? "";
  }

  #enqueue(agent: string, meanwhile: ChainState, pauseMs: number): Promise<unknown> {
    this.#results.set(agent, { state: meanwhile, dueAt: Number.POSITIVE_INFINITY });
    return this.#queue.run(async () => {
      await sleep(pauseMs);
      const began = performance.now();
      const state = await this.#verify(agent).catch(
        (error): ChainState => ({ state: "broken", detail: errorMessage(error) }),
      );
      const now = performance.now();
      this.#results.set(agent, {
        state,
        dueAt: now + Math.max(RECHECK_AFTER_MS, (now - began) / BUSY_SHARE),
      });
    });
  }

  async #verify(agent: string): Promise<ChainState> {
    const { verification, failure } = await assessOwnChain(this.home, agent);
    if (failure) return { state: "broken", detail: describeFailure(failure) };
    const clock = new Date().toTimeString().slice(0, 5);
    return {
      state: "verified",
      detail: `${count(verification.total, "record")} verified at ${clock}, under the key on this machine.`,
    };
  }
}

function describeFailure({ stage, position, message }: VerifyFailure): string {
  if (stage === "signer") return `Record ${position} is signed by a key that is not this agent's.`;
  return stage === "records" ? `Record ${position}: ${message}` : message;
}
