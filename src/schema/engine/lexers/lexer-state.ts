import type { ByteString } from "../trie.js";

/**
 * An immutable position inside a string, a number or a literal, from which that scalar can always be
 * finished.
 */
export interface LexerState {
  /** Returns the state after `byte`, or undefined if that byte is not allowed. */
  step(byte: number): LexerState | undefined;
  /** True if the scalar may end here. */
  readonly isAccepting: boolean;
  /** If defined, `step` accepts no bytes other than these. */
  readonly nextBytes: NextBytes;
  /** Returns a short text that finishes the scalar. */
  completion(): ByteString;
}

export type NextBytes = readonly number[] | undefined;

export function asciiBytes(ascii: string): number[] {
  return Array.from(ascii, (character) => character.charCodeAt(0));
}

export const [SPACE, QUOTE, COMMA, COLON, BACKSLASH] = [0x20, 0x22, 0x2c, 0x3a, 0x5c] as const;

/** The state of a scalar that has ended, and accepts no more bytes. */
export const FINISHED: LexerState = {
  step: () => undefined,
  isAccepting: true,
  nextBytes: [],
  completion: () => "",
};
