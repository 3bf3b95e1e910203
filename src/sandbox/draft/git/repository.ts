// The three versions of a borrowed repository: `base` when the draft was made or last applied, `theirs` in the
// draft, and `ours` in the project now.
import { linkSync, mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, LoricaError } from "../../../base/errors.js";
import { homeOfAgent } from "../../../base/home.js";
import { isWithin, namesIn, tryLstat } from "../../../base/paths.js";
import { discardCopies } from "../../git/private-copies.js";
import { type CommitOrigin, type CommitsMade, listCommitsMade } from "../../git/repository/commits-made.js";
import { readUserRepository } from "../../git/repository/user-commits.js";
import { readSnapshotEntry, type SnapshotEntry, withOpenFolder } from "../../snapshot/entries.js";
import {
  fromRaw,
  type RawPath,
  rawToBytes,
  resolveRawPath,
  toRaw,
  toText,
} from "../../workspace/raw-paths.js";
import { liveSweepPlans } from "../../workspace/run-markers.js";
import { childPath, walk } from "../../workspace/walk.js";
import { readLanded, storeFile } from "../changes.js";
import type { BorrowedRepository, Checkout, Draft } from "../draft.js";
import type { DraftChange } from "../model.js";
import { writeBlobs } from "./blobs.js";
import { ScratchRepository } from "./scratch.js";
import { stateFileOf } from "./state-files.js";
import { GitVersion } from "./version.js";

const OBJECT_FILE = /^\/(?:[\da-f]{2}\/[\da-f]{38,62}|pack\/pack-[\da-f]+\.(?:pack|idx))$/;

type Settings = ConstructorParameters<typeof ScratchRepository>[3];

export class DraftRepository {
  readonly gitFolder: RawPath;
  /** The checkouts that are still there in the draft. */
  readonly checkouts: readonly Checkout[];
  /** The draft's changes to the state files. */
  readonly changes: readonly DraftChange[];
  /** True if the agent removed the repository, or made another in its place. Nothing of it can then land. */
  readonly isGone: boolean;
  readonly #folder: string;
  /** The draft's objects that the user's repository lacks. Nobody but the draft's runs can have made them. */
  #imported: ReadonlySet<string> = new Set();
  #versions: Partial<Record<"base" | "theirs" | "ours", GitVersion>> = {};

  /** `settings` are those of the user's that affect merging and hashing. */
  constructor(
    private readonly draft: Draft,
    borrowed: BorrowedRepository,
    changes: readonly DraftChange[],
    readonly git: string,
    private readonly settings: Settings = [],
  ) {
    this.gitFolder = borrowed.gitFolder;
    this.isGone = isRepositoryGone(draft, borrowed);
    this.checkouts = borrowed.checkouts.filter(({ prefix }) =>
      isInCopy(draft, `${this.gitFolder}/${prefix}HEAD`),
    );
    this.changes = changes.filter(({ path }) => this.nameOf(path));
    this.#folder = `${draft.folder}/scratch-${process.pid}-${draft.state.repositories.indexOf(borrowed)}`;
  }

  /** The name of a state file in the git folder, or undefined for any other path. */
  nameOf(path: RawPath): RawPath | undefined {
    return stateFileOf({ gitFolder: this.gitFolder, checkouts: this.checkouts }, path);
  }

  /** The scratch repository of `ours`. Every new object is written there. */
  get work(): ScratchRepository {
    return this.ours.scratch;
  }

  get ours(): GitVersion {
    this.#versions.ours ??= this.#open("ours", this.readStateFiles(this.gitFolder));
    return this.#versions.ours;
  }

  get base(): GitVersion {
    if (this.#versions.base) return this.#versions.base;
    const { store } = this.draft.snapshots;
    const started = Array.from(store.entries(this.draft.start), ([copy, after]) => ({
      path: this.draft.originalOf(copy),
      after,
    }));
    this.#versions.base = this.#open(
      "base",
      this.#withChanges(new Map(), [...started, ...readLanded(this.draft).values()]),
    );
    return this.#versions.base;
  }

