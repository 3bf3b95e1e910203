import { DEAD_STATE } from "../languages/language.js";
import { CLOSED, ILLEGAL } from "../lexers/character-decoder.js";
import type { InString, StringAutomaton } from "../lexers/string.js";
import type { Trie } from "../trie.js";
import {
  hasBit,
  orIntersectionInto,
  orInto,
  setBit,
  type TokenIndex,
  type TokenSlice,
} from "./token-index.js";

/** Classifies the tokens below one trie node, starting from one lexer state in a string. */
export interface StringScan {
  /** The tokens that end inside the string: a mask for a scan from the root, and otherwise a list of ids. */
  readonly inside: Uint32Array | readonly number[];
  /**
   * The most tokens needed to close the string after any token in `inside`. It is computed only under a token
   * budget.
   */
  readonly tokensNeeded: number;
  /** For the tokens that close the string, the bytes after the quote. The parser still has to check those. */
  readonly suffixes: Trie;
  /**
   * Set if `suffixes` is the vocabulary's shared trie: the mask of the tokens in it that apply to this scan.
   */
  readonly among: Uint32Array | undefined;
}

export function scanString(
  tokens: TokenIndex,
  node: number,
  position: InString,
  tokensLeft: number,
): StringScan {
  const { automaton, decoderState } = position;
  const scanner = new StringScanner(tokens, automaton, tokensLeft);
  scanner.from(node, position);
  const { inside, closers, tokensNeeded } = scanner;
  const escaped = automaton.decoder.followsBackslash(decoderState) ? 1 : 0;
  if (node === 0) return { inside, tokensNeeded, suffixes: tokens.suffixes[escaped], among: closers };

  const { ids, exactEnd, end, depths } = tokens.trie;
  const below = Array.from(ids.subarray(exactEnd[node], end[node]));
  const suffixes = tokens.suffixesOf(
    below.filter((id) => hasBit(closers, id)),
    (depths[node] as number) + escaped,
  );
  return { inside: below.filter((id) => hasBit(inside, id)), tokensNeeded, suffixes, among: undefined };
}

class StringScanner {
  readonly inside: Uint32Array;
  readonly closers: Uint32Array;
  tokensNeeded = 0;
  readonly #fitting = new Map<number, boolean>();

  constructor(
    readonly tokens: TokenIndex,
    readonly automaton: StringAutomaton,
    readonly tokensLeft: number,
  ) {
    this.inside = tokens.newMask();
    this.closers = tokens.newMask();
  }

  from(node: number, { state, decoderState, length }: InString): void {
    const { tokens } = this;
    if (node > 0 || decoderState > 0) this.#walk(tokens.trie, node, state, decoderState, length);
    else {
      for (const slice of tokens.slices)
        if (!this.#trySliceByLength(slice, state, length)) this.#walk(slice.trie, 0, state, 0, length);
      this.#walk(tokens.unsliced, 0, state, 0, length);
    }
  }

  /**
   * Handles a slice without walking it, if length alone decides which of its tokens are allowed. Otherwise
   * returns false.
   */
  #trySliceByLength({ characters, mask, longest }: TokenSlice, start: number, length: number): boolean {
    const { automaton } = this;
    const letters = automaton.language.alphabet.lettersIn(characters);
    let states = [start];
    for (let count = 1; count <= longest; count++) {
      const next: number[] = [];
      let isAnyDead = false;
      for (const state of states) {
        for (const letter of letters) {
          const target = automaton.language.move(state, letter);
          if (next.includes(target)) continue;
          if (!automaton.canFinish(target, length + count)) isAnyDead = true;
          else if (this.#fits(target, 0, length + count)) next.push(target);
          else return false;
        }
        if ((isAnyDead && next.length > 0) || next.length > 32) return false;
      }
      if (isAnyDead) {
        if (count > 1) orIntersectionInto(this.inside, mask, this.tokens.upTo(count - 1));
        return true;
      }
      const isBounded =
        length + count < automaton.min ||
        automaton.max - length <= longest + automaton.completionCharactersMax;
      if (!isBounded && next.every((state) => states.includes(state)) && count > 1) break;
      states = next;
    }
    orInto(this.inside, mask);
    return true;
  }

  #walk(trie: Trie, node: number, state: number, decoderState: number, length: number): void {
    const { automaton } = this;
    const { decoder } = automaton;
    const { letters } = decoder;
    const { bytes, children, ids, first, exactEnd } = trie;
    const stop = children[node + 1] as number;
    for (let child = children[node] as number; child < stop; child++) {
      const move = decoder.move(decoderState, bytes[child] as number);
      if (move === ILLEGAL) continue;
      if (move === CLOSED) {
        if (!automaton.canClose(state, length)) continue;
        for (let at = first[child] as number; at < (trie.end[child] as number); at++)
          setBit(this.closers, ids[at] as number);
        continue;
      }
      const endsCharacter = move < letters;
      const nextState = endsCharacter ? (automaton.language.next[state * letters + move] as number) : state;
      if (nextState === DEAD_STATE) continue;
      const nextDecoderState = endsCharacter ? 0 : move - letters;
      const nextLength = endsCharacter ? length + 1 : length;
      if (
        !(endsCharacter
          ? automaton.canFinish(nextState, nextLength)
          : automaton.canFinishCharacter(state, nextDecoderState, length))
      )
        continue;
      const end = exactEnd[child] as number;
      for (let at = first[child] as number; at < end; at++)
        if (this.#fits(nextState, nextDecoderState, nextLength)) setBit(this.inside, ids[at] as number);
      if (children[child] !== children[child + 1])
        this.#walk(trie, child, nextState, nextDecoderState, nextLength);
    }
  }

  #fits(state: number, decoderState: number, length: number): boolean {
    return this.tokensLeft === Infinity || this.#closesInTime(state, decoderState, length);
  }

  #closesInTime(state: number, decoderState: number, length: number): boolean {
    const { automaton } = this;
    const key =
      (decoderState * (automaton.min + 1) + Math.min(length, automaton.min)) * automaton.language.states +
      state;
    let fits = this.#fitting.get(key);
    if (fits === undefined) {
      const { total } = this.tokens.completion(
        automaton.completionFrom(state, decoderState, length),
        undefined,
      );
      fits = total <= this.tokensLeft;
      if (fits) this.tokensNeeded = Math.max(this.tokensNeeded, total);
      this.#fitting.set(key, fits);
    }
    return fits;
  }
}
