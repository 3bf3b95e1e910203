// Computes a token mask by walking the vocabulary's trie and the parser together. Inside a string or a number it uses cached scans, and walks only what follows the end of that scalar.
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

/** With this many tokens or fewer below a node, walking them is faster than looking up a scan. */
const FEW_TOKENS = 8;

/** The context for walking the parts of tokens that follow a string's closing quote. */
interface Beyond {
  readonly reach: StringReach;
  /** Set if the string must be unique: the parser state after the first `depth` bytes of each token. */
  readonly fresh: InFresh | undefined;
  readonly depth: number;
}

/** Tokens to clear from the mask, and tokens to add to it, after a scan has been applied. */
interface Verdicts {
  readonly wrong: number[];
  readonly right: number[];
}

export function stepThrough(start: Thread, text: Bytes, from = 0): Thread | undefined {
  let thread: Thread | undefined = start;
  for (let at = from; thread && at < text.length; at++) thread = thread.step(text.charCodeAt(at));
  return thread;
}

/** Fills in one mask. */
export class Marker {
  readonly #tokens: Tokens;
  /** A scan whose tokens are all known to be in the mask already. */
  #added: StringReach | undefined = undefined;
  #isBlank = true;

  /**
   * `tokensLeft` is how many tokens may follow the one that is being chosen. `hasAllBytes` says that the
    * vocabulary has a token for every byte that a completion can contain. If it is false, `tokensLeft` must be
    * finite, so that each completion is checked.
   */
  constructor(
    readonly reaches: Reaches,
    readonly mask: Uint32Array,
    readonly tokensLeft: number,
    readonly spellsAll: boolean,
  ) {
    this.#tokens = reaches.tokens;
  }

  /** Sets the bits of the allowed tokens at and below `node`. `position` is the state after the bytes that lead to `node`. */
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

  /** True if the value can be completed from this state within the token budget. */
  #fits(thread: Thread): boolean {
    return this.tokensLeft === Infinity || thread.closing(this.#tokens).total <= this.tokensLeft;
  }

  /** Returns how many tokens are left to finish a scalar, after reserving the completion of the state that follows it. */
  #tokensBefore(after: Thread): number {
    return this.tokensLeft === Infinity ? Infinity : this.tokensLeft - after.closing(this.#tokens).total;
  }

  /** Sets the bits of the tokens that end exactly at `node`. If `among` is given, only tokens in it count. */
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
      // The stand-in state after a unique text is valid only up to a comma, so try longer tokens in full.
      if (byte === COMMA && beyond?.fresh) {
        if (thread.hints?.includes(COMMA) !== false) this.#tryEach(child, beyond.fresh, beyond);
        continue;
      }
      const next = thread.step(byte);
      if (next && beyond) this.#walk(trie, child, next, beyond);
      else if (next) this.mark(child, next);
    }
  }

  /** Runs the parser on each token below `node` of the suffix trie, starting from inside the unique text. */
  #tryEach(node: number, fresh: InFresh, { reach: { suffixes, among }, depth }: Beyond): void {
    for (let at = suffixes.first[node] as number; at < (suffixes.end[node] as number); at++) {
      const id = suffixes.ids[at] as number;
      const next =
        (!among || hasBit(among, id)) && stepThrough(fresh, this.#tokens.texts[id] as Bytes, depth);
      if (next && this.#fits(next)) setBit(this.mask, id);
    }
  }

  /** Applies a number scan. Returns false if the state is not in a number, or if the budget is so tight that each token must be tried. */
  #markNumber(node: number, thread: Thread): boolean {
    if (!(thread instanceof InScalar && thread.lexeme instanceof InNumber)) return false;
    const reach = this.reaches.ofNumber(node, thread.lexeme);
    if (this.tokensLeft < Infinity && reach.needs > this.#tokensBefore(thread.after)) return false;
    setBits(this.mask, reach.inside);
    for (const exit of reach.exits) this.#walk(this.#tokens.trie, exit, thread.after, undefined);
    return true;
  }

  /** Applies a string scan. Returns false if the state is not in a string. */
  #markString(node: number, thread: Thread): boolean {
    if (thread instanceof InScalar && thread.lexeme instanceof InString)
      this.#addReach(node, thread.lexeme, thread.after, undefined);
    else if (thread instanceof InFresh && thread.lexeme instanceof InString)
      this.#markFresh(node, thread, thread.lexeme);
    else return false;
    this.#markAt(this.#tokens.trie, node, thread, undefined);
    return true;
  }

  /** Applies a scan inside a unique string. A scan ignores used and reserved texts, so the few tokens that follow one of those are corrected afterwards. */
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

  /** True if the number of tokens needed to close the container depends on how this text ends. */
  #isTextCosted({ sequel }: InFresh): boolean {
    return this.tokensLeft < Infinity && sequel.later !== undefined;
  }

  #addReach(node: number, position: InString, after: Thread, fresh: InFresh | undefined): void {
    const left = this.#tokensBefore(after);
    const isAmple = this.spellsAll && left >= position.form.closingBytesMax;
    const reach = this.reaches.ofString(node, position, isAmple ? Infinity : left);
    const { inside } = reach;
    // At the root, strings are marked before anything else, so the first scan can simply overwrite the mask.
    if (!(inside instanceof Uint32Array)) setBits(this.mask, inside);
    else if (this.#isBlank) this.mask.set(inside);
    else if (reach !== this.#added) addAll(this.mask, inside);
    this.#isBlank = false;
    this.#added = reach;
    const beyond = { reach, fresh, depth: this.#tokens.trie.depths[node] as number };
    if (fresh && this.#isTextCosted(fresh)) this.#tryEach(0, fresh, beyond);
    else this.#walk(reach.suffixes, 0, after, beyond);
  }

  /** Runs the parser on the tokens that follow a path in `texts`, and records where the scan must be corrected. */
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
