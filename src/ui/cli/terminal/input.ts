// Input from the user at a terminal: confirmations, passphrases and Ctrl-C.
import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { LoricaError } from "../../../base/errors.js";

const CHARACTERS_MIN = 8;

/** Asks a yes-or-no question. Returns true without asking if `--yes` was given or stdin is not a terminal. */
export async function askToConfirm(question: string, flags: { readonly yes?: boolean }): Promise<boolean> {
  if (flags.yes || !process.stdin.isTTY) return true;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(?:es)?$/i.test((await terminal.question(`${question} [y/N] `)).trim());
  } finally {
    terminal.close();
  }
}

/**
 * Reads a passphrase from the environment variable, or else prompts for it without echo. There is no flag for
 * it, because other processes can read a command line.
 */
export async function readPassphrase(variable: string, prompt: string): Promise<string> {
  return process.env[variable] || promptHidden(variable, prompt);
}

export async function readNewPassphrase(variable: string, prompt: string): Promise<string> {
  const passphrase = await readPassphrase(variable, prompt);
  if (passphrase.length < CHARACTERS_MIN)
    throw new LoricaError("USAGE", `a passphrase needs at least ${CHARACTERS_MIN} characters`);
  if (passphrase === (await readPassphrase(variable, "Again"))) return passphrase;
  throw new LoricaError("USAGE", "the two passphrases differ", "nothing was changed");
}

async function promptHidden(variable: string, prompt: string): Promise<string> {
  if (!process.stdin.isTTY)
    throw new LoricaError(
      "USAGE",
      "this needs a passphrase",
      `give it in ${variable}, or run this in a terminal`,
    );
  const discard = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output: discard, terminal: true });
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
