// The index of a vocabulary, and the bit operations on its masks. A mask has one bit for each token id.
import { isUtf8 } from "node:buffer";
import type { Completion, CompletionTokenizer } from "../grammar/parser-state.js";
import {
  Alphabet,
  type CharacterSet,
  invertCharacters,
  mergeRanges,
  rangesFromPairs,
  SPACE_CHARACTERS,
  WORD_CHARACTERS,
} from "../languages/characters.js";
import { BACKSLASH, QUOTE } from "../lexers/lexer-state.js";
import { type ByteString, compareByText, Trie, type TrieEntry } from "../trie.js";

const TOKENIZATIONS_MAX = 10_000;
const VISIBLE = invertCharacters(mergeRanges([...SPACE_CHARACTERS, ...rangesFromPairs('\0 ""\\\\')]));
/** Chosen so that most of a vocabulary falls into slices that common patterns accept or reject as a whole. */
const SLICE_CHARACTERS: readonly CharacterSet[] = [
  rangesFromPairs("az"),
  rangesFromPairs("azAZ"),
  WORD_CHARACTERS,
  rangesFromPairs("azAZ  "),
  VISIBLE,
  mergeRanges([...VISIBLE, ...rangesFromPairs("  ")]),
];

/** The tokens that consist only of these characters, and are in no earlier slice. */
export interface TokenSlice {
  readonly characters: CharacterSet;
  readonly mask: Uint32Array;
  readonly trie: Trie;
  /** The length of its longest token, in characters. */
  readonly longest: number;
}

/** A vocabulary, indexed for computing masks. */
export class TokenIndex implements CompletionTokenizer {
  readonly trie: Trie;
  readonly slices: readonly TokenSlice[];
  /**
   * The tokens in no slice, such as those with a quote, a backslash, a control character or part of a
   * character.
   */
  readonly unsliced: Trie;
  /**
   * The bytes of each token after the quote that would end a string. The second trie applies just after a
   * backslash.
   */
  readonly suffixes: readonly [Trie, Trie];
  /** The length of the longest token, in bytes. */
  readonly longest: number;
  readonly #characterCounts: Uint16Array;
  readonly #upTo: Uint32Array[] = [];
  readonly #tokenizations = new Map<ByteString, readonly number[] | undefined>();

