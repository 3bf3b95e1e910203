import type { Bytes } from "../trie.js";
import { bytesOf, type Lexeme } from "./lexeme.js";

/** Every byte, with the readable ones first. */
const TRIAL_ORDER = [...new Set([...bytesOf("abcdefghijklmnopqrstuvwxyz0123456789"), ...Array(256).keys()])];

/** An immutable set of texts that must not be repeated, as a trie whose nodes are built on first use. */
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

  /** True if the path to this node is itself a used text. */
  get isText(): boolean {
    return this.children && this.#isText;
  }

  /** Returns a set that also holds `text`. Only the nodes on its path are copied. */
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

  /** True if a lexer that has read the path to this node can finish with a text that is not yet used. */
  leavesRoomFor(lexeme: Lexeme): boolean {
    return this.#escape(lexeme) !== undefined;
  }

  /** Returns bytes that finish the lexer with a text that is not yet used, or undefined if there are none. */
  freshClosing(lexeme: Lexeme): Bytes | undefined {
    const usual = lexeme.closing();
    let node: Taken | undefined = this;
    for (let at = 0; node && at < usual.length; at++) node = node.children.get(usual.charCodeAt(at));
    if (!node?.isText) return usual;
    const found = this.#escape(lexeme);
    return found && found.way + found.lexeme.closing();
  }

  /** Searches breadth first for the shortest path that leaves the trie, or that ends at an unused text. */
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
