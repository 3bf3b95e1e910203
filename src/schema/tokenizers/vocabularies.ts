import { createVocabulary, type Vocabulary } from "../engine/vocabulary.js";
import { readTokenizer } from "./hugging-face.js";
import { readTiktoken } from "./tiktoken.js";

/**
 * Creates the vocabulary of a Hugging Face tokenizer.json, given as text or already parsed. That file does not
  * say which token ends a text, so `eos` gives it, by id or by name.
 */
export function vocabularyFromTokenizer(
  json: string | object,
  options: { eos: number | string | readonly (number | string)[] },
): Vocabulary {
  return createVocabulary(readTokenizer(json, [options?.eos].flat()));
}

/** Creates a vocabulary from the text of a .tiktoken file. */
export function vocabularyFromTiktoken(
  text: string,
  options: { eos: number | readonly number[] },
): Vocabulary {
  return createVocabulary(readTiktoken(text, [options?.eos].flat()));
}
