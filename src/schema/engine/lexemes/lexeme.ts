import type { Bytes } from "../trie.js";

/** A position inside a string, a number or a literal, from which it can always be finished. Never changes. */
export interface Lexeme {
  step(byte: number): Lexeme | undefined;
  /** It may end here. */
  readonly isWhole: boolean;
  /** If set, `step` takes no byte but these. */
  readonly hints: Hints;
  /** A short way to finish it. */
  closing(): Bytes;
}

export type Hints = readonly number[] | undefined;

export function bytesOf(ascii: string): number[] {
  return Array.from(ascii, (character) => character.charCodeAt(0));
}

export const [SPACE, QUOTE, COMMA, COLON, BACKSLASH] = [0x20, 0x22, 0x2c, 0x3a, 0x5c] as const;

/** Nothing can be added. */
export const FINISHED: Lexeme = { step: () => undefined, isWhole: true, hints: [], closing: () => "" };
