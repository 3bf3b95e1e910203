/** A failure that Lorica expects: `code` is for programs, `message` and `hint` are for people. */
export class LoricaError extends Error {
  override readonly name = "LoricaError";

  /** Keep secrets out of `message` and `hint`. The hint is the next step to take. */
  constructor(
    readonly code: Uppercase<string>,
    message: string,
    readonly hint?: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The `code` of a system error, such as `ENOENT`. */
export function errorCode(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For where an error must travel as one text. */
export function messageWithHint(error: unknown): string {
  return [errorMessage(error), error instanceof LoricaError && error.hint].filter(Boolean).join("; ");
}
