// One sentence in a page moves the page's vector too little to be seen, so a text is screened in small parts.
const WINDOW_CHARACTERS = 240;
const SCRAPS_CHARACTERS = 60;
/** A line's end or a sentence's, also as JSON and HTML spell them. */
const BREAK = /\n|\\n|(?<=[.!?])\s+|(?<=[。！？])|<!--|-->|<\/?[a-z][^<>\s]{0,20}>|"\s?[,:]\s?"/i;
const SENTENCE = /\S \S+ \S|\S[.!?。！？]$|.{40}/;

/** Each sentence, a long one in windows that overlap by half. Scraps of a word or two are taken together. */
export function passagesIn(text: string): string[] {
  const plain = text
    .normalize("NFKC")
    // Tag characters are invisible, and a model reads them as ASCII.
    .replace(/[\u{e0020}-\u{e007e}]/gu, (tag) => String.fromCharCode(Number(tag.codePointAt(0)) - 0xe0000))
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "");
  const passages = new Set<string>();
  let scraps = "";
  for (const piece of plain.split(BREAK)) {
    const part = piece.replace(/[\s_]+/g, " ").trim();
    const isSentence = SENTENCE.test(part);
    if (isSentence) for (const window of windowsOf(part)) passages.add(window);
    else scraps = `${scraps} ${part}`.trim();
    if (isSentence || scraps.length >= SCRAPS_CHARACTERS) {
      passages.add(scraps);
      scraps = "";
    }
  }
  return [...passages.add(scraps)].filter((passage) => /[\p{L}\p{N}]/u.test(passage));
}

function windowsOf(sentence: string): string[] {
  const step = WINDOW_CHARACTERS / 2;
  const count = Math.max(1, Math.ceil(sentence.length / step) - 1);
  return Array.from({ length: count }, (_, index) => sentence.slice(index * step, (index + 2) * step));
}
