import { errorMessage, LoricaError } from "../../base/errors.js";
import { stringifyExact } from "../../base/exact-json.js";
import { printable, printableJson } from "../../base/words.js";

export const EXIT = { fine: 0, checkFailed: 1, usage: 2, refused: 125 } as const;

/** Node's message repeats the path, between a code and the name of a system call. */
const FILE_FAILURE = /^(cannot (?:read|write) .+?): (E[A-Z]+): ([^,]+), \w+(?: '.*')?$/;
const FILE_STEPS: Record<string, string> = {
  ENOENT: "check the path; each folder in it must exist",
  ENOTDIR: "check the path; each folder in it must exist",
  EISDIR: "that is a folder; name a file",
  EACCES: "name a place that this user may use, or change its permissions",
  EROFS: "name a place that can be written",
  ENOSPC: "free some space, or name a place on another disk",
};

let hasProgress = false;

/** Draws the line of progress on a terminal, or with "" takes it away, as any other output does first. */
export function drawProgress(text: string): void {
  if (hasProgress || text) process.stderr.write(`\r\u001b[K${text}`);
  hasProgress = text !== "";
}

/** Writes results. Each argument is one line, whatever it holds. */
export function print(...lines: string[]): void {
  if (hasProgress && process.stdout.isTTY) drawProgress("");
  process.stdout.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

export function printJson(value: unknown): void {
  drawProgress("");
  process.stdout.write(`${printableJson(stringifyExact(value, undefined, 2))}\n`);
}

/** Writes whatever is not a result. Each argument is one line, whatever it holds. */
export function tell(...lines: string[]): void {
  drawProgress("");
  process.stderr.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

/** `otherwise` is the next step for an error that names none. */
export function printError(error: unknown, otherwise?: string): void {
  const message = errorMessage(error);
  const [, failed, code = "", reason] = FILE_FAILURE.exec(message) ?? [];
  const hint = (error instanceof LoricaError ? error.hint : undefined) ?? FILE_STEPS[code] ?? otherwise;
  tell(
    `lorica: ${failed ? `${failed}: ${reason}` : message}`,
    ...(hint?.split("\n") ?? []).map((line) => `  ${line}`),
  );
}
