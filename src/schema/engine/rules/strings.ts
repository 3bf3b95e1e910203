import { Language } from "../languages/language.js";
import { type Domain, otherSizes, type Sized, shared, united, unlessSame } from "./domain.js";
import { KIND } from "./rule.js";

/** `min` and `max` count code points. */
export interface StringDraft extends Sized {
  readonly language: Language;
  /** If set, exactly these strings are allowed. */
  readonly words: ReadonlySet<string> | undefined;
  readonly except: ReadonlySet<string>;
}

export const STRINGS: Domain<StringDraft> = {
  kind: KIND.string,
  everything: { min: 0, max: Infinity, language: Language.EVERYTHING, words: undefined, except: new Set() },
  listed: ({ words }) => words,

  meet(a, b, effort) {
    const words = shared(a.words, b.words, (word) => holds(a, word) && holds(b, word), effort);
    if (words) return words.size > 0 ? unlessSame(a, { ...STRINGS.everything, words }) : undefined;
    const [min, max] = [Math.max(a.min, b.min), Math.min(a.max, b.max)];
    const language = a.language.intersection(b.language, effort);
    if (language.states === 0 || Math.max(min, language.distance[0] as number) > max) return undefined;
    effort.spend(a.except.size + b.except.size);
    return unlessSame(a, { min, max, language, words, except: united(a.except, b.except) });
  },

  outside(draft, effort) {
    const { language, words } = draft;
    return [
      ...otherSizes(draft),
      ...(language === Language.EVERYTHING ? [] : [{ language: language.complement(effort) }]),
      ...(words ? [{ except: words }] : []),
    ];
  },
};

export function holds({ min, max, language, words, except }: StringDraft, text: string): boolean {
  if (words) return words.has(text);
  const length = min > 0 || max < text.length ? [...text].length : 0;
  if (length < min || length > max || except.has(text)) return false;
  return language === Language.EVERYTHING || language.has(text);
}