  /** Throws `DRAFT_GIT_FAILED` if the draft's objects are damaged. */
  get theirs(): GitVersion {
    if (this.#versions.theirs) return this.#versions.theirs;
    const unread = this.changes.find(({ after }) => after?.kind === "file" && !after.hash);
    if (unread)
      throw new LoricaError(
        "DRAFT_GIT_FAILED",
        `its ${toText(this.nameOf(unread.path) ?? "")} is unreadable or too large`,
      );
    this.#importObjects();
    this.#versions.theirs = this.#open("theirs", this.#withChanges(new Map(this.base.files), this.changes));
    return this.#versions.theirs;
  }

  /** Lists and stores the state files in a git folder that no agent is writing. */
  readStateFiles(gitFolder: RawPath): Map<RawPath, SnapshotEntry> {
    const files = new Map<RawPath, SnapshotEntry>();
    const nameOf = (path: RawPath): RawPath | undefined =>
      this.nameOf(this.gitFolder + path.slice(gitFolder.length));
    const leadsToCheckout = (folder: RawPath): boolean =>
      this.checkouts.some(({ prefix }) => `${gitFolder}/${prefix}`.startsWith(`${folder}/`));
    return walk(
      {
        roots: [fromRaw(gitFolder)],
        excluded: [],
        skipFolder: (folder) => !nameOf(folder) && !leadsToCheckout(folder),
      },
      (folder) => {
        for (const path of folder.entries.map(({ name }) => childPath(folder.path, name))) {
          const name = nameOf(path);
          const entry = name && storeFile(path, readSnapshotEntry(path), this.draft.snapshots.objects);
          if (entry) files.set(name, entry);
        }
      },
      () => files,
    );
  }

  /** The `MODE ID` that git would give each file or link, without any conversion. A path with neither is left out. */
  hashFiles(paths: readonly RawPath[]): Map<RawPath, string> {
    const { objects } = this.draft.snapshots;
    const entries = [...new Set(paths)].flatMap((path) => {
      const entry = storeFile(
        path,
        withOpenFolder(dirname(path), () => readSnapshotEntry(path)),
        objects,
      );
      return entry?.hash || entry?.kind === "link" ? [[path, entry] as const] : [];
    });
    const blobs = writeBlobs(
      this.work,
      objects,
      entries.map(([, entry]) => entry),
      { isStored: false },
    );
    return new Map(entries.map(([path, entry]) => [path, blobs.get(entry) as string]));
  }

  /** True if `path` is in the draft's part of the project, and the draft has nothing there. */
  isAbsentInDraft(path: RawPath): boolean {
    return (
      this.draft.state.roots.some((root) => isWithin(path, toRaw(root))) &&
      !tryLstat(rawToBytes(this.draft.copyOf(path)))
    );
  }

  /** The commits that the user's own branches point to, as opposed to those that a run or an apply left. */
  listUsersTips({ workTree }: Checkout): readonly string[] {
    const home = homeOfAgent(dirname(dirname(this.draft.folder)));
    const live = () => liveSweepPlans(home).flatMap((plan) => plan.repositories ?? []);
    return readUserRepository(
      home,
      this.git,
      { workTree: fromRaw(workTree), gitFolder: fromRaw(this.gitFolder) },
      live,
    ).tips;
  }

  /** `observed` are the objects that the kernel saw a run's committing commands write. */
  listCommitsMade(observed: ReadonlyMap<string, CommitOrigin>, startMs: number): CommitsMade {
    try {
      if (this.isGone) return { commits: [], uncertain: 0, isIncomplete: false };
      const { scratch } = this.theirs;
      return listCommitsMade({
        ...{ git: this.git, gitFolder: scratch.folder, variables: scratch.variables() },
        ...{
          candidates: [...observed.keys()].filter((id) => this.#imported.has(id)),
          observed,
          madeEarlier: this.draft.state.commits,
        },
        ...{ startMs, endMs: Date.now() },
      });
    } catch (error) {
      if (errorCode(error) !== "DRAFT_GIT_FAILED") throw error;
      return { commits: [], uncertain: 0, isIncomplete: true };
    }
  }

  close(): void {
    discardCopies(this.#folder);
    this.#versions = {};
  }

  #withChanges(
    files: Map<RawPath, SnapshotEntry>,
    changes: Iterable<Pick<DraftChange, "path" | "after">>,
  ): typeof files {
    for (const { path, after } of changes) {
      const name = this.nameOf(path);
      if (name && after) files.set(name, after);
      else if (name) files.delete(name);
    }
    return files;
  }

  #open(name: string, files: ReadonlyMap<RawPath, SnapshotEntry>): GitVersion {
    const scratch = new ScratchRepository(this.git, `${this.#folder}/${name}`, this.gitFolder, this.settings);
    if (name !== "ours") scratch.borrow(this.work.pathOf("objects"), "work");
    return new GitVersion(scratch, files, this.draft.snapshots.objects);
  }

  /**
   * Brings the draft's new objects into `work`, as a fetch would. Git computes each one's id again, so an agent
   * cannot pass off other content under the id of an object.
   */
  #importObjects(): void {
    const source = this.draft.copyOf(`${this.gitFolder}/objects`);
    const untrusted = new ScratchRepository(this.git, `${this.#folder}/untrusted`, this.work.format);
    walk(
      { roots: [fromRaw(source)], excluded: [] },
      (folder) => {
        // Only regular files are taken, so git follows no link and opens no pipe.
        for (const entry of folder.entries.filter((each) => each.isFile())) {
          const name = childPath(folder.path, entry.name).slice(source.length);
          if (!OBJECT_FILE.test(name)) continue;
          mkdirSync(dirname(`${untrusted.folder}/objects${name}`), { recursive: true });
          linkSync(rawToBytes(source + name), `${untrusted.folder}/objects${name}`);
        }
      },
      () => {},
    );
    const ids = untrusted.lines([
      "cat-file",
      "--batch-all-objects",
      "--unordered",
      "--batch-check=%(objectname)",
    ]);
    const known = this.work.existing(ids);
    this.#imported = new Set(ids.filter((id) => !known.has(id)));
    const input = Array.from(this.#imported, (id) => `${id}\n`).join("");
    if (input === "") return;
    for (const name of untrusted.lines(
      ["pack-objects", "-q", "--window=0", "--delta-base-offset", this.work.pathOf("objects/pack/pack")],
      { input },
    )) {
      const pack = `objects/pack/pack-${name}`;
      for (const suffix of ["idx", "rev"]) rmSync(`${this.work.folder}/${pack}.${suffix}`, { force: true });
      this.work.run(["index-pack", this.work.pathOf(`${pack}.pack`)]);
      if (this.isPartial) this.work.write(`${pack}.promisor`, "");
    }
    if (this.work.existing(ids).size < new Set(ids).size)
      throw new LoricaError("DRAFT_GIT_FAILED", "an object's content does not match its id");
  }

  /** True for a partial clone, in which objects may be missing. */
  get isPartial(): boolean {
    return namesIn(fromRaw(`${this.gitFolder}/objects/pack`)).some((name) => name.endsWith(".promisor"));
  }
}

export function isRepositoryGone(draft: Draft, { gitFolder }: BorrowedRepository): boolean {
  return !["HEAD", "objects/info/alternates"].every((name) => isInCopy(draft, `${gitFolder}/${name}`));
}

function isInCopy(draft: Draft, path: RawPath): boolean {
  const copy = draft.copyOf(path);
  return resolveRawPath("/", copy) === copy && (tryLstat(rawToBytes(copy))?.isFile() ?? false);
}
