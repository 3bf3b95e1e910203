import { RegularLanguage } from "../languages/language.js";
import {
  complementSizes,
  intersectValues,
  reuseIfEqual,
  type SizeRange,
  type TypeDomain,
  unionOfSets,
} from "./domain.js";
import { JSON_KIND } from "./rule.js";

/** `min` and `max` count code points. */
export interface StringConstraint extends SizeRange {
  readonly language: RegularLanguage;
  /** If set, exactly these strings are allowed. */
  readonly words: ReadonlySet<string> | undefined;
  readonly except: ReadonlySet<string>;
}

export const STRINGS: TypeDomain<StringConstraint> = {
  kind: JSON_KIND.string,
  everything: {
    min: 0,
    max: Infinity,
    language: RegularLanguage.EVERYTHING,
    words: undefined,
    except: new Set(),
  },
  listed: ({ words }) => words,

  intersect(a, b, work) {
    const words = intersectValues(
      a.words,
      b.words,
      (word) => admitsString(a, word) && admitsString(b, word),
      work,
    );
    if (words) return words.size > 0 ? reuseIfEqual(a, { ...STRINGS.everything, words }) : undefined;
    const [min, max] = [Math.max(a.min, b.min), Math.min(a.max, b.max)];
    const language = a.language.intersection(b.language, work);
    if (language.states === 0) return undefined; // No string is in both languages.
    const shortestMatch = language.distance[0] as number; // State 0 is the start state.
    if (Math.max(min, shortestMatch) > max) return undefined;
    work.spend(a.except.size + b.except.size);
    return reuseIfEqual(a, { min, max, language, words, except: unionOfSets(a.except, b.except) });
  },

  // A string fails the constraint if it has the wrong length, is outside the language, or is not one of `words`.
  // Each of these is one alternative.
  complement(constraint, work) {
    const { language, words } = constraint;
    return [
      ...complementSizes(constraint),
      ...(language === RegularLanguage.EVERYTHING ? [] : [{ language: language.complement(work) }]),
      ...(words ? [{ except: words }] : []),
    ];
  },
};

export function admitsString({ min, max, language, words, except }: StringConstraint, text: string): boolean {
  if (words) return words.has(text);
  // Counting code points is slow, so skip it if no bound can fail. There are never more than `text.length`.
  if (min > 0 || max < text.length) {
    const codePoints = [...text].length;
    if (codePoints < min || codePoints > max) return false;
  }
  if (except.has(text)) return false;
  return language === RegularLanguage.EVERYTHING || language.has(text);
}
