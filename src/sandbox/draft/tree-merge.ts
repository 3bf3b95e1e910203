// Has git merge files that are in no repository. They are put into three trees, which hold only the changed files.
import { dirname } from "node:path";
import { isWithin } from "../../base/paths.js";
import type { SnapshotEntry } from "../snapshot/entries.js";
import type { SnapshotObjects } from "../snapshot/objects.js";
import { type RawPath, rawToBytes } from "../workspace/raw-paths.js";
import { writeBlobs } from "./git/blobs.js";
import type { Move } from "./git/contested.js";
import type { ScratchRepository } from "./git/scratch.js";
import { Trees } from "./git/trees.js";

/** Stands in a tree for the files of a folder that neither side changed. Git then sees that the folder remains. */
const PLACEHOLDER = ".git~unchanged";

/** A path's file or link in the base, the project and the draft. */
export type Versions = Readonly<Record<"base" | "ours" | "theirs", SnapshotEntry | undefined>>;

export interface MergedFiles {
  /** What each path without a conflict should become. Folders are not included. */
  readonly targets: Map<RawPath, SnapshotEntry | undefined>;
  /** The reason for each path that cannot be merged. */
  readonly conflicts: Map<RawPath, string>;
  /** The targets whose content comes from both sides. */
  readonly combined: Set<RawPath>;
  readonly moves: Move[];
}

/** The merge of the changed files below `top`, which is where git looks for their attributes. */
export class TreeMerge {
  readonly #trees: Trees;
  /** Each version's `MODE ID`. */
  readonly #blobs: ReadonlyMap<SnapshotEntry, string>;

  constructor(
    private readonly scratch: ScratchRepository,
    private readonly objects: SnapshotObjects,
    private readonly top: RawPath,
    private readonly versions: ReadonlyMap<RawPath, Versions>,
  ) {
    this.#trees = new Trees(scratch, top);
    const entries = [...versions.values()].flatMap((each) =>
      Object.values(each).flatMap((entry) => entry ?? []),
    );
    this.#blobs = writeBlobs(scratch, objects, [...new Set(entries)]);
  }

  /** `unchanged` are the files that neither side has changed. */
  run(unchanged: readonly RawPath[]): MergedFiles {
    const placeholders = this.#makePlaceholders(unchanged);
    const treeOf = (side: keyof Versions): string => this.#makeTree(side, placeholders);
    const merged = this.#trees.mergeTrees(treeOf("base"), treeOf("ours"), treeOf("theirs"));
    const moves = merged.moves.map(([from, to]): Move => [this.#pathOf(from), this.#pathOf(to)]);
    const result: MergedFiles = { targets: new Map(), conflicts: new Map(), combined: new Set(), moves };
    for (const path of this.versions.keys()) {
      const reason = merged.conflicts.get(this.#nameOf(path));
      if (reason) result.conflicts.set(path, reason);
      else result.targets.set(path, undefined);
    }

    const origins = new Map(moves.map(([from, to]) => [to, from]));
    const known = new Map(Array.from(this.#blobs, ([entry, value]) => [contentKey(value), entry]));
    const unwanted = new Set([...placeholders.keys(), ...merged.conflicts.keys(), ...merged.invented]);
    for (const [name, value] of this.#trees.list(merged.tree)) {
      if (unwanted.has(name)) continue;
      const path = this.#pathOf(name);
      const entry = known.get(contentKey(value)) ?? this.#storeBlob(value);
      if (!known.has(contentKey(value))) result.combined.add(path);
      const mode = this.#mergeModes(path, origins.get(path) ?? path) ?? entry.mode;
      result.targets.set(path, entry.kind === "link" ? entry : { ...entry, mode: fitMode(mode, value) });
    }
    return result;
  }

  #makePlaceholders(unchanged: readonly RawPath[]): Map<RawPath, string> {
    const empty = `100644 ${this.scratch.run(["hash-object", "-w", "--stdin"]).trim()}`;
    const folders = [...new Set(unchanged.map(dirname))].filter((folder) => isWithin(folder, this.top));
    return new Map(folders.map((folder) => [this.#nameOf(`${folder}/${PLACEHOLDER}`), empty]));
  }

  #makeTree(side: keyof Versions, placeholders: ReadonlyMap<RawPath, string>): string {
    const files = new Map(placeholders);
    for (const [path, { [side]: entry }] of this.versions)
      if (entry) files.set(this.#nameOf(path), this.#blobs.get(entry) as string);
    return this.#trees.edit(undefined, files);
  }

  /** Git knows only whether a file is executable. The rest of the mode is the draft's if the draft changed it. */
  #mergeModes(path: RawPath, origin: RawPath): number | undefined {
    const modeOf = (side: keyof Versions): number | undefined =>
      [path, origin].map((each) => this.versions.get(each)?.[side]).find((entry) => entry?.kind === "file")
        ?.mode;
    return modeOf("theirs") === modeOf("base")
      ? (modeOf("ours") ?? modeOf("theirs"))
      : (modeOf("theirs") ?? modeOf("ours"));
  }

  #storeBlob(value: string): SnapshotEntry {
    const content = rawToBytes(this.scratch.run(["cat-file", "blob", value.split(" ")[1] ?? ""]));
    const hash = this.objects.addBytes(content);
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

/** The same for a file's plain and executable forms, and different for a link with the same bytes. */
function contentKey(value: string): string {
  return value.replace(/^100755/, "100644");
}

/** Makes `mode` executable, or not, as git's `MODE ID` says. */
function fitMode(mode: number, value: string): number {
  const isExecutable = value.startsWith("100755");
  if (isExecutable === !!(mode & 0o100)) return mode;
  return isExecutable ? mode | 0o100 | ((mode & 0o044) >> 2) : mode & ~0o111;
}
