// Formats text for people: escapes untrusted text for terminals and shells, and writes counts. The web pages
// import this file, so it must not import Node's modules.

// Control characters, line separators, and invisible marks that reorder or hide text. The three exceptions
// are needed by emoji and some scripts.
const UNPRINTABLE = /(?!\u200c|\u200d|\ufe0f)[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;

/** Makes text from an agent or a file safe to show on one line of a terminal. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    if (character === "\n") return "\\n";
    if (character === "\t") return "\\t";
    return unicodeEscape(character);
  });
}

/** Escapes the characters in JSON text that a terminal would act on. The JSON's value does not change. */
export function printableJson(json: string): string {
  return json.replace(UNPRINTABLE, (character) =>
    character === "\n" ? character : unicodeEscape(character),
  );
}

export function unicodeEscape(character: string): string {
  return character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** An amount with its noun, such as "1 file" or "1,200 files". */
export function count(amount: number, noun: string): string {
  return `${formatThousands(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/**
 * Adds thousands separators. It avoids `toLocaleString`, whose first call loads locale data and slows
 * start-up.
 */
export function formatThousands(amount: number): string {
  return String(amount).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * Quotes text as a single shell word. People paste the commands that Lorica suggests, and an agent may have
 * chosen the text.
 */
export function shellWord(word: string): string {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * Like `shellWord`, for a word that will be printed. Unprintable characters become `$'\x..'` escapes, which
 * bash and zsh understand.
 */
export function printableShellWord(word: string): string {
  if (printable(word) === word) return shellWord(word);
  const escaped = word.replace(/[^\w ./-]/gu, (character) =>
    Array.from(
      new TextEncoder().encode(character),
      (byte) => `\\x${byte.toString(16).padStart(2, "0")}`,
    ).join(""),
  );
  return `$'${escaped}'`;
}

/** An amount of disk space, with two or three digits: `1.4 MiB`. */
export function formatBytes(bytes: number): string {
  const power = Math.min(3, Math.max(1, Math.floor(Math.log2(bytes) / 10)));
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(amount < 10 ? 1 : 0)} ${["KiB", "MiB", "GiB"][power - 1]}`;
}
