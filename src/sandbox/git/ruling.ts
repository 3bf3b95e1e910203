// Types shared by everything that decides on a guarded file change: the git guard, its parts, and the masks.
import type { Grant } from "../boundary/path-grants.js";
import type { Decision, FileChange } from "../launcher/observation.js";

/** Why a change is refused, and what would allow it. */
export type Refusal = Partial<Grant> & { readonly refused: string };

/** What the warden decides about a guarded change. */
export interface Ruling {
  readonly decision: Decision;
  /** How to record the change: as refused, as made, or not at all. By default, the mounts determine that. */
  readonly record?: Refusal | "made" | "nothing";
}

export function pathsOf(change: FileChange): string[] {
  return change.kind === "move" ? [change.path, change.to] : [change.path];
}
