import { LoricaError } from "../../base/errors.js";
import type { Completion, ParserState } from "./grammar/parser-state.js";
import { MaskBuilder, stepThrough } from "./masks/mask-builder.js";
import type { ScanCache } from "./masks/scan-cache.js";
import { setBit } from "./masks/token-index.js";

/** Tracks one output, token by token. Any sequence that it allows can be completed as a valid value. */
export interface Matcher {
  /**
   * Token `t` may come next if `mask[t >>> 5] & (1 << (t & 31))`. The mask is never empty, and the caller
   * owns it.
   */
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
interface MatcherContext {
  readonly scans: ScanCache;
  readonly eos: readonly number[];
  /** True if the vocabulary has a single-byte token for each byte that a completion can contain. */
  readonly hasAllBytes: boolean;
}

/**
 * A completion that is known to fit the token budget. The first `spent` of `completion.tokens` have been
 * accepted.
 */
interface ReservedCompletion {
  readonly completion: Completion;
  readonly spent: number;
}

export function createMatcher(
  start: ParserState,
  context: MatcherContext,
  { maxTokens = Infinity }: MatcherOptions,
): Matcher {
  if (!(maxTokens >= 0) || (maxTokens < Infinity && !Number.isInteger(maxTokens)))
    throw new LoricaError("SCHEMA_BUDGET", `maxTokens must be a whole number, not ${maxTokens}`);
  if (maxTokens === Infinity && context.hasAllBytes)
    return new SchemaMatcher(context, start, Infinity, undefined);
  const completion = start.completion(context.scans.tokens);
  if (completion.total >= maxTokens)
    throw new LoricaError(
      "SCHEMA_BUDGET",
      `a value needs ${completion.total + 1} tokens including the end token, but maxTokens is ${maxTokens}`,
      "raise maxTokens",
    );
  return new SchemaMatcher(
    context,
    start,
    Math.min(maxTokens - 1, Number.MAX_SAFE_INTEGER),
    reserveCompletion(completion, 0),
  );
}

/** Skips the parts of a completion whose tokens have all been accepted. Returns undefined if none is left. */
function reserveCompletion(
  completion: Completion | undefined,
  spent: number,
): ReservedCompletion | undefined {
  for (; completion && spent === completion.tokens.length; spent = 0) completion = completion.rest;
  return completion && { completion, spent };
}

class SchemaMatcher implements Matcher {
  readonly #context: MatcherContext;
  /** Undefined after the end token. */
  #state: ParserState | undefined;
  /** The remaining token budget, not counting the end token. */
  #tokensLeft: number;
  /**
   * Its next token is always allowed, even if a newly computed completion is too long. So the mask is never
   * empty.
   */
  #reserved: ReservedCompletion | undefined;

  constructor(
    context: MatcherContext,
    state: ParserState | undefined,
    tokensLeft: number,
    reserved: ReservedCompletion | undefined,
  ) {
    this.#context = context;
    this.#state = state;
    this.#tokensLeft = tokensLeft;
    this.#reserved = reserved;
  }

  get isComplete(): boolean {
    return this.#state?.isAccepting ?? true;
  }

  get isEnded(): boolean {
    return this.#state === undefined;
  }

  mask(): Uint32Array {
    const { scans, eos, hasAllBytes } = this.#context;
    const mask = scans.tokens.newMask();
    if (this.#state) new MaskBuilder(scans, mask, this.#tokensLeft - 1, hasAllBytes).mark(0, this.#state);
    if (this.#reserved) setBit(mask, this.#nextReservedToken() as number);
    if (this.isComplete) for (const token of eos) setBit(mask, token);
    return mask;
  }

  accept(token: number): boolean {
    const { scans, eos } = this.#context;
    const text = scans.tokens.texts[token];
    if (!text) {
      if (!eos.includes(token) || !this.isComplete) return false;
      [this.#state, this.#reserved] = [undefined, undefined];
      return true;
    }
    const next = this.#state && stepThrough(this.#state, text);
    if (!next) return false;
    if (this.#tokensLeft < Infinity) {
      const completion = next.completion(scans.tokens);
      if (completion.total < this.#tokensLeft) this.#reserved = reserveCompletion(completion, 0);
      else if (this.#reserved && token === this.#nextReservedToken())
        this.#reserved = reserveCompletion(this.#reserved.completion, this.#reserved.spent + 1);
      else return false;
      this.#tokensLeft--;
    }
    this.#state = next;
    return true;
  }

  clone(): Matcher {
    return new SchemaMatcher(this.#context, this.#state, this.#tokensLeft, this.#reserved);
  }

  #nextReservedToken(): number | undefined {
    return this.#reserved?.completion.tokens[this.#reserved.spent];
  }
}
