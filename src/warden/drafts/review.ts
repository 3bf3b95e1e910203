// Opens a draft for review, for `lorica diff` and the console.
import { existsSync } from "node:fs";
import { LoricaError } from "../../base/errors.js";
import { withDiskFullError } from "../../base/files.js";
import { wasWritable } from "../../policy/constitution/store.js";
import { findTrustedGit } from "../../sandbox/boundary/trusted-programs.js";
import { storeContent } from "../../sandbox/draft/changes.js";
import type { Draft } from "../../sandbox/draft/draft.js";
import { type DraftHistory, describeHistory } from "../../sandbox/draft/git/history.js";
import type { ReviewedChange } from "../../sandbox/draft/model.js";
import { DraftReview } from "../../sandbox/draft/review.js";
import { selectChanges } from "../../sandbox/draft/selection.js";
import { isSameEntry } from "../../sandbox/snapshot/entries.js";
import type { PathSelection } from "../../sandbox/workspace/selection.js";

export interface DraftDiff {
  /** The changes to show. Their content is stored. Git's own data is left out, but not its hooks and settings. */
  readonly changes: readonly ReviewedChange[];
  /** The ignored files that are not among `changes`. */
  readonly ignored: readonly ReviewedChange[];
  readonly histories: readonly DraftHistory[];
  readonly notes: readonly string[];
}

/** Calls `use` with a review. The content of its changes stays in the store until that has ended. */
export async function withReview<Result>(
  home: string,
  draft: Draft,
  use: (review: DraftReview) => Result | Promise<Result>,
): Promise<Result> {
  const gone = draft.state.roots.find((root) => !existsSync(root));
  if (gone)
    throw new LoricaError(
      "WORKSPACE_REFUSED",
      `draft ${draft.name} is of ${gone}, which is gone`,
      "if you have moved or renamed that folder, put it back first",
    );
  const release = draft.snapshots.store.claim();
  let review: DraftReview | undefined;
  try {
    const git = findTrustedGit({ isExposed: (path) => wasWritable(home, path) });
    review = withDiskFullError(draft.folder, () => new DraftReview(draft, git));
    return await use(review);
  } finally {
    review?.close();
    release();
  }
}

export function readDraftDiff(
  review: DraftReview,
  options: { selection: PathSelection; ignored?: boolean | undefined },
): DraftDiff {
  const { changes, withheld, repositories } = selectChanges(review, options);
  const shown = new Set(
    [...changes, ...withheld.filter(({ isAskedFor }) => isAskedFor)].map(({ path }) => path),
  );
  const paths = new Map(review.changes.map((change) => [change.path, change]));
  return withDiskFullError(review.draft.folder, () => ({
    changes: review.changes
      .filter(
        (change) =>
          shown.has(change.path) &&
          (!change.gitFolder || change.protection || change.gitFolder === change.path),
      )
      .map((change) => storeContent(change, review.draft.snapshots.objects))
      .filter(({ before, after }) => !isSameEntry(before, after)),
    ignored: withheld.filter(({ isAskedFor }) => !isAskedFor),
    histories: repositories.map((repository) => describeHistory(repository, paths)),
    notes: review.notes,
  }));
}
