// The parser states between the values of a JSON text: at brackets, commas, colons and whitespace.
import { bytesOf, COLON, COMMA, type Hints, SPACE } from "../lexemes/lexeme.js";
import { checkValueBytes } from "../limits.js";
import type { Place } from "../refusal.js";
import type { Bytes } from "../trie.js";
import type { Choice } from "./choice.js";
import { anyThread, type Closing, type Speller, Thread } from "./thread.js";

const BLANKS = "\t\n\r ";
const VALUE_STARTS = '"-0123456789[ftn{';
const BEFORE_VALUE = bytesOf(`${BLANKS}${VALUE_STARTS}]`);
const BEFORE_NAME = bytesOf(`${BLANKS}"}`);
const BEFORE_COLON = bytesOf(`${BLANKS}:`);
const AFTER_ENTRY = bytesOf(`${BLANKS},]}`);
const OBJECT_CLOSER = 0x7d;

/** What all states inside one array or object production share. */
export interface Container {
  readonly id: number;
  readonly brackets: "[]" | "{}";
  /** The most whitespace characters allowed in a row. */
  readonly whitespace: number;
  readonly place: Place;
}

/** An immutable record of the entries (items or members) that an array or object has so far. */
export interface Progress {
  readonly container: Container;
  /** Distinguishes it from the other records that the same text can produce in the same container. */
  readonly variant: string | number;
  readonly canClose: boolean;
  canGoOn(): boolean;
  /** Consumes the first byte of the next entry. `after` is the state that follows the whole container. */
  enter(byte: number, after: Thread): Thread | undefined;
  /** Returns a few short entries after which the container can close, or undefined if there are none. */
  missing(atLeastOne: boolean): Bytes[] | undefined;
}

export function exampleOf(start: Progress): Bytes | undefined {
  const { brackets, place } = start.container;
  const entries = start.missing(false);
  if (!entries) return undefined;
  checkValueBytes(
    entries.reduce((bytes, { length }) => bytes + length + 1, 1),
    place,
  );
  return brackets[0] + entries.join() + brackets[1];
}

export function open(start: Progress, byte: number, after: Thread): Thread | undefined {
  return byte === start.container.brackets.charCodeAt(0) ? new BeforeEntry(start, after, true) : undefined;
}

/** A state between two JSON elements, where whitespace is allowed. */
abstract class Gap extends Thread {
  abstract readonly whitespace: number;
  abstract take(byte: number): Thread | undefined;

  step(byte: number): Thread | undefined {
    return byte > SPACE ? this.take(byte) : blank(this, byte, 1);
  }
}

function blank(gap: Gap, byte: number, count: number): Thread | undefined {
  const breaksLines = gap.whitespace > 1 && (byte === 0x09 || byte === 0x0a || byte === 0x0d);
  return count <= gap.whitespace && (byte === SPACE || breaksLines) ? new InBlanks(gap, count) : undefined;
}

class InBlanks extends Thread {
  constructor(
    readonly gap: Gap,
    readonly count: number,
  ) {
    super();
  }

  step(byte: number): Thread | undefined {
    return byte > SPACE ? this.gap.take(byte) : blank(this.gap, byte, this.count + 1);
  }

  override get hints(): Hints {
    return this.gap.hints;
  }

  protected close(speller: Speller): Closing {
    return this.gap.closing(speller);
  }
}

export class BeforeValue extends Gap {
  constructor(
    readonly choice: Choice,
    readonly after: Thread,
    readonly whitespace: number,
  ) {
    super();
  }

  take(byte: number): Thread | undefined {
    return this.choice.enter(byte, this.after);
  }

  override get hints(): Hints {
    return BEFORE_VALUE;
  }

  protected close(speller: Speller): Closing {
    return speller.closing(this.choice.example as Bytes, this.after.closing(speller));
  }
}

export class BeforeColon extends Gap {
  readonly whitespace: number;

  constructor(readonly value: BeforeValue) {
    super();
    this.whitespace = value.whitespace;
  }

  take(byte: number): Thread | undefined {
    return byte === COLON ? this.value : undefined;
  }

  override get hints(): Hints {
    return BEFORE_COLON;
  }

  protected close(speller: Speller): Closing {
    return speller.closing(":", this.value.closing(speller));
  }
}

class BeforeEntry extends Gap {
  readonly whitespace: number;

  constructor(
    readonly progress: Progress,
    readonly after: Thread,
    readonly isFirst: boolean,
  ) {
    super();
    this.whitespace = progress.container.whitespace;
  }

  take(byte: number): Thread | undefined {
    const { progress, after } = this;
    if (byte !== closerOf(progress)) return progress.enter(byte, after);
    return this.isFirst && progress.canClose ? after : undefined;
  }

  override get hints(): Hints {
    return closerOf(this.progress) === OBJECT_CLOSER ? BEFORE_NAME : BEFORE_VALUE;
  }

  override get twinName(): string {
    return `${this.progress.container.id} ${this.progress.variant}`;
  }

  override mergedWith(twin: Thread): Thread {
    return new BeforeEntry(
      this.progress,
      anyThread([this.after, (twin as BeforeEntry).after]) as Thread,
      this.isFirst,
    );
  }

  protected close(speller: Speller): Closing {
    const entries = this.progress.missing(!this.isFirst) as Bytes[];
    return speller.closing(entries.join() + this.progress.container.brackets[1], this.after.closing(speller));
  }
}

export class AfterEntry extends Gap {
  readonly whitespace: number;
  #afterComma: Thread | null | undefined = undefined;

  constructor(
    readonly progress: Progress,
    readonly after: Thread,
  ) {
    super();
    this.whitespace = progress.container.whitespace;
  }

  take(byte: number): Thread | undefined {
    const { progress, after } = this;
    if (byte !== COMMA) return byte === closerOf(progress) && progress.canClose ? after : undefined;
    if (this.#afterComma === undefined)
      this.#afterComma = progress.canGoOn() ? new BeforeEntry(progress, after, false) : null;
    return this.#afterComma ?? undefined;
  }

  override get hints(): Hints {
    return AFTER_ENTRY;
  }

  protected close(speller: Speller): Closing {
    const entries = ["", ...(this.progress.missing(false) as Bytes[])];
    return speller.closing(entries.join() + this.progress.container.brackets[1], this.after.closing(speller));
  }
}

function closerOf({ container }: Progress): number {
  return container.brackets.charCodeAt(1);
}
