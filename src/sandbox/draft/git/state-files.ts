// The files that say where a repository stands: its refs, their logs, and each checkout's HEAD and index. They
// only make sense together, so they never land one by one.
import type { RawPath } from "../../workspace/raw-paths.js";
import type { BorrowedRepository } from "../draft.js";

const SHARED = /^(?:packed-refs|shallow|(?:refs|logs\/refs|reftable)(?:\/.*)?)$/s;
const OF_CHECKOUT = /^(?:HEAD|index|sharedindex\.\w+|logs|logs\/HEAD|reftable(?:\/.*)?)$/s;

/** Returns the name of `path` within the git folder, if it is one of the repository's state files or folders. */
export function stateFileOf(
  { gitFolder, checkouts }: BorrowedRepository,
  path: RawPath,
): RawPath | undefined {
  if (!path.startsWith(`${gitFolder}/`)) return undefined;
  const name = path.slice(gitFolder.length + 1);
  const prefixes = ["", ...checkouts.map(({ prefix }) => prefix)];
  const isState =
    SHARED.test(name) ||
    prefixes.some((prefix) => name.startsWith(prefix) && OF_CHECKOUT.test(name.slice(prefix.length)));
  return isState ? name : undefined;
}
