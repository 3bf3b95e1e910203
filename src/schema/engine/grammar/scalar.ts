// The parser states inside a string, a number or a literal. They delegate to a lexer.
import { FINISHED, type Hints, type Lexeme } from "../lexemes/lexeme.js";
import type { Taken } from "../lexemes/taken.js";
import type { Bytes } from "../trie.js";
import { type Closing, type Speller, Thread } from "./thread.js";

function hintsOf(lexeme: Lexeme, after: Thread): Hints {
  if (!lexeme.isWhole) return lexeme.hints;
  const [own, later] = [lexeme.hints, after.hints];
  return own && later && own.concat(later);
}

/** Passes `byte` to the lexer. A number has no terminator, so a byte that an accepting lexer rejects goes to `after`. */
export function enterScalar(lexeme: Lexeme, byte: number, after: Thread): Thread | undefined {
  const next = lexeme.step(byte);
  if (next) return next === FINISHED ? after : new InScalar(next, after);
  return lexeme.isWhole ? after.step(byte) : undefined;
}

export class InScalar extends Thread {
  constructor(
    readonly lexeme: Lexeme,
    readonly after: Thread,
  ) {
    super();
  }

  step(byte: number): Thread | undefined {
    return enterScalar(this.lexeme, byte, this.after);
  }

  override get hints(): Hints {
    return hintsOf(this.lexeme, this.after);
  }

  override get isWhole(): boolean {
    return this.lexeme.isWhole && this.after.isWhole;
  }

  protected close(speller: Speller): Closing {
    return speller.closing(this.lexeme.closing(), this.after.closing(speller));
  }
}

/** Gives the parser state that follows a unique text: an unlisted property name, or an item under `uniqueItems`. */
export class Sequel {
  #afterAny: Thread | undefined;
  #reserved: readonly Bytes[] | undefined;

  /** `later` is set if the container needs more unique texts after this one. It returns the entries with which `afterAny` completes the container. Those entries are "reserved". */
  constructor(
    readonly after: (text: Bytes) => Thread,
    readonly later: (() => Bytes[] | undefined) | undefined,
  ) {}

  /** A shared stand-in for `after(text)`. It is valid for any text that is not reserved, and only up to the next comma. */
  get afterAny(): Thread {
    this.#afterAny ??= this.after("");
    return this.#afterAny;
  }

  /** Returns the reserved entries that begin with `text`. */
  reservedFrom(text: Bytes): Bytes[] {
    this.#reserved ??= this.later?.() ?? [];
    return this.#reserved.filter((entry) => entry.startsWith(text));
  }
}

/** The state inside a property name that the schema does not list, or inside an item that must be unique. */
export class InFresh extends Thread {
  /** `used` is undefined once the text so far is no longer a prefix of any used text. */
  constructor(
    readonly lexeme: Lexeme,
    readonly taken: Taken | undefined,
    readonly text: Bytes,
    readonly sequel: Sequel,
  ) {
    super();
  }

  step(byte: number): Thread | undefined {
    const { lexeme, sequel } = this;
    const next = lexeme.step(byte);
    if (!next) return lexeme.isWhole && !this.taken?.isText ? sequel.after(this.text).step(byte) : undefined;
    const taken = this.taken?.children.get(byte);
    if (taken && !taken.leavesRoomFor(next)) return undefined;
    const text = this.text + String.fromCharCode(byte);
    return next === FINISHED ? sequel.after(text) : new InFresh(next, taken, text, sequel);
  }

  override get hints(): Hints {
    return hintsOf(this.lexeme, this.sequel.afterAny);
  }

  protected close(speller: Speller): Closing {
    const { lexeme, taken, sequel } = this;
    const rest = taken ? (taken.freshClosing(lexeme) as Bytes) : lexeme.closing();
    const text = this.text + rest;
    const after = sequel.reservedFrom(text).length > 0 ? sequel.after(text) : sequel.afterAny;
    return speller.closing(rest, after.closing(speller));
  }
}
