// A draft as it is stored, in `drafts/ID` under the agent's folder:
//   draft.json   its state
//   files/N      the private copy of the Nth root, which the agent can write
//   layers/N     the overlay of the Nth large ignored folder
import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { makePrivateFolder, withDiskFullError, writeDurably } from "../../base/files.js";
import { isWithin, namesIn, tracePath, tryLstat } from "../../base/paths.js";
import { readStored, stringifyWithChecksum } from "../../base/stored.js";
import { tryLock } from "../../ledger/sqlite.js";
import { shortId } from "../../record/describe/phrases.js";
import { discardCopies } from "../git/private-copies.js";
import type { SecretFormat } from "../masks/secret-files.js";
import type { SnapshotEntry } from "../snapshot/entries.js";
import { Snapshots } from "../snapshot/snapshots.js";
import type { Capture } from "../snapshot/store.js";
import { type RawPath, rawToBytes, toRaw } from "../workspace/raw-paths.js";
import { childPath, walk } from "../workspace/walk.js";

/** This many drafts are kept after everything in them has landed, so that `undo` can take them back. */
const FINISHED_KEPT = 5;
const UNMADE_AGE_MS = 60_000;
const PIN_PREFIX = "draft-";

const FORMAT = {
  version: 1,
  hasChecksum: true,
  code: "DRAFT_UNREADABLE",
  remedy: "copy what you need from the `files` folder beside it, then remove that draft's folder",
} as const;

/** One work tree of a repository. */
export interface Checkout {
  readonly workTree: RawPath;
  /** Where its HEAD and index are in the git folder: empty, or like `worktrees/NAME/`. */
  readonly prefix: RawPath;
}

/** A repository of the user's. The draft has a copy of its git folder, and reads its objects in place. */
export interface BorrowedRepository {
  readonly gitFolder: RawPath;
  /** The work trees that the draft includes. */
  readonly checkouts: readonly Checkout[];
}

/** A large ignored folder. It is not copied: an overlay keeps the agent's changes to it. */
export interface Layer {
  readonly path: RawPath;
  /** Identifies the folder in the copy that the overlay is mounted on, wherever the agent moves it. */
  readonly mountPoint: string;
  /** Where that was when a run last started or ended. Undefined if the agent has removed it. */
  readonly lastPath?: RawPath | undefined;
}

/** One use of `lorica apply`. Its changes are stored with the snapshots, under its id. */
export interface Landing {
  readonly id: string;
  readonly atMs: number;
  /** False while it is being written, and after a crash. */
  readonly isComplete: boolean;
  /** The draft's stage once every write is made. */
  readonly stage: DraftState["stage"];
  /** For each git folder that it writes in, a digest of the branches and HEADs that it leaves as they are. */
  readonly otherRefs: Readonly<Record<RawPath, string>>;
  /** The commit that it makes of the draft's uncommitted files. */
  readonly assembled?: { readonly id: string; readonly tree: string } | undefined;
}

/** This is a stored format. Paths are the project's own, and not those of the copy. */
export interface DraftState {
  readonly workspace: string;
  /** The top of the repository that the workspace is in, or else the workspace. */
  readonly workTree: string;
  readonly roots: readonly string[];
  /** Oldest first. The first one's id is also the draft's. */
  readonly runs: readonly string[];
  readonly createdMs: number;
  /** When a run last started or ended. */
  readonly workedMs: number;
  /** The project when the draft was made. */
  readonly base: Capture;
  /** The copy before the first run. It lacks hidden files, and has placeholders for secrets. */
  readonly start: Capture;
  readonly layers: readonly Layer[];
  /** Identifies the `files` folder, as `Layer.mountPoint` does. */
  readonly copyId: string;
  /** The files that Lorica put into a layer to cover a secret or a hidden path. */
  readonly covers: readonly (readonly [RawPath, SnapshotEntry])[];
  readonly masked: readonly (readonly [RawPath, SecretFormat])[];
  readonly hidden: readonly RawPath[];
  /** The paths at and below which one of its runs was allowed to see secrets. */
  readonly revealed: readonly RawPath[];
  /** What an ordinary run under the same policy could not have changed. */
  readonly guarded: readonly RawPath[];
  readonly repositories: readonly BorrowedRepository[];
  /** The commits that its runs are known to have made. */
  readonly commits: readonly string[];
  readonly landings: readonly Landing[];
  /**
   * - `waiting`: it has changes to review, or a run did not get to say.
   * - `applied`: only ignored or protected files are left, or its changes are on a branch.
   * - `finished`: everything has landed.
   */
  readonly stage: "waiting" | "applied" | "finished";
  /** The space that it took when its last run ended. */
  readonly bytes?: number | undefined;
}

