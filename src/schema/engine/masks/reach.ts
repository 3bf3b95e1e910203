import type { Lexeme } from "../lexemes/lexeme.js";
import type { InString } from "../lexemes/string.js";
import { NumberReach } from "./numbers.js";
import { type StringReach, scanString } from "./strings.js";
import type { Tokens } from "./tokens.js";

const CACHE_BYTES_MAX = 32 * 2 ** 20;

/** Caches scans for one vocabulary. The effect of a token inside a string or a number does not depend on the surrounding JSON. */
export class Reaches {
  readonly #strings = new Map<string, StringReach>();
  #numbers = new WeakMap<Lexeme, Map<number, NumberReach>>();
  #bytes = 0;

  constructor(readonly tokens: Tokens) {}

  /** Scans the tokens below `node`. With a finite `tokensLeft`, a token counts only if that many more can close the string. */
  ofString(node: number, position: InString, tokensLeft: number): StringReach {
    if (tokensLeft === Infinity) return this.#ofString(node, position, Infinity);
    const widest = this.#ofString(node, position, Number.MAX_SAFE_INTEGER);
    return widest.needs <= tokensLeft ? widest : this.#ofString(node, position, Math.max(tokensLeft, 0));
  }

  ofNumber(node: number, position: Lexeme): NumberReach {
    let reach = this.#numbers.get(position)?.get(node);
    if (!reach) {
      reach = new NumberReach(this.tokens, node, position);
      this.#makeRoom(500 + 8 * reach.inside.length);
      this.#numbers.set(position, (this.#numbers.get(position) ?? new Map()).set(node, reach));
    }
    return reach;
  }

  #ofString(node: number, position: InString, tokensLeft: number): StringReach {
    const { form, state, spelled, length } = position;
    const room = form.max - length;
    // Far from the maximum length, the exact length makes no difference, so it is left out of the key.
    const isRoomy = room > this.tokens.longest + form.slack;
    const owed = Math.max(0, form.min - length);
    const key = `${form.spelling.id} ${node} ${state} ${spelled} ${owed} ${isRoomy ? "" : room} ${tokensLeft}`;
    let reach = this.#strings.get(key);
    if (!reach) {
      reach = scanString(this.tokens, node, position, tokensLeft);
      this.#makeRoom(reach.among ? 2 * reach.among.byteLength : 4000 + 8 * reach.inside.length);
      this.#strings.set(key, reach);
    }
    return reach;
  }

  #makeRoom(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes <= CACHE_BYTES_MAX) return;
    this.#strings.clear();
    this.#numbers = new WeakMap();
    this.#bytes = bytes;
  }
}
