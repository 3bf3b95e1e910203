import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { LoricaError } from "../../base/errors.js";

const CHARACTERS_MIN = 8;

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

/** From that variable, or else typed with no echo. Never from a flag, which other processes can see. */
export async function readPassphrase(variable: string, prompt: string): Promise<string> {
  return process.env[variable] || ask(variable, prompt);
}

export async function readNewPassphrase(variable: string, prompt: string): Promise<string> {
  const passphrase = await readPassphrase(variable, prompt);
  if (passphrase.length < CHARACTERS_MIN)
    throw new LoricaError("USAGE", `a passphrase needs at least ${CHARACTERS_MIN} characters`);
  if (passphrase === (await readPassphrase(variable, "Again"))) return passphrase;
  throw new LoricaError("USAGE", "the two passphrases differ", "nothing was changed");
}

async function ask(variable: string, prompt: string): Promise<string> {
  if (!process.stdin.isTTY)
    throw new LoricaError(
      "USAGE",
      "this needs a passphrase",
      `give it in ${variable}, or run this in a terminal`,
    );
  const unseen = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output: unseen, terminal: true });
  process.stderr.write(`${prompt}: `);
  try {
    return await new Promise((resolve, reject) => {
      terminal
        .once("line", resolve)
        .once("close", () => reject(new LoricaError("USAGE", "no passphrase was given")));
    });
  } finally {
    terminal.close();
    process.stderr.write("\n");
  }
}

/** Aborts on the first SIGINT or SIGTERM, so that a command can finish cleanly. The same signal again kills it. */
export function untilInterrupted(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => controller.abort());
  return controller.signal;
}
