import { printable } from "./words.js";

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
