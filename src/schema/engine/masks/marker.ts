import { InFresh, InScalar } from "../grammar/scalar.js";
import { Fork, type Thread } from "../grammar/thread.js";
import { COMMA } from "../lexemes/lexeme.js";
import { InString } from "../lexemes/string.js";
import type { Bytes, Trie } from "../trie.js";
import { addAll, clearBit, hasBit, setBit } from "./bits.js";
import type { Reach, Reaches } from "./reach.js";
import type { Tokens } from "./tokens.js";

export function stepThrough(start: Thread, text: Bytes): Thread | undefined {
  let thread: Thread | undefined = start;
  for (let at = 0; thread && at < text.length; at++) thread = thread.step(text.charCodeAt(at));
  return thread;
}

/** Makes one mask. */
export class Marker {
  readonly #tokens: Tokens;
  /** The reach that the mask is known to hold in full. */
  #added: Reach | undefined = undefined;
  #isBlank = true;

  /**
   * `tokensLeft` is what may follow the token. `spellsAll` promises a token for every byte that a closing can hold.
   * Without that promise, `tokensLeft` must be finite, so that each closing is tried.
   */
  constructor(
    readonly reaches: Reaches,
    readonly mask: Uint32Array,
    readonly tokensLeft: number,
    readonly spellsAll: boolean,
  ) {
    this.#tokens = reaches.tokens;
  }

  mark(position: Thread): void {
    const threads = position instanceof Fork ? position.threads : [position];
    // Strings go first: a blank mask can be copied over, and need not be merged.
    const others = threads.filter((thread) => !this.#markString(thread));
    for (const thread of others) this.#walk(this.#tokens.trie, 0, thread, undefined, undefined);
  }

  #fits(thread: Thread): boolean {
    return this.tokensLeft === Infinity || thread.closing(this.#tokens).total <= this.tokensLeft;
  }

  /**
   * Marks the tokens at and below `node`, which `thread` has reached. In a trie of suffixes, only those in `among`;
   * and where the string's text matters, `fresh` is the position that the whole tokens start from.
   */
  #walk(
    trie: Trie,
    node: number,
    thread: Thread,
    among: Uint32Array | undefined,
    fresh: InFresh | undefined,
  ): void {
    const { ids, bytes, children } = trie;
    const end = trie.longer[node] as number;
    let at = trie.first[node] as number;
    if (at < end && this.#fits(thread)) {
      for (; at < end; at++) {
        const id = ids[at] as number;
        if (!among || hasBit(among, id)) setBit(this.mask, id);
      }
    }
    const start = children[node] as number;
    const count = (children[node + 1] as number) - start;
    const hints = count > 8 ? thread.hints : undefined;
    const isHinted = hints !== undefined && 2 * hints.length < count;
    for (let index = 0; index < (isHinted ? hints.length : count); index++) {
      const child = isHinted ? trie.child(node, hints[index] as number) : start + index;
      if (child === 0) continue;
      const byte = bytes[child] as number;
      if (fresh && byte === COMMA) this.#tryEach(trie, child, among as Uint32Array, fresh, thread);
      else {
        const next = thread.step(byte);
        if (next) this.#walk(trie, child, next, among, fresh);
      }
    }
  }

  #tryEach(trie: Trie, node: number, among: Uint32Array, fresh: InFresh, beforeComma: Thread): void {
    if (beforeComma.hints?.includes(COMMA) === false) return;
    for (let at = trie.first[node] as number; at < (trie.end[node] as number); at++) {
      const id = trie.ids[at] as number;
      const next = hasBit(among, id) && stepThrough(fresh, this.#tokens.texts[id] as Bytes);
      if (next && this.#fits(next)) setBit(this.mask, id);
    }
  }

  /** False if it is not inside a string, or needs every token tried. */
  #markString(thread: Thread): boolean {
    if (thread instanceof InScalar && thread.lexeme instanceof InString) {
      this.#addReach(thread.lexeme, thread.after, undefined);
      return true;
    }
    if (!(thread instanceof InFresh && thread.lexeme instanceof InString)) return false;
    if (thread.sequel.needsMore && this.tokensLeft < Infinity) return false;
    // The reach knows nothing of what is taken, so it is wrong for the few tokens that follow a taken text.
    const wrong: number[] = [];
    const right: number[] = [];
    this.#followTaken(0, thread, wrong, right);
    this.#addReach(thread.lexeme, thread.sequel.afterAny, thread);
    for (const id of wrong) clearBit(this.mask, id);
    for (const id of right) setBit(this.mask, id);
    if (wrong.length > 0) this.#added = undefined;
    return true;
  }

  #addReach(position: InString, after: Thread, fresh: InFresh | undefined): void {
    const { form, spelled } = position;
    const left =
      this.tokensLeft === Infinity ? Infinity : this.tokensLeft - after.closing(this.#tokens).total;
    const isAmple = this.spellsAll && left >= form.closingBytesMax;
    const reach = isAmple ? this.reaches.from(position) : this.reaches.within(position, left);
    if (this.#isBlank) this.mask.set(reach.inside);
    else if (reach !== this.#added) addAll(this.mask, reach.inside);
    this.#isBlank = false;
    this.#added = reach;
    this.#walk(
      this.#tokens.suffixes[form.spelling.followsBackslash(spelled) ? 1 : 0],
      0,
      after,
      reach.closers,
      fresh,
    );
  }

  #followTaken(node: number, thread: InFresh, wrong: number[], right: number[]): void {
    const { trie } = this.#tokens;
    for (const byte of thread.taken?.children.keys() ?? []) {
      const child = trie.child(node, byte);
      if (child === 0) continue;
      // All that is taken ends in a quote, so the next position, if there is one, is still inside the string.
      const next = thread.step(byte) as InFresh | undefined;
      const end = (next ? trie.longer : trie.end)[child] as number;
      for (let at = trie.first[child] as number; at < end; at++) {
        const id = trie.ids[at] as number;
        if (next && this.#fits(next)) right.push(id);
        else if (!hasBit(this.mask, id)) wrong.push(id);
      }
      if (next) this.#followTaken(child, next, wrong, right);
    }
  }
}
