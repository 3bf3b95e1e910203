// Merges a draft's files three ways with what the user has done since. It writes nothing. Wherever the two sides
// may affect each other, git does the merge, so that the result is the one that git would give.
import { dirname } from "node:path";
import { ancestors, isWithin } from "../../base/paths.js";
import { isSameEntry, type SnapshotEntry } from "../snapshot/entries.js";
import { type RawPath, rawToBytes, toRaw } from "../workspace/raw-paths.js";
import { readLanded } from "./changes.js";
import { writeBlobs } from "./git/blobs.js";
import { GIT_MESSAGE } from "./git/folder-rules.js";
import { ScratchRepository } from "./git/scratch.js";
import { canMerge, describeConflict, Trees } from "./git/trees.js";
import type { ReviewedChange } from "./model.js";
import type { ProjectFiles } from "./project-files.js";
import type { DraftReview } from "./review.js";

/** Stands in a tree for the files of a folder that neither side changed. Git then sees that the folder remains. */
const UNCHANGED = ".git~unchanged";

export interface MergedFiles {
  /** What each path should become. Folders are not included. */
  readonly targets: Map<RawPath, SnapshotEntry | undefined>;
  /** The reason for each path that cannot be merged. */
  readonly conflicts: Map<RawPath, string>;
  /** The targets whose content comes from both sides. */
  readonly combined: Set<RawPath>;
}

/** A path's file or link in the base, the project and the draft. */
type Versions = readonly [
  base: SnapshotEntry | undefined,
  ours: SnapshotEntry | undefined,
  theirs: SnapshotEntry | undefined,
];

/** `changes` must have their content stored. */
export function mergeFiles(
  review: DraftReview,
  project: ProjectFiles,
  changes: readonly ReviewedChange[],
): MergedFiles {
  const result: MergedFiles = { targets: new Map(), conflicts: new Map(), combined: new Set() };
  const mergeable = new Map<RawPath, Versions>();
  let hasOverlap = false;
  for (const change of changes) {
    const { path, gitFolder, layer } = change;
    const versions = [change.before, project.read(change), change.after].map(
      unlessFolder,
    ) as unknown as Versions;
    const [base, ours, theirs] = versions;
    if (!base && !theirs) continue;
    const isPlain = isSameEntry(ours, theirs) || (isSameEntry(base, ours) && layer !== "stale");
    if (isPlain) result.targets.set(path, theirs);
    else if (gitFolder && GIT_MESSAGE.test(path.slice(gitFolder.length + 1))) continue;
    else result.conflicts.set(path, "you and the draft both changed it");
    if (layer || (isPlain && (gitFolder || change.isIgnored)) || versions.some(isUnreadable)) continue;
    mergeable.set(path, versions);
    hasOverlap ||= !isPlain;
  }
  if (!review.git || mergeable.size === 0) return result;

  // The user's other changes matter too, because either side may have moved a file that the other changed.
  const users = listUsersChanges(review, project, new Set(changes.map(({ path }) => path)));
  if (!hasOverlap && users.size === 0) return result;
  const scratch = new ScratchRepository(
    review.git,
    `${review.draft.folder}/scratch-${process.pid}`,
    undefined,
    review.settings,
  );
  try {
    if (canMerge(scratch))
      for (const [top, versions] of groupByTop(review, new Map([...users, ...mergeable])))
        mergeWithGit(new TreeMerge(review, scratch, top, versions), result);
    return result;
  } finally {
    scratch.remove();
  }
}

function unlessFolder(entry: SnapshotEntry | undefined): SnapshotEntry | undefined {
  return entry?.kind === "folder" ? undefined : entry;
}

function isUnreadable(entry: SnapshotEntry | undefined): boolean {
  return entry?.kind === "other" || (entry?.kind === "file" && !entry.hash);
}

/** Returns the versions of the files that only the user has changed. */
function listUsersChanges(
  review: DraftReview,
  project: ProjectFiles,
  theirs: ReadonlySet<RawPath>,
): Map<RawPath, Versions> {
  const { draft } = review;
  const gitFolders = new Set(draft.state.repositories.map(({ gitFolder }) => gitFolder));
  const isLeftOut = (folder: RawPath): boolean =>
    gitFolders.has(folder) || folder.endsWith("/.git") || review.isIgnored(folder, true);
  const bases = new Map(
    draft.snapshots.store
      .compare(draft.state.base, { bytesMax: 0, skipFolder: isLeftOut })
      .map(({ path, before }) => [path, before]),
  );
  for (const { path, after } of readLanded(draft).values()) bases.set(path, after);
  const users = new Map<RawPath, Versions>();
  for (const [path, before] of bases) {
    if (
      theirs.has(path) ||
      review.isIgnored(path, false) ||
      ancestors(path).some((folder) => gitFolders.has(folder) || folder.endsWith("/.git"))
    )
      continue;
    const [base, ours] = [before, project.read({ path, before })].map(unlessFolder);
    if (!isSameEntry(base, ours) && ![base, ours].some(isUnreadable)) users.set(path, [base, ours, base]);
  }
  return users;
}

/** Git finds a file's attributes by its path from the top of the work tree. */
function groupByTop(
  { draft }: DraftReview,
  all: ReadonlyMap<RawPath, Versions>,
): Map<RawPath, Map<RawPath, Versions>> {
  const tops = [draft.state.workTree, ...draft.state.roots].map(toRaw);
  const groups = new Map<RawPath, Map<RawPath, Versions>>();
  for (const [path, versions] of all) {
    const top = tops.find((each) => isWithin(dirname(path), each)) ?? dirname(path);
    groups.set(top, (groups.get(top) ?? new Map()).set(path, versions));
  }
  return groups;
}

