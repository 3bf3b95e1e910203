// The parser states between the values of a JSON text: at brackets, commas, colons and whitespace.

import type { SchemaLocation } from "../errors.js";
import { asciiBytes, COLON, COMMA, type NextBytes, SPACE } from "../lexers/lexer-state.js";
import { checkValueBytes } from "../limits.js";
import type { ByteString } from "../trie.js";
import { type Completion, type CompletionTokenizer, ParserState, unionOfStates } from "./parser-state.js";
import type { Nonterminal } from "./productions.js";

const WHITESPACE = "\t\n\r ";
const VALUE_STARTS = '"-0123456789[ftn{';
const BEFORE_VALUE = asciiBytes(`${WHITESPACE}${VALUE_STARTS}]`);
const BEFORE_NAME = asciiBytes(`${WHITESPACE}"}`);
const BEFORE_COLON = asciiBytes(`${WHITESPACE}:`);
const AFTER_ENTRY = asciiBytes(`${WHITESPACE},]}`);
const CLOSING_BRACE = 0x7d;

/** What all states inside one array or object production share. */
export interface ContainerInfo {
  readonly id: number;
  readonly brackets: "[]" | "{}";
  /** The most whitespace characters allowed in a row. */
  readonly whitespace: number;
  readonly location: SchemaLocation;
}

/** An immutable record of the entries (items or members) that an array or object has so far. */
export interface ContainerProgress {
  readonly container: ContainerInfo;
  /** Distinguishes it from the other records that the same text can produce in the same container. */
  readonly variant: string | number;
  readonly canClose: boolean;
  canAddEntry(): boolean;
  /** Consumes the first byte of the next entry. `after` is the state that follows the whole container. */
  enter(byte: number, after: ParserState): ParserState | undefined;
  /** Returns a few short entries after which the container can close, or undefined if there are none. */
  remainingEntries(atLeastOne: boolean): ByteString[] | undefined;
}

export function buildContainerExample(start: ContainerProgress): ByteString | undefined {
  const { brackets, location } = start.container;
  const entries = start.remainingEntries(false);
  if (!entries) return undefined;
  checkValueBytes(
    entries.reduce((bytes, { length }) => bytes + length + 1, 1),
    location,
  );
  return brackets[0] + entries.join() + brackets[1];
}

export function openContainer(
  start: ContainerProgress,
  byte: number,
  after: ParserState,
): ParserState | undefined {
  return byte === start.container.brackets.charCodeAt(0) ? new BeforeEntry(start, after, true) : undefined;
}

/** A state between two JSON elements, where whitespace is allowed. */
abstract class BetweenElements extends ParserState {
  abstract readonly whitespace: number;
  abstract stepNonWhitespace(byte: number): ParserState | undefined;

  step(byte: number): ParserState | undefined {
    return byte > SPACE ? this.stepNonWhitespace(byte) : stepWhitespace(this, byte, 1);
  }
}

function stepWhitespace(inner: BetweenElements, byte: number, count: number): ParserState | undefined {
  const breaksLines = inner.whitespace > 1 && (byte === 0x09 || byte === 0x0a || byte === 0x0d);
  return count <= inner.whitespace && (byte === SPACE || breaksLines)
    ? new InWhitespace(inner, count)
    : undefined;
}

class InWhitespace extends ParserState {
  constructor(
    readonly inner: BetweenElements,
    readonly count: number,
  ) {
    super();
  }

  step(byte: number): ParserState | undefined {
    return byte > SPACE
      ? this.inner.stepNonWhitespace(byte)
      : stepWhitespace(this.inner, byte, this.count + 1);
  }

  override get nextBytes(): NextBytes {
    return this.inner.nextBytes;
  }

  protected computeCompletion(tokenizer: CompletionTokenizer): Completion {
    return this.inner.completion(tokenizer);
  }
}

export class BeforeValue extends BetweenElements {
  constructor(
    readonly nonterminal: Nonterminal,
    readonly after: ParserState,
    readonly whitespace: number,
  ) {
    super();
  }

  stepNonWhitespace(byte: number): ParserState | undefined {
    return this.nonterminal.enter(byte, this.after);
  }

  override get nextBytes(): NextBytes {
    return BEFORE_VALUE;
  }

  protected computeCompletion(tokenizer: CompletionTokenizer): Completion {
    return tokenizer.completion(this.nonterminal.example as ByteString, this.after.completion(tokenizer));
  }
}

export class BeforeColon extends BetweenElements {
  readonly whitespace: number;

  constructor(readonly value: BeforeValue) {
    super();
    this.whitespace = value.whitespace;
  }

  stepNonWhitespace(byte: number): ParserState | undefined {
    return byte === COLON ? this.value : undefined;
  }

  override get nextBytes(): NextBytes {
    return BEFORE_COLON;
  }

  protected computeCompletion(tokenizer: CompletionTokenizer): Completion {
    return tokenizer.completion(":", this.value.completion(tokenizer));
  }
}

class BeforeEntry extends BetweenElements {
  readonly whitespace: number;

  constructor(
    readonly progress: ContainerProgress,
    readonly after: ParserState,
    readonly isFirst: boolean,
  ) {
    super();
    this.whitespace = progress.container.whitespace;
  }

  stepNonWhitespace(byte: number): ParserState | undefined {
    const { progress, after } = this;
    if (byte !== closingBracket(progress)) return progress.enter(byte, after);
    return this.isFirst && progress.canClose ? after : undefined;
  }

  override get nextBytes(): NextBytes {
    return closingBracket(this.progress) === CLOSING_BRACE ? BEFORE_NAME : BEFORE_VALUE;
  }

  override get mergeKey(): string {
    return `${this.progress.container.id} ${this.progress.variant}`;
  }

  override mergedWith(other: ParserState): ParserState {
    return new BeforeEntry(
      this.progress,
      unionOfStates([this.after, (other as BeforeEntry).after]) as ParserState,
      this.isFirst,
    );
  }

  protected computeCompletion(tokenizer: CompletionTokenizer): Completion {
    const entries = this.progress.remainingEntries(!this.isFirst) as ByteString[];
    return tokenizer.completion(
      entries.join() + this.progress.container.brackets[1],
      this.after.completion(tokenizer),
    );
  }
}

export class AfterEntry extends BetweenElements {
  readonly whitespace: number;
  #afterComma: ParserState | null | undefined = undefined;

  constructor(
    readonly progress: ContainerProgress,
    readonly after: ParserState,
  ) {
    super();
    this.whitespace = progress.container.whitespace;
  }

  stepNonWhitespace(byte: number): ParserState | undefined {
    const { progress, after } = this;
    if (byte !== COMMA) return byte === closingBracket(progress) && progress.canClose ? after : undefined;
    if (this.#afterComma === undefined)
      this.#afterComma = progress.canAddEntry() ? new BeforeEntry(progress, after, false) : null;
    return this.#afterComma ?? undefined;
  }

  override get nextBytes(): NextBytes {
    return AFTER_ENTRY;
  }

  protected computeCompletion(tokenizer: CompletionTokenizer): Completion {
    const entries = ["", ...(this.progress.remainingEntries(false) as ByteString[])];
    return tokenizer.completion(
      entries.join() + this.progress.container.brackets[1],
      this.after.completion(tokenizer),
    );
  }
}

function closingBracket({ container }: ContainerProgress): number {
  return container.brackets.charCodeAt(1);
}
