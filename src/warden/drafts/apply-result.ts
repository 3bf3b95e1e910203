// What an apply did, or would do, as the CLI and the console show it.
import type { RefUpdate } from "../../sandbox/draft/git/landing.js";
import type { ApplyPlan } from "../../sandbox/draft/plan.js";
import type { DraftReview } from "../../sandbox/draft/review.js";
import type { EntryChange, SnapshotEntry } from "../../sandbox/snapshot/entries.js";
import { enclosingGitFolder } from "../../sandbox/snapshot/git-state.js";
import type { WriteResult } from "../../sandbox/snapshot/restore.js";
import { toText } from "../../sandbox/workspace/raw-paths.js";

interface PathWithReason {
  readonly path: string;
  readonly reason: string;
}

/** `lorica apply --json` prints these fields. Paths are absolute. */
export interface ApplyResult {
  readonly draft: string;
  readonly workspace: string;
  readonly added: readonly string[];
  readonly modified: readonly string[];
  readonly removed: readonly string[];
  /** Those of the written files that combine the draft's changes with the user's. */
  readonly merged: readonly string[];
  readonly refs: readonly RefUpdate[];
  /** Nothing is written at these paths. */
  readonly conflicts: readonly PathWithReason[];
  /** True if nothing at all was written, because the conflicts are in the draft's commits. */
  readonly blocked: boolean;
  /** The files that land only if they are named. */
  readonly protected: readonly PathWithReason[];
  readonly ignored: readonly string[];
  /** The writes that failed. */
  readonly left: readonly PathWithReason[];
  readonly notes: readonly string[];
}

/** Without `result`, it describes what the plan would do. */
export function describeApply(
  { draft, notes, changes }: DraftReview,
  plan: ApplyPlan,
  result?: WriteResult,
): ApplyResult {
  const failed = new Set(result?.left.map(({ path }) => path));
  const named = new Set(changes.flatMap(({ path, protection }) => (protection ? path : [])));
  const isFile = (entry: SnapshotEntry | undefined): boolean => !!entry && entry.kind !== "folder";
  const isOfGit = (path: string): boolean =>
    !!enclosingGitFolder(path) ||
    draft.state.repositories.some(({ gitFolder }) => path.startsWith(`${gitFolder}/`));
  const files = plan.writes.filter(({ path }) => !failed.has(path) && (named.has(path) || !isOfGit(path)));
  const list = (matches: (change: EntryChange) => boolean): string[] =>
    files.filter(matches).map(({ path }) => toText(path));
  const withText = ({ path, reason }: PathWithReason): PathWithReason => ({ path: toText(path), reason });
  return {
    draft: draft.id,
    workspace: draft.state.workspace,
    added: list(({ before, after }) => !isFile(before) && isFile(after)),
    modified: list(({ before, after }) => isFile(before) && isFile(after)),
    removed: list(({ before, after }) => isFile(before) && !isFile(after)),
    merged: list(({ path }) => plan.combined.has(path)),
    refs: [...failed].some(isOfGit) ? [] : plan.refs,
    conflicts: plan.conflicts.map(withText),
    blocked: plan.isBlocked,
    protected: plan.withheld.flatMap(({ path, protection, isAskedFor }) =>
      protection && isAskedFor ? withText({ path, reason: protection.reason }) : [],
    ),
    ignored: plan.withheld.flatMap(({ path, isAskedFor }) => (isAskedFor ? [] : toText(path))),
    left: result?.left.map(withText) ?? [],
    notes: [...notes, ...plan.notes],
  };
}
