// Splits text into search terms.
import { stemmer } from "stemmer";

/** Scripts that put no space between words. */
const UNSPACED =
  "\\p{scx=Han}\\p{scx=Hiragana}\\p{scx=Katakana}\\p{sc=Hangul}\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}";
const PIECE = new RegExp(
  `((?:(?=[\\p{L}\\p{M}])[${UNSPACED}])+)|(?:(?![${UNSPACED}])[\\p{L}\\p{N}\\p{M}])+`,
  "gu",
);
const WORD_CHARACTERS_MAX = 64;
const STEMS_MAX = 100_000;
const ENTITIES_MAX = 16;

const STOP_WORDS = new Set(
  `a about after all also am an and any are as at be been before being both but by can could d did do does doing for from had has
  have having he her here hers him his how i if in into is it its just ll m me more my of on or other our re s she should so some
  such t than that the their them then there these they this those to too us ve very was we were what when where which who whom
  whose why will with would you your`.split(/\s+/),
);
/**
 * Irregular forms, which a stemmer does not reduce. A question often has the base form and its answer the
 * past tense.
 */
const IRREGULAR = new Map(
  `began:begin begun:begin bought:buy broke:break brought:bring built:build came:come caught:catch children:child chose:choose
  drank:drink drew:draw driven:drive drove:drive ate:eat eaten:eat felt:feel flew:fly found:find gave:give given:give gone:go got:get
  grew:grow heard:hear held:hold kept:keep left:leave lost:lose made:make met:meet paid:pay ran:run rode:ride said:say sang:sing
  saw:see seen:see sent:send sold:sell spent:spend spoke:speak swam:swim taken:take taught:teach thought:think told:tell took:take
  went:go won:win wore:wear written:write wrote:write`
    .split(/\s+/)
    .map((pair) => pair.split(":") as [string, string]),
);
const stems = new Map<string, string>();

/**
 * Returns word stems, without case, Latin accents or stop words. Scripts without spaces give each character
 * and each adjacent pair.
 */
export function extractTerms(text: string): string[] {
  const terms: string[] = [];
  for (const [piece, unspaced] of text.normalize("NFKC").toLowerCase().matchAll(PIECE)) {
    if (!unspaced && !STOP_WORDS.has(piece)) terms.push(stemOf(piece.slice(0, WORD_CHARACTERS_MAX)));
    let previous = "";
    for (const character of unspaced ?? "") {
      terms.push(character);
      if (previous) terms.push(previous + character);
      previous = character;
    }
  }
  return terms;
}

/** Returns the terms of likely names, which are capitalised words in the middle of a sentence. */
export function extractEntities(text: string): string[] {
  const names = text.match(/(?<=[\p{L}\p{N},;] ["“(]?)\p{Lu}[\p{L}\p{N}]+/gu) ?? [];
  return [...new Set(extractTerms(names.join(" ")))].slice(0, ENTITIES_MAX);
}

function stemOf(word: string): string {
  let stem = stems.get(word);
  if (stem === undefined) {
    stem = stemmer(IRREGULAR.get(word) ?? word.normalize("NFD").replace(/(?<=[a-z])\p{M}+/gu, ""));
    if (stems.size >= STEMS_MAX) stems.clear();
    stems.set(word, stem);
  }
  return stem;
}

/** Clears the stem cache, which may hold words from a memory that is being forgotten. */
export function clearStemCache(): void {
  stems.clear();
}
