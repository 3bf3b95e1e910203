// Writes to stdout and stderr. Control characters are escaped, because much of the text comes from the agent.

import { printable, printableJson } from "../../../base/display.js";
import { errorMessage, LoricaError } from "../../../base/errors.js";
import { stringifyExact } from "../../../base/exact-json.js";

/** Exit codes. `refused` is for a run that Lorica refused to start, or ended. */
export const EXIT = { fine: 0, checkFailed: 1, usage: 2, refused: 125 } as const;

/**
 * Matches a file error that ends in Node's message, so that the error code and the repeated path can be
 * dropped.
 */
const FILE_FAILURE = /^(cannot (?:read|write) .+?): (E[A-Z]+): ([^,]+), \w+(?: '.*')?$/;
const FILE_HINTS: Record<string, string> = {
  ENOENT: "check the path; each folder in it must exist",
  ENOTDIR: "check the path; each folder in it must exist",
  EISDIR: "that is a folder; name a file",
  EACCES: "choose a path that this user can access, or change its permissions",
  EROFS: "choose a path that is writable",
  ENOSPC: "free some space, or choose a path on another disk",
};

let hasProgress = false;

/** Draws the progress line on stderr. An empty string erases it, which other output does before it writes. */
export function drawProgress(text: string): void {
  if (hasProgress || text) process.stderr.write(`\r\u001b[K${text}`);
  hasProgress = text !== "";
}

/** Writes results to stdout. Each argument becomes exactly one line, even if it contains a line break. */
export function print(...lines: string[]): void {
  if (hasProgress && process.stdout.isTTY) drawProgress("");
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

export function printJson(value: unknown): void {
  drawProgress("");
  process.stdout.write(`${printableJson(stringifyExact(value, undefined, 2))}\n`);
}

/** Writes notes, warnings and errors to stderr. Each argument becomes exactly one line. */
export function printNote(...lines: string[]): void {
  drawProgress("");
  process.stderr.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

/** Prints an error and its hint. `fallbackHint` is used if the error has no hint of its own. */
export function printError(error: unknown, fallbackHint?: string): void {
  const message = errorMessage(error);
  const [, failed, code = "", reason] = FILE_FAILURE.exec(message) ?? [];
  const hint = (error instanceof LoricaError ? error.hint : undefined) ?? FILE_HINTS[code] ?? fallbackHint;
  printNote(
    `lorica: ${failed ? `${failed}: ${reason}` : message}`,
    ...(hint?.split("\n") ?? []).map((line) => `  ${line}`),
  );
}
