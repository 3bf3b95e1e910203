// Splits text into short passages for safety screening. One malicious sentence would barely change the
// embedding of a whole page.
const WINDOW_CHARACTERS = 240;
const FRAGMENTS_CHARACTERS = 60;
/** Matches the end of a line or sentence, including the forms that these take in JSON and HTML. */
const BREAK = /\n|\\n|(?<=[.!?])\s+|(?<=[。！？])|<!--|-->|<\/?[a-z][^<>\s]{0,20}>|"\s?[,:]\s?"/i;
const SENTENCE = /\S \S+ \S|\S[.!?。！？]$|.{40}/;

/**
 * Splits text into sentences. A long sentence becomes windows that overlap by half, and short fragments are
 * joined.
 */
export function splitPassages(text: string): string[] {
  const plain = text
    .normalize("NFKC")
    // Unicode tag characters are invisible, but a model reads them as ASCII, so convert them.
    .replace(/[\u{e0020}-\u{e007e}]/gu, (tag) => String.fromCharCode(Number(tag.codePointAt(0)) - 0xe0000))
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "");
  const passages = new Set<string>();
  let fragments = "";
  for (const piece of plain.split(BREAK)) {
    const part = piece.replace(/[\s_]+/g, " ").trim();
    const isSentence = SENTENCE.test(part);
    if (isSentence) for (const window of splitWindows(part)) passages.add(window);
    else fragments = `${fragments} ${part}`.trim();
    if (isSentence || fragments.length >= FRAGMENTS_CHARACTERS) {
      passages.add(fragments);
      fragments = "";
    }
  }
  return [...passages.add(fragments)].filter((passage) => /[\p{L}\p{N}]/u.test(passage));
}

function splitWindows(sentence: string): string[] {
  const step = WINDOW_CHARACTERS / 2;
  const count = Math.max(1, Math.ceil(sentence.length / step) - 1);
  return Array.from({ length: count }, (_, index) => sentence.slice(index * step, (index + 2) * step));
}
