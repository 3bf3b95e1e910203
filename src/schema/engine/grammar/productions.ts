import type { SchemaLocation } from "../errors.js";
import type { LexerState } from "../lexers/lexer-state.js";
import type { ByteString } from "../trie.js";
import { type ParserState, unionOfStates } from "./parser-state.js";
import { stepScalar } from "./scalar.js";

/** One form that a value may take: a scalar, an array or an object under one constraint. */
export interface Production {
  /** The nonterminals of its items or member values. */
  readonly parts: readonly Nonterminal[];
  /**
   * Builds a short value from the examples that its parts have so far. Returns undefined if that is not yet
   * possible.
   */
  example(): ByteString | undefined;
  /** Consumes the value's first byte. `after` is the state to continue in once the value has ended. */
  enter(byte: number, after: ParserState): ParserState | undefined;
  /** Returns a required part that has no example. It is used to locate a contradiction. */
  unsatisfiablePart(): Nonterminal | undefined;
}

/** All the values that one rule admits, as a list of productions. */
export class Nonterminal {
  /** Once the grammar is built, this holds only the productions that have an example. */
  productions: readonly Production[] = [];
  /** A short valid value, or undefined if there is none. */
  example: ByteString | undefined = undefined;

  constructor(readonly location: SchemaLocation) {}

  enter(byte: number, after: ParserState): ParserState | undefined {
    let entered: ParserState[] | undefined;
    for (const production of this.productions) {
      const state = production.enter(byte, after);
      if (state && !entered?.push(state)) entered = [state];
    }
    return entered && unionOfStates(entered);
  }
}

export class ScalarProduction implements Production {
  readonly parts = [];

  constructor(readonly lexer: LexerState) {}

  example(): ByteString {
    return this.lexer.completion();
  }

  enter(byte: number, after: ParserState): ParserState | undefined {
    return stepScalar(this.lexer, byte, after);
  }

  unsatisfiablePart(): undefined {
    return undefined;
  }
}
