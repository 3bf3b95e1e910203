// The parser states inside a string, a number or a literal. They delegate to a lexer.
import { FINISHED, type LexerState, type NextBytes } from "../lexers/lexer-state.js";
import type { UsedTexts } from "../lexers/used-texts.js";
import type { ByteString } from "../trie.js";
import { type Completion, type CompletionTokenizer, ParserState } from "./parser-state.js";

function nextBytesInScalar(lexer: LexerState, after: ParserState): NextBytes {
  if (!lexer.isAccepting) return lexer.nextBytes;
  const [own, later] = [lexer.nextBytes, after.nextBytes];
  return own && later && own.concat(later);
}

/**
 * Passes `byte` to the lexer. A number has no terminator, so a byte that an accepting lexer rejects goes to
 * `after`.
 */
export function stepScalar(lexer: LexerState, byte: number, after: ParserState): ParserState | undefined {
  const next = lexer.step(byte);
  if (next) return next === FINISHED ? after : new InScalar(next, after);
  return lexer.isAccepting ? after.step(byte) : undefined;
}

export class InScalar extends ParserState {
  constructor(
    readonly lexer: LexerState,
    readonly after: ParserState,
  ) {
    super();
  }

  step(byte: number): ParserState | undefined {
    return stepScalar(this.lexer, byte, this.after);
  }

  override get nextBytes(): NextBytes {
    return nextBytesInScalar(this.lexer, this.after);
  }

  override get isAccepting(): boolean {
    return this.lexer.isAccepting && this.after.isAccepting;
  }

  protected computeCompletion(tokenizer: CompletionTokenizer): Completion {
    return tokenizer.completion(this.lexer.completion(), this.after.completion(tokenizer));
  }
}

/**
 * Gives the parser state that follows a unique text: an unlisted property name, or an item under
 * `uniqueItems`.
 */
export class Continuation {
  #afterAny: ParserState | undefined;
  #reserved: readonly ByteString[] | undefined;

  /**
   * `later` is set if the container needs more unique texts after this one. It returns the entries with which
   * `afterAny` completes the container. Those entries are "reserved".
   */
  constructor(
    readonly after: (text: ByteString) => ParserState,
    readonly later: (() => ByteString[] | undefined) | undefined,
  ) {}

  /**
   * A shared stand-in for `after(text)`. It is valid for any text that is not reserved, and only up to the
   * next comma.
   */
  get afterAny(): ParserState {
    this.#afterAny ??= this.after("");
    return this.#afterAny;
  }

  /** Returns the reserved entries that begin with `text`. */
  reservedFrom(text: ByteString): ByteString[] {
    this.#reserved ??= this.later?.() ?? [];
    return this.#reserved.filter((entry) => entry.startsWith(text));
  }
}

/** The state inside a property name that the schema does not list, or inside an item that must be unique. */
export class InUniqueText extends ParserState {
  /** `used` is undefined once the text so far is no longer a prefix of any used text. */
  constructor(
    readonly lexer: LexerState,
    readonly used: UsedTexts | undefined,
    readonly text: ByteString,
    readonly continuation: Continuation,
  ) {
    super();
  }

  step(byte: number): ParserState | undefined {
    const { lexer, continuation } = this;
    const next = lexer.step(byte);
    if (!next)
      return lexer.isAccepting && !this.used?.isUsed ? continuation.after(this.text).step(byte) : undefined;
    const used = this.used?.children.get(byte);
    if (used && !used.hasUnusedCompletion(next)) return undefined;
    const text = this.text + String.fromCharCode(byte);
    return next === FINISHED ? continuation.after(text) : new InUniqueText(next, used, text, continuation);
  }

  override get nextBytes(): NextBytes {
    return nextBytesInScalar(this.lexer, this.continuation.afterAny);
  }

  protected computeCompletion(tokenizer: CompletionTokenizer): Completion {
    const { lexer, used, continuation } = this;
    const rest = used ? (used.unusedCompletion(lexer) as ByteString) : lexer.completion();
    const text = this.text + rest;
    const after =
      continuation.reservedFrom(text).length > 0 ? continuation.after(text) : continuation.afterAny;
    return tokenizer.completion(rest, after.completion(tokenizer));
  }
}
