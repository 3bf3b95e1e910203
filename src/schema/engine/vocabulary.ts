import { LoricaError } from "../../base/errors.js";
import { ScanCache } from "./masks/scan-cache.js";
import { TokenIndex } from "./masks/token-index.js";

const TOKENS_MAX = 2 ** 21;
const TOKEN_BYTES_MAX = 2048;

/**
 * A model's tokens. Create it once and reuse it: indexing takes time, and it caches results between schemas.
 */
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
const indexes = new WeakMap<Vocabulary, ScanCache>();

export function createVocabulary({ tokens, eos }: VocabularyOptions): Vocabulary {
  if (!Array.isArray(tokens) || tokens.length > TOKENS_MAX)
    throw invalid(`tokens must be an array of at most ${TOKENS_MAX}`);
  if (!Array.isArray(eos) || eos.length === 0)
    throw invalid("eos must be an array with the id of at least one token");
  const texts = Array.from(tokens, (token: unknown, id) => {
    if (!ArrayBuffer.isView(token))
      throw invalid(`token ${id} is not a Uint8Array; give an unused id an empty one`);
    if (token.byteLength > TOKEN_BYTES_MAX) throw invalid(`token ${id} is over ${TOKEN_BYTES_MAX} bytes`);
    return Buffer.from(token.buffer, token.byteOffset, token.byteLength).toString("latin1");
  });
  for (const id of eos) {
    if (!Number.isInteger(id) || texts[id] === undefined)
      throw invalid(`eos has ${id}, but there are ${texts.length} tokens`);
    texts[id] = "";
  }
  const vocabulary = Object.freeze({ size: texts.length, eos: Object.freeze([...eos]) });
  indexes.set(vocabulary, new ScanCache(new TokenIndex(texts)));
  return vocabulary;
}

export function getScanCache(vocabulary: Vocabulary): ScanCache {
  const scans = indexes.get(vocabulary);
  if (!scans) throw invalid("this vocabulary was not made by createVocabulary");
  return scans;
}

function invalid(message: string): LoricaError {
  return new LoricaError("VOCABULARY_INVALID", message);
}
