import {
  type Alphabet,
  type CharacterSet,
  type CodePointRange,
  EVERY_CHARACTER,
  LAST_CODE_POINT,
  mergeRanges,
} from "../languages/characters.js";
import type { ByteString } from "../trie.js";
import { BACKSLASH, QUOTE, SPACE } from "./lexer-state.js";
import { toJsonStringBytes } from "./words.js";

/** Special results of `move`. CLOSED means that the byte is the closing quote. */
export const ILLEGAL = -1;
export const CLOSED = -2;
const UNKNOWN = -3;

/**
 * What some bytes decode to: a code point, the set of characters that they may still become, or undefined if
 * they are invalid. Prefixes in the same `stateClass` allow the same continuations.
 */
type DecodedPrefix = { set: CharacterSet; stateClass?: string } | number | undefined;

const SHORT_ESCAPES = new Map(
  Array.from('"\\/bfnrt', (name) => [`\\${name}`, JSON.parse(`"\\${name}"`).charCodeAt(0)]),
);
const CANONICAL_ESCAPES = [...Array(SPACE).keys(), QUOTE, BACKSLASH].map((codePoint) => ({
  codePoint,
  text: encodeCharacter(codePoint),
}));
const HEX_ESCAPE = /^\\(?:u([0-9a-f]{0,4})|u(d[89ab][0-9a-f]{2})\\(?:u([0-9a-f]{0,4}))?)$/;

/** Returns a character as JSON.stringify writes it inside a string, in UTF-8. */
export function encodeCharacter(codePoint: number): ByteString {
  return toJsonStringBytes(String.fromCodePoint(codePoint)).slice(1, -1);
}

let count = 0;

/**
 * A lazily built automaton that decodes the bytes inside a JSON string (UTF-8 and escapes) into the letters
 * of an alphabet. State 0 is between characters.
 */
export class CharacterDecoder {
  readonly id = count++;
  readonly letters: number;
  readonly #states = [{ prefix: "", letters: [] as number[] }];
  readonly #stateIds = new Map<string, number>();
  #moves = new Int32Array(256).fill(UNKNOWN);

  /** With `isCanonical`, each character must be written as JSON.stringify writes it. */
  constructor(
    readonly alphabet: Alphabet,
    readonly isCanonical: boolean,
  ) {
    this.letters = alphabet.size;
  }

  /**
   * Returns a letter (below `letters`) if `byte` completes a character, `letters` plus the next state if the
   * character continues, or else ILLEGAL or CLOSED.
   */
  move(state: number, byte: number): number {
    const known = this.#moves[(state << 8) | byte] as number;
    if (known !== UNKNOWN) return known;
    const found = this.#find(this.#states[state]?.prefix + String.fromCharCode(byte));
    this.#moves[(state << 8) | byte] = found;
    return found;
  }

  /** Returns the letters that the partly read character may still become. */
  possibleLetters(state: number): readonly number[] {
    return this.#states[state]?.letters as number[];
  }

