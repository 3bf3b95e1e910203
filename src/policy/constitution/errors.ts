// Errors for an invalid constitution. They are apart from model.ts, whose types depend on the parsers that throw these.
import { LoricaError } from "../../base/errors.js";

export function invalidPolicy(message: string, hint?: string): LoricaError {
  return new LoricaError("POLICY_INVALID", message, hint);
}

/** Runs `check`. If it throws a `LoricaError`, the message is prefixed with `where`: a file and line, or a flag. */
export function withLocation<T>(where: string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    if (!(error instanceof LoricaError)) throw error;
    throw new LoricaError(error.code, `${where}: ${error.message}`, error.hint, { cause: error });
  }
}
