// The logits processor for transformers.js. That library calls a processor as a function and does not check
// its class, so this file need not import it.
import { LoricaError } from "../../base/errors.js";
import { readTokenizer } from "../tokenizers/hugging-face.js";
import {
  type Answer,
  type IndexedTokenTable,
  indexTokenTable,
  LogitsMasker,
  type LogitsMaskerOptions,
} from "./logits-masker.js";

type Rows = readonly (readonly (bigint | number)[])[];

interface Tensor {
  data: unknown;
  tolist(): unknown[];
}

interface Tokenizer {
  _tokenizerJSON?: object;
  eos_token_id?: number | undefined;
  all_special_tokens?: string[];
}

export interface ProcessorOptions extends LogitsMaskerOptions {
  /** The result of `AutoTokenizer.from_pretrained`. */
  tokenizer: Tokenizer;
  /** Set this to `max_new_tokens`, so that the value is completed before generation stops. */
  maxTokens?: number;
  /** The tokens at which `generate` stops, by id or by name. Default: the tokenizer's end token. */
  eos?: number | string | readonly (number | string)[];
}

export interface SchemaLogitsProcessor {
  <Logits extends Tensor>(inputIds: Rows, logits: Logits): Logits;
  _call<Logits extends Tensor>(inputIds: Rows, logits: Logits): Logits;
  /** Returns the text and the step reports for each row of the output of `generate`. */
  answers(output: object): Answer[];
}

const tablesByTokenizer = new WeakMap<object, Map<string, IndexedTokenTable>>();

/**
 * A `LogitsProcessor` for transformers.js that keeps each row of a batch within the schema.
 *
 * @example
 * const processor = schemaLogitsProcessor(schema, { tokenizer, maxTokens: 64 });
 * const output = await model.generate({ ...inputs, max_new_tokens: 64, logits_processor: [processor] });
 * const [{ text }] = processor.answers(output);
 */
export function schemaLogitsProcessor(schema: unknown, options: ProcessorOptions): SchemaLogitsProcessor {
  const { tokenizer, maxTokens, eos, ...rest } = { ...options };
  const masker = new LogitsMasker(schema, getTokenTable(tokenizer, eos), rest);
  masker.checkBudget(maxTokens);

  function process<Logits extends Tensor>(inputIds: Rows, logits: Logits): Logits {
    masker.step(readTokenRows(inputIds), logits.data as Float32Array, maxTokens);
    return logits;
  }
  const answers = (output: object): Answer[] => masker.answers(readTokenRows(output));
  return Object.assign(process, { _call: process, answers });
}

/**
 * Caches each tokenizer's vocabulary, because reading a tokenizer takes far longer than compiling a schema.
 */
function getTokenTable(tokenizer: Tokenizer | undefined, eos: ProcessorOptions["eos"]): IndexedTokenTable {
  if (!tokenizer?._tokenizerJSON)
    throw new LoricaError(
      "USAGE",
      "`tokenizer` is not a tokenizer of transformers.js 4",
      "pass the result of `await AutoTokenizer.from_pretrained(...)`",
    );
  const ends = [eos ?? tokenizer.eos_token_id].flat();
  const known = tablesByTokenizer.get(tokenizer) ?? new Map<string, IndexedTokenTable>();
  const table =
    known.get(JSON.stringify(ends)) ??
    indexTokenTable(readTokenizer(tokenizer._tokenizerJSON, ends, tokenizer.all_special_tokens));
  tablesByTokenizer.set(tokenizer, known.set(JSON.stringify(ends), table));
  return table;
}

/**
 * Reads token ids from nested arrays, a tensor, or the output of `generate` with `return_dict_in_generate`.
 */
function readTokenRows(given: Partial<Tensor> & { sequences?: Tensor } & object): number[][] {
  const rows: unknown = (given?.sequences ?? given)?.tolist?.() ?? given;
  if (Array.isArray(rows) && rows.every(Array.isArray)) return rows.map((row) => row.map(Number));
  throw new LoricaError("USAGE", "expected rows of token ids, as `generate` returns them");
}
