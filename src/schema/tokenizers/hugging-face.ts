// Reads the bytes of each token from a Hugging Face tokenizer.json.

import { z } from "zod";
import { errorMessage } from "../../base/errors.js";
import { createVocabulary, type Vocabulary } from "../engine/vocabulary.js";
import { createTokenDecoder, flattenSteps, isByteLevel, TokenizerStep } from "./decoders.js";
import {
  buildTokenTable,
  checkTokenId,
  checkTokenizerText,
  describeJsonValue,
  invalidTokenizer,
  NO_TEXT,
  type TokenTable,
  unsupportedTokenizer,
} from "./table.js";

const AddedToken = z.object({
  id: z.number(),
  content: z.string(),
  special: z.boolean().optional(),
  normalized: z.boolean().optional(),
});

const TokenizerFile = z.object({
  model: z.object({
    type: z.string().optional(), // Older files have none.
    vocab: z.custom<object>((vocab) => typeof vocab === "object" && vocab !== null, "expected the tokens"),
    unk_id: z.number().nullish(),
    unk_token: z.string().nullish(),
    continuing_subword_prefix: z.string().nullish(),
    end_of_word_suffix: z.string().nullish(),
  }),
  added_tokens: z.array(AddedToken).default([]),
  decoder: TokenizerStep.nullish(),
  normalizer: TokenizerStep.nullish(),
});
type TokenizerFile = z.infer<typeof TokenizerFile>;

const KEEPS_ASCII_WORDS = ["NFC", "NFD", "NFKC", "NFKD", "Precompiled", "Strip"];

/**
 * Creates the vocabulary of a Hugging Face tokenizer.json, given as text or already parsed. That file does
 * not say which token ends a text, so `eos` gives it, by id or by name.
 */
export function vocabularyFromTokenizer(
  json: string | object,
  options: { eos: number | string | readonly (number | string)[] },
): Vocabulary {
  return createVocabulary(readTokenizer(json, [options?.eos].flat()));
}

/** `eos` holds ids or names. `special` names tokens that are marked as special outside tokenizer.json. */
export function readTokenizer(
  json: string | object,
  eos: readonly unknown[],
  special: readonly string[] = [],
): TokenTable {
  const file = parse(json);
  const { model } = file;
  if (file.decoder?.type === "WordPiece") throw unsupportedTokenizer("a WordPiece tokenizer");
  if (model.type && !["BPE", "Unigram"].includes(model.type))
    throw unsupportedTokenizer(`a ${model.type} tokenizer`);
  for (const mark of ["continuing_subword_prefix", "end_of_word_suffix"] as const)
    if (model[mark]) throw unsupportedTokenizer(`the ${mark} ${describeJsonValue(model[mark])}`);

  const decode = createTokenDecoder(file.decoder);
  const pieces = readPieces(model.vocab);
  const tokens = pieces.map(decode);
  for (const { id, content, special: isSpecial, normalized } of file.added_tokens) {
    const bytes = decode(content);
    // The Rust library normalizes an added token and decodes it through the byte alphabet, while the
    // JavaScript library takes it as written. A token on which they could disagree is never allowed.
    const isAmbiguous =
      (normalized && !isUnchangedByNormalizer(content, file.normalizer)) ||
      (isByteLevel(decode) && !Buffer.from(content).equals(bytes));
    pieces[checkTokenId(id)] = content;
    tokens[id] = isSpecial || isAmbiguous ? NO_TEXT : bytes;
  }

  const textless = new Set([model.unk_token, ...special]);
  pieces.forEach((piece, id) => {
    if (id === model.unk_id || textless.has(piece)) tokens[id] = NO_TEXT;
  });
  const idOf = (name: string): number => {
    if (pieces.includes(name)) return pieces.lastIndexOf(name);
    throw invalidTokenizer(`it has no token ${describeJsonValue(name)} to use as the end token`);
  };
  return buildTokenTable(
    tokens,
    eos.map((end) => (typeof end === "string" ? idOf(end) : end)),
  );
}

function parse(json: string | object): TokenizerFile {
  if (ArrayBuffer.isView(json))
    throw invalidTokenizer('give its text, as read with "utf8", and not its bytes');
  const text = typeof json === "string" ? checkTokenizerText(json) : undefined;
  let result: z.ZodSafeParseResult<TokenizerFile>;
  try {
    result = TokenizerFile.safeParse(text === undefined ? json : JSON.parse(text));
  } catch (error) {
    throw invalidTokenizer(`it is not the text of a tokenizer.json (${errorMessage(error)})`);
  }
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw invalidTokenizer(`it is not a tokenizer.json (at /${issue?.path.join("/")}: ${issue?.message})`);
}

/**
 * Returns the token strings by id, as a sparse array. Unigram lists them with their scores, and BPE maps them
 * to ids.
 */
function readPieces(vocab: object): string[] {
  const pieces: string[] = [];
  const entries: [unknown, unknown][] = Array.isArray(vocab)
    ? vocab.map((entry, id) => [Array.isArray(entry) ? entry[0] : undefined, id])
    : Object.entries(vocab);
  for (const [piece, given] of entries) {
    const id = checkTokenId(given);
    if (typeof piece !== "string") throw invalidTokenizer(`token ${id} has no text`);
    if (pieces[id] !== undefined) throw invalidTokenizer(`two tokens have the id ${id}`);
    pieces[id] = piece;
  }
  return pieces;
}

/** True only if the normalizer is certain to leave this text unchanged. */
function isUnchangedByNormalizer(content: string, normalizer: TokenizerStep | null | undefined): boolean {
  return (normalizer ? flattenSteps(normalizer) : []).every(
    ({ type, pattern }) =>
      /^[!-~]+$/.test(content) && (KEEPS_ASCII_WORDS.includes(type) || pattern?.Regex === " {2,}"),
  );
}
