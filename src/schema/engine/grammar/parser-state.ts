import type { NextBytes } from "../lexers/lexer-state.js";
import type { ByteString } from "../trie.js";

/** Tokens that finish the whole JSON value, as a linked list so that states can share its tail. */
export interface Completion {
  readonly tokens: readonly number[];
  readonly rest: Completion | undefined;
  /** The number of tokens, including those of `rest`. Infinity if the vocabulary cannot produce the text. */
  readonly total: number;
}

export interface CompletionTokenizer {
  /** Tokenizes `text`, and puts the tokens in front of `rest`. */
  completion(text: ByteString, rest: Completion | undefined): Completion;
}

/**
 * An immutable position in the output, from which the value can always be finished. Each state links to the
 * one that follows its value, and that chain is the parser's stack.
 */
export abstract class ParserState {
  /**
   * This is only declared, because defining a field in a class with so many subclasses doubles the cost of
   * constructing them.
   */
  declare private cachedCompletion: Completion | undefined;

  /** Returns the state after `byte`, or undefined if that byte is not allowed. */
  abstract step(byte: number): ParserState | undefined;

  /** If defined, `step` accepts no bytes other than these. It may still reject some of them. */
  get nextBytes(): NextBytes {
    return undefined;
  }

  /** True if the whole JSON value may end here. */
  get isAccepting(): boolean {
    return false;
  }

  /**
   * States with the same key differ only in what follows their container, so `mergedWith` can combine them.
   */
  get mergeKey(): string | undefined {
    return undefined;
  }

  mergedWith(_twin: ParserState): ParserState {
    return this;
  }

  completion(tokenizer: CompletionTokenizer): Completion {
    this.cachedCompletion ??= this.computeCompletion(tokenizer);
    return this.cachedCompletion;
  }

  protected abstract computeCompletion(tokenizer: CompletionTokenizer): Completion;
}

/** The state after the whole value. */
export class EndState extends ParserState {
  step(): undefined {
    return undefined;
  }

  override get nextBytes(): NextBytes {
    return [];
  }

  override get isAccepting(): boolean {
    return true;
  }

  protected computeCompletion(tokenizer: CompletionTokenizer): Completion {
    return tokenizer.completion("", undefined);
  }
}

/** Several states at once, for when the text so far fits more than one branch of the schema. */
export class StateUnion extends ParserState {
  constructor(readonly states: readonly ParserState[]) {
    super();
  }

  step(byte: number): ParserState | undefined {
    let alive: ParserState[] | undefined;
    for (const state of this.states) {
      const next = state.step(byte);
      if (next && !alive?.push(next)) alive = [next];
    }
    return alive && unionOfStates(alive);
  }

  override get nextBytes(): NextBytes {
    const bytes = new Set<number>();
    for (const { nextBytes } of this.states) {
      if (!nextBytes) return undefined;
      for (const byte of nextBytes) bytes.add(byte);
    }
    return [...bytes];
  }

  override get isAccepting(): boolean {
    return this.states.some(({ isAccepting }) => isAccepting);
  }

  protected computeCompletion(tokenizer: CompletionTokenizer): Completion {
    return this.states
      .map((state) => state.completion(tokenizer))
      .reduce((a, b) => (b.total < a.total ? b : a));
  }
}

/**
 * Combines states into one. It merges those with the same key, or nested branches would multiply at each
 * level.
 */
export function unionOfStates(states: readonly ParserState[]): ParserState | undefined {
  if (states.length < 2) return states[0];
  const distinct = new Map<string | ParserState, ParserState>();
  for (const one of states) {
    for (const state of one instanceof StateUnion ? one.states : [one]) {
      const name = state.mergeKey ?? state;
      const other = distinct.get(name);
      distinct.set(name, other && other !== state ? other.mergedWith(state) : state);
    }
  }
  const kept = [...distinct.values()];
  return kept.length > 1 ? new StateUnion(kept) : kept[0];
}
