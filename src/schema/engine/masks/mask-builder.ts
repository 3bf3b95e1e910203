// Computes a token mask by walking the vocabulary's trie and the parser together. Inside a string or a number
// it uses cached scans, and walks only what follows the end of that scalar.

import { type ParserState, StateUnion } from "../grammar/parser-state.js";
import { InScalar, InUniqueText } from "../grammar/scalar.js";
import { COMMA } from "../lexers/lexer-state.js";
import { InNumber } from "../lexers/number.js";
import { InString } from "../lexers/string.js";
import { UsedTexts } from "../lexers/used-texts.js";
import type { ByteString, Trie } from "../trie.js";
import type { ScanCache } from "./scan-cache.js";
import type { StringScan } from "./string-scan.js";
import { clearBit, hasBit, orInto, setBit, setBits, type TokenIndex } from "./token-index.js";

/** With this many tokens or fewer below a node, walking them is faster than looking up a scan. */
const FEW_TOKENS = 8;

/** The context for walking the parts of tokens that follow a string's closing quote. */
interface SuffixWalk {
  readonly scan: StringScan;
  /** Set if the string must be unique: the parser state after the first `depth` bytes of each token. */
  readonly unique: InUniqueText | undefined;
  readonly depth: number;
}

/** Tokens to clear from the mask, and tokens to add to it, after a scan has been applied. */
interface Corrections {
  readonly toClear: number[];
  readonly toSet: number[];
}

export function stepThrough(start: ParserState, text: ByteString, from = 0): ParserState | undefined {
  let state: ParserState | undefined = start;
  for (let at = from; state && at < text.length; at++) state = state.step(text.charCodeAt(at));
  return state;
}

/** Fills in one mask. */
export class MaskBuilder {
  readonly #tokens: TokenIndex;
  /** A scan whose tokens are all known to be in the mask already. */
  #appliedScan: StringScan | undefined = undefined;
  #isMaskEmpty = true;

  /**
   * `tokensLeft` is how many tokens may follow the one that is being chosen. `hasAllBytes` says that the
   * vocabulary has a token for every byte that a completion can contain. If it is false, `tokensLeft` must be
   * finite, so that each completion is checked.
   */
  constructor(
    readonly scans: ScanCache,
    readonly mask: Uint32Array,
    readonly tokensLeft: number,
    readonly hasAllBytes: boolean,
  ) {
    this.#tokens = scans.tokens;
  }

