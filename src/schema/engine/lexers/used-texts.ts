import type { ByteString } from "../trie.js";
import { asciiBytes, type LexerState } from "./lexer-state.js";

/** Every byte, with the readable ones first. */
const TRIAL_ORDER = [
  ...new Set([...asciiBytes("abcdefghijklmnopqrstuvwxyz0123456789"), ...Array(256).keys()]),
];

/** An immutable set of texts that must not be repeated, as a trie whose nodes are built on first use. */
export class UsedTexts {
  #children: Map<number, UsedTexts> | undefined;
  #isUsed = false;

  private constructor(
    readonly texts: ByteString[],
    readonly depth: number,
  ) {}

  static of(texts: readonly ByteString[]): UsedTexts {
    return new UsedTexts([...texts], 0);
  }

  get children(): ReadonlyMap<number, UsedTexts> {
    return this.#children ?? this.#buildChildren();
  }

  /** True if the path to this node is itself a used text. */
  get isUsed(): boolean {
    return this.children && this.#isUsed;
  }

  /** Returns a set that also holds `text`. Only the nodes on its path are copied. */
  with(text: ByteString): UsedTexts {
    const root = this.#copy();
    let node = root;
    for (let depth = 0; depth < text.length; depth++) {
      const child = node.children.get(text.charCodeAt(depth));
      const copy = child ? child.#copy() : new UsedTexts([text], depth + 1);
      node.#children?.set(text.charCodeAt(depth), copy);
      if (!child) return root;
      node = copy;
    }
    node.#isUsed = true;
    return root;
  }

  /** True if a lexer that has read the path to this node can finish with a text that is not yet used. */
  hasUnusedCompletion(lexer: LexerState): boolean {
    return this.#findUnusedPath(lexer) !== undefined;
  }

  /** Returns bytes that finish the lexer with a text that is not yet used, or undefined if there are none. */
  unusedCompletion(lexer: LexerState): ByteString | undefined {
    const usual = lexer.completion();
    let node: UsedTexts | undefined = this;
    for (let at = 0; node && at < usual.length; at++) node = node.children.get(usual.charCodeAt(at));
    if (!node?.isUsed) return usual;
    const found = this.#findUnusedPath(lexer);
    return found && found.path + found.lexer.completion();
  }

  /** Searches breadth first for the shortest path that leaves the trie, or that ends at an unused text. */
  #findUnusedPath(start: LexerState): { path: ByteString; lexer: LexerState } | undefined {
    const queue: { path: ByteString; lexer: LexerState; node: UsedTexts }[] = [
      { path: "", lexer: start, node: this },
    ];
    for (const { path, lexer, node } of queue) {
      if (lexer.isAccepting && !node.isUsed) return { path, lexer };
      for (const byte of lexer.nextBytes ?? TRIAL_ORDER) {
        const next = lexer.step(byte);
        if (!next) continue;
        const child = node.children.get(byte);
        if (!child) return { path: path + String.fromCharCode(byte), lexer: next };
        queue.push({ path: path + String.fromCharCode(byte), lexer: next, node: child });
      }
    }
    return undefined;
  }

  #copy(): UsedTexts {
    const copy = new UsedTexts([], this.depth);
    copy.#children = new Map(this.children);
    copy.#isUsed = this.#isUsed;
    return copy;
  }

  #buildChildren(): ReadonlyMap<number, UsedTexts> {
    const children = new Map<number, UsedTexts>();
    for (const text of this.texts) {
      const byte = text.charCodeAt(this.depth);
      if (text.length === this.depth) this.#isUsed = true;
      else if (!children.get(byte)?.texts.push(text))
        children.set(byte, new UsedTexts([text], this.depth + 1));
    }
    this.#children = children;
    return children;
  }
}
