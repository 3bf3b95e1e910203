// A scope keeps one person's or one chat's memories apart from the rest of a vault. It is the start of a session's name,
// `scope:NAME/SESSION`, so it survives export, backup and import. The empty scope holds every memory that has no other.
import { invalid, LABEL_CHARACTERS_MAX } from "./capture.js";

const MARK = "scope:";

export function isInScope(session: string | undefined, scope: string): boolean {
  return scope === "" ? !session?.startsWith(MARK) : session?.startsWith(`${MARK}${scope}/`) === true;
}

/** The stored name of a session, as a caller within `scope` names it. No name leads out of the scope. */
export function sessionInScope(session: string | undefined, scope: string | undefined): string | undefined {
  if (scope === undefined || isInScope(session, scope)) return session;
  if (scope === "") throw invalid(`a session's name cannot start with ${MARK}`);
  return `${MARK}${scope}/${session ?? ""}`.slice(0, LABEL_CHARACTERS_MAX);
}
