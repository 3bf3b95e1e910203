import { LoricaError } from "../../base/errors.js";
import type { Closing, Thread } from "./grammar/thread.js";
import { setBit } from "./masks/bits.js";
import { Marker, stepThrough } from "./masks/marker.js";
import type { Reaches } from "./masks/reach.js";

/** Tracks one output, token by token. Any sequence that it allows can be completed as a valid value. */
export interface Matcher {
  /** Token `t` may come next if `mask[t >>> 5] & (1 << (t & 31))`. The mask is never empty, and the caller owns it. */
  mask(): Uint32Array;
  /** Advances by one token. Returns false, and changes nothing, if the token is not allowed. */
  accept(token: number): boolean;
  /** Returns an independent copy in constant time. */
  clone(): Matcher;
  /** True if the text so far is a valid value, so that an end token is allowed. */
  readonly isComplete: boolean;
  /** True once an end token has been accepted. Only more end tokens can follow. */
  readonly isEnded: boolean;
}

export interface MatcherOptions {
  /** The token budget: the most tokens that the value and its end token may take together. */
  readonly maxTokens?: number | undefined;
}

/** What all matchers of one compiled schema share. */
export interface Setting {
  readonly reaches: Reaches;
  readonly eos: readonly number[];
  /** True if the vocabulary has a single-byte token for each byte that a completion can contain. */
  readonly spellsAll: boolean;
}

/** A completion that is known to fit the token budget. The first `spent` of `completion.tokens` have been accepted. */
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

/** Skips the parts of a completion whose tokens have all been accepted. Returns undefined if none is left. */
function planFrom(closing: Closing | undefined, spent: number): Plan | undefined {
  for (; closing && spent === closing.tokens.length; spent = 0) closing = closing.rest;
  return closing && { closing, spent };
}

class Cursor implements Matcher {
  readonly #setting: Setting;
  /** Undefined after the end token. */
  #thread: Thread | undefined;
  /** The remaining token budget, not counting the end token. */
  #tokensLeft: number;
  /** Its next token is always allowed, even if a newly computed completion is too long. So the mask is never empty. */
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