export class Draft {
  readonly folder: string;
  readonly snapshots: Snapshots;
  #state: DraftState | undefined;

  constructor(
    agentFolder: string,
    readonly id: string,
  ) {
    this.folder = join(tracePath(agentFolder).real, "drafts", id);
    this.snapshots = new Snapshots(agentFolder);
  }

  /** The agent's drafts, the most recently worked on first. `onDamaged` gets each unreadable one. */
  static list(agentFolder: string, onDamaged: (draft: Draft) => void = () => {}): Draft[] {
    const isReadable = (draft: Draft): boolean => {
      try {
        return draft.reload();
      } catch (error) {
        if (!(error instanceof LoricaError)) throw error;
        onDamaged(draft);
        return false;
      }
    };
    return Draft.#all(agentFolder)
      .filter(isReadable)
      .sort((a, b) => b.state.workedMs - a.state.workedMs);
  }

  /** Finds the draft of the run whose id starts with `run`. `last` is the most recently worked on. */
  static find(agentFolder: string, run: string): Draft {
    const [found, other] = Draft.matching(agentFolder, run);
    if (other)
      throw new LoricaError(
        "USAGE",
        `more than one draft has a run that starts with ${run}`,
        "give more of its id",
      );
    if (found) return found;
    const what = run === "last" ? "there is no draft" : `no draft has a run ${run}`;
    throw new LoricaError(
      "DRAFT_MISSING",
      what,
      "`lorica status` lists the drafts; `lorica run --draft` makes one",
    );
  }

