import type { Lexeme } from "../lexemes/lexeme.js";
import type { Place } from "../refusal.js";
import type { Bytes } from "../trie.js";
import { enterScalar } from "./scalar.js";
import { anyThread, type Thread } from "./thread.js";

/** One form that a value may take. */
export interface Shape {
  /** The values that it is made of. */
  readonly parts: readonly Choice[];
  /** A short value of this shape, from the examples that its parts have so far. */
  example(): Bytes | undefined;
  /** With the value's first byte. */
  enter(byte: number, after: Thread): Thread | undefined;
  /** A part that it cannot do without, and that has no example. */
  obstacle(): Choice | undefined;
}

/** All that may stand in one place. */
export class Choice {
  /** Once the grammar is complete, only those that have an example. */
  shapes: readonly Shape[] = [];
  /** Absent if no value fits. */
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