/** Replaces the plain decisions in `result` with git's, for the paths of this merge. */
function mergeWithGit(merge: TreeMerge, { targets, conflicts, combined }: MergedFiles): void {
  const { files, unmerged } = merge.run();
  for (const path of new Set([...merge.versions.keys(), ...files.keys()])) {
    targets.delete(path);
    conflicts.delete(path);
    const reason = [path, ...ancestors(path)].map((step) => unmerged.get(step)).find(Boolean);
    const [base, ours, theirs] = merge.versions.get(path) ?? [];
    const file = files.get(path);
    if (reason) {
      // A path that only git made up, such as NAME~ours, is of no interest.
      if (merge.versions.has(path)) conflicts.set(path, reason);
      continue;
    }
    if (!file) {
      targets.set(path, undefined);
      continue;
    }
    // Git knows only whether a file is executable. The rest of the mode is the draft's if the draft changed it.
    const { mode } = (
      ours && base?.mode === theirs?.mode ? ours : (theirs ?? ours ?? file.entry)
    ) as SnapshotEntry;
    const fitting =
      file.isExecutable === !!(mode & 0o100)
        ? mode
        : file.isExecutable
          ? mode | ((mode & 0o444) >> 2)
          : mode & 0o666;
    targets.set(path, { ...file.entry, mode: file.entry.kind === "link" ? file.entry.mode : fitting });
    if (file.isCombined) combined.add(path);
  }
}

interface MergedFile {
  readonly entry: SnapshotEntry;
  readonly isExecutable: boolean;
  readonly isCombined: boolean;
}

/** One merge by git, of trees that have only the changed files. */
class TreeMerge {
  constructor(
    private readonly review: DraftReview,
    private readonly scratch: ScratchRepository,
    private readonly top: RawPath,
    readonly versions: ReadonlyMap<RawPath, Versions>,
  ) {}

  run(): { files: Map<RawPath, MergedFile>; unmerged: Map<RawPath, string> } {
    const { objects, store } = this.review.draft.snapshots;
    const trees = new Trees(this.scratch, this.top);
    const blobs = writeBlobs(
      this.scratch,
      objects,
      [...new Set([...this.versions.values()].flat())].flatMap((entry) => entry ?? []),
    );
    const idOf = (value: string | undefined): string | undefined => value?.split(" ")[1];
    const empty = `100644 ${this.scratch.run(["hash-object", "-w", "--stdin"]).trim()}`;
    const remaining = new Map<RawPath, string>();
    const landed = readLanded(this.review.draft);
    const inBase = [...store.entries(this.review.draft.state.base)].filter(([path]) => !landed.has(path));
    for (const [path, entry] of [
      ...inBase,
      ...Array.from(landed.values(), ({ path, after }) => [path, after] as const),
    ])
      if (
        unlessFolder(entry) &&
        !this.versions.has(path) &&
        isWithin(dirname(path), this.top) &&
        !this.review.isIgnored(path, false)
      )
        remaining.set(`${this.#nameOf(dirname(path))}/${UNCHANGED}`.replace(/^\//, ""), empty);
    const [base, ours, theirs] = [0, 1, 2].map((side) => {
      const own = Array.from(
        this.versions,
        ([path, versions]) => [this.#nameOf(path), versions[side] && blobs.get(versions[side])] as const,
      );
      return trees.edit(undefined, new Map([...remaining, ...own.filter(([, value]) => value)]));
    }) as [string, string, string];
    const merged = trees.mergeTrees(base, ours, theirs);

    const unmerged = new Map(
      Array.from(merged.conflicts, ([name, kind]) => [this.#pathOf(name), describeConflict(kind)]),
    );
    // Git names only where a moved file went. Where it came from must stay as it is too.
    for (const [path, [first, ...later]] of this.versions)
      if (
        first &&
        later.includes(undefined) &&
        merged.conflictingBlobs.has(idOf(blobs.get(first)) ?? "") &&
        !unmerged.has(path)
      )
        unmerged.set(path, describeConflict("rename"));

    const byId = new Map(Array.from(blobs, ([entry, value]) => [`${entry.kind} ${idOf(value)}`, entry]));
    const files = new Map<RawPath, MergedFile>();
    for (const [name, value] of trees.list(merged.tree)) {
      const path = this.#pathOf(name);
      if (remaining.has(name) || unmerged.has(path)) continue;
      const known = byId.get(`${value.startsWith("120000") ? "link" : "file"} ${idOf(value)}`);
      files.set(path, {
        entry: known ?? this.#store(idOf(value) ?? ""),
        isExecutable: value.startsWith("100755"),
        isCombined: !known,
      });
    }
    return { files, unmerged };
  }

  #store(id: string): SnapshotEntry {
    const content = rawToBytes(this.scratch.run(["cat-file", "blob", id]));
    const hash = this.review.draft.snapshots.objects.addBytes(content);
    return { kind: "file", mode: 0o644, owner: [0, 0], size: content.length, inode: 0, changedMs: 0, hash };
  }

  /** A tree cannot have an entry called `.git`, or a link called `.gitmodules`, so those get a tilde. */
  #nameOf(path: RawPath): RawPath {
    return path.slice(this.top.length + 1).replace(/(?<=^|\/)\.git(?:modules)?~*(?=\/|$)/gi, "$&~");
  }

  #pathOf(name: RawPath): RawPath {
    return `${this.top}/${name.replace(/(?<=(?:^|\/)\.git(?:modules)?~*)~(?=\/|$)/gi, "")}`;
  }
}
