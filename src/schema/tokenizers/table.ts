// The token table that every tokenizer reader produces, and the checks and errors that the readers share.
import { LoricaError } from "../../base/errors.js";
import { escapeForMessage } from "../engine/errors.js";

const ID_MAX = 2 ** 21 - 1;
const FILE_CHARACTERS_MAX = 128 * 2 ** 20;
export const NO_TEXT: Uint8Array = new Uint8Array(0);

/** The input of `createVocabulary`. */
export interface TokenTable {
  tokens: Uint8Array[];
  eos: number[];
}

export function invalidTokenizer(why: string): LoricaError {
  return new LoricaError("TOKENIZER_INVALID", `the tokenizer cannot be read: ${escapeForMessage(why)}`);
}

export function unsupportedTokenizer(what: string): LoricaError {
  return new LoricaError(
    "TOKENIZER_UNSUPPORTED",
    `the text of a token cannot be known exactly with ${escapeForMessage(what)}`,
    "use a model with a byte-level BPE or SentencePiece tokenizer",
  );
}

/** Checks a tokenizer file's size and encoding, and returns its text without a byte order mark. */
export function checkTokenizerText(text: string): string {
  if (text.length > FILE_CHARACTERS_MAX)
    throw invalidTokenizer(`it is over ${FILE_CHARACTERS_MAX} characters`);
  if (text.includes("\0")) throw invalidTokenizer("it is not UTF-8 text; save it as UTF-8");
  return text.replace(/^\uFEFF/, "");
}

/**
 * Describes a value for an error message. Lists and objects are not printed, because they may be nested too
 * deeply.
 */
export function describeJsonValue(value: unknown): string {
  return typeof value === "object" && value !== null ? "a list or an object" : String(JSON.stringify(value));
}

export function checkTokenId(id: unknown): number {
  if (typeof id === "number" && Number.isInteger(id) && id >= 0 && id <= ID_MAX) return id;
  throw invalidTokenizer(
    `a token's id is ${describeJsonValue(id)}, and not a whole number from 0 to ${ID_MAX}`,
  );
}

/** Builds the table from a sparse array. Missing ids and end tokens get an empty text. */
export function buildTokenTable(sparse: (Uint8Array | undefined)[], ends: readonly unknown[]): TokenTable {
  if (sparse.length === 0) throw invalidTokenizer("it has no tokens");
  if (ends.length === 0 || ends.some((id) => id === undefined || id === null))
    throw new LoricaError(
      "TOKENIZER_INVALID",
      "no end token is known",
      "name the model's end token as `eos`",
    );
  const eos = [...new Set(ends.map(checkTokenId))];
  for (const id of eos) sparse[id] = NO_TEXT;
  return { tokens: Array.from(sparse, (bytes) => bytes ?? NO_TEXT), eos };
}
