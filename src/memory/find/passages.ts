// One sentence in a page moves the page's vector too little to be seen, so a text is screened in small parts.
const WINDOW_CHARACTERS = 240;
const SHORT_CHARACTERS = 40;
/** A line's end or a sentence's, also as JSON and HTML spell them. */
const BREAK = /\n|\\n|(?<=[.!?])\s+|(?<=[。！？])|<!--|-->|<\/?[a-z][^<>\s]{0,20}>|"\s?[,:]\s?"/i;

/** Each sentence, long ones in windows that overlap by half. Short ones are taken together, up to a sentence's length. */
export function passagesIn(text: string): string[] {
  const plain = text.normalize("NFKC").replace(/\p{Default_Ignorable_Code_Point}/gu, "");
  const passages = new Set<string>();
  let scraps = "";
  for (const part of plain.split(BREAK)) {
    const sentence = part.replace(/\s+/g, " ").trim();
    if (sentence.length >= SHORT_CHARACTERS) for (const window of windowsOf(sentence)) passages.add(window);
    else if (sentence) scraps = `${scraps} ${sentence}`.trim();
    if (scraps.length >= SHORT_CHARACTERS || (scraps && sentence.length >= SHORT_CHARACTERS)) {
      passages.add(scraps);
      scraps = "";
    }
  }
  return [...passages.add(scraps)].filter(Boolean);
}

function windowsOf(sentence: string): string[] {
  const step = WINDOW_CHARACTERS / 2;
  const count = Math.max(1, Math.ceil(sentence.length / step) - 1);
  return Array.from({ length: count }, (_, index) => sentence.slice(index * step, (index + 2) * step));
}
