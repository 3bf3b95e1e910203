import type { LexerState } from "../lexers/lexer-state.js";
import { UsedTexts } from "../lexers/used-texts.js";
import type { SizeRange } from "../rules/domain.js";
import type { ByteString } from "../trie.js";
import { type ParserState, unionOfStates } from "./parser-state.js";
import type { Production } from "./productions.js";
import { Continuation, InUniqueText } from "./scalar.js";
import {
  AfterEntry,
  buildContainerExample,
  type ContainerInfo,
  type ContainerProgress,
  openContainer,
} from "./structure.js";

interface UniqueArraySpec extends SizeRange {
  /** Each lexer accepts only one way to write each value, so different texts are different values. */
  readonly lexers: readonly LexerState[];
}

/** An array of scalars under `uniqueItems`. */
export class UniqueArrayProduction implements Production {
  readonly parts = [];
  readonly #start: UniqueArrayProgress;

  constructor(container: ContainerInfo, spec: UniqueArraySpec) {
    this.#start = new UniqueArrayProgress(container, spec, 0, UsedTexts.of([]), "");
  }

  example(): ByteString | undefined {
    return buildContainerExample(this.#start);
  }

  enter(byte: number, after: ParserState): ParserState | undefined {
    return openContainer(this.#start, byte, after);
  }

  unsatisfiablePart(): undefined {
    return undefined;
  }
}

class UniqueArrayProgress implements ContainerProgress {
  readonly variant = 0;
  #used: UsedTexts | undefined;

  constructor(
    readonly container: ContainerInfo,
    readonly spec: UniqueArraySpec,
    readonly length: number,
    readonly earlier: UsedTexts,
    readonly last: ByteString,
  ) {}

  get used(): UsedTexts {
    this.#used ??= this.last ? this.earlier.with(this.last) : this.earlier;
    return this.#used;
  }

  get canClose(): boolean {
    return this.length >= this.spec.min;
  }

  canAddEntry(): boolean {
    return (
      this.length < this.spec.max && this.spec.lexers.some((lexer) => this.used.hasUnusedCompletion(lexer))
    );
  }

  enter(byte: number, after: ParserState): ParserState | undefined {
    const { container, spec, length, used } = this;
    if (length >= spec.max) return undefined;
    const next = (text: ByteString): UniqueArrayProgress =>
      new UniqueArrayProgress(container, spec, length + 1, used, text);
    const continuation = new Continuation(
      (text) => new AfterEntry(next(text), after),
      length + 1 < spec.min ? () => next("").remainingEntries(false) : undefined,
    );
    return unionOfStates(
      spec.lexers.flatMap((lexer) => new InUniqueText(lexer, used, "", continuation).step(byte) ?? []),
    );
  }

  remainingEntries(atLeastOne: boolean): ByteString[] | undefined {
    const count = Math.max(this.spec.min - this.length, Number(atLeastOne));
    const items: ByteString[] = [];
    if (count === 0) return items;
    let { used } = this;
    for (const lexer of this.spec.lexers) {
      for (let item = used.unusedCompletion(lexer); item !== undefined; item = used.unusedCompletion(lexer)) {
        if (items.push(item) === count) return items;
        used = used.with(item);
      }
    }
    return undefined;
  }
}
