import type { Bytes } from "../trie.js";

/** An immutable position inside a string, a number or a literal, from which that scalar can always be finished. */
export interface Lexeme {
  /** Returns the state after `byte`, or undefined if that byte is not allowed. */
  step(byte: number): Lexeme | undefined;
  /** True if the scalar may end here. */
  readonly isWhole: boolean;
  /** If defined, `step` accepts no bytes other than these. */
  readonly hints: Hints;
  /** Returns a short text that finishes the scalar. */
  closing(): Bytes;
}

export type Hints = readonly number[] | undefined;

export function bytesOf(ascii: string): number[] {
  return Array.from(ascii, (character) => character.charCodeAt(0));
}

export const [SPACE, QUOTE, COMMA, COLON, BACKSLASH] = [0x20, 0x22, 0x2c, 0x3a, 0x5c] as const;

/** The state of a scalar that has ended, and accepts no more bytes. */
export const FINISHED: Lexeme = { step: () => undefined, isWhole: true, hints: [], closing: () => "" };
