// Types shared by everything that decides on a guarded file change: the git guard, its parts, and the masks.
import type { SuggestedGrant } from "../boundary/suggest-grants.js";
import type { ChangeDecision, FileChange } from "../launcher/observation.js";

/** Why a change is refused, and what would allow it. */
export type ChangeRefusal = Partial<SuggestedGrant> & { readonly refused: string };

/** What the warden decides about a guarded change. */
export interface ChangeRuling {
  readonly decision: ChangeDecision;
  /** How to record the change: as refused, as made, or not at all. By default, the mounts determine that. */
  readonly record?: ChangeRefusal | "made" | "nothing";
}

export function affectedPaths(change: FileChange): string[] {
  return change.kind === "move" ? [change.path, change.to] : [change.path];
}
