// Merges a draft's files three ways with what the user has done since. It writes nothing. Wherever the two sides
// may affect each other, git does the merge, so that the result is the one that git would give.
import { dirname } from "node:path";
import { ancestors, isWithin } from "../../base/paths.js";
import { findFileSecrets } from "../masks/masker.js";
import { secretFormatOf } from "../masks/secret-files.js";
import { isSameEntry, type SnapshotEntry } from "../snapshot/entries.js";
import type { SnapshotObjects } from "../snapshot/objects.js";
import { FILE_BYTES_MAX, type RawPath, toRaw } from "../workspace/raw-paths.js";
import { readLanded } from "./changes.js";
import { GIT_MESSAGE } from "./git/folder-rules.js";
import { ScratchRepository } from "./git/scratch.js";
import { canMerge } from "./git/trees.js";
import type { ReviewedChange } from "./model.js";
import { isUnreadable, type ProjectFiles, unlessFolder } from "./project-files.js";
import type { DraftReview } from "./review.js";
import { type MergedFiles, TreeMerge, type Versions } from "./tree-merge.js";

export interface MergeResult extends MergedFiles {
  /** The paths that the user has changed, as far as the merge had to look. */
  readonly changedByUser: Set<RawPath>;
}

/** `changes` are those to files and links. Their content must be stored. */
export function mergeFiles(
  review: DraftReview,
  project: ProjectFiles,
  changes: readonly ReviewedChange[],
): MergeResult {
  const result: MergeResult = {
    ...{ targets: new Map(), conflicts: new Map(), combined: new Set() },
    ...{ moves: [], changedByUser: new Set() },
  };
  const forGit = new Map<RawPath, Versions>();
  for (const change of changes) {
    const [base, ours, theirs] = [change.before, project.read(change), change.after].map(unlessFolder);
    const versions = { base, ours, theirs };
    mergeWholeFile(change, versions, result);
    if (isForGit(change, versions, review.draft.snapshots.objects)) forGit.set(change.path, versions);
  }
  if (!review.git || forGit.size === 0) return result;

  // The user's other changes matter too, because either side may have moved a file that the other changed.
  for (const [path, versions] of listUsersChanges(review, project, changes)) forGit.set(path, versions);
  for (const [path, { base, ours }] of forGit) if (!isSameEntry(base, ours)) result.changedByUser.add(path);
  if (result.changedByUser.size > 0 || project.findObstacles(result.targets).size > 0)
    mergeWithGit(review, review.git, forGit, result);
  return result;
}

/** Decides a path without looking into its file or at other paths. */
function mergeWholeFile(
  change: ReviewedChange,
  versions: Versions,
  { targets, conflicts }: MergedFiles,
): void {
  const { path } = change;
  if (isUncontested(change, versions)) targets.set(path, versions.theirs);
  else if (!isGitMessage(change)) conflicts.set(path, "you and the draft both changed it");
}

function isUncontested({ layer }: ReviewedChange, { base, ours, theirs }: Versions): boolean {
  return isSameEntry(ours, theirs) || (isSameEntry(base, ours) && layer !== "stale");
}

/** True for a file such as `COMMIT_EDITMSG`. If both sides have written one, the user's stays. */
function isGitMessage({ path, gitFolder }: ReviewedChange): boolean {
  return !!gitFolder && GIT_MESSAGE.test(path.slice(gitFolder.length + 1));
}

function holdsSecret(path: RawPath, { base, ours }: Versions, objects: SnapshotObjects): boolean {
  const format = secretFormatOf(path);
  return [base, ours].some(
    (entry) =>
      format &&
      entry?.hash &&
      (entry.size > FILE_BYTES_MAX ||
        findFileSecrets(objects.read(entry.hash).toString("latin1"), format).length > 0),
  );
}

