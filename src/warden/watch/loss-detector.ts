import { ancestors, isWithin, tracePath, tryLstat } from "../../base/paths.js";
import { DestructionTracker } from "../../policy/containment/destruction.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import type { RunSpec } from "../../sandbox/boundary/model.js";
import { findStoredObjects, hasHistory } from "../../sandbox/git/repository/contents.js";
import { FileInventory } from "./inventory.js";

/**
 * This many changed files count as lost without being examined, so that a run with few changes needs no
 * inventory.
 */
const UNEXAMINED_MAX = 20;
const UNEXAMINED_SHARE = 0.1;
/** After this many changes of any kind, one inventory is cheaper than pausing for each. */
const PAUSES_MAX = 1000;
/**
 * After a query, git is left alone for this many times as long, so that it takes at most a quarter of the
 * time.
 */
const REST_PER_QUERY = 3;
/** The time limit for one round of checks. The rest waits for the next round, unless the run has ended. */
const TURN_MS = 250;
const FILES_PER_QUERY = 5000;
/**
 * An agent can make git hang, for example on a FIFO. A repository that takes this long is assumed to hold no
 * copies.
 */
const QUERY_MS_MAX = 10_000;
/**
 * After this many repositories have hung, no more are queried, so that the agent cannot delay the run's
 * closing.
 */
const STUCK_MAX = 3;
/**
 * The paths in a git folder without which its history is lost. Temporary files among the objects are left
 * out.
 */
const VITAL_PART =
  /^(?:HEAD|refs|objects(?:\/(?:[\da-f]{2}|pack|info)(?:\/(?:[\da-f]+|pack-.*|alternates))?)?)$/;
const IGNORE_RULES = /\/\.gitignore$|\/\.git\/(?:.*\/)?(?:info|info\/exclude|config[^/]*)$/;

/**
 * Counts the files whose only copy a run destroys. A file cannot be examined after it is removed, so the
 * sandbox pauses before each change until there is an inventory. The inventory is taken before more than a
 * few files have changed, and before any ignore rule changes, so the agent cannot hide losses by widening the
 * rules first.
 */
export class LossDetector {
  /** Set while the inventory is being taken. The change that caused it must wait for this. */
  takingInventory: Promise<void> | undefined;
  readonly #destruction: DestructionTracker;
  readonly #gitFolders: ReadonlySet<string>;
  #inventory: FileInventory | undefined;
  #unexaminedLeft: number;
  #pausesLeft = PAUSES_MAX;
  /**
   * Overwritten or removed files that await a check. All the collections here name a file by its path before
   * the run.
   */
  #unchecked: string[] = [];
  /**
   * Files that have only been opened for writing so far. If one is missing, a later event will say where it
   * went.
   */
  readonly #opened = new Set<string>();
  /**
   * Files that still had their content when checked, and whether each was checked twice. A write after the
   * open raises no event.
   */
  readonly #intact = new Map<string, boolean>();
  /** Changed files that git can restore, by the repository that has the copy. */
  readonly #restorable = new Map<string, string[]>();
  /** The repositories whose vital files have changed since they were last queried. */
  readonly #suspect = new Set<string>();
  readonly #stuck = new Set<string>();
  #restUntilMs = 0;

