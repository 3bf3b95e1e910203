// Works out which of a draft's changes the user's arguments ask for.
import { ancestors, isWithin } from "../../base/paths.js";
import type { EntryChange } from "../snapshot/entries.js";
import { type RawPath, toRaw } from "../workspace/raw-paths.js";
import type { PathSelection } from "../workspace/selection.js";
import type { DraftRepository } from "./git/repository.js";
import type { Protection, ReviewedChange } from "./model.js";
import type { DraftReview } from "./review.js";

export interface WithheldChange extends ReviewedChange {
  /** False if git ignores it and ignored files were not asked for. Otherwise it only lacks being named. */
  readonly isAskedFor: boolean;
}

export interface SelectedChanges {
  /** True if the whole workspace is selected. That includes its repository, wherever that is. */
  readonly isWhole: boolean;
  /** The repositories whose commits, branches and index are selected and have changed. */
  readonly repositories: readonly DraftRepository[];
  readonly changes: readonly ReviewedChange[];
  /** The selected files that stay behind. */
  readonly withheld: readonly WithheldChange[];
  /** The changes outside the selection that would land by default. Those in git folders are left out. */
  readonly unselected: readonly ReviewedChange[];
  /** True if the user has named the protected unit, or a path in it that leads to `path`. */
  isNamed(path: RawPath, protection: Protection): boolean;
}

interface SelectionOptions {
  readonly selection: PathSelection;
  /** Asks for the files that git ignores too. */
  readonly ignored?: boolean | undefined;
}

/** Throws if a path matches no change. */
export function selectChanges(review: DraftReview, options: SelectionOptions): SelectedChanges {
  const { selection } = options;
  const workspace = toRaw(review.draft.state.workspace);
  const inRepositories = review.repositories.flatMap(({ changes }) => changes);
  // A protected file may be named for the sake of a commit alone.
  const nameable = [workspace, ...selection.paths.filter((path) => review.protectedPaths.of(path, false))];
  selection.filter(
    [...review.changes, ...inRepositories, ...nameable.map((path) => ({ path }))],
    `draft ${review.draft.name}`,
  );
  const isWhole = selection.includesAll(workspace);
  const named = selection.namedIn(toRaw(review.draft.state.workTree));
  const isNamed = (path: RawPath, { unit }: Protection): boolean =>
    named.some((each) => isWithin(path, each) && isWithin(each, unit));
  const wantsIgnored = createIgnoredTest(review, options);
  const covered = review.repositories.filter(
    ({ gitFolder, checkouts }) =>
      (isWhole || checkouts.some(({ workTree }) => selection.includesAll(workTree))) &&
      (!review.isIgnored(gitFolder, true) || wantsIgnored(gitFolder)),
  );
  // A selected file may need a folder above it in the place of a file.
  const above = new Set(selection.above(review.changes).filter(({ after }) => after?.kind === "folder"));
  const isSelected = (path: RawPath): boolean =>
    isWhole || selection.includes(path) || covered.some(({ gitFolder }) => isWithin(path, gitFolder));

  const changes: ReviewedChange[] = [];
  const withheld: WithheldChange[] = [];
  const unselected: ReviewedChange[] = [];
  for (const change of review.changes) {
    const { path, protection, isIgnored, gitFolder } = change;
    const isAskedFor = !isIgnored || wantsIgnored(path) || above.has(change);
    if (!isSelected(path) && !above.has(change)) {
      if (!protection && !isIgnored && !gitFolder) unselected.push(change);
    } else if (protection ? isNamed(path, protection) : isAskedFor) changes.push(change);
    else if (isAboutFile(change)) withheld.push({ ...change, isAskedFor });
  }
  const repositories = covered.filter((repository) => repository.changes.length > 0);
  return { isWhole, repositories, changes, withheld, unselected, isNamed };
}

/** Naming an ignored file or folder asks for it. Naming a folder that merely has some does not. */
function createIgnoredTest(
  review: DraftReview,
  { selection, ignored }: SelectionOptions,
): (path: RawPath) => boolean {
  const named = new Set(selection.paths);
  const folders = new Set(selection.paths.filter((path) => review.isIgnored(path, true)));
  return (path) =>
    !!ignored ||
    named.has(path) ||
    (folders.size > 0 && ancestors(path).some((folder) => folders.has(folder)));
}

/** True if there is a file or a link on either side of the change, and not only a folder. */
export function isAboutFile({ before, after }: EntryChange): boolean {
  return [before, after].some((entry) => entry && entry.kind !== "folder");
}