/** A layer keeps no base to merge with. Files that git does not track need it only if both sides changed them. */
function isForGit(change: ReviewedChange, versions: Versions, objects: SnapshotObjects): boolean {
  if (change.layer || isGitMessage(change) || Object.values(versions).some(isUnreadable)) return false;
  // Git could take this for a rename, and move the user's secrets into a file that no run masks.
  if (!versions.theirs && holdsSecret(change.path, versions, objects)) return false;
  return !(change.gitFolder || change.isIgnored) || !isUncontested(change, versions);
}

/** Returns the versions of the files that the user has changed, apart from those of the draft's `changes`. */
function listUsersChanges(
  review: DraftReview,
  project: ProjectFiles,
  changes: readonly ReviewedChange[],
): Map<RawPath, Versions> {
  const { draft } = review;
  const gitFolders = new Set(draft.state.repositories.map(({ gitFolder }) => gitFolder));
  const isGitFolder = (folder: RawPath): boolean => gitFolders.has(folder) || folder.endsWith("/.git");
  const skipFolder = (folder: RawPath): boolean => isGitFolder(folder) || review.isIgnored(folder, true);
  const bases = new Map<RawPath, SnapshotEntry | undefined>();
  for (const { path, before } of draft.snapshots.store.compare(draft.state.base, { bytesMax: 0, skipFolder }))
    bases.set(path, before);
  for (const { path, after } of readLanded(draft).values()) bases.set(path, after);
  for (const { path } of changes) bases.delete(path);

  const users = new Map<RawPath, Versions>();
  for (const [path, before] of bases) {
    if (review.isIgnored(path, false) || ancestors(path).some(isGitFolder)) continue;
    const [base, ours] = [before, project.read({ path, before })].map(unlessFolder);
    if (!isSameEntry(base, ours) && ![base, ours].some(isUnreadable))
      users.set(path, { base, ours, theirs: base });
  }
  return users;
}

/** Replaces the decisions in `result` with git's, for the paths in `versions`. */
function mergeWithGit(
  review: DraftReview,
  git: string,
  versions: ReadonlyMap<RawPath, Versions>,
  result: MergedFiles,
): void {
  const { draft, settings } = review;
  const scratch = new ScratchRepository(git, `${draft.folder}/scratch-${process.pid}`, undefined, settings);
  try {
    if (!canMerge(scratch)) return;
    const unchanged = listBaseFiles(review).filter((path) => !versions.has(path));
    // Git finds a file's attributes by its path from the top of the work tree.
    const tops = [draft.state.workTree, ...draft.state.roots].map(toRaw);
    const topOf = (path: RawPath): RawPath =>
      tops.find((top) => isWithin(dirname(path), top)) ?? dirname(path);
    for (const top of new Set(Array.from(versions.keys(), topOf))) {
      const below = new Map([...versions].filter(([path]) => topOf(path) === top));
      adopt(new TreeMerge(scratch, draft.snapshots.objects, top, below).run(unchanged), result);
    }
  } finally {
    scratch.remove();
  }
}

function adopt({ targets, conflicts, combined, moves }: MergedFiles, result: MergedFiles): void {
  for (const [path, target] of targets) {
    result.conflicts.delete(path);
    result.targets.set(path, target);
  }
  for (const [path, reason] of conflicts) {
    result.targets.delete(path);
    result.conflicts.set(path, reason);
  }
  for (const path of combined) result.combined.add(path);
  for (const move of moves) result.moves.push(move);
}

/** The files that the merge starts from: those that the draft was made with, and those that have landed. */
function listBaseFiles(review: DraftReview): RawPath[] {
  const { draft } = review;
  const entries = new Map<RawPath, SnapshotEntry | undefined>(
    draft.snapshots.store.entries(draft.state.base),
  );
  for (const { path, after } of readLanded(draft).values()) entries.set(path, after);
  return [...entries].flatMap(([path, entry]) =>
    unlessFolder(entry) && !review.isIgnored(path, false) ? path : [],
  );
}
