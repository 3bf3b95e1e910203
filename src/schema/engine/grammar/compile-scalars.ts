import { SchemaError } from "../errors.js";
import { RegularLanguage } from "../languages/language.js";
import type { LexerState } from "../lexers/lexer-state.js";
import { createNumberLexer } from "../lexers/number.js";
import { NumberGrid } from "../lexers/number-grid.js";
import { StringAutomaton } from "../lexers/string.js";
import { createWordLexer, toJsonStringBytes } from "../lexers/words.js";
import type { WorkBudget } from "../limits.js";
import type { ParsedSchema } from "../parse.js";
import type { NumberConstraint } from "../rules/numbers.js";
import { JSON_KIND, type SchemaRule } from "../rules/rule.js";
import type { Solver } from "../rules/solver.js";
import type { StringConstraint } from "../rules/strings.js";
import type { ByteString } from "../trie.js";

const LITERALS = ["null", "true", "false"] as const;
const BASE_COMPLETION_BYTES = new Uint8Array(256).fill(1, 0x20, 0x7f).fill(1, 0x80, 0xc0);
const SHARED_NUMBERS_MAX = 256;
/**
 * Number automata are cached between schemas. Most schemas use the same few bounds, and an automaton gets
 * faster with use.
 */
const sharedNumbers = new Map<string, LexerState | undefined>();

/** Builds the lexers of one schema. With `isCanonical`, a lexer accepts only one way to write each value. */
export class ScalarCompiler {
  /**
   * Has a 1 for each byte that a completion may contain: printable ASCII, UTF-8 continuation bytes, and the
   * bytes of the schema's own strings and sample characters.
   */
  readonly completionBytes = BASE_COMPLETION_BYTES.slice();

  constructor(
    readonly solver: Solver,
    readonly source: ParsedSchema,
    readonly work: WorkBudget,
  ) {}

  lexers(rule: SchemaRule, isCanonical: boolean): LexerState[] {
    const [numbers, strings] = [
      this.solver.numbers.alternatives(rule),
      this.solver.strings.alternatives(rule),
    ];
    this.work.location = rule.location;
    const words: ByteString[] = [
      ...LITERALS.filter((literal) => rule.summary.every & JSON_KIND[literal]),
      ...numbers.flatMap((constraint) =>
        [...(constraint.values ?? [])].flatMap((value) =>
          this.#numberTexts(value, isCanonical || constraint.isInteger),
        ),
      ),
      ...strings.flatMap(({ words = [] }) => Array.from(words, (word) => this.word(word))),
    ];
    this.work.spend(10 * words.length);
    return [
      words.length > 0 ? createWordLexer(words) : undefined,
      ...numbers.map((constraint) => (constraint.values ? undefined : this.#number(constraint, isCanonical))),
      ...strings.map((constraint) => (constraint.words ? undefined : this.string(constraint, isCanonical))),
    ].filter((lexer) => lexer !== undefined);
  }

  word(text: string): ByteString {
    return this.#addCompletionBytes(toJsonStringBytes(text));
  }

  string(
    { language, except, ...size }: Omit<StringConstraint, "words">,
    isCanonical: boolean,
  ): StringAutomaton | undefined {
    const { work } = this;
    const allowed =
      except.size > 0
        ? language.intersection(RegularLanguage.ofWords(except, work).complement(work), work)
        : language;
    const automaton = new StringAutomaton(allowed, size, isCanonical, work);
    for (const sample of automaton.samples) this.#addCompletionBytes(sample);
    return automaton.isEmpty ? undefined : automaton;
  }

  #addCompletionBytes(text: ByteString): ByteString {
    for (let at = 0; at < text.length; at++) this.completionBytes[text.charCodeAt(at)] = 1;
    return text;
  }

  #number(constraint: NumberConstraint, isCanonical: boolean): LexerState | undefined {
    const { source, work } = this;
    work.spend(300);
    const make = (): LexerState | undefined => {
      const grid = NumberGrid.of(constraint, source, isCanonical, work.location);
      return grid && createNumberLexer(grid);
    };
    if (source.bigIntegers.size > 0) return make();
    const key = [
      constraint.low,
      constraint.high,
      constraint.steps,
      constraint.excludedSteps,
      constraint.isInteger,
      isCanonical,
    ].join(" ");
    if (sharedNumbers.size >= SHARED_NUMBERS_MAX) sharedNumbers.clear();
    if (!sharedNumbers.has(key)) sharedNumbers.set(key, make());
    return sharedNumbers.get(key);
  }

  #numberTexts(value: number, isCanonical: boolean): ByteString[] {
    const [written, ...others] = this.source.bigIntegers.get(value) ?? [];
    if (others.length > 0)
      throw new SchemaError(
        "unsupported",
        this.work.location,
        `cannot tell ${written} from ${others[0]}, which are the same double`,
      );
    const text = String(written ?? value);
    return isCanonical || text.includes("e") ? [text] : [text, text.includes(".") ? `${text}0` : `${text}.0`];
  }
}
