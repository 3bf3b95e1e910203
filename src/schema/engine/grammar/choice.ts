import type { Lexeme } from "../lexemes/lexeme.js";
import type { Place } from "../refusal.js";
import type { Bytes } from "../trie.js";
import { enterScalar } from "./scalar.js";
import { anyThread, type Thread } from "./thread.js";

/** One form that a value may take: a scalar, an array or an object under one constraint. */
export interface Shape {
  /** The nonterminals of its items or member values. */
  readonly parts: readonly Choice[];
  /** Builds a short value from the examples that its parts have so far. Returns undefined if that is not yet possible. */
  example(): Bytes | undefined;
  /** Consumes the value's first byte. `after` is the state to continue in once the value has ended. */
  enter(byte: number, after: Thread): Thread | undefined;
  /** Returns a required part that has no example. It is used to locate a contradiction. */
  obstacle(): Choice | undefined;
}

/** All the values that one rule admits, as a list of productions. */
export class Choice {
  /** Once the grammar is built, this holds only the productions that have an example. */
  shapes: readonly Shape[] = [];
  /** A short valid value, or undefined if there is none. */
  example: Bytes | undefined = undefined;

  constructor(readonly place: Place) {}

  enter(byte: number, after: Thread): Thread | undefined {
    let entered: Thread[] | undefined;
    for (const shape of this.shapes) {
      const thread = shape.enter(byte, after);
      if (thread && !entered?.push(thread)) entered = [thread];
    }
    return entered && anyThread(entered);
  }
}

export class ScalarShape implements Shape {
  readonly parts = [];

  constructor(readonly lexeme: Lexeme) {}

  example(): Bytes {
    return this.lexeme.closing();
  }

  enter(byte: number, after: Thread): Thread | undefined {
    return enterScalar(this.lexeme, byte, after);
  }

  obstacle(): undefined {
    return undefined;
  }
}
