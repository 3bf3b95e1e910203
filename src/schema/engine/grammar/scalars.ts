import { Language } from "../languages/language.js";
import type { Lexeme } from "../lexemes/lexeme.js";
import { numberOn } from "../lexemes/number.js";
import { NumberGrid } from "../lexemes/number-grid.js";
import { StringForm } from "../lexemes/string.js";
import { oneOfWords, quoted } from "../lexemes/words.js";
import type { Effort } from "../limits.js";
import { SchemaError } from "../refusal.js";
import type { NumberDraft } from "../rules/numbers.js";
import { KIND, type Rule } from "../rules/rule.js";
import type { Solver } from "../rules/solver.js";
import type { StringDraft } from "../rules/strings.js";
import type { Source } from "../source.js";
import type { Bytes } from "../trie.js";

const LITERALS = ["null", "true", "false"] as const;
const ALWAYS_FORCED = new Uint8Array(256).fill(1, 0x20, 0x7f).fill(1, 0x80, 0xc0);
const SHARED_NUMBERS_MAX = 256;
/** Number automata are cached between schemas. Most schemas use the same few bounds, and an automaton gets faster with use. */
const sharedNumbers = new Map<string, Lexeme | undefined>();

/** Builds the lexers of one schema. With `isCanonical`, a lexer accepts only one way to write each value. */
export class Scalars {
  /** Has a 1 for each byte that a completion may contain: printable ASCII, UTF-8 continuation bytes, and the bytes of the schema's own strings and sample characters. */
  readonly forcedBytes = ALWAYS_FORCED.slice();

  constructor(
    readonly solver: Solver,
    readonly source: Source,
    readonly effort: Effort,
  ) {}

  lexemes(rule: Rule, isStrict: boolean): Lexeme[] {
    const [numbers, strings] = [this.solver.numbers.drafts(rule), this.solver.strings.drafts(rule)];
    this.effort.place = rule.place;
    const words: Bytes[] = [
      ...LITERALS.filter((literal) => rule.summary.every & KIND[literal]),
      ...numbers.flatMap((draft) =>
        [...(draft.values ?? [])].flatMap((value) => this.#spellings(value, isStrict || draft.isInteger)),
      ),
      ...strings.flatMap(({ words = [] }) => Array.from(words, (word) => this.word(word))),
    ];
    this.effort.spend(10 * words.length);
    return [
      words.length > 0 ? oneOfWords(words) : undefined,
      ...numbers.map((draft) => (draft.values ? undefined : this.#number(draft, isStrict))),
      ...strings.map((draft) => (draft.words ? undefined : this.string(draft, isStrict))),
    ].filter((lexeme) => lexeme !== undefined);
  }

  word(text: string): Bytes {
    return this.#force(quoted(text));
  }

  string(
    { language, except, ...size }: Omit<StringDraft, "words">,
    isStrict: boolean,
  ): StringForm | undefined {
    const { effort } = this;
    const allowed =
      except.size > 0
        ? language.intersection(Language.ofWords(except, effort).complement(effort), effort)
        : language;
    const form = new StringForm(allowed, size, isStrict, effort);
    for (const sample of form.samples) this.#force(sample);
    return form.isEmpty ? undefined : form;
  }

  #force(text: Bytes): Bytes {
    for (let at = 0; at < text.length; at++) this.forcedBytes[text.charCodeAt(at)] = 1;
    return text;
  }

  #number(draft: NumberDraft, isStrict: boolean): Lexeme | undefined {
    const { source, effort } = this;
    effort.spend(300);
    const make = (): Lexeme | undefined => {
      const grid = NumberGrid.of(draft, source, isStrict, effort.place);
      return grid && numberOn(grid);
    };
    if (source.bigIntegers.size > 0) return make();
    const key = [draft.low, draft.high, draft.steps, draft.shunnedSteps, draft.isInteger, isStrict].join(" ");
    if (sharedNumbers.size >= SHARED_NUMBERS_MAX) sharedNumbers.clear();
    if (!sharedNumbers.has(key)) sharedNumbers.set(key, make());
    return sharedNumbers.get(key);
  }

  #spellings(value: number, isStrict: boolean): Bytes[] {
    const [written, ...others] = this.source.bigIntegers.get(value) ?? [];
    if (others.length > 0)
      throw new SchemaError(
        "unsupported",
        this.effort.place,
        `cannot tell ${written} from ${others[0]}, which are the same double`,
      );
    const text = String(written ?? value);
    return isStrict || text.includes("e") ? [text] : [text, text.includes(".") ? `${text}0` : `${text}.0`];
  }
}
