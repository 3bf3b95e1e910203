import { NOWHERE } from "../languages/language.js";
import { CLOSED, ILLEGAL } from "../lexemes/spelling.js";
import type { InString, StringForm } from "../lexemes/string.js";
import type { Trie } from "../trie.js";
import { addAll, addCommon, setBit } from "./bits.js";
import type { Slice, Tokens } from "./tokens.js";

const CACHE_BYTES_MAX = 32 * 2 ** 20;

/** What tokens do from one position in a string. It depends on nothing around the string, so it can be kept. */
export interface Reach {
  /** Those that end inside the string. */
  readonly inside: Uint32Array;
  /** Those that close it. What they go on with is yet to be judged. */
  readonly closers: Uint32Array;
}

export class Reaches {
  readonly #known = new Map<string, Reach>();

  constructor(readonly tokens: Tokens) {}

  from(position: InString): Reach {
    const { form, state, spelled, length } = position;
    const room = form.max - length;
    const isRoomy = room > this.tokens.longest + form.slack;
    const key = `${form.spelling.id} ${state} ${spelled} ${Math.max(0, form.min - length)} ${isRoomy ? "" : room}`;
    let reach = this.#known.get(key);
    if (!reach) {
      reach = new Scan(this.tokens, form, Infinity).from(position);
      if (this.#known.size * 2 * reach.inside.byteLength > CACHE_BYTES_MAX) this.#known.clear();
      this.#known.set(key, reach);
    }
    return reach;
  }

  /** With only those tokens `inside` after which so many more can close the string. */
  within(position: InString, tokensLeft: number): Reach {
    return new Scan(this.tokens, position.form, tokensLeft).from(position);
  }
}

class Scan {
  readonly #inside: Uint32Array;
  readonly #closers: Uint32Array;
  readonly #fitting = new Map<number, boolean>();

  constructor(
    readonly tokens: Tokens,
    readonly form: StringForm,
    readonly tokensLeft: number,
  ) {
    this.#inside = tokens.newMask();
    this.#closers = tokens.newMask();
  }

  from({ state, spelled, length }: InString): Reach {
    const { tokens } = this;
    if (spelled > 0) this.#walk(tokens.trie, 0, state, spelled, length);
    else {
      for (const slice of tokens.slices)
        if (!this.#takeWhole(slice, state, length)) this.#walk(slice.trie, 0, state, 0, length);
      this.#walk(tokens.unsliced, 0, state, 0, length);
    }
    return { inside: this.#inside, closers: this.#closers };
  }

  /** Settles a slice without reading it, if only their length decides about its tokens. */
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
        if (count > 1) addCommon(this.#inside, mask, this.tokens.upTo(count - 1));
        return true;
      }
      const isBounded = length + count < form.min || form.max - length <= longest + form.slack;
      if (!isBounded && next.every((state) => states.includes(state)) && count > 1) break;
      states = next;
    }
    addAll(this.#inside, mask);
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
          setBit(this.#closers, ids[at] as number);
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
        if (this.#fits(nextState, nextSpelled, nextLength)) setBit(this.#inside, ids[at] as number);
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
      fits =
        this.tokens.closing(form.closingFrom(state, spelled, length), undefined).total <= this.tokensLeft;
      this.#fitting.set(key, fits);
    }
    return fits;
  }
}
