import type { ErrorCode } from "./error-codes.js";

/** The codes of Node's, SQLite's and PostgreSQL's errors, such as `ENOENT` and `23505`. */
type SystemCode = `E${string}` | `SQLITE_${string}` | `${number}${string}` | "MODULE_NOT_FOUND";

/** A failure that Lorica expects: `code` is for programs, `message` and `hint` are for people. */
export class LoricaError extends Error {
  override readonly name = "LoricaError";

  /** Keep secrets out of `message` and `hint`. The hint is the next step to take. */
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly hint?: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/**
 * The `code` of any error. The type lists the codes that Lorica tests for, so a misspelled one does not
 * compile.
 */
export function errorCode(error: unknown): ErrorCode | SystemCode | undefined {
  return error instanceof Error && "code" in error
    ? (String(error.code) as ErrorCode | SystemCode)
    : undefined;
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The message and the hint joined into one string, for places that can carry only one. */
export function messageWithHint(error: unknown): string {
  return [errorMessage(error), error instanceof LoricaError && error.hint].filter(Boolean).join("; ");
}
