// Tells what a run did to its draft from what it did to the real files, for every view of a run.
import type { Fields } from "../events.js";

/** A run's draft, from its opening record. It is undefined if the run had none. */
export type RunDraft = Fields<"run/open">["draft"];

/** True if the run saw the draft's copy at this path, so that a change to it did not reach the project. */
export function isInDraft(path: string, draft: RunDraft): boolean {
  return !!draft?.roots.some((root) => path === root || path.startsWith(`${root}/`));
}

/** Returns a phrase to append to a list of changed paths, or an empty string if none is in the draft. */
export function describeDraftShare(paths: readonly string[], draft: RunDraft): string {
  const drafted = paths.filter((path) => isInDraft(path, draft)).length;
  if (drafted === 0) return "";
  return drafted === paths.length ? " in the draft" : ", some of them in the draft";
}
