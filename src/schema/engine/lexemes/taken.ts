import type { Bytes } from "../trie.js";
import { bytesOf, type Lexeme } from "./lexeme.js";

/** Every byte, the readable ones first. */
const TRIAL_ORDER = [...new Set([...bytesOf("abcdefghijklmnopqrstuvwxyz0123456789"), ...Array(256).keys()])];

/** Texts that may not come again, as a trie that unfolds as it is read. Never changes. */
export class Taken {
  #children: Map<number, Taken> | undefined;
  #isText = false;

  private constructor(
    readonly texts: Bytes[],
    readonly depth: number,
  ) {}

  static of(texts: readonly Bytes[]): Taken {
    return new Taken([...texts], 0);
  }

  get children(): ReadonlyMap<number, Taken> {
    return this.#children ?? this.#unfold();
  }

  /** The way here is itself taken. */
  get isText(): boolean {
    return this.children && this.#isText;
  }

  with(text: Bytes): Taken {
    const root = this.#copy();
    let node = root;
    for (let depth = 0; depth < text.length; depth++) {
      const child = node.children.get(text.charCodeAt(depth));
      const copy = child ? child.#copy() : new Taken([text], depth + 1);
      node.#children?.set(text.charCodeAt(depth), copy);
      if (!child) return root;
      node = copy;
    }
    node.#isText = true;
    return root;
  }

  /** Whether the lexeme, which has come this far, can end as something that is not taken. */
  leavesRoomFor(lexeme: Lexeme): boolean {
    return this.#escape(lexeme) !== undefined;
  }

  /** Such an ending. */
  freshClosing(lexeme: Lexeme): Bytes | undefined {
    const usual = lexeme.closing();
    let node: Taken | undefined = this;
    for (let at = 0; node && at < usual.length; at++) node = node.children.get(usual.charCodeAt(at));
    if (!node?.isText) return usual;
    const found = this.#escape(lexeme);
    return found && found.way + found.lexeme.closing();
  }

  /** The shortest way out of the trie. */
  #escape(start: Lexeme): { way: Bytes; lexeme: Lexeme } | undefined {
    const queue: { way: Bytes; lexeme: Lexeme; node: Taken }[] = [{ way: "", lexeme: start, node: this }];
    for (const { way, lexeme, node } of queue) {
      if (lexeme.isWhole && !node.isText) return { way, lexeme };
      for (const byte of lexeme.hints ?? TRIAL_ORDER) {
        const next = lexeme.step(byte);
        if (!next) continue;
        const child = node.children.get(byte);
        if (!child) return { way: way + String.fromCharCode(byte), lexeme: next };
        queue.push({ way: way + String.fromCharCode(byte), lexeme: next, node: child });
      }
    }
    return undefined;
  }

  #copy(): Taken {
    const copy = new Taken([], this.depth);
    copy.#children = new Map(this.children);
    copy.#isText = this.#isText;
    return copy;
  }

  #unfold(): ReadonlyMap<number, Taken> {
    const children = new Map<number, Taken>();
    for (const text of this.texts) {
      const byte = text.charCodeAt(this.depth);
      if (text.length === this.depth) this.#isText = true;
      else if (!children.get(byte)?.texts.push(text)) children.set(byte, new Taken([text], this.depth + 1));
    }
    this.#children = children;
    return children;
  }
}
