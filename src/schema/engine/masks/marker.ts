import { InFresh, InScalar } from "../grammar/scalar.js";
import { Fork, type Thread } from "../grammar/thread.js";
import { COMMA } from "../lexemes/lexeme.js";
import { InNumber } from "../lexemes/number.js";
import { InString } from "../lexemes/string.js";
import { Taken } from "../lexemes/taken.js";
import type { Bytes, Trie } from "../trie.js";
import { addAll, clearBit, hasBit, setBit, setBits } from "./bits.js";
import type { Reaches } from "./reach.js";
import type { StringReach } from "./strings.js";
import type { Tokens } from "./tokens.js";

/** So few are quicker to try than to look up. */
const FEW_TOKENS = 8;

/** A walk through what follows a string's closing quote. */
interface Beyond {
  readonly reach: StringReach;
  /** Where the string's text matters: the position that its tokens were in after `depth` bytes. */
  readonly fresh: InFresh | undefined;
  readonly depth: number;
}

/** Tokens to clear from the mask, and to add to it. */
interface Verdicts {
  readonly wrong: number[];
  readonly right: number[];
}

export function stepThrough(start: Thread, text: Bytes, from = 0): Thread | undefined {
  let thread: Thread | undefined = start;
  for (let at = from; thread && at < text.length; at++) thread = thread.step(text.charCodeAt(at));
  return thread;
}

/** Makes one mask. */
export class Marker {
  readonly #tokens: Tokens;
  /** The reach that the mask is known to hold in full. */
  #added: StringReach | undefined = undefined;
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

  /** Marks the tokens at and below `node`, which `position` has reached. */
  mark(node: number, position: Thread): void {
    const { trie } = this.#tokens;
    if ((trie.end[node] as number) - (trie.first[node] as number) <= FEW_TOKENS)
      this.#walk(trie, node, position, undefined);
    else if (position instanceof Fork) {
      const others = position.threads.filter((thread) => !this.#markString(node, thread));
      const rest = others.filter((thread) => !this.#markNumber(node, thread));
      if (rest.length > 0) this.#walk(trie, node, rest[1] ? new Fork(rest) : (rest[0] as Thread), undefined);
    } else if (!this.#markString(node, position) && !this.#markNumber(node, position))
      this.#walk(trie, node, position, undefined);
  }

  #fits(thread: Thread): boolean {
    return this.tokensLeft === Infinity || thread.closing(this.#tokens).total <= this.tokensLeft;
  }

  /** For the scalar that `after` follows. */
  #tokensBefore(after: Thread): number {
    return this.tokensLeft === Infinity ? Infinity : this.tokensLeft - after.closing(this.#tokens).total;
  }

  #markAt(trie: Trie, node: number, thread: Thread, among: Uint32Array | undefined): void {
    const end = trie.longer[node] as number;
    let at = trie.first[node] as number;
    if (at === end || !this.#fits(thread)) return;
    for (; at < end; at++) {
      const id = trie.ids[at] as number;
      if (!among || hasBit(among, id)) setBit(this.mask, id);
    }
  }

  #walk(trie: Trie, node: number, thread: Thread, beyond: Beyond | undefined): void {
    this.#markAt(trie, node, thread, beyond?.reach.among);
    const start = trie.children[node] as number;
    const count = (trie.children[node + 1] as number) - start;
    const hints = count > 8 ? thread.hints : undefined;
    const isHinted = hints !== undefined && 2 * hints.length < count;
    for (let index = 0; index < (isHinted ? hints.length : count); index++) {
      const child = isHinted ? trie.child(node, hints[index] as number) : start + index;
      if (child === 0) continue;
      const byte = trie.bytes[child] as number;
      if (byte === COMMA && beyond?.fresh) {
        if (thread.hints?.includes(COMMA) !== false) this.#tryEach(child, beyond.fresh, beyond);
        continue;
      }
      const next = thread.step(byte);
      if (next && beyond) this.#walk(trie, child, next, beyond);
      else if (next) this.mark(child, next);
    }
  }

  #tryEach(node: number, fresh: InFresh, { reach: { suffixes, among }, depth }: Beyond): void {
    for (let at = suffixes.first[node] as number; at < (suffixes.end[node] as number); at++) {
      const id = suffixes.ids[at] as number;
      const next =
        (!among || hasBit(among, id)) && stepThrough(fresh, this.#tokens.texts[id] as Bytes, depth);
      if (next && this.#fits(next)) setBit(this.mask, id);
    }
  }

  /** False if it is not inside a number, or needs every token tried. */
  #markNumber(node: number, thread: Thread): boolean {
    if (!(thread instanceof InScalar && thread.lexeme instanceof InNumber)) return false;
    const reach = this.reaches.ofNumber(node, thread.lexeme);
    if (this.tokensLeft < Infinity && reach.needs > this.#tokensBefore(thread.after)) return false;
    setBits(this.mask, reach.inside);
    for (const exit of reach.exits) this.#walk(this.#tokens.trie, exit, thread.after, undefined);
    return true;
  }

  /** False if it is not inside a string. */
  #markString(node: number, thread: Thread): boolean {
    if (thread instanceof InScalar && thread.lexeme instanceof InString)
      this.#addReach(node, thread.lexeme, thread.after, undefined);
    else if (thread instanceof InFresh && thread.lexeme instanceof InString)
      this.#markFresh(node, thread, thread.lexeme);
    else return false;
    this.#markAt(this.#tokens.trie, node, thread, undefined);
    return true;
  }

  /** A reach knows nothing of taken or reserved texts, so it is put right for the few tokens that follow one. */
  #markFresh(node: number, thread: InFresh, position: InString): void {
    const { taken, sequel, text } = thread;
    const verdicts: Verdicts = { wrong: [], right: [] };
    if (taken) this.#follow(node, thread, taken, verdicts);
    if (this.#isTextCosted(thread)) {
      const reserved = Taken.of(sequel.reservedFrom(text).map((entry) => entry.slice(text.length)));
      this.#follow(node, thread, reserved, verdicts);
    }
    this.#addReach(node, position, sequel.afterAny, thread);
    for (const id of verdicts.wrong) clearBit(this.mask, id);
    setBits(this.mask, verdicts.right);
    if (verdicts.wrong.length > 0) this.#added = undefined;
  }

  /** What it takes to close the container depends on which text this one turns out to be. */
  #isTextCosted({ sequel }: InFresh): boolean {
    return this.tokensLeft < Infinity && sequel.later !== undefined;
  }

