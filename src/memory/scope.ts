// A scope separates the memories of one person or chat from the rest of a vault. It is stored as a prefix of
// the session name, `scope:NAME/SESSION`, so it survives export, backup and import. The empty scope contains
// every memory without such a prefix.
import { invalidMemoryError, LABEL_CHARACTERS_MAX } from "./capture.js";

const SCOPE_PREFIX = "scope:";

export function isInScope(session: string | undefined, scope: string): boolean {
  return scope === ""
    ? !session?.startsWith(SCOPE_PREFIX)
    : session?.startsWith(`${SCOPE_PREFIX}${scope}/`) === true;
}

/**
 * Returns the stored name of a session that a caller in `scope` has named. The result is always inside that
 * scope.
 */
export function sessionInScope(session: string | undefined, scope: string | undefined): string | undefined {
  if (scope === undefined || isInScope(session, scope)) return session;
  if (scope === "") throw invalidMemoryError(`a session's name cannot start with ${SCOPE_PREFIX}`);
  return `${SCOPE_PREFIX}${scope}/${session ?? ""}`.slice(0, LABEL_CHARACTERS_MAX);
}
