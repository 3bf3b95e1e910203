import { LoricaError } from "../../base/errors.js";
import type { Closing, Thread } from "./grammar/thread.js";
import { setBit } from "./masks/bits.js";
import { Marker, stepThrough } from "./masks/marker.js";
import type { Reaches } from "./masks/reach.js";

/** Follows one output. Whatever it allows can be finished as a valid value. */
export interface Matcher {
  /** Token `t` may come next if `mask[t >>> 5] & (1 << (t & 31))`. Never empty, and yours to keep. */
  mask(): Uint32Array;
  /** False, and no change, if the token is not allowed. */
  accept(token: number): boolean;
  /** An independent copy, at no cost. */
  clone(): Matcher;
  /** The text so far is a valid value, so an end token is allowed. */
  readonly isComplete: boolean;
  /** An end token was accepted. Only more of them can follow. */
  readonly isEnded: boolean;
}

export interface MatcherOptions {
  /** The value and its end token will take no more than this. */
  readonly maxTokens?: number | undefined;
}

export interface Setting {
  readonly reaches: Reaches;
  readonly eos: readonly number[];
  /** The vocabulary has a token for each byte that the schema can force. */
  readonly spellsAll: boolean;
}

/** A closing, and how many of its own tokens are spent. */
interface Plan {
  readonly closing: Closing;
  readonly spent: number;
}

export function startMatcher(
  start: Thread,
  setting: Setting,
  { maxTokens = Infinity }: MatcherOptions,
): Matcher {
  if (!(maxTokens >= 0) || (maxTokens < Infinity && !Number.isInteger(maxTokens)))
    throw new LoricaError("SCHEMA_BUDGET", `maxTokens must be a whole number, not ${maxTokens}`);
  if (maxTokens === Infinity && setting.spellsAll) return new Cursor(setting, start, Infinity, undefined);
  const closing = start.closing(setting.reaches.tokens);
  if (closing.total >= maxTokens)
    throw new LoricaError(
      "SCHEMA_BUDGET",
      `a value needs ${closing.total + 1} tokens with its end, but maxTokens is ${maxTokens}`,
      "allow more",
    );
  return new Cursor(setting, start, Math.min(maxTokens - 1, Number.MAX_SAFE_INTEGER), planFrom(closing, 0));
}

function planFrom(closing: Closing | undefined, spent: number): Plan | undefined {
  for (; closing && spent === closing.tokens.length; spent = 0) closing = closing.rest;
  return closing && { closing, spent };
}

class Cursor implements Matcher {
  readonly #setting: Setting;
  /** Absent after the end. */
  #thread: Thread | undefined;
  /** Not counting the end token. */
  #tokensLeft: number;
  /** Tokens that are known to finish in time. Its next one stays allowed even if a fresh estimate comes out longer. */
  #plan: Plan | undefined;

  constructor(setting: Setting, thread: Thread | undefined, tokensLeft: number, plan: Plan | undefined) {
    this.#setting = setting;
    this.#thread = thread;
    this.#tokensLeft = tokensLeft;
    this.#plan = plan;
  }

  get isComplete(): boolean {
    return this.#thread?.isWhole ?? true;
  }

  get isEnded(): boolean {
    return this.#thread === undefined;
  }

  mask(): Uint32Array {
    const { reaches, eos, spellsAll } = this.#setting;
    const mask = reaches.tokens.newMask();
    if (this.#thread) new Marker(reaches, mask, this.#tokensLeft - 1, spellsAll).mark(0, this.#thread);
    if (this.#plan) setBit(mask, this.#planned() as number);
    if (this.isComplete) for (const token of eos) setBit(mask, token);
    return mask;
  }

  accept(token: number): boolean {
    const { reaches, eos } = this.#setting;
    const text = reaches.tokens.texts[token];
    if (!text) {
      if (!eos.includes(token) || !this.isComplete) return false;
      [this.#thread, this.#plan] = [undefined, undefined];
      return true;
    }
    const next = this.#thread && stepThrough(this.#thread, text);
    if (!next) return false;
    if (this.#tokensLeft < Infinity) {
      const closing = next.closing(reaches.tokens);
      if (closing.total < this.#tokensLeft) this.#plan = planFrom(closing, 0);
      else if (this.#plan && token === this.#planned())
        this.#plan = planFrom(this.#plan.closing, this.#plan.spent + 1);
      else return false;
      this.#tokensLeft--;
    }
    this.#thread = next;
    return true;
  }

  clone(): Matcher {
    return new Cursor(this.#setting, this.#thread, this.#tokensLeft, this.#plan);
  }

  #planned(): number | undefined {
    return this.#plan?.closing.tokens[this.#plan.spent];
  }
}
