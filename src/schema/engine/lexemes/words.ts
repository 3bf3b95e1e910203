// The lexer for a fixed list of texts: enum values, constants and the literals null, true and false.
import { type Bytes, byText, type Entry, Trie, utf8 } from "../trie.js";
import { FINISHED, type Hints, type Lexeme } from "./lexeme.js";

/** Returns a string's canonical JSON form, for cases in which equal strings must have equal bytes. */
export function quoted(text: string): Bytes {
  return utf8(JSON.stringify(text));
}

/** Returns a lexer that accepts exactly these texts. The list must not be empty. */
export function oneOfWords(words: readonly Bytes[]): Lexeme {
  return new Word(new Lexicon(words), 0, 0);
}

class Lexicon {
  #trie: Trie | undefined;

  constructor(readonly words: readonly Bytes[]) {}

  get trie(): Trie {
    this.#trie ??= new Trie(this.words.map((text, id): Entry => ({ text, id })).sort(byText));
    return this.#trie;
  }
}

class Word implements Lexeme {
  #closing: Bytes | undefined;

  constructor(
    readonly lexicon: Lexicon,
    readonly node: number,
    readonly depth: number,
  ) {}

  get isWhole(): boolean {
    return this.lexicon.trie.endsAt(this.node);
  }

  get hints(): Hints {
    return this.lexicon.trie.nextBytes(this.node);
  }

  step(byte: number): Lexeme | undefined {
    const { trie } = this.lexicon;
    const node = trie.child(this.node, byte);
    if (node === 0) return undefined;
    return trie.longer[node] === trie.end[node] ? FINISHED : new Word(this.lexicon, node, this.depth + 1);
  }

  closing(): Bytes {
    this.#closing ??= this.#candidates()
      .reduce((shortest, word) => (word.length < shortest.length ? word : shortest))
      .slice(this.depth);
    return this.#closing;
  }

  #candidates(): readonly Bytes[] {
    const { lexicon, node } = this;
    if (node === 0) return lexicon.words; // This avoids building the trie during compilation.
    const { ids, first, end } = lexicon.trie;
    return Array.from(ids.subarray(first[node], end[node]), (id) => lexicon.words[id] as Bytes);
  }
}
