import { setTimeout as sleep } from "node:timers/promises";
import { errorMessage } from "../../../base/errors.js";
import { count } from "../../../base/words.js";
import { assessOwnChain, type VerifyFailure } from "../../../ledger/verify/assessment.js";
import type { ChainState } from "../model.js";

const AGAIN_AFTER_MS = 5000;
/** A long chain is verified seldom enough to take no more than this share of the time. */
const BUSY_SHARE = 1 / 30;
/** Lets the first screen go ahead of a long chain's check. */
const FIRST_PAUSE_MS = 700;
const LONG_CHAIN_RECORDS = 2000;
const CHECKING: ChainState = { state: "checking", detail: "Its records are being verified." };

/** Verifies each chain as `lorica verify` does, one at a time, for as long as a page asks. */
export class Checks {
  readonly #found = new Map<string, { state: ChainState; dueAt: number }>();
  readonly #longest = new Map<string, number>();
  #turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly home: string) {}

  stateOf(agent: string, size: number): ChainState {
    const { state = CHECKING, dueAt = 0 } = this.#found.get(agent) ?? {};
    const longest = Math.max(size, this.#longest.get(agent) ?? 0);
    this.#longest.set(agent, longest);
    if (size < longest)
      return {
        state: "broken",
        detail: `It had ${count(longest, "record")} a while ago, and some have gone.`,
      };
    if (size === 0) return { state: "empty", detail: "It has no records." };
    if (dueAt <= performance.now())
      this.#enqueue(agent, state, size > LONG_CHAIN_RECORDS ? FIRST_PAUSE_MS : 0);
    return state;
  }

  async again(agent: string): Promise<string> {
    await this.#enqueue(agent, CHECKING, 0);
    return this.#found.get(agent)?.state.detail ?? "";
  }

  #enqueue(agent: string, meanwhile: ChainState, pauseMs: number): Promise<unknown> {
    this.#found.set(agent, { state: meanwhile, dueAt: Number.POSITIVE_INFINITY });
    this.#turn = this.#turn.then(async () => {
      await sleep(pauseMs);
      const began = performance.now();
      const state = await this.#verify(agent).catch(
        (error): ChainState => ({ state: "broken", detail: errorMessage(error) }),
      );
      const now = performance.now();
      this.#found.set(agent, { state, dueAt: now + Math.max(AGAIN_AFTER_MS, (now - began) / BUSY_SHARE) });
    });
    return this.#turn;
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
