// What both logits processors do. They only translate their library's tensors.
import { LoricaError } from "../../base/errors.js";
import { type CompiledSchema, compileSchema, type SchemaOptions } from "../engine/compile.js";
import { createVocabulary, type Vocabulary } from "../engine/vocabulary.js";
import { applyThreshold, checkTau, type StepReport } from "../threshold.js";
import type { TokenTable } from "../tokenizers/table.js";
import { Generation, type Row, type State } from "./generation.js";

const GENERATIONS_MAX = 32;

export interface Lexicon extends TokenTable {
  vocabulary: Vocabulary;
}

export function lexiconOf(table: TokenTable): Lexicon {
  return { ...table, vocabulary: createVocabulary(table) };
}

export interface ConstraintOptions extends SchemaOptions {
  /** Drops tokens whose probability among the allowed ones is under this. Default 0. */
  tau?: number;
}

/** What the model wrote in one row. */
export interface Answer {
  /** Exactly the bytes that the schema judged, with none of a tokenizer's clean-ups. */
  text: string;
  /** The text is a whole value, and so valid. */
  isComplete: boolean;
  /** One for each token, up to and with the end token. */
  steps: StepReport[];
}

export class Constraint {
  readonly #compiled: CompiledSchema;
  readonly #lexicon: Lexicon;
  readonly #tau: number;
  readonly #onlyEnd: Uint32Array;
  /** The newest is first. A library does not say when `generate` starts or ends, so the rows must tell. */
  #generations: Generation[] = [];

  constructor(schema: unknown, lexicon: Lexicon, { tau = 0, ...options }: ConstraintOptions) {
    checkTau(tau);
    this.#compiled = compileSchema(schema, lexicon.vocabulary, options);
    this.#lexicon = lexicon;
    this.#tau = tau;
    this.#onlyEnd = new Uint32Array(Math.ceil(lexicon.tokens.length / 32));
    for (const id of lexicon.eos) this.#onlyEnd[id >>> 5] = (this.#onlyEnd[id >>> 5] ?? 0) | (1 << (id & 31));
  }

  /** Throws if no value fits. */
  checkBudget(maxTokens: number | undefined): void {
    this.#compiled.matcher({ maxTokens });
  }

  /** For a caller who knows that the next step is the first of a `generate`. */
  endGenerations(): void {
    for (const generation of this.#generations) generation.isRead = true;
  }

  /** Constrains `logits`, which holds a row of scores for each row of tokens. The budget counts at a first step. */
  step(rows: readonly Row[], logits: Float32Array, maxTokens?: number): void {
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

  /** Reads what `generate` returned, prompts included. No later step continues that generation. */
  answers(rows: readonly Row[]): Answer[] {
    const unreadFirst = this.#generations.toSorted((a, b) => Number(a.isRead) - Number(b.isRead));
    for (const generation of unreadFirst) {
      const traces = rows.map((row) => generation.trace(row));
      if (!traces.every((trace) => trace !== undefined)) continue;
      generation.isRead = true;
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

  #resume(rows: readonly Row[]): State[] | undefined {
    const length = rows[0]?.length ?? 0;
    const due = this.#generations.filter((generation) => generation.length + 1 === length);
    for (const generation of [...due, ...this.#generations.slice(0, 1)]) {
      const states = generation.resume(rows);
      if (states) return states;
    }
    return undefined;
  }

  #begin(rows: readonly Row[], maxTokens: number | undefined): State[] {
    const generation = new Generation(rows, this.#compiled.matcher({ maxTokens }));
    const unread = this.#generations.filter(({ isRead }) => !isRead);
    this.#generations = [generation, ...unread].slice(0, GENERATIONS_MAX);
    return rows.flatMap((row) => generation.trace(row) ?? []);
  }

  #answer(written: Row, trace: readonly State[], row: number): Answer {
    const end = trace.findIndex(({ matcher }) => matcher?.isEnded);
    const tokens = end < 0 ? written : written.slice(0, end);
    const { matcher } = trace[tokens.length] as State;
    return {
      text: Buffer.concat(tokens.flatMap((token) => this.#lexicon.tokens[token] ?? [])).toString(),
      isComplete: matcher?.isComplete ?? false,
      steps: trace
        .slice(0, tokens.length)
        .flatMap(({ reports }) => reports[row] ?? reports.find(Boolean) ?? []),
    };
  }
}
