// Turns the merge of a draft's files into writes. It decides what `--force` takes, what a selection of paths brings
// with it, and what must wait because of a conflict elsewhere.
import { ancestors } from "../../base/paths.js";
import type { EntryChange } from "../snapshot/entries.js";
import { type RawPath, toRaw } from "../workspace/raw-paths.js";
import { followMoves } from "./git/contested.js";
import { MOVE_CONFLICT } from "./git/trees.js";
import { type MergeResult, mergeFiles } from "./merge.js";
import type { ReviewedChange } from "./model.js";
import { isUnreadable, type ProjectFiles, unlessFolder } from "./project-files.js";
import type { DraftReview } from "./review.js";
import { isAboutFile } from "./selection.js";

export interface FileRequest {
  /** The changes to land. Their content must be stored, as must that of `unselected`. */
  readonly selected: readonly ReviewedChange[];
  /** The draft's other ordinary changes. The merge needs them to recognise a moved file. */
  readonly unselected: readonly ReviewedChange[];
  /** The draft's files that do not land whatever the merge says. No folder is made for them. */
  readonly leftBehind: readonly RawPath[];
  readonly force: boolean;
  isSelected(path: RawPath): boolean;
  isWithheld(path: RawPath, isLink: boolean): boolean;
}

export interface FilePlan {
  readonly writes: readonly EntryChange[];
  readonly conflicts: ReadonlyMap<RawPath, string>;
  /** The written files whose content comes from both sides. */
  readonly combined: ReadonlySet<RawPath>;
  /** The unselected changes that the selected ones cannot land without. */
  readonly alsoNeeded: readonly ReviewedChange[];
}

export function planFiles(review: DraftReview, project: ProjectFiles, request: FileRequest): FilePlan {
  const { selected, unselected } = request;
  const drafts = new Map(
    [...selected, ...unselected].filter(isAboutFile).map((change) => [change.path, change]),
  );
  const merged = mergeFiles(review, project, [...drafts.values()]);
  const included = narrowToSelection(merged, project, request);
  refuseWithheld(merged, project, request, drafts);
  holdMoves(merged, included);
  if (request.force) takeDrafts(merged, project, request, drafts);
  // A file that stays may be in the way of another, so this repeats until nothing is.
  for (
    let found = project.findObstacles(merged.targets);
    found.size > 0;
    found = project.findObstacles(merged.targets)
  ) {
    for (const [path, reason] of found) refuse(merged, path, reason);
    holdMoves(merged, included);
  }

  const { targets, conflicts, combined } = merged;
  const withWaitingFiles = new Set([...request.leftBehind, ...conflicts.keys()].flatMap(ancestors));
  const wanted = selected.filter(
    ({ path, before, after }) =>
      before?.kind === "folder" || (after?.kind === "folder" && !withWaitingFiles.has(path)),
  );
  const { workspace, roots } = review.draft.state;
  const lasting = new Set([workspace, ...roots].map(toRaw).flatMap((top) => [top, ...ancestors(top)]));
  const shared = new Set([...merged.changedByUser].flatMap(ancestors).filter((path) => !lasting.has(path)));
  const writes = project.planWrites(targets, { wanted, all: review.changes, shared });
  return { writes, conflicts, combined, alsoNeeded: unselected.filter(({ path }) => included.has(path)) };
}

function refuse({ targets, conflicts, combined }: MergeResult, path: RawPath, reason: string): void {
  targets.delete(path);
  combined.delete(path);
  conflicts.set(path, reason);
}

/**
 * Drops all but the selected paths and those that they need, and returns the paths that remain. A file that one
 * side moved and the other changed needs both of its names, and a new file needs the removals that make room for it.
 */
function narrowToSelection(merged: MergeResult, project: ProjectFiles, request: FileRequest): Set<RawPath> {
  const { targets, conflicts, moves, changedByUser } = merged;
  const all = [...targets.keys(), ...conflicts.keys()];
  const included = new Set([...request.selected.map(({ path }) => path), ...all.filter(request.isSelected)]);
  const contested = followMoves(changedByUser, moves);
  const contestedMoves = moves.filter(([from]) => contested.has(from));
  const removals = all.filter(
    (path) => targets.has(path) && !targets.get(path) && project.differs(path, undefined),
  );
  for (let size = 0; size !== included.size; ) {
    size = included.size;
    for (const path of followMoves(included, contestedMoves)) included.add(path);
    const files = new Set([...included].filter((path) => targets.get(path)));
    const folders = new Set([...files].flatMap(ancestors));
    for (const path of removals)
      if (folders.has(path) || ancestors(path).some((step) => files.has(step))) included.add(path);
  }
  for (const path of all.filter((each) => !included.has(each))) {
    targets.delete(path);
    conflicts.delete(path);
  }
  return included;
}

/** No change reaches a protected file unnamed, even if the user has moved the changed file there. */
function refuseWithheld(
  merged: MergeResult,
  project: ProjectFiles,
  { isWithheld }: FileRequest,
  drafts: ReadonlyMap<RawPath, ReviewedChange>,
): void {
  for (const [path, target] of merged.targets) {
    if (!drafts.has(path) && project.differs(path, target) && isWithheld(path, target?.kind === "link"))
      refuse(merged, path, "a move would bring the draft's change into this protected file");
  }
}

/** Leaves both names of a moved file alone if either has a conflict. */
function holdMoves(merged: MergeResult, included: ReadonlySet<RawPath>): void {
  for (const path of followMoves(merged.conflicts.keys(), merged.moves))
    if (included.has(path) && !merged.conflicts.has(path)) refuse(merged, path, MOVE_CONFLICT);
}

/**
 * Resolves each conflict with the draft's version. A path that the draft did not change stays as the user has it,
 * unless it is a file where the draft needs a folder.
 */
function takeDrafts(
  { targets, conflicts }: MergeResult,
  project: ProjectFiles,
  { isWithheld }: FileRequest,
  drafts: ReadonlyMap<RawPath, ReviewedChange>,
): void {
  for (const path of conflicts.keys()) {
    if (drafts.has(path)) targets.set(path, unlessFolder(drafts.get(path)?.after));
  }
  conflicts.clear();
  for (const [path, target] of [...targets]) {
    const obstacle = target && project.findFileAbove(path, targets);
    const entry = obstacle ? project.read({ path: obstacle }) : undefined;
    if (obstacle && !isUnreadable(entry) && !isWithheld(obstacle, entry?.kind === "link"))
      targets.set(obstacle, undefined);
  }
}
