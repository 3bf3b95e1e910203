// Makes a draft's private copy of the project. Files are copied from the snapshot store and not from the project,
// so that the copy equals the recorded base even if the user saves a file meanwhile.
import {
  type BigIntStats,
  chmodSync,
  constants,
  fchmodSync,
  fstatSync,
  futimesSync,
  linkSync,
  lstatSync,
  lutimesSync,
  mkdirSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { errorCode, LoricaError } from "../../base/errors.js";
import { makePrivateFolder, withFile } from "../../base/files.js";
import { isPermittedInSandbox, isWithin, tryLstat } from "../../base/paths.js";
import { OWN_FOLDER } from "../boundary/view.js";
import type { IgnoreRules } from "../git/ignore-rules.js";
import type { DraftedMask } from "../masks/plan.js";
import { readSnapshotEntry, type SnapshotEntry } from "../snapshot/entries.js";
import type { Capture, SnapshotStore } from "../snapshot/store.js";
import { fromRaw, type RawPath, rawToBytes, toRaw } from "../workspace/raw-paths.js";
import type { WalkArea } from "../workspace/walk.js";
import type { Draft } from "./draft.js";
import { type CopiedFile, prepareIndexes } from "./git/copied-index.js";
import { noteLayers } from "./layers.js";
import { chooseLayout } from "./layout.js";

export interface DraftSource {
  readonly workspace: string;
  readonly workTree: string;
  readonly roots: readonly string[];
  /** The paths in the roots that the draft must not contain. */
  readonly hidden: readonly string[];
  readonly masks: readonly DraftedMask[];
  readonly rules: IgnoreRules;
  readonly git: string | undefined;
}

/** Where the sandbox has the user's own objects of the draft's Nth repository, read-only. */
export function borrowedObjectsPath(index: number): string {
  return `${OWN_FOLDER}/objects/${index}`;
}

/** Fills and stores a new draft. The caller holds its lock, and removes it if this throws. */
export function createDraft(draft: Draft, source: DraftSource, onNote: (note: string) => void): void {
  const { workspace, workTree, roots, hidden } = source;
  const { store } = draft.snapshots;
  const createdMs = Date.now();
  const copyOf = (path: RawPath): RawPath => draft.copyOf(path, roots);
  const { layers, repositories } = chooseLayout(
    { roots, excluded: hidden },
    workTree,
    source.rules,
    draft.folder,
  );
  const objectFolders = repositories.map(({ gitFolder }) => `${gitFolder}/objects`);
  const leftOut = [...layers, ...objectFolders];

  store.whileClaimed(() => {
    const base = captureProject(store, { roots, excluded: [...hidden, ...leftOut.map(fromRaw)] }, onNote);
    makePrivateFolder(`${draft.folder}/files`);
    const copier = new Copier(store, copyOf, source.masks);
    for (const [path, entry] of store.entries(base)) copier.copy(path, entry);
    const mounted = layers.filter((path) => copier.copy(path, readSnapshotEntry(path)));
    for (const [index, folder] of objectFolders.map(copyOf).entries()) {
      if (!tryLstat(rawToBytes(dirname(folder)))) continue;
      for (const name of ["info", "pack"]) mkdirSync(rawToBytes(`${folder}/${name}`), { recursive: true });
      writeFileSync(rawToBytes(`${folder}/info/alternates`), `${borrowedObjectsPath(index)}\n`);
    }
    const skipped = [...hidden, ...source.masks.map(({ path }) => path)].map(toRaw);
    for (const repository of repositories)
      for (const index of prepareIndexes(draft, repository, {
        ...source,
        copyOf,
        skipped,
        copied: copier.files,
      }))
        copier.reread(index);

    const area = {
      roots: roots.map((root) => fromRaw(copyOf(toRaw(root)))),
      excluded: objectFolders.map(copyOf).map(fromRaw),
    };
    const start = store.save(area, copier.finish());
    draft.create({
      ...{ workspace, workTree, roots, createdMs, workedMs: createdMs, base, start, repositories },
      ...noteLayers(
        draft,
        mounted.map((path) => ({ lower: path, path })),
        roots,
      ),
      masked: source.masks.flatMap(({ path, format }) =>
        layers.some((layer) => isWithin(toRaw(path), layer)) ? [] : [[toRaw(path), format] as const],
      ),
      hidden: hidden.map(toRaw),
      ...{ runs: [], covers: [], revealed: [], guarded: [], commits: [], landings: [], stage: "waiting" },
    });
  });
}

function captureProject(store: SnapshotStore, area: WalkArea, onNote: (note: string) => void): Capture {
  try {
    return store.capture(area, onNote);
  } catch (error) {
    if (!(error instanceof LoricaError) || error.code !== "SNAPSHOT_TOO_LARGE") throw error;
    const hint = "move large files into a folder that git ignores, or hide them with --deny-path";
    throw new LoricaError(error.code, `the project is too large for a draft: ${error.message}`, hint);
  }
}

/** Writes the copy, and lists what it wrote. No agent can reach the copy yet. */
class Copier {
  /** The files that are exact copies, by their path in the project. */
  readonly files = new Map<RawPath, CopiedFile>();
  readonly #entries = new Map<RawPath, SnapshotEntry>();
  readonly #folders: [path: RawPath, mode: number][] = [];
  readonly #leftOut = new Set<RawPath>();
  /** The copies of each file that has several names. */
  readonly #linked = new Map<string, RawPath[]>();
  readonly #shown: ReadonlyMap<RawPath, string>;

  constructor(
    private readonly store: SnapshotStore,
    private readonly copyOf: (path: RawPath) => RawPath,
    masks: readonly DraftedMask[],
  ) {
    this.#shown = new Map(masks.map(({ path, shown }) => [toRaw(path), shown]));
  }

  /** Sockets, devices and whatever the agent could not read in the project are left out. Returns true if it made a folder. */
  copy(path: RawPath, entry: SnapshotEntry | undefined): boolean {
    const copy = this.copyOf(path);
    if (entry && (this.#leftOut.has(dirname(path)) || !isReadableByAgent(entry))) this.#leftOut.add(path);
    else if (entry?.kind === "file" && entry.hash) this.#copyFile(path, entry, entry.hash);
    else if (entry?.kind === "link") {
      symlinkSync(rawToBytes(entry.target ?? ""), rawToBytes(copy));
      this.#entries.set(copy, readSnapshotEntry(copy) as SnapshotEntry);
    } else if (entry?.kind === "folder") {
      mkdirSync(rawToBytes(copy), 0o700);
      this.#folders.push([path, entry.mode]);
    }
    return entry?.kind === "folder" && !this.#leftOut.has(path);
  }

  /** Notes a file of the copy that has been rewritten. */
  reread(copy: RawPath): void {
    const entry = readSnapshotEntry(copy) as SnapshotEntry;
    const hash = withFile(rawToBytes(copy), "r", (file) => this.store.objects.add(file, entry.size));
    this.#entries.set(copy, { ...entry, hash });
  }

  /** Gives the folders their modes and times, and returns the listing in the store's order. */
  finish(): [RawPath, SnapshotEntry][] {
    for (const names of [...this.#linked.values()].filter(({ length }) => length > 1)) {
      const { hash } = this.#entries.get(names[0] as RawPath) as SnapshotEntry;
      for (const copy of names)
        this.#entries.set(copy, { ...(readSnapshotEntry(copy) as SnapshotEntry), hash });
    }
    for (const [path, mode] of this.#folders.toReversed()) {
      const [copy, original] = [this.copyOf(path), tryLstat(rawToBytes(path))];
      if (original) lutimesSync(rawToBytes(copy), original.atimeMs / 1000, original.mtimeMs / 1000);
      chmodSync(rawToBytes(copy), mode);
      this.#entries.set(copy, readSnapshotEntry(copy) as SnapshotEntry);
    }
    return Array.from(this.#entries, (listed) => ({ listed, key: `${dirname(listed[0])}\0${listed[0]}` }))
      .sort((a, b) => (a.key < b.key ? -1 : 1))
      .map(({ listed }) => listed);
  }

  #copyFile(path: RawPath, entry: SnapshotEntry, stored: string): void {
    const copy = this.copyOf(path);
    const shown = this.#shown.get(path);
    const { objects } = this.store;
    const [hash, size] =
      shown === undefined ? [stored, entry.size] : [objects.addBytes(rawToBytes(shown)), shown.length];
    const key = entry.links && `${entry.inode} ${hash}`;
    const names = key && this.#linked.get(key);
    if (names) {
      linkSync(rawToBytes(names[0] as RawPath), rawToBytes(copy));
      names.push(copy);
      return;
    }
    if (key) this.#linked.set(key, [copy]);
    const original = readStatus(path);
    const isCurrent = original && Math.abs(toMs(original.ctimeNs) - entry.changedMs) < 0.001;
    const status = withFile(rawToBytes(copy), "wx", (file) => {
      objects.copyTo(file, hash, size);
      fchmodSync(file, entry.mode & 0o777);
      // Build tools compare these times.
      if (isCurrent) futimesSync(file, toMs(original.atimeNs) / 1000, toMs(original.mtimeNs) / 1000);
      return fstatSync(file, { bigint: true });
    });
    if (isCurrent && shown === undefined) this.files.set(path, { original, copy: status });
    this.#entries.set(copy, {
      kind: "file",
      mode: entry.mode & 0o777,
      owner: [Number(status.uid), Number(status.gid)],
      size,
      inode: Number(status.ino),
      changedMs: toMs(status.ctimeNs),
      hash,
    });
  }
}

/** A warden that is root can read more than its agent can. */
export function isReadableByAgent({ kind, mode, owner: [uid, gid] }: SnapshotEntry): boolean {
  const needed = kind === "folder" ? [constants.R_OK, constants.X_OK] : [constants.R_OK];
  return needed.every((access) => isPermittedInSandbox({ uid, gid, mode }, access));
}

function readStatus(path: RawPath): BigIntStats | undefined {
  try {
    return lstatSync(rawToBytes(path), { bigint: true });
  } catch (error) {
    if (errorCode(error)) return undefined;
    throw error;
  }
}

/** Rounds as Node does for `ctimeMs`, so that the results can be compared. */
function toMs(nanoseconds: bigint): number {
  return Number(nanoseconds / 1_000_000_000n) * 1000 + Number(nanoseconds % 1_000_000_000n) / 1e6;
}
