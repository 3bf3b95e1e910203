import { LoricaError } from "../../base/errors.js";
import { Reaches } from "./masks/reach.js";
import { Tokens } from "./masks/tokens.js";

const TOKENS_MAX = 2 ** 21;
const TOKEN_BYTES_MAX = 2048;

/** A model's tokens. Create it once and reuse it: indexing takes time, and it caches results between schemas. */
export interface Vocabulary {
  readonly size: number;
  readonly eos: readonly number[];
}

export interface VocabularyOptions {
  /** The bytes of each token, by id. Empty for a special token. */
  readonly tokens: readonly Uint8Array[];
  /** The tokens that end the text. */
  readonly eos: readonly number[];
}

/** Keeps each vocabulary's index out of the public type. */
const indexes = new WeakMap<Vocabulary, Reaches>();

export function createVocabulary({ tokens, eos }: VocabularyOptions): Vocabulary {
  if (!Array.isArray(tokens) || tokens.length > TOKENS_MAX)
    throw invalid(`tokens must be an array of at most ${TOKENS_MAX}`);
  if (!Array.isArray(eos) || eos.length === 0)
    throw invalid("eos must be an array with the id of at least one token");
  const texts = Array.from(tokens, (token: unknown, id) => {
    if (!ArrayBuffer.isView(token))
      throw invalid(`token ${id} is no Uint8Array; give an unused id an empty one`);
    if (token.byteLength > TOKEN_BYTES_MAX) throw invalid(`token ${id} is over ${TOKEN_BYTES_MAX} bytes`);
    return Buffer.from(token.buffer, token.byteOffset, token.byteLength).toString("latin1");
  });
  for (const id of eos) {
    if (!Number.isInteger(id) || texts[id] === undefined)
      throw invalid(`eos has ${id}, but there are ${texts.length} tokens`);
    texts[id] = "";
  }
  const vocabulary = Object.freeze({ size: texts.length, eos: Object.freeze([...eos]) });
  indexes.set(vocabulary, new Reaches(new Tokens(texts)));
  return vocabulary;
}

export function reachesOf(vocabulary: Vocabulary): Reaches {
  const reaches = indexes.get(vocabulary);
  if (!reaches) throw invalid("this is no vocabulary from createVocabulary");
  return reaches;
}

function invalid(message: string): LoricaError {
  return new LoricaError("VOCABULARY_INVALID", message);
}
