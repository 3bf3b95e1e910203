import { NOWHERE } from "../languages/language.js";
import { CLOSED, ILLEGAL } from "../lexemes/spelling.js";
import type { InString, StringForm } from "../lexemes/string.js";
import type { Trie } from "../trie.js";
import { addAll, addCommon, hasBit, setBit } from "./bits.js";
import type { Slice, Tokens } from "./tokens.js";

/** Classifies the tokens below one trie node, starting from one lexer state in a string. */
export interface StringReach {
  /** The tokens that end inside the string: a mask for a scan from the root, and otherwise a list of ids. */
  readonly inside: Uint32Array | readonly number[];
  /** The most tokens needed to close the string after any token in `inside`. It is computed only under a token budget. */
  readonly needs: number;
  /** For the tokens that close the string, the bytes after the quote. The parser still has to check those. */
  readonly suffixes: Trie;
  /** Set if `suffixes` is the vocabulary's shared trie: the mask of the tokens in it that apply to this scan. */
  readonly among: Uint32Array | undefined;
}

export function scanString(
  tokens: Tokens,
  node: number,
  position: InString,
  tokensLeft: number,
): StringReach {
  const { form, spelled } = position;
  const scan = new Scan(tokens, form, tokensLeft);
  scan.from(node, position);
  const { inside, closers, needs } = scan;
  const escaped = form.spelling.followsBackslash(spelled) ? 1 : 0;
  if (node === 0) return { inside, needs, suffixes: tokens.suffixes[escaped], among: closers };

  const { ids, longer, end, depths } = tokens.trie;
  const below = Array.from(ids.subarray(longer[node], end[node]));
  const suffixes = tokens.suffixesOf(
    below.filter((id) => hasBit(closers, id)),
    (depths[node] as number) + escaped,
  );
  return { inside: below.filter((id) => hasBit(inside, id)), needs, suffixes, among: undefined };
}

class Scan {
  readonly inside: Uint32Array;
  readonly closers: Uint32Array;
  needs = 0;
  readonly #fitting = new Map<number, boolean>();

  constructor(
    readonly tokens: Tokens,
    readonly form: StringForm,
    readonly tokensLeft: number,
  ) {
    this.inside = tokens.newMask();
    this.closers = tokens.newMask();
  }

  from(node: number, { state, spelled, length }: InString): void {
    const { tokens } = this;
    if (node > 0 || spelled > 0) this.#walk(tokens.trie, node, state, spelled, length);
    else {
      for (const slice of tokens.slices)
        if (!this.#takeWhole(slice, state, length)) this.#walk(slice.trie, 0, state, 0, length);
      this.#walk(tokens.unsliced, 0, state, 0, length);
    }
  }

  /** Handles a slice without walking it, if length alone decides which of its tokens are allowed. Otherwise returns false. */
  #takeWhole({ characters, mask, longest }: Slice, start: number, length: number): boolean {
    const { form } = this;
    const letters = form.language.alphabet.lettersIn(characters);
    let states = [start];
    for (let count = 1; count <= longest; count++) {
      const next: number[] = [];
      let isAnyDead = false;
      for (const state of states) {
        for (const letter of letters) {
          const target = form.language.move(state, letter);
          if (next.includes(target)) continue;
          if (!form.canFinish(target, length + count)) isAnyDead = true;
          else if (this.#fits(target, 0, length + count)) next.push(target);
          else return false;
        }
        if ((isAnyDead && next.length > 0) || next.length > 32) return false;
      }
      if (isAnyDead) {
        if (count > 1) addCommon(this.inside, mask, this.tokens.upTo(count - 1));
        return true;
      }
      const isBounded = length + count < form.min || form.max - length <= longest + form.slack;
      if (!isBounded && next.every((state) => states.includes(state)) && count > 1) break;
      states = next;
    }
    addAll(this.inside, mask);
    return true;
  }

  #walk(trie: Trie, node: number, state: number, spelled: number, length: number): void {
    const { form } = this;
    const { spelling } = form;
    const { letters } = spelling;
    const { bytes, children, ids, first, longer } = trie;
    const stop = children[node + 1] as number;
    for (let child = children[node] as number; child < stop; child++) {
      const move = spelling.move(spelled, bytes[child] as number);
      if (move === ILLEGAL) continue;
      if (move === CLOSED) {
        if (!form.canClose(state, length)) continue;
        for (let at = first[child] as number; at < (trie.end[child] as number); at++)
          setBit(this.closers, ids[at] as number);
        continue;
      }
      const isWhole = move < letters;
      const nextState = isWhole ? (form.language.next[state * letters + move] as number) : state;
      if (nextState === NOWHERE) continue;
      const nextSpelled = isWhole ? 0 : move - letters;
      const nextLength = isWhole ? length + 1 : length;
      if (!(isWhole ? form.canFinish(nextState, nextLength) : form.canSpell(state, nextSpelled, length)))
        continue;
      const end = longer[child] as number;
      for (let at = first[child] as number; at < end; at++)
        if (this.#fits(nextState, nextSpelled, nextLength)) setBit(this.inside, ids[at] as number);
      if (children[child] !== children[child + 1])
        this.#walk(trie, child, nextState, nextSpelled, nextLength);
    }
  }

  #fits(state: number, spelled: number, length: number): boolean {
    return this.tokensLeft === Infinity || this.#closesInTime(state, spelled, length);
  }

  #closesInTime(state: number, spelled: number, length: number): boolean {
    const { form } = this;
    const key = (spelled * (form.min + 1) + Math.min(length, form.min)) * form.language.states + state;
    let fits = this.#fitting.get(key);
    if (fits === undefined) {
      const { total } = this.tokens.closing(form.closingFrom(state, spelled, length), undefined);
      fits = total <= this.tokensLeft;
      if (fits) this.needs = Math.max(this.needs, total);
      this.#fitting.set(key, fits);
    }
    return fits;
  }
}
