// Works out which of a draft's changes the user's arguments ask for.
import { isWithin } from "../../base/paths.js";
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
}

/** Throws if a path matches no change. `ignored` asks for the files that git ignores too. */
export function selectChanges(
  review: DraftReview,
  { selection, ignored }: { selection: PathSelection; ignored?: boolean | undefined },
): SelectedChanges {
  const workspace = toRaw(review.draft.state.workspace);
  const all = [
    ...review.changes,
    ...review.repositories.flatMap(({ changes }) => changes),
    { path: workspace },
  ];
  selection.filter(all, `draft ${review.draft.name}`);
  const isWhole = selection.includes(workspace);
  // Naming an ignored file or folder asks for it. Naming a folder that merely has some does not.
  const namedFolders = selection.paths.filter((named) => review.isIgnored(named, true));
  const named = new Set(selection.paths);
  const wantsIgnored = (path: RawPath): boolean =>
    !!ignored || named.has(path) || namedFolders.some((folder) => isWithin(path, folder));
  const covered = review.repositories.filter(
    ({ gitFolder, checkouts }) =>
      (isWhole || checkouts.some(({ workTree }) => selection.includes(workTree))) &&
      (!review.isIgnored(gitFolder, true) || wantsIgnored(gitFolder)),
  );

  // A selected file may need a folder above it in the place of a file.
  const above = new Set(selection.above(review.changes).filter(({ after }) => after?.kind === "folder"));
  const changes: ReviewedChange[] = [];
  const withheld: WithheldChange[] = [];
  for (const change of review.changes) {
    const { path, protection, isIgnored, before, after } = change;
    if (
      !(
        isWhole ||
        selection.includes(path) ||
        above.has(change) ||
        covered.some(({ gitFolder }) => isWithin(path, gitFolder))
      )
    )
      continue;
    const isAskedFor = !isIgnored || wantsIgnored(path) || above.has(change);
    if (protection ? isNamed(selection, path, protection) : isAskedFor) changes.push(change);
    else if ([before, after].some((entry) => entry && entry.kind !== "folder"))
      withheld.push({ ...change, isAskedFor });
  }
  return {
    isWhole,
    repositories: covered.filter((repository) => repository.changes.length > 0),
    changes,
    withheld,
  };
}

export function isNamed(selection: PathSelection, path: RawPath, { unit }: Protection): boolean {
  return selection.paths.some((named) => isWithin(path, named) && isWithin(named, unit));
}
