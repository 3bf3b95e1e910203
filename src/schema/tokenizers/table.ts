// The token table that every tokenizer reader produces, and the checks and errors that the readers share.
import { LoricaError } from "../../base/errors.js";
import { shown } from "../engine/refusal.js";

const ID_MAX = 2 ** 21 - 1;
const FILE_CHARACTERS_MAX = 128 * 2 ** 20;
export const NO_TEXT: Uint8Array = new Uint8Array(0);

/** The input of `createVocabulary`. */
export interface TokenTable {
  tokens: Uint8Array[];
  eos: number[];
}

export function unreadable(why: string): LoricaError {
  return new LoricaError("TOKENIZER_INVALID", `the tokenizer cannot be read: ${shown(why)}`);
}

export function unsupported(what: string): LoricaError {
  return new LoricaError(
    "TOKENIZER_UNSUPPORTED",
    `the text of a token cannot be known exactly with ${shown(what)}`,
    "use a model with a byte-level BPE or SentencePiece tokenizer",
  );
}

/** Checks a tokenizer file's size and encoding, and returns its text without a byte order mark. */
export function fileText(text: string): string {
  if (text.length > FILE_CHARACTERS_MAX) throw unreadable(`it is over ${FILE_CHARACTERS_MAX} characters`);
  if (text.includes("\0")) throw unreadable("it is not UTF-8 text; save it as UTF-8");
  return text.replace(/^\uFEFF/, "");
}

/** Describes a value for an error message. Lists and objects are not printed, because they may be nested too deeply. */
export function shownValue(value: unknown): string {
  return typeof value === "object" && value !== null ? "a list or an object" : String(JSON.stringify(value));
}

export function checkedId(id: unknown): number {
  if (typeof id === "number" && Number.isInteger(id) && id >= 0 && id <= ID_MAX) return id;
  throw unreadable(`a token's id is ${shownValue(id)}, and not a whole number from 0 to ${ID_MAX}`);
}

/** Builds the table from a sparse array. Missing ids and end tokens get an empty text. */
export function tableOf(sparse: (Uint8Array | undefined)[], ends: readonly unknown[]): TokenTable {
  if (sparse.length === 0) throw unreadable("it has no tokens");
  if (ends.length === 0 || ends.some((id) => id === undefined || id === null))
    throw new LoricaError(
      "TOKENIZER_INVALID",
      "no end token is known",
      "name the model's end token as `eos`",
    );
  const eos = [...new Set(ends.map(checkedId))];
  for (const id of eos) sparse[id] = NO_TEXT;
  return { tokens: Array.from(sparse, (bytes) => bytes ?? NO_TEXT), eos };
}
