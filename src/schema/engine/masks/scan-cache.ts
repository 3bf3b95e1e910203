import type { LexerState } from "../lexers/lexer-state.js";
import type { InString } from "../lexers/string.js";
import { NumberScan } from "./number-scan.js";
import { type StringScan, scanString } from "./string-scan.js";
import type { TokenIndex } from "./token-index.js";

const CACHE_BYTES_MAX = 32 * 2 ** 20;

/**
 * Caches scans for one vocabulary. The effect of a token inside a string or a number does not depend on the
 * surrounding JSON.
 */
export class ScanCache {
  readonly #strings = new Map<string, StringScan>();
  #numbers = new WeakMap<LexerState, Map<number, NumberScan>>();
  #bytes = 0;

  constructor(readonly tokens: TokenIndex) {}

  /**
   * Scans the tokens below `node`. With a finite `tokensLeft`, a token counts only if that many more can
   * close the string.
   */
  ofString(node: number, position: InString, tokensLeft: number): StringScan {
    if (tokensLeft === Infinity) return this.#ofString(node, position, Infinity);
    const widest = this.#ofString(node, position, Number.MAX_SAFE_INTEGER);
    return widest.tokensNeeded <= tokensLeft
      ? widest
      : this.#ofString(node, position, Math.max(tokensLeft, 0));
  }

  ofNumber(node: number, position: LexerState): NumberScan {
    let scan = this.#numbers.get(position)?.get(node);
    if (!scan) {
      scan = new NumberScan(this.tokens, node, position);
      this.#makeRoom(500 + 8 * scan.inside.length);
      this.#numbers.set(position, (this.#numbers.get(position) ?? new Map()).set(node, scan));
    }
    return scan;
  }

  #ofString(node: number, position: InString, tokensLeft: number): StringScan {
    const { automaton, state, decoderState, length } = position;
    const charactersLeft = automaton.max - length;
    // Far from the maximum length, the exact length makes no difference, so it is left out of the key.
    const isFarFromMax = charactersLeft > this.tokens.longest + automaton.completionCharactersMax;
    const needed = Math.max(0, automaton.min - length);
    const key = `${automaton.decoder.id} ${node} ${state} ${decoderState} ${needed} ${isFarFromMax ? "" : charactersLeft} ${tokensLeft}`;
    let scan = this.#strings.get(key);
    if (!scan) {
      scan = scanString(this.tokens, node, position, tokensLeft);
      this.#makeRoom(scan.among ? 2 * scan.among.byteLength : 4000 + 8 * scan.inside.length);
      this.#strings.set(key, scan);
    }
    return scan;
  }

  #makeRoom(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes <= CACHE_BYTES_MAX) return;
    this.#strings.clear();
    this.#numbers = new WeakMap();
    this.#bytes = bytes;
  }
}
