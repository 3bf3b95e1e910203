// The logic that the JavaScript and Python logits processors share. They only convert their library's
// tensors.
import { LoricaError } from "../../base/errors.js";
import { type CompiledSchema, compileSchema, type SchemaOptions } from "../engine/compile.js";
import { createVocabulary, type Vocabulary } from "../engine/vocabulary.js";
import { applyThreshold, checkTau, type StepReport } from "../threshold.js";
import type { TokenTable } from "../tokenizers/table.js";
import { GenerationTracker, type RowState, type TokenRow } from "./generation.js";

const GENERATIONS_MAX = 32;

export interface IndexedTokenTable extends TokenTable {
  vocabulary: Vocabulary;
}

export function indexTokenTable(table: TokenTable): IndexedTokenTable {
  return { ...table, vocabulary: createVocabulary(table) };
}

export interface LogitsMaskerOptions extends SchemaOptions {
  /** Drops tokens whose probability among the allowed tokens is under this. The default is 0. */
  tau?: number;
}

/** What the model wrote in one row of a batch. */
export interface Answer {
  /** Exactly the bytes that were matched against the schema, without a tokenizer's clean-up steps. */
  text: string;
  /** True if the text is a complete value, and therefore valid. */
  isComplete: boolean;
  /** One report for each token, including the end token. */
  steps: StepReport[];
}

/** Applies one schema's masks to the logits of a batch, step by step. */
export class LogitsMasker {
  readonly #compiled: CompiledSchema;
  readonly #table: IndexedTokenTable;
  readonly #tau: number;
  readonly #onlyEnd: Uint32Array;
  /**
   * Newest first. The libraries do not say when a `generate` call starts or ends, so that is inferred from
   * the rows.
   */
  #generations: GenerationTracker[] = [];

  constructor(schema: unknown, table: IndexedTokenTable, { tau = 0, ...options }: LogitsMaskerOptions) {
    checkTau(tau);
    this.#compiled = compileSchema(schema, table.vocabulary, options);
    this.#table = table;
    this.#tau = tau;
    this.#onlyEnd = new Uint32Array(Math.ceil(table.tokens.length / 32));
    for (const id of table.eos) this.#onlyEnd[id >>> 5] = (this.#onlyEnd[id >>> 5] ?? 0) | (1 << (id & 31));
  }

  /** Throws `SCHEMA_BUDGET` if no value fits in `maxTokens`. */
  checkBudget(maxTokens: number | undefined): void {
    this.#compiled.matcher({ maxTokens });
  }

  /** Marks every generation as finished. Call it if the next step is known to start a new `generate` call. */
  endGenerations(): void {
    for (const generation of this.#generations) generation.isFinished = true;
  }

  /**
   * Masks `logits` in place. It has one row of scores for each row of tokens. `maxTokens` is read only at a
   * generation's first step.
   */
  step(rows: readonly TokenRow[], logits: Float32Array, maxTokens?: number): void {
    const width = logits.length / rows.length;
    if (!(Number.isInteger(width) && width > 0) || rows.some((row) => row.length !== rows[0]?.length))
      throw new LoricaError("USAGE", "expected rows of tokens of one length, and a row of logits for each");
    const states = this.#resume(rows) ?? this.#begin(rows, maxTokens);
    if (states.every((state) => !state.matcher))
      throw new LoricaError(
        "SCHEMA_OVERRIDDEN",
        "the model was given a token that the schema forbids",
        "put the schema's processor last, and use a new one for a prompt that extends the last by one token",
      );
    for (const [row, { matcher, reports }] of states.entries()) {
      const scores = logits.subarray(row * width, (row + 1) * width);
      reports[row] = applyThreshold(scores, matcher?.mask() ?? this.#onlyEnd, this.#tau);
    }
  }

  /** Decodes the rows that `generate` returned, prompts included, and marks their generation as finished. */
  answers(rows: readonly TokenRow[]): Answer[] {
    const unfinishedFirst = this.#generations.toSorted((a, b) => Number(a.isFinished) - Number(b.isFinished));
    for (const generation of unfinishedFirst) {
      const traces = rows.map((row) => generation.trace(row));
      if (!traces.every((trace) => trace !== undefined)) continue;
      generation.isFinished = true;
      return traces.map((trace, row) =>
        this.#answer(rows[row]?.slice(generation.promptLength) ?? [], trace, row),
      );
    }
    throw new LoricaError(
      "USAGE",
      "these tokens are not from a recent `generate` with this processor",
      "pass its whole output, prompt included, before the next one starts",
    );
  }

  #resume(rows: readonly TokenRow[]): RowState[] | undefined {
    const length = rows[0]?.length ?? 0;
    const due = this.#generations.filter((generation) => generation.length + 1 === length);
    for (const generation of [...due, ...this.#generations.slice(0, 1)]) {
      const states = generation.resume(rows);
      if (states) return states;
    }
    return undefined;
  }

  #begin(rows: readonly TokenRow[], maxTokens: number | undefined): RowState[] {
    const generation = new GenerationTracker(rows, this.#compiled.matcher({ maxTokens }));
    const unfinished = this.#generations.filter(({ isFinished }) => !isFinished);
    this.#generations = [generation, ...unfinished].slice(0, GENERATIONS_MAX);
    return rows.flatMap((row) => generation.trace(row) ?? []);
  }

  #answer(written: TokenRow, trace: readonly RowState[], row: number): Answer {
    const end = trace.findIndex(({ matcher }) => matcher?.isEnded);
    const tokens = end < 0 ? written : written.slice(0, end);
    const { matcher } = trace[tokens.length] as RowState;
    return {
      text: Buffer.concat(tokens.flatMap((token) => this.#table.tokens[token] ?? [])).toString(),
      isComplete: matcher?.isComplete ?? false,
      steps: trace
        .slice(0, tokens.length)
        .flatMap(({ reports }) => reports[row] ?? reports.find(Boolean) ?? []),
    };
  }
}