  followsBackslash(state: number): boolean {
    return state > 0 && (this.#states[state]?.prefix.endsWith("\\") as boolean);
  }

  /**
   * Returns bytes that complete the partly read character as `letter`, which must be one of
   * `possibleLetters`.
   */
  finish(state: number, letter: number): ByteString {
    let onward: [byte: number, state: number] | undefined;
    for (let byte = SPACE; byte < 0xc0; byte++) {
      const move = this.move(state, byte);
      if (move === letter) return String.fromCharCode(byte);
      if (move >= this.letters && this.possibleLetters(move - this.letters).includes(letter))
        onward ??= [byte, move - this.letters];
    }
    const [byte, next] = onward as [number, number];
    return String.fromCharCode(byte) + this.finish(next, letter);
  }

  #find(prefix: ByteString): number {
    if (prefix === '"') return CLOSED;
    const isEscape = prefix.startsWith("\\");
    const decoded = isEscape
      ? (this.isCanonical ? decodeCanonicalEscape : decodeEscape)(prefix)
      : decodeUtf8(prefix);
    if (typeof decoded === "number") return this.alphabet.letterOf(decoded);
    const letters = decoded ? this.alphabet.lettersIn(decoded.set) : [];
    if (letters.length === 0) return ILLEGAL;
    const isUniform = letters.length === 1 && decoded?.stateClass;
    const key = isUniform ? `${decoded.stateClass} ${letters}` : isEscape ? prefix.toLowerCase() : prefix;
    if (!this.#stateIds.has(key)) this.#stateIds.set(key, this.#states.push({ prefix, letters }) - 1);
    if (this.#states.length << 8 > this.#moves.length) {
      const grown = new Int32Array(this.#moves.length * 4).fill(UNKNOWN);
      grown.set(this.#moves);
      this.#moves = grown;
    }
    return this.letters + (this.#stateIds.get(key) as number);
  }
}

function decodeUtf8(prefix: ByteString): DecodedPrefix {
  const lead = prefix.charCodeAt(0);
  if (lead < 0x80) return lead < SPACE ? undefined : lead;
  const length = Math.clz32(~lead << 24);
  if (length < 2 || length > 4) return undefined;
  let bits = lead & (0x7f >> length);
  for (let at = 1; at < prefix.length; at++) {
    if (prefix.charCodeAt(at) >> 6 !== 2) return undefined;
    bits = (bits << 6) | (prefix.charCodeAt(at) & 0x3f);
  }
  const missing = length - prefix.length;
  const block: CodePointRange = [bits << (6 * missing), ((bits + 1) << (6 * missing)) - 1];
  // Smaller code points would be overlong encodings.
  const first = Math.max(block[0], [0x80, 0x800, 0x10000][length - 2] as number);
  const last = Math.min(block[1], LAST_CODE_POINT);
  if (first > last) return undefined;
  const isFull = first === block[0] && last === block[1] && !hasSurrogates(block);
  return missing === 0 ? first : { set: [[first, last]], stateClass: isFull ? `utf8 ${missing}` : undefined };
}

function decodeCanonicalEscape(prefix: ByteString): DecodedPrefix {
  const matches = CANONICAL_ESCAPES.filter(({ text }) => text.startsWith(prefix));
  if (matches[0]?.text === prefix) return matches[0].codePoint;
  return { set: mergeRanges(matches.map(({ codePoint }): CodePointRange => [codePoint, codePoint])) };
}

function decodeEscape(prefix: ByteString): DecodedPrefix {
  if (prefix === "\\") return { set: EVERY_CHARACTER };
  if (SHORT_ESCAPES.has(prefix)) return SHORT_ESCAPES.get(prefix);
  const match = prefix.includes("U") ? null : HEX_ESCAPE.exec(prefix.toLowerCase());
  if (!match) return undefined;
  const [, alone, high, low = ""] = match;
  const unit = hexRange(alone ?? (high as string));
  if (!hasSurrogates(unit))
    return unit[0] === unit[1] ? unit[0] : { set: [unit], stateClass: `hex ${prefix.length}` };
  const [highs, lows] = [clipped(unit, [0xd800, 0xdbff]), clipped(hexRange(low), [0xdc00, 0xdfff])];
  if (!highs || !lows) return undefined;
  const paired = (end: 0 | 1): number => String.fromCharCode(highs[end], lows[end]).codePointAt(0) as number;
  if (low.length === 4) return paired(0);
  const stateClass = unit[0] >= 0xd800 ? `pair ${prefix.length}` : undefined;
  return { set: [unit, [paired(0), paired(1)]], stateClass };
}

function hexRange(digits: string): CodePointRange {
  return [Number.parseInt(digits.padEnd(4, "0"), 16), Number.parseInt(digits.padEnd(4, "f"), 16)];
}

function clipped([first, last]: CodePointRange, to: CodePointRange): CodePointRange | undefined {
  return first <= to[1] && last >= to[0] ? [Math.max(first, to[0]), Math.min(last, to[1])] : undefined;
}

function hasSurrogates(range: CodePointRange): boolean {
  return clipped(range, [0xd800, 0xdfff]) !== undefined;
}
