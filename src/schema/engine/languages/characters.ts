/** A set of code points, as sorted, disjoint and inclusive ranges. */
export type CharacterSet = readonly CodePointRange[];
export type CodePointRange = readonly [first: number, last: number];

export const LAST_CODE_POINT = 0x10ffff;
const SURROGATES: CodePointRange = [0xd800, 0xdfff];
export const EVERY_CHARACTER: CharacterSet = [[0, LAST_CODE_POINT]];

export function mergeRanges(ranges: readonly CodePointRange[]): CharacterSet {
  const united: [number, number][] = [];
  for (const [first, last] of ranges.toSorted(([a], [b]) => a - b)) {
    const previous = united.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else united.push([first, last]);
  }
  return united;
}

export function invertCharacters(set: CharacterSet): CharacterSet {
  const gaps: CodePointRange[] = [];
  let next = 0;
  for (const [first, last] of set) {
    if (first > next) gaps.push([next, first - 1]);
    next = last + 1;
  }
  return next > LAST_CODE_POINT ? gaps : [...gaps, [next, LAST_CODE_POINT]];
}

/** Builds a set from pairs of characters: "az09" is a to z and 0 to 9. */
export function rangesFromPairs(pairs: string): CharacterSet {
  const ends = Array.from(pairs, (character) => character.codePointAt(0) as number);
  return mergeRanges(
    ends.flatMap((first, at): CodePointRange[] => (at % 2 ? [] : [[first, ends[at + 1] as number]])),
  );
}

export const WORD_CHARACTERS = rangesFromPairs("azAZ09__");
export const SPACE_CHARACTERS = rangesFromPairs(
  "\t\r  \u00a0\u00a0\u1680\u1680\u2000\u200a\u2028\u2029\u202f\u202f\u205f\u205f\u3000\u3000\ufeff\ufeff",
);

/**
 * Partitions all characters into equivalence classes, called letters. An automaton treats the characters of
 * one letter alike.
 */
export class Alphabet {
  readonly size: number;
  /** The first code point of each interval. `#letters` has the letter of that interval. */
  readonly #starts: readonly number[];
  readonly #letters: readonly number[];

  /** Each cut starts an interval. Intervals with the same `signature` get the same letter. */
  private constructor(
    cuts: readonly number[],
    signature: (first: number, interval: number) => string | number,
  ) {
    const names = new Map<string | number, number>();
    this.#starts = cuts;
    this.#letters = cuts.map((first, interval) => {
      if (first >= SURROGATES[0] && first <= SURROGATES[1]) return -1; // A surrogate is not a character.
      const name = signature(first, interval);
      if (!names.has(name)) names.set(name, names.size);
      return names.get(name) as number;
    });
    this.size = names.size;
  }

  /** Returns the smallest alphabet in which each of these sets is a union of letters. */
  static separating(sets: readonly CharacterSet[], spend: (steps: number) => void = () => {}): Alphabet {
    const cuts = sortedCuts([...sets.flat(), SURROGATES].flatMap(([first, last]) => [first, last + 1]));
    const signatures = cuts.map(() => "");
    sets.forEach((set, index) => {
      for (const [first, last] of set) {
        const [from, to] = [findInterval(cuts, first), findInterval(cuts, last)];
        spend(10 * (to - from + 1));
        for (let interval = from; interval <= to; interval++) signatures[interval] += `${index},`;
      }
    });
    return new Alphabet(cuts, (_, interval) => signatures[interval] as string);
  }

  refinedBy(other: Alphabet): Alphabet {
    const cuts = sortedCuts([...this.#starts, ...other.#starts]);
    return new Alphabet(cuts, (first) => this.letterOf(first) * other.size + other.letterOf(first));
  }

  /** Returns -1 for a surrogate. */
  letterOf(codePoint: number): number {
    return this.#letters[findInterval(this.#starts, codePoint)] as number;
  }

  /** Returns the letters that have a character in `set`. */
  lettersIn(set: CharacterSet): number[] {
    const letters = new Set<number>();
    for (const [first, last] of set) {
      for (let at = findInterval(this.#starts, first); (this.#starts[at] as number) <= last; at++)
        letters.add(this.#letters[at] as number);
    }
    letters.delete(-1);
    return [...letters];
  }

  /** Returns one character for each letter, preferring readable ones. */
  samples(): number[] {
    const samples = new Array<number>(this.size);
    const readable = [0x61, 0x30, 0x41, ...Array.from({ length: 95 }, (_, at) => 0x7e - at)];
    const plain = readable.filter((codePoint) => codePoint !== 0x22 && codePoint !== 0x5c);
    for (const codePoint of [...plain, ...this.#starts]) {
      const letter = this.letterOf(codePoint);
      if (letter >= 0) samples[letter] ??= codePoint;
    }
    return samples;
  }
}

function sortedCuts(cuts: readonly number[]): number[] {
  return [...new Set([0, ...cuts])].filter((cut) => cut <= LAST_CODE_POINT).sort((a, b) => a - b);
}

function findInterval(starts: readonly number[], codePoint: number): number {
  let [low, high] = [0, starts.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >>> 1;
    if ((starts[middle] as number) <= codePoint) low = middle;
    else high = middle - 1;
  }
  return low;
}
