import type { Lexeme } from "../lexemes/lexeme.js";
import { Taken } from "../lexemes/taken.js";
import type { Sized } from "../rules/domain.js";
import type { Bytes } from "../trie.js";
import type { Shape } from "./choice.js";
import { AfterEntry, type Container, exampleOf, open, type Progress } from "./gaps.js";
import { InFresh, Sequel } from "./scalar.js";
import { anyThread, type Thread } from "./thread.js";

export interface SetTerms extends Sized {
  /** Each lexer accepts only one way to write each value, so different texts are different values. */
  readonly lexemes: readonly Lexeme[];
}

/** An array of scalars under `uniqueItems`. */
export class SetShape implements Shape {
  readonly parts = [];
  readonly #start: Elements;

  constructor(container: Container, terms: SetTerms) {
    this.#start = new Elements(container, terms, 0, Taken.of([]), "");
  }

  example(): Bytes | undefined {
    return exampleOf(this.#start);
  }

  enter(byte: number, after: Thread): Thread | undefined {
    return open(this.#start, byte, after);
  }

  obstacle(): undefined {
    return undefined;
  }
}

class Elements implements Progress {
  readonly variant = 0;
  #taken: Taken | undefined;

  constructor(
    readonly container: Container,
    readonly terms: SetTerms,
    readonly length: number,
    readonly earlier: Taken,
    readonly last: Bytes,
  ) {}

  get taken(): Taken {
    this.#taken ??= this.last ? this.earlier.with(this.last) : this.earlier;
    return this.#taken;
  }

  get canClose(): boolean {
    return this.length >= this.terms.min;
  }

  canGoOn(): boolean {
    return (
      this.length < this.terms.max && this.terms.lexemes.some((lexeme) => this.taken.leavesRoomFor(lexeme))
    );
  }

  enter(byte: number, after: Thread): Thread | undefined {
    const { container, terms, length, taken } = this;
    if (length >= terms.max) return undefined;
    const next = (text: Bytes): Elements => new Elements(container, terms, length + 1, taken, text);
    const sequel = new Sequel(
      (text) => new AfterEntry(next(text), after),
      length + 1 < terms.min ? () => next("").missing(false) : undefined,
    );
    return anyThread(
      terms.lexemes.flatMap((lexeme) => new InFresh(lexeme, taken, "", sequel).step(byte) ?? []),
    );
  }

  missing(atLeastOne: boolean): Bytes[] | undefined {
    const count = Math.max(this.terms.min - this.length, Number(atLeastOne));
    const items: Bytes[] = [];
    if (count === 0) return items;
    let { taken } = this;
    for (const lexeme of this.terms.lexemes) {
      for (let item = taken.freshClosing(lexeme); item !== undefined; item = taken.freshClosing(lexeme)) {
        if (items.push(item) === count) return items;
        taken = taken.with(item);
      }
    }
    return undefined;
  }
}
