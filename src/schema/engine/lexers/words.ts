// The lexer for a fixed list of texts: enum values, constants and the literals null, true and false.
import { type ByteString, compareByText, Trie, type TrieEntry, toUtf8Bytes } from "../trie.js";
import { FINISHED, type LexerState, type NextBytes } from "./lexer-state.js";

/** Returns a string's canonical JSON form, for cases in which equal strings must have equal bytes. */
export function toJsonStringBytes(text: string): ByteString {
  return toUtf8Bytes(JSON.stringify(text));
}

/** Returns a lexer that accepts exactly these texts. The list must not be empty. */
export function createWordLexer(words: readonly ByteString[]): LexerState {
  return new InWord(new WordList(words), 0, 0);
}

class WordList {
  #trie: Trie | undefined;

  constructor(readonly words: readonly ByteString[]) {}

  get trie(): Trie {
    this.#trie ??= new Trie(this.words.map((text, id): TrieEntry => ({ text, id })).sort(compareByText));
    return this.#trie;
  }
}

class InWord implements LexerState {
  #completion: ByteString | undefined;

  constructor(
    readonly list: WordList,
    readonly node: number,
    readonly depth: number,
  ) {}

  get isAccepting(): boolean {
    return this.list.trie.endsAt(this.node);
  }

  get nextBytes(): NextBytes {
    return this.list.trie.nextBytes(this.node);
  }

  step(byte: number): LexerState | undefined {
    const { trie } = this.list;
    const node = trie.child(this.node, byte);
    if (node === 0) return undefined;
    return trie.exactEnd[node] === trie.end[node] ? FINISHED : new InWord(this.list, node, this.depth + 1);
  }

  completion(): ByteString {
    this.#completion ??= this.#candidates()
      .reduce((shortest, word) => (word.length < shortest.length ? word : shortest))
      .slice(this.depth);
    return this.#completion;
  }

  #candidates(): readonly ByteString[] {
    const { list, node } = this;
    if (node === 0) return list.words; // This avoids building the trie during compilation.
    const { ids, first, end } = list.trie;
    return Array.from(ids.subarray(first[node], end[node]), (id) => list.words[id] as ByteString);
  }
}
