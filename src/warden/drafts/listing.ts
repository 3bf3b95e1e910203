// A numbered list of a draft's files, for a reviewer who picks from it later, as in the console.

import { createHash } from "node:crypto";
import { LoricaError } from "../../base/errors.js";
import { ancestors } from "../../base/paths.js";
import type { Draft } from "../../sandbox/draft/draft.js";
import type { ReviewedChange } from "../../sandbox/draft/model.js";
import type { DraftReview } from "../../sandbox/draft/review.js";
import { isAboutFile } from "../../sandbox/draft/selection.js";
import { byPath, type EntryChange, type SnapshotEntry } from "../../sandbox/snapshot/entries.js";
import type { RawPath } from "../../sandbox/workspace/raw-paths.js";
import { PathSelection } from "../../sandbox/workspace/selection.js";
import { type DraftDiff, readDraftDiff } from "./review.js";

/** `changed` files land by default, `protected` ones only if picked singly, and `ignored` ones if asked for. */
export type FileGroup = "changed" | "protected" | "ignored";

/** Positions in a listing. A range includes both its ends. Protected files cannot be picked by range. */
export interface PickedFiles {
  readonly changed: readonly (readonly [first: number, last: number])[];
  readonly ignored: readonly (readonly [first: number, last: number])[];
  readonly protected: readonly number[];
}

export interface DraftListing extends Pick<DraftDiff, "histories" | "notes"> {
  /** See `fingerprintReview`. */
  readonly fingerprint: string;
  readonly groups: Readonly<Record<FileGroup, readonly ReviewedChange[]>>;
  /** Git's own data, by its git folder. A new repository is listed as that one folder. */
  readonly gitData: ReadonlyMap<RawPath, readonly ReviewedChange[]>;
}

export function listDraftFiles(review: DraftReview): DraftListing {
  const { changes, ignored, histories, notes } = readDraftDiff(review, { selection: new PathSelection() });
  const parents = new Set(changes.flatMap(({ path }) => ancestors(path)));
  const isImplied = (change: ReviewedChange): boolean =>
    isFolderChange(change) &&
    !(change.before && change.after) &&
    change.gitFolder !== change.path &&
    parents.has(change.path);
  const shown = changes.filter((change) => !isImplied(change));
  const gitData = new Map<RawPath, ReviewedChange[]>();
  for (const change of review.changes) {
    if (!change.gitFolder || change.protection) continue;
    if (!gitData.get(change.gitFolder)?.push(change)) gitData.set(change.gitFolder, [change]);
  }
  return {
    fingerprint: fingerprintReview(review),
    groups: {
      changed: shown.filter(({ protection }) => !protection),
      protected: [...shown, ...ignored].filter(({ protection }) => protection).sort(byPath),
      ignored: ignored.filter(({ protection }) => !protection),
    },
    gitData,
    histories,
    notes,
  };
}

export function isFolderChange({ before, after }: EntryChange): boolean {
  return [before, after].every((entry) => !entry || entry.kind === "folder");
}

/** Changes whenever a run starts on the draft, or a landing is added, finished or removed. It is cheap. */
export function stampDraft({ state }: Draft): string {
  const landing = state.landings.at(-1);
  return `${state.runs.length}-${landing?.atMs ?? 0}-${landing?.isComplete ?? true}`;
}

/**
 * Two reviews with the same fingerprint offer the same content at the same paths, and hold back the same files.
 * A file is identified by its inode and ctime, which no program can set, so ignored files need not be read.
 */
export function fingerprintReview({ draft, changes, repositories }: DraftReview): string {
  const hash = createHash("sha256").update(stampDraft(draft));
  const identify = (entry: SnapshotEntry | undefined): unknown =>
    entry?.kind === "folder"
      ? entry.mode
      : entry && [entry.kind, entry.mode, entry.size, entry.inode, entry.changedMs];
  const add = ({ path, before, after }: EntryChange, ...more: unknown[]): void => {
    hash.update(JSON.stringify([path, identify(before), identify(after), more]));
  };
  for (const change of changes) add(change, change.isIgnored, change.protection?.reason);
  for (const repository of repositories) for (const change of repository.changes) add(change);
  return hash.digest("hex");
}

export function fileAt({ groups }: DraftListing, group: FileGroup, position: number): ReviewedChange {
  const change = groups[group][position];
  if (change) return change;
  throw new LoricaError("NOT_FOUND", `the draft has no ${group} file number ${position}`);
}

export function selectPicked(listing: DraftListing, picked: PickedFiles): PathSelection {
  const held = picked.protected.map((position) => fileAt(listing, "protected", position));
  const paths = new Set(held.map(({ path }) => path));
  for (const group of ["changed", "ignored"] as const)
    for (const [first, last] of picked[group])
      for (let position = first; position <= last; position++)
        paths.add(fileAt(listing, group, position).path);
  if (paths.size === 0) throw new LoricaError("USAGE", "no file is ticked");
  for (const folder of [...paths]) for (const { path } of listing.gitData.get(folder) ?? []) paths.add(path);
  return new ExactSelection(
    paths,
    held.filter(isAboutFile).map(({ path }) => path),
  );
}

/**
 * Selects these paths and nothing else. An argument of a command also selects what is below it, and what a link
 * in it leads to. Here that could land a file which the reviewer did not pick.
 */
class ExactSelection extends PathSelection {
  override readonly paths: readonly RawPath[];

  constructor(
    private readonly picked: ReadonlySet<RawPath>,
    private readonly named: RawPath[],
  ) {
    super();
    this.paths = [...picked];
  }

  override includes(path: RawPath): boolean {
    return this.picked.has(path);
  }

  override includesAll(): boolean {
    return false;
  }

  override namedIn(): RawPath[] {
    return this.named;
  }
}
