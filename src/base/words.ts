// Controls, line separators, and the invisible marks that reorder or hide text, but for the three that emoji and scripts need.
const UNPRINTABLE = /(?!\u200c|\u200d|\ufe0f)[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Makes text from an agent or a file safe to show on one line of a terminal. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    if (character === "\n") return "\\n";
    if (character === "\t") return "\\t";
    return unicodeEscape(character);
  });
}

/** The same JSON value with nothing in its strings that a terminal would act on. */
export function printableJson(json: string): string {
  return json.replace(UNPRINTABLE, (character) =>
    character === "\n" ? character : unicodeEscape(character),
  );
}

export function unicodeEscape(character: string): string {
  return character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** "1 file", "1,200 files". */
export function count(amount: number, noun: string): string {
  return `${grouped(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Not toLocaleString: its first call loads locale data, which every run would wait for. */
export function grouped(amount: number): string {
  return String(amount).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** One word for a shell, whatever an agent put into it: people paste what Lorica suggests. */
export function shellWord(word: string): string {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The same for a word that is printed: what a terminal would not show is written as bytes, for bash and zsh. */
export function pastedWord(word: string): string {
  if (printable(word) === word) return shellWord(word);
  const escaped = word.replace(/[^\w ./-]/gu, (character) =>
    Array.from(
      new TextEncoder().encode(character),
      (byte) => `\\x${byte.toString(16).padStart(2, "0")}`,
    ).join(""),
  );
  return `$'${escaped}'`;
}
