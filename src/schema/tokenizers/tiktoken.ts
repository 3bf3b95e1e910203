import { createVocabulary, type Vocabulary } from "../engine/vocabulary.js";
import {
  buildTokenTable,
  checkTokenId,
  checkTokenizerText,
  invalidTokenizer,
  type TokenTable,
} from "./table.js";

const LINE = /^([A-Za-z0-9+/]+={0,2}|=)[ \t]+(\d+)$/;

/** Creates a vocabulary from the text of a .tiktoken file. */
export function vocabularyFromTiktoken(
  text: string,
  options: { eos: number | readonly number[] },
): Vocabulary {
  return createVocabulary(readTiktoken(text, [options?.eos].flat()));
}

/**
 * Reads a .tiktoken file. Each line has a token's bytes in base64 and its rank, which is its id. Special
 * tokens are not listed.
 */
export function readTiktoken(text: string, eos: readonly unknown[]): TokenTable {
  if (typeof text !== "string") throw invalidTokenizer("give the text of the .tiktoken file");
  const tokens: Uint8Array[] = [];
  for (const [index, line] of checkTokenizerText(text)
    .split(/\r\n?|\n/)
    .entries()) {
    if (line.trim() === "") continue;
    const [, base64, rank] = LINE.exec(line.trim()) ?? [];
    if (!base64) throw invalidTokenizer(`line ${index + 1} is not a token in base64 followed by its rank`);
    const id = checkTokenId(Number(rank));
    if (tokens[id]) throw invalidTokenizer(`line ${index + 1} repeats rank ${id}`);
    tokens[id] = Buffer.from(base64, "base64");
  }
  return buildTokenTable(tokens, eos);
}