  constructor(
    private readonly boundary: Boundary,
    private readonly spec: RunSpec,
    private readonly onMassLoss: (files: number) => void,
  ) {
    const { massFiles, expendable } = spec.constitution.containment;
    const { before, gitFolders } = boundary.survey;
    this.#gitFolders = new Set(gitFolders);
    this.#unexaminedLeft = Math.min(UNEXAMINED_MAX, Math.floor(massFiles * UNEXAMINED_SHARE));
    this.#destruction = new DestructionTracker(
      {
        roots: boundary.view.writable,
        expendable: expendable.map((path) => tracePath(path).real),
        wasThere: (path) => before.wasThere(path),
        wasFolder: (path) => before.wasFolder(path),
      },
      massFiles,
    );
  }

  /** Whether the sandbox must still pause before each change. Call it once for each pause. */
  needsPause(): boolean {
    if (this.#inventory) return false;
    if (--this.#pausesLeft === 0) this.#takeInventory();
    return true;
  }

  /** Notes that the file at `at` is about to be opened for writing (`wasOpened`), replaced or removed. */
  noteChange(at: string, wasOpened = false): void {
    // A file with several hard links may be an ignore file under another name.
    const hasOtherNames = !this.#inventory && wasOpened && (tryLstat(at)?.nlink ?? 1) > 1;
    if (hasOtherNames || IGNORE_RULES.test(at)) this.#takeInventory();
    this.#markSuspect(at);
    if (!wasOpened) this.#opened.delete(at);
    const path = this.#destruction.noteChange(at);
    if (path === undefined) return;
    if (!this.#gitFolderAround(path) && this.#takeAllowance()) {
      this.#countLoss();
      return;
    }
    this.#intact.delete(path);
    if (wasOpened) this.#opened.add(path);
    else this.#opened.delete(path);
    this.#unchecked.push(path);
    const nowMs = performance.now();
    if (this.#unchecked.length >= this.#destruction.margin(nowMs) && nowMs >= this.#restUntilMs)
      this.#checkPending();
  }

  noteMove(from: string, to: string): void {
    this.noteChange(to);
    this.#markSuspect(from);
    // The inventory must find each file where it was before the run.
    if (this.#destruction.folderMatters(from) || IGNORE_RULES.test(from)) this.#takeInventory();
    else if (this.#destruction.matters(from) && !this.#gitFolderAround(from)) this.#takeAllowance();
    if (!this.#destruction.noteMove(from, to)) this.noteChange(from);
  }

  /** Checks the pending files, and queries again each repository that may have lost its copies. */
  review(isFinal: boolean): void {
    if (this.takingInventory) return;
    for (const gitFolder of this.#suspect) {
      this.#unchecked = this.#unchecked.concat(this.#restorable.get(gitFolder) ?? []);
      this.#restorable.delete(gitFolder);
    }
    this.#suspect.clear();
    if (isFinal) this.#opened.clear();
    const deadlineMs = isFinal ? Number.POSITIVE_INFINITY : performance.now() + TURN_MS;
    for (const [path, wasRechecked] of this.#intact) {
      if (performance.now() > deadlineMs) break;
      if (wasRechecked && !isFinal) continue;
      this.#intact.set(path, true);
      // A missing file may have been moved by a call that has not been reported yet.
      if (!this.#isIntact(path)) this.noteChange(path, !isFinal);
    }
    this.#checkPending(isFinal ? deadlineMs : undefined);
  }

  /**
   * True if the allowance of unexamined files covers one more. Otherwise it makes sure that there is an
   * inventory.
   */
  #takeAllowance(): boolean {
    if (!this.#inventory && this.#unexaminedLeft-- > 0) return true;
    this.#takeInventory();
    return false;
  }

  #takeInventory(): void {
    if (this.#inventory) return;
    const { git, view, survey } = this.boundary;
    this.#inventory = new FileInventory(git, this.#destruction, this.spec.snapshot === true);
    this.takingInventory = this.#inventory.take(view.writable, survey).finally(() => {
      this.takingInventory = undefined;
    });
  }

  #checkPending(deadlineMs = performance.now() + TURN_MS): void {
    if (this.takingInventory) return;
    while (this.#unchecked.length > 0 && performance.now() <= deadlineMs) {
      const byRepository = new Map<string | undefined, string[]>();
      for (const path of this.#unchecked.splice(0, FILES_PER_QUERY)) {
        if (this.#inventory?.isDispensable(path)) continue;
        append(byRepository, this.#gitFolderAround(path) ?? this.#inventory?.gitFolderOf(path), path);
      }
      for (const [gitFolder, paths] of byRepository) {
        if (performance.now() > deadlineMs) this.#unchecked.push(...paths);
        else this.#checkInRepository(gitFolder, paths);
      }
    }
  }

  #checkInRepository(gitFolder: string | undefined, paths: readonly string[]): void {
    const canRestore = gitFolder ? this.#queryRepository(gitFolder, paths) : undefined;
    for (const path of paths) {
      if (gitFolder && canRestore?.(path)) append(this.#restorable, gitFolder, path);
      else this.#countUnlessIntact(path);
    }
  }

  /**
   * Returns a test for which of `paths` the repository can restore. Git removes its own files all the time,
   * so those count as lost only if the history is.
   */
  #queryRepository(gitFolder: string, paths: readonly string[]): (path: string) => boolean {
    const { git } = this.boundary;
    if (!git || this.#stuck.has(gitFolder) || this.#stuck.size >= STUCK_MAX) return () => false;
    const beganMs = performance.now();
    const deadlineMs = beganMs + QUERY_MS_MAX;
    const places = this.#destruction.placesOf(gitFolder);
    const isOwn = (path: string): boolean => isWithin(path, gitFolder);
    const isAlive = paths.some(isOwn) && places.some((place) => hasHistory(git, place, deadlineMs));
    const objectIds = paths.flatMap((path) => this.#inventory?.objectIdOf(path) ?? []);
    const stored = new Set<string | undefined>(
      objectIds.length > 0
        ? places.flatMap((place) => findStoredObjects(git, place, objectIds, deadlineMs))
        : [],
    );
    const endedMs = performance.now();
    if (endedMs >= deadlineMs) this.#stuck.add(gitFolder);
    else this.#restUntilMs = Math.max(this.#restUntilMs, endedMs) + REST_PER_QUERY * (endedMs - beganMs);
    return (path) => (isOwn(path) ? isAlive : stored.has(this.#inventory?.objectIdOf(path)));
  }

  #countUnlessIntact(path: string): void {
    const mayHaveMoved =
      this.#opened.has(path) && !this.#destruction.placesOf(path).some((place) => tryLstat(place));
    if (mayHaveMoved || this.#isIntact(path)) {
      this.#destruction.forgetChange(path);
      this.#intact.set(path, false);
    } else this.#countLoss();
  }

  #isIntact(path: string): boolean {
    return this.#destruction.placesOf(path).some((place) => this.#inventory?.isIntact(path, place));
  }

  #countLoss(): void {
    const lost = this.#destruction.countLoss(performance.now());
    if (lost) this.onMassLoss(lost);
  }

  /** Marks each repository that a change at `path` may have damaged. */
  #markSuspect(path: string): void {
    for (const gitFolder of this.#restorable.keys()) {
      const places = this.#destruction.placesOf(gitFolder);
      if (
        places.some(
          (place) =>
            isWithin(place, path) || (isWithin(path, place) && VITAL_PART.test(path.slice(place.length + 1))),
        )
      )
        this.#suspect.add(gitFolder);
    }
  }

  /**
   * Returns the outermost git folder around `path`. Removing a worktree or a submodule inside it is ordinary
   * housekeeping.
   */
  #gitFolderAround(path: string): string | undefined {
    return ancestors(path).findLast((folder) => this.#gitFolders.has(folder));
  }
}

function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
