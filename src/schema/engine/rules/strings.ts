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
    if (language.states === 0 || Math.max(min, language.distance[0] as number) > max) return undefined;
    work.spend(a.except.size + b.except.size);
    return reuseIfEqual(a, { min, max, language, words, except: unionOfSets(a.except, b.except) });
  },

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
  const length = min > 0 || max < text.length ? [...text].length : 0;
  if (length < min || length > max || except.has(text)) return false;
  return language === RegularLanguage.EVERYTHING || language.has(text);
}
