import { errorMessage, LoricaError } from "../errors.js";
import { printable, printableJson } from "../words.js";

export const EXIT = { fine: 0, checkFailed: 1, usage: 2, refused: 125 } as const;

/** Writes results. Each argument is one line, whatever it holds. */
export function print(...lines: string[]): void {
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

export function printJson(value: unknown): void {
  process.stdout.write(`${printableJson(JSON.stringify(value, null, 2))}\n`);
}

/** Writes whatever is not a result. Each argument is one line, whatever it holds. */
export function tell(...lines: string[]): void {
  process.stderr.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

export function printError(error: unknown): void {
  const hint = error instanceof LoricaError && error.hint ? error.hint.split("\n") : [];
  tell(`lorica: ${errorMessage(error)}`, ...hint.map((line) => `  ${line}`));
}