  /** Like `find`, but returns every match. Throws only if the draft that is asked for is damaged. */
  static matching(agentFolder: string, run: string): Draft[] {
    if (run === "last") return Draft.list(agentFolder).slice(0, 1);
    const isWanted = (id: string): boolean => run !== "" && id.startsWith(run.toLowerCase());
    for (const draft of Draft.#all(agentFolder)) if (isWanted(draft.id)) draft.reload();
    return Draft.list(agentFolder).filter(({ state }) => state.runs.some(isWanted));
  }

  /** Removes the older finished drafts, and what a crash left of a draft that was being made or removed. */
  static prune(agentFolder: string): void {
    const lastLandedMs = ({ state }: Draft): number => state.landings.at(-1)?.atMs ?? 0;
    const finished = Draft.list(agentFolder).filter(({ state }) => state.stage === "finished");
    for (const draft of finished.sort((a, b) => lastLandedMs(b) - lastLandedMs(a)).slice(FINISHED_KEPT))
      draft.#removeIf(() => draft.reload() && draft.state.stage === "finished");
    for (const draft of Draft.#all(agentFolder)) {
      // A new folder may be one whose maker is about to lock it.
      const isOld = Date.now() - (tryLstat(draft.folder)?.mtimeMs ?? Date.now()) > UNMADE_AGE_MS;
      if (isOld && !draft.#hasRun) draft.#removeIf(() => !draft.#hasRun);
    }
    // The user may have removed a damaged draft's folder by hand.
    for (const name of new Snapshots(agentFolder).store.holders.names("pin")) {
      const draft = new Draft(agentFolder, name.slice(PIN_PREFIX.length));
      if (name.startsWith(PIN_PREFIX) && !tryLstat(draft.folder)) draft.remove();
    }
  }

  static #all(agentFolder: string): Draft[] {
    return namesIn(join(agentFolder, "drafts")).map((id) => new Draft(agentFolder, id));
  }

  get state(): DraftState {
    if (this.#state) return this.#state;
    throw new LoricaError(
      "DRAFT_MISSING",
      `draft ${this.name} no longer exists`,
      "`lorica status` lists the drafts",
    );
  }

  /** `state.start`, with the paths that the copy has now. LORICA_HOME may have been moved. Hold a claim. */
  get start(): Capture {
    const { start } = this.state;
    const [from = "", to = ""] = [dirname(start.area.roots[0] ?? ""), `${this.folder}/files`].map(toRaw);
    return from === to ? start : this.snapshots.store.relocate(start, [{ from, to, inode: 0 }]);
  }

  /** The start of its id, for messages. */
  get name(): string {
    return shortId(this.id);
  }

  /** Reads the state from disk again. Returns false if there is none. */
  reload(): boolean {
    this.#state = readStored<DraftState>(this.#statePath, FORMAT);
    return this.#state !== undefined;
  }

  /**
   * Reserves the draft for this process, until the returned function is called or the process dies. A run holds
   * the lock throughout, so no agent can change a draft while it is applied.
   */
  lock(): () => void {
    const unlock = this.#tryLock();
    if (!unlock)
      throw new LoricaError(
        "DRAFT_BUSY",
        `draft ${this.name} is in use by a run or by another command`,
        "wait until that has ended; `lorica status` shows the runs in progress",
      );
    this.reload();
    return unlock;
  }

  /** Stores a new draft. Its listings are kept for as long as it is. */
  create(state: DraftState): void {
    this.snapshots.store.pin(this.#pinName, { captures: [state.base, state.start] });
    this.#state = state;
    this.update({});
  }

  /** Hold the lock while you call it. */
  update(changes: Partial<DraftState>): void {
    const state = { ...this.state, ...changes };
    writeDurably(this.#statePath, stringifyWithChecksum(FORMAT, state));
    this.#state = state;
  }

  /** Deletes the draft. The state goes first, so that a crash cannot leave one that seems to have lost files. */
  remove(): void {
    rmSync(this.#statePath, { force: true });
    this.#state = undefined;
    for (const name of this.snapshots.store.holders.names("plan"))
      if (name.startsWith(this.id)) this.snapshots.forgetChanges(name);
    discardCopies(this.folder);
    this.snapshots.store.unpin(this.#pinName);
  }

  /** The name under which a landing's changes to the draft are stored. Those to the project have its id. */
  static takenBy({ id }: Pick<Landing, "id">): string {
    return `${id}.taken`;
  }

  /** Where the copy has the project's `path`. That must be within one of the `roots`. */
  copyOf(path: RawPath, roots: readonly string[] = this.state.roots): RawPath {
    const index = roots.findIndex((root) => isWithin(path, toRaw(root)));
    return `${toRaw(this.folder)}/files/${index}${path.slice(toRaw(roots[index] as string).length)}`;
  }

  /** The reverse of `copyOf`. */
  originalOf(copy: RawPath): RawPath {
    const [, index, rest] = /^(\d+)(.*)$/s.exec(copy.slice(`${toRaw(this.folder)}/files/`.length)) ?? [];
    return `${toRaw(this.state.roots[Number(index)] as string)}${rest}`;
  }

  /** The folder that holds the `upper` and `work` folders of a layer. */
  layerFolder(index: number): string {
    return join(this.folder, "layers", String(index));
  }

  /** Adds up the disk space of its files. */
  measureBytes(): number {
    let bytes = 0;
    return walk(
      { roots: [this.folder], excluded: [] },
      ({ path, entries }) => {
        for (const { name } of entries)
          bytes += (tryLstat(rawToBytes(childPath(path, name)))?.blocks ?? 0) * 512;
      },
      () => bytes,
    );
  }

  get #statePath(): string {
    return join(this.folder, "draft.json");
  }

  /** A damaged draft counts as one that has. */
  get #hasRun(): boolean {
    try {
      return this.reload() && this.state.runs.length > 0;
    } catch {
      return true;
    }
  }

  /** Removes the draft if nobody is using it, and `isUnwanted` is still true under its lock. */
  #removeIf(isUnwanted: () => boolean): void {
    let unlock: (() => void) | undefined;
    try {
      unlock = this.#tryLock();
      if (unlock && isUnwanted()) this.remove();
    } catch {
      // Another process is removing it at this moment, or the next one will.
    } finally {
      unlock?.();
    }
  }

  get #pinName(): string {
    return PIN_PREFIX + this.id;
  }

  #tryLock(): (() => void) | undefined {
    return withDiskFullError(this.folder, () => {
      makePrivateFolder(this.folder);
      return tryLock(join(this.folder, "lock"));
    });
  }
}