  /**
   * Sets the bits of the allowed tokens at and below `node`. `position` is the state after the bytes that
   * lead to `node`.
   */
  mark(node: number, position: ParserState): void {
    const { trie } = this.#tokens;
    if ((trie.end[node] as number) - (trie.first[node] as number) <= FEW_TOKENS)
      this.#walk(trie, node, position, undefined);
    else if (position instanceof StateUnion) {
      const others = position.states.filter((state) => !this.#markString(node, state));
      const rest = others.filter((state) => !this.#markNumber(node, state));
      if (rest.length > 0)
        this.#walk(trie, node, rest[1] ? new StateUnion(rest) : (rest[0] as ParserState), undefined);
    } else if (!this.#markString(node, position) && !this.#markNumber(node, position))
      this.#walk(trie, node, position, undefined);
  }

  /** True if the value can be completed from this state within the token budget. */
  #fits(state: ParserState): boolean {
    return this.tokensLeft === Infinity || state.completion(this.#tokens).total <= this.tokensLeft;
  }

  /**
   * Returns how many tokens are left to finish a scalar, after reserving the completion of the state that
   * follows it.
   */
  #tokensBefore(after: ParserState): number {
    return this.tokensLeft === Infinity ? Infinity : this.tokensLeft - after.completion(this.#tokens).total;
  }

  /** Sets the bits of the tokens that end exactly at `node`. If `among` is given, only tokens in it count. */
  #markAt(trie: Trie, node: number, state: ParserState, among: Uint32Array | undefined): void {
    const end = trie.exactEnd[node] as number;
    let at = trie.first[node] as number;
    if (at === end || !this.#fits(state)) return;
    for (; at < end; at++) {
      const id = trie.ids[at] as number;
      if (!among || hasBit(among, id)) setBit(this.mask, id);
    }
  }

  #walk(trie: Trie, node: number, state: ParserState, suffixWalk: SuffixWalk | undefined): void {
    this.#markAt(trie, node, state, suffixWalk?.scan.among);
    const start = trie.children[node] as number;
    const count = (trie.children[node + 1] as number) - start;
    const candidates = count > 8 ? state.nextBytes : undefined;
    const useCandidates = candidates !== undefined && 2 * candidates.length < count;
    for (let index = 0; index < (useCandidates ? candidates.length : count); index++) {
      const child = useCandidates ? trie.child(node, candidates[index] as number) : start + index;
      if (child === 0) continue;
      const byte = trie.bytes[child] as number;
      // The stand-in state after a unique text is valid only up to a comma, so try longer tokens in full.
      if (byte === COMMA && suffixWalk?.unique) {
        if (state.nextBytes?.includes(COMMA) !== false) this.#tryEach(child, suffixWalk.unique, suffixWalk);
        continue;
      }
      const next = state.step(byte);
      if (next && suffixWalk) this.#walk(trie, child, next, suffixWalk);
      else if (next) this.mark(child, next);
    }
  }

  /** Runs the parser on each token below `node` of the suffix trie, starting from inside the unique text. */
  #tryEach(node: number, unique: InUniqueText, { scan: { suffixes, among }, depth }: SuffixWalk): void {
    for (let at = suffixes.first[node] as number; at < (suffixes.end[node] as number); at++) {
      const id = suffixes.ids[at] as number;
      const next =
        (!among || hasBit(among, id)) && stepThrough(unique, this.#tokens.texts[id] as ByteString, depth);
      if (next && this.#fits(next)) setBit(this.mask, id);
    }
  }

  /**
   * Applies a number scan. Returns false if the state is not in a number, or if the budget is so tight that
   * each token must be tried.
   */
  #markNumber(node: number, state: ParserState): boolean {
    if (!(state instanceof InScalar && state.lexer instanceof InNumber)) return false;
    const scan = this.scans.ofNumber(node, state.lexer);
    if (this.tokensLeft < Infinity && scan.tokensNeeded > this.#tokensBefore(state.after)) return false;
    setBits(this.mask, scan.inside);
    for (const exit of scan.exits) this.#walk(this.#tokens.trie, exit, state.after, undefined);
    return true;
  }

  /** Applies a string scan. Returns false if the state is not in a string. */
  #markString(node: number, state: ParserState): boolean {
    if (state instanceof InScalar && state.lexer instanceof InString)
      this.#applyStringScan(node, state.lexer, state.after, undefined);
    else if (state instanceof InUniqueText && state.lexer instanceof InString)
      this.#markUnique(node, state, state.lexer);
    else return false;
    this.#markAt(this.#tokens.trie, node, state, undefined);
    return true;
  }

  /**
   * Applies a scan inside a unique string. A scan ignores used and reserved texts, so the few tokens that
   * follow one of those are corrected afterwards.
   */
  #markUnique(node: number, state: InUniqueText, position: InString): void {
    const { used, continuation, text } = state;
    const corrections: Corrections = { toClear: [], toSet: [] };
    if (used) this.#collectCorrections(node, state, used, corrections);
    if (this.#costDependsOnText(state)) {
      const reserved = UsedTexts.of(continuation.reservedFrom(text).map((entry) => entry.slice(text.length)));
      this.#collectCorrections(node, state, reserved, corrections);
    }
    this.#applyStringScan(node, position, continuation.afterAny, state);
    for (const id of corrections.toClear) clearBit(this.mask, id);
    setBits(this.mask, corrections.toSet);
    if (corrections.toClear.length > 0) this.#appliedScan = undefined;
  }

  /** True if the number of tokens needed to close the container depends on how this text ends. */
  #costDependsOnText({ continuation }: InUniqueText): boolean {
    return this.tokensLeft < Infinity && continuation.later !== undefined;
  }

  #applyStringScan(
    node: number,
    position: InString,
    after: ParserState,
    unique: InUniqueText | undefined,
  ): void {
    const left = this.#tokensBefore(after);
    const hasAmpleBudget = this.hasAllBytes && left >= position.automaton.completionBytesMax;
    const scan = this.scans.ofString(node, position, hasAmpleBudget ? Infinity : left);
    const { inside } = scan;
    // At the root, strings are marked before anything else, so the first scan can simply overwrite the mask.
    if (!(inside instanceof Uint32Array)) setBits(this.mask, inside);
    else if (this.#isMaskEmpty) this.mask.set(inside);
    else if (scan !== this.#appliedScan) orInto(this.mask, inside);
    this.#isMaskEmpty = false;
    this.#appliedScan = scan;
    const suffixWalk = { scan, unique, depth: this.#tokens.trie.depths[node] as number };
    if (unique && this.#costDependsOnText(unique)) this.#tryEach(0, unique, suffixWalk);
    else this.#walk(scan.suffixes, 0, after, suffixWalk);
  }

  /**
   * Runs the parser on the tokens that follow a path in `texts`, and records where the scan must be
   * corrected.
   */
  #collectCorrections(node: number, state: ParserState, texts: UsedTexts, corrections: Corrections): void {
    const { trie } = this.#tokens;
    for (const [byte, rest] of texts.children) {
      const child = trie.child(node, byte);
      if (child === 0) continue;
      const next = state.step(byte);
      const end = (next ? trie.exactEnd : trie.end)[child] as number;
      for (let at = trie.first[child] as number; at < end; at++) {
        const id = trie.ids[at] as number;
        if (next && this.#fits(next)) corrections.toSet.push(id);
        else if (!hasBit(this.mask, id)) corrections.toClear.push(id);
      }
      if (next) this.#collectCorrections(child, next, rest, corrections);
    }
  }
}