  #addReach(node: number, position: InString, after: Thread, fresh: InFresh | undefined): void {
    const left = this.#tokensBefore(after);
    const isAmple = this.spellsAll && left >= position.form.closingBytesMax;
    const reach = this.reaches.ofString(node, position, isAmple ? Infinity : left);
    const { inside } = reach;
    // At the root strings go first, so that the first of them can be copied over the mask.
    if (!(inside instanceof Uint32Array)) setBits(this.mask, inside);
    else if (this.#isBlank) this.mask.set(inside);
    else if (reach !== this.#added) addAll(this.mask, inside);
    this.#isBlank = false;
    this.#added = reach;
    const beyond = { reach, fresh, depth: this.#tokens.trie.depths[node] as number };
    if (fresh && this.#isTextCosted(fresh)) this.#tryEach(0, fresh, beyond);
    else this.#walk(reach.suffixes, 0, after, beyond);
  }

  #follow(node: number, thread: Thread, texts: Taken, verdicts: Verdicts): void {
    const { trie } = this.#tokens;
    for (const [byte, rest] of texts.children) {
      const child = trie.child(node, byte);
      if (child === 0) continue;
      const next = thread.step(byte);
      const end = (next ? trie.longer : trie.end)[child] as number;
      for (let at = trie.first[child] as number; at < end; at++) {
        const id = trie.ids[at] as number;
        if (next && this.#fits(next)) verdicts.right.push(id);
        else if (!hasBit(this.mask, id)) verdicts.wrong.push(id);
      }
      if (next) this.#follow(child, next, rest, verdicts);
    }
  }
}
