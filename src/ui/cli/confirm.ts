import { createInterface } from "node:readline/promises";

/** Asks a person who has just been shown something. A script, which has no terminal, is taken at its word. */
export async function confirmed(question: string, flags: { readonly yes?: boolean }): Promise<boolean> {
  if (flags.yes || !process.stdin.isTTY) return true;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(?:es)?$/i.test((await terminal.question(`${question} [y/N] `)).trim());
  } finally {
    terminal.close();
  }
}
