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
export interface Sequel {
  after(text: Bytes): Thread;
  /** Stands for `after` with any text, up to the next comma. */
  readonly afterAny: Thread;
  /** The container needs yet more such texts, so how it closes depends on this one. */
  readonly needsMore: boolean;
}

export function sequelOf(after: (text: Bytes) => Thread, needsMore: boolean): Sequel {
  let afterAny: Thread | undefined;
  return {
    after,
    needsMore,
    get afterAny(): Thread {
      afterAny ??= after("");
      return afterAny;
    },
  };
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
    const after = sequel.needsMore ? sequel.after(this.text + rest) : sequel.afterAny;
    return speller.closing(rest, after.closing(speller));
  }
}