  /** `texts` has the bytes of each token, by id. A token with an empty text is left out of the index. */
  constructor(readonly texts: readonly ByteString[]) {
    const entries = texts
      .map((text, id) => ({ text, id }))
      .filter(({ text }) => text !== "")
      .sort(compareByText);
    this.trie = new Trie(entries);
    this.longest = entries.reduce((most, { text }) => Math.max(most, text.length), 0);
    this.#characterCounts = new Uint16Array(texts.length);
    const groups = this.#groupBySlice(entries);
    this.slices = SLICE_CHARACTERS.map((characters, index) => {
      const members = groups[index] as TrieEntry[];
      const mask = this.newMask();
      for (const { id } of members) setBit(mask, id);
      const longest = members.reduce(
        (most, { id }) => Math.max(most, this.#characterCounts[id] as number),
        0,
      );
      return { characters, mask, trie: new Trie(members), longest };
    });
    const unsliced = groups.at(-1) as TrieEntry[];
    this.unsliced = new Trie(unsliced);
    const quoted = unsliced.filter(({ text }) => text.includes('"')).map(({ id }) => id);
    this.suffixes = [this.suffixesOf(quoted, 0), this.suffixesOf(quoted, 1)];
  }

  /**
   * Builds a trie of the bytes that follow each token's first unescaped quote, ignoring its first `skipped`
   * bytes.
   */
  suffixesOf(ids: readonly number[], skipped: number): Trie {
    const suffixes = ids.flatMap((id) => {
      const text = this.texts[id] as ByteString;
      for (let at = skipped; at < text.length; at++) {
        if (text.charCodeAt(at) === QUOTE) return { text: text.slice(at + 1), id };
        if (text.charCodeAt(at) === BACKSLASH) at++;
      }
      return [];
    });
    return new Trie(suffixes.sort(compareByText));
  }

  newMask(): Uint32Array {
    return new Uint32Array(Math.ceil(this.texts.length / 32));
  }

  /**
   * Returns the mask of the tokens with at most this many characters. It is accurate only for tokens in a
   * slice.
   */
  upTo(characters: number): Uint32Array {
    if (!this.#upTo[characters]) {
      const [mask, counts] = [this.newMask(), this.#characterCounts];
      for (let id = 0; id < counts.length; id++) if ((counts[id] as number) <= characters) setBit(mask, id);
      this.#upTo[characters] = mask;
    }
    return this.#upTo[characters];
  }

  hasByte(byte: number): boolean {
    const node = this.trie.child(0, byte);
    return node > 0 && this.trie.endsAt(node);
  }

  completion(text: ByteString, rest: Completion | undefined): Completion {
    let tokens = this.#tokenizations.get(text);
    if (!tokens) {
      if (this.#tokenizations.size >= TOKENIZATIONS_MAX) this.#tokenizations.clear();
      tokens = this.#fewestTokens(text);
      if (text.length < 1000) this.#tokenizations.set(text, tokens);
    }
    return { tokens: tokens ?? [], rest, total: (tokens?.length ?? Infinity) + (rest?.total ?? 0) };
  }

  /** Finds the shortest tokenization of `text` by dynamic programming. Returns undefined if there is none. */
  #fewestTokens(text: ByteString): number[] | undefined {
    const { trie, texts } = this;
    const counts = new Array<number>(text.length + 1).fill(Infinity);
    const firsts = new Array<number>(text.length).fill(0);
    counts[text.length] = 0;
    for (let from = text.length - 1; from >= 0; from--) {
      for (let to = from, node = 0; to < text.length; ) {
        node = trie.child(node, text.charCodeAt(to++));
        if (node === 0) break;
        if (!trie.endsAt(node) || (counts[to] as number) + 1 > (counts[from] as number)) continue;
        counts[from] = (counts[to] as number) + 1;
        firsts[from] = trie.ids[trie.first[node] as number] as number;
      }
    }
    if (counts[0] === Infinity) return undefined;
    const tokens: number[] = [];
    for (let at = 0; at < text.length; at += (texts[firsts[at] as number] as ByteString).length)
      tokens.push(firsts[at] as number);
    return tokens;
  }

  /** Groups the tokens: one list for each slice, and a last list for the rest. */
  #groupBySlice(entries: readonly TrieEntry[]): TrieEntry[][] {
    const alphabet = Alphabet.separating(SLICE_CHARACTERS);
    const slicesOfLetter = new Int32Array(alphabet.size);
    SLICE_CHARACTERS.forEach((characters, index) => {
      for (const letter of alphabet.lettersIn(characters)) (slicesOfLetter[letter] as number) |= 1 << index;
    });
    const groups = Array.from({ length: SLICE_CHARACTERS.length + 1 }, (): TrieEntry[] => []);
    for (const entry of entries) {
      const bytes = /[\x80-\xff]/.test(entry.text) ? Buffer.from(entry.text, "latin1") : undefined;
      let slices = bytes && !isUtf8(bytes) ? 0 : -1;
      for (const character of bytes?.toString() ?? entry.text) {
        slices &= slicesOfLetter[alphabet.letterOf(character.codePointAt(0) as number)] as number;
        (this.#characterCounts[entry.id] as number)++;
      }
      groups.at(slices === 0 ? -1 : 31 - Math.clz32(slices & -slices))?.push(entry);
    }
    return groups;
  }
}

export function setBit(mask: Uint32Array, id: number): void {
  (mask[id >>> 5] as number) |= 1 << id;
}

export function clearBit(mask: Uint32Array, id: number): void {
  (mask[id >>> 5] as number) &= ~(1 << id);
}

export function hasBit(mask: Uint32Array, id: number): boolean {
  return ((mask[id >>> 5] as number) & (1 << id)) !== 0;
}

/** Sets in `mask` every bit that is set in `more`. */
export function orInto(mask: Uint32Array, more: Uint32Array): void {
  for (let word = 0; word < mask.length; word++) (mask[word] as number) |= more[word] as number;
}

/** Sets in `mask` every bit that is set in both `a` and `b`. */
export function orIntersectionInto(mask: Uint32Array, a: Uint32Array, b: Uint32Array): void {
  for (let word = 0; word < mask.length; word++)
    (mask[word] as number) |= (a[word] as number) & (b[word] as number);
}

export function setBits(mask: Uint32Array, ids: readonly number[]): void {
  for (let at = 0; at < ids.length; at++) setBit(mask, ids[at] as number);
}
