// An agent may commit a change to a file, and then put the file back as it was. Such a file is not among the draft's
// changes, but a branch of the draft must still end with it as the draft has it.
import { dirname } from "node:path";
import { isWithin } from "../../../base/paths.js";
import { readSnapshotEntry, type SnapshotEntry, withOpenFolder } from "../../snapshot/entries.js";
import { toRaw } from "../../workspace/raw-paths.js";
import type { Checkout } from "../draft.js";
import type { ReviewedChange } from "../model.js";
import { unlessFolder } from "../project-files.js";
import type { DraftReview } from "../review.js";
import { isAboutFile } from "../selection.js";
import type { DraftRepository } from "./repository.js";
import { Trees } from "./trees.js";

/** Returns each such file as a change from the draft's last commit. Of `before`, only the kind is known. */
export function listRevertedFiles(
  review: DraftReview,
  repository: DraftRepository,
  checkout: Checkout,
): ReviewedChange[] {
  const { draft } = review;
  const changed = new Set(review.changes.filter(isAboutFile).map(({ path }) => path));
  const [started, ended] = [repository.base, repository.theirs].map((version) => version.head(checkout).id);
  return [...new Trees(repository.work).compare(started, ended)].flatMap(([name, committed]) => {
    const path = `${checkout.workTree}/${name}`;
    const isInDraft = draft.state.roots.some((root) => isWithin(path, toRaw(root)));
    const isSubmodule = committed?.startsWith("160000");
    if (!isInDraft || isSubmodule || changed.has(path) || review.isIgnored(path, false)) return [];
    const source = draft.copyOf(path);
    const after = unlessFolder(withOpenFolder(dirname(source), () => readSnapshotEntry(source)));
    const before = committed ? entryOfKind(committed.startsWith("120000") ? "link" : "file") : undefined;
    return { path, source, before, after, isIgnored: false, protection: undefined, gitFolder: undefined };
  });
}

function entryOfKind(kind: SnapshotEntry["kind"]): SnapshotEntry {
  return { kind, mode: 0, owner: [0, 0], size: 0, inode: 0, changedMs: 0 };
}
