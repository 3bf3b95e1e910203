import { FINISHED, type Hints, type Lexeme } from "../lexemes/lexeme.js";
import type { Taken } from "../lexemes/taken.js";
import type { Bytes } from "../trie.js";
import { type Closing, type Speller, Thread } from "./thread.js";

function hintsOf(lexeme: Lexeme, after: Thread): Hints {
  if (!lexeme.isWhole) return lexeme.hints;
  const [own, later] = [lexeme.hints, after.hints];
  return own && later && own.concat(later);
}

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

/** What follows a text that may come only once. */
export class Sequel {
  #afterAny: Thread | undefined;
  #reserved: readonly Bytes[] | undefined;

  /** `later` is set if the container needs yet more such texts, and gives the entries that `afterAny` closes with. */
  constructor(
    readonly after: (text: Bytes) => Thread,
    readonly later: (() => Bytes[] | undefined) | undefined,
  ) {}

  /** Stands for `after` with any text that is not reserved, up to the next comma. */
  get afterAny(): Thread {
    this.#afterAny ??= this.after("");
    return this.#afterAny;
  }

  /** The entries of `later` that begin with this text. */
  reservedFrom(text: Bytes): Bytes[] {
    this.#reserved ??= this.later?.() ?? [];
    return this.#reserved.filter((entry) => entry.startsWith(text));
  }
}

/** Inside a name that the schema does not list, or an item that must be unique. */
export class InFresh extends Thread {
  /** `taken` is absent once the text has parted from all that is taken. */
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
