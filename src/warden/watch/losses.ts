import { ancestors, entryAt, isWithin, tracePath } from "../../base/paths.js";
import { Destruction } from "../../policy/containment/destruction.js";
import type { Boundary } from "../../sandbox/boundary/boundary.js";
import type { Setting } from "../../sandbox/boundary/model.js";
import { hasHistory, storedObjects } from "../../sandbox/workspace/git-holdings.js";
import { Inventory } from "./inventory.js";

/** The first few changed files count as lost without a look, so that a run that changes few needs no inventory. */
const UNEXAMINED_MAX = 20;
const UNEXAMINED_SHARE = 0.1;
/** After this many changes of any kind, one inventory is cheaper than pausing for each. */
const PAUSES_MAX = 1000;
/** Git is asked for at most a quarter of the time. */
const REST_PER_QUERY = 3;
/** What is not judged in this time waits for the next turn, unless the run has ended. */
const TURN_MS = 250;
const FILES_PER_QUERY = 5000;
/** An agent can make git wait for ever, as on a FIFO. A repository that takes this long is taken to hold nothing. */
const QUERY_MS_MAX = 10_000;
/** After this many such repositories no other is asked, so that the run's closing cannot be put off. */
const STUCK_MAX = 3;
/** Within a git folder: what it cannot do without. Temporary files among the objects are left out. */
const VITAL_PART =
  /^(?:HEAD|refs|objects(?:\/(?:[\da-f]{2}|pack|info)(?:\/(?:[\da-f]+|pack-.*|alternates))?)?)$/;
const IGNORE_RULES = /\/\.gitignore$|\/\.git\/(?:.*\/)?(?:info|info\/exclude|config[^/]*)$/;

/**
 * Counts the files whose only copy a run destroys. A removed file cannot be examined, so the sandbox pauses before
 * each change until an inventory exists. That is taken before more than a few files have changed, and before any
 * ignore rule has: the agent cannot widen the rules first.
 */
export class LossWatch {
  /** Set while the inventory is being taken. The change that caused it must wait for this. */
  takingInventory: Promise<void> | undefined;
  readonly #destruction: Destruction;
  readonly #gitFolders: ReadonlySet<string>;
  #inventory: Inventory | undefined;
  #unexaminedLeft: number;
  #pausesLeft = PAUSES_MAX;
  /** Files that were overwritten or removed. Here and below, each is named by the path that it had before the run. */
  #unjudged: string[] = [];
  /** Only opened for writing so far. If one is missing, a later event will say where it went. */
  readonly #opened = new Set<string>();
  /** Not yet seen to differ, and whether each was looked at again. A write may follow its open with no further event. */
  readonly #intact = new Map<string, boolean>();
  /** By the repository that holds their copies. */
  readonly #held = new Map<string, string[]>();
  /** The repositories that have lost files of their own since they were last asked. */
  readonly #shaken = new Set<string>();
  readonly #stuck = new Set<string>();
  #restUntilMs = 0;

  constructor(
    private readonly boundary: Boundary,
    private readonly setting: Setting,
    private readonly onMassLoss: (files: number) => void,
  ) {
    const { massFiles, expendable } = setting.constitution.containment;
    const { before, gitFolders } = boundary.survey;
    this.#gitFolders = new Set(gitFolders);
    this.#unexaminedLeft = Math.min(UNEXAMINED_MAX, Math.floor(massFiles * UNEXAMINED_SHARE));
    this.#destruction = new Destruction(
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

  /** The file at `at` is about to be opened for writing, or else replaced or removed. */
  noteChange(at: string, wasOpened = false): void {
    // A file with several names may be an ignore file under another one.
    const hasOtherNames = !this.#inventory && wasOpened && (entryAt(at)?.nlink ?? 1) > 1;
    if (hasOtherNames || IGNORE_RULES.test(at)) this.#takeInventory();
    this.#shake(at);
    if (!wasOpened) this.#opened.delete(at);
    const path = this.#destruction.noteChange(at);
    if (path === undefined) return;
    if (!this.#gitFolderAround(path) && this.#goesUnexamined()) {
      this.#countLoss();
      return;
    }
    this.#intact.delete(path);
    if (wasOpened) this.#opened.add(path);
    else this.#opened.delete(path);
    this.#unjudged.push(path);
    const nowMs = performance.now();
    if (this.#unjudged.length >= this.#destruction.margin(nowMs) && nowMs >= this.#restUntilMs) this.#judge();
  }

  noteMove(from: string, to: string): void {
    this.noteChange(to);
    this.#shake(from);
    // The inventory must find each file where it was before the run.
    if (this.#destruction.folderMatters(from) || IGNORE_RULES.test(from)) this.#takeInventory();
    else if (this.#destruction.matters(from) && !this.#gitFolderAround(from)) this.#goesUnexamined();
    if (!this.#destruction.noteMove(from, to)) this.noteChange(from);
  }

  /** Judges what is still open, and asks again of each repository that may have lost its copies. */
  review(isFinal: boolean): void {
    if (this.takingInventory) return;
    for (const gitFolder of this.#shaken) {
      this.#unjudged = this.#unjudged.concat(this.#held.get(gitFolder) ?? []);
      this.#held.delete(gitFolder);
    }
    this.#shaken.clear();
    if (isFinal) this.#opened.clear();
    const deadlineMs = isFinal ? Number.POSITIVE_INFINITY : performance.now() + TURN_MS;
    for (const [path, wasRechecked] of this.#intact) {
      if (performance.now() > deadlineMs) break;
      if (wasRechecked && !isFinal) continue;
      this.#intact.set(path, true);
      // One that is missing may have been moved by a call that has not been reported yet.
      if (!this.#isIntact(path)) this.noteChange(path, !isFinal);
    }
    this.#judge(isFinal ? deadlineMs : undefined);
  }

  /** Uses up one of the files that need no inventory, or else makes sure that there is one. */
  #goesUnexamined(): boolean {
    if (!this.#inventory && this.#unexaminedLeft-- > 0) return true;
    this.#takeInventory();
    return false;
  }

  #takeInventory(): void {
    if (this.#inventory) return;
    const { git, view, survey } = this.boundary;
    this.#inventory = new Inventory(git, this.#destruction, this.setting.snapshot === true);
    this.takingInventory = this.#inventory.take(view.writable, survey).finally(() => {
      this.takingInventory = undefined;
    });
  }

  #judge(deadlineMs = performance.now() + TURN_MS): void {
    if (this.takingInventory) return;
    while (this.#unjudged.length > 0 && performance.now() <= deadlineMs) {
      const byRepository = new Map<string | undefined, string[]>();
      for (const path of this.#unjudged.splice(0, FILES_PER_QUERY)) {
        if (this.#inventory?.isDispensable(path)) continue;
        append(byRepository, this.#gitFolderAround(path) ?? this.#inventory?.gitFolderOf(path), path);
      }
      for (const [gitFolder, paths] of byRepository) {
        if (performance.now() > deadlineMs) this.#unjudged.push(...paths);
        else this.#judgeWithin(gitFolder, paths);
      }
    }
  }

  #judgeWithin(gitFolder: string | undefined, paths: readonly string[]): void {
    const isHeld = gitFolder ? this.#askRepository(gitFolder, paths) : undefined;
    for (const path of paths) {
      if (gitFolder && isHeld?.(path)) append(this.#held, gitFolder, path);
      else this.#countUnlessIntact(path);
    }
  }

  /** Tells which of `paths` it can bring back. Git removes its own files all the time, so those are lost only if the history is. */
  #askRepository(gitFolder: string, paths: readonly string[]): (path: string) => boolean {
    const { git } = this.boundary;
    if (!git || this.#stuck.has(gitFolder) || this.#stuck.size >= STUCK_MAX) return () => false;
    const beganMs = performance.now();
    const deadlineMs = beganMs + QUERY_MS_MAX;
    const places = this.#destruction.placesOf(gitFolder);
    const isOwn = (path: string): boolean => isWithin(path, gitFolder);
    const isAlive = paths.some(isOwn) && places.some((place) => hasHistory(git, place, deadlineMs));
    const objectIds = paths.flatMap((path) => this.#inventory?.objectIdOf(path) ?? []);
    const stored = new Set<string | undefined>(
      objectIds.length > 0 ? places.flatMap((place) => storedObjects(git, place, objectIds, deadlineMs)) : [],
    );
    const endedMs = performance.now();
    if (endedMs >= deadlineMs) this.#stuck.add(gitFolder);
    else this.#restUntilMs = Math.max(this.#restUntilMs, endedMs) + REST_PER_QUERY * (endedMs - beganMs);
    return (path) => (isOwn(path) ? isAlive : stored.has(this.#inventory?.objectIdOf(path)));
  }

  #countUnlessIntact(path: string): void {
    const mayHaveMoved =
      this.#opened.has(path) && !this.#destruction.placesOf(path).some((place) => entryAt(place));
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

  #shake(path: string): void {
    for (const gitFolder of this.#held.keys()) {
      const places = this.#destruction.placesOf(gitFolder);
      if (
        places.some(
          (place) =>
            isWithin(place, path) || (isWithin(path, place) && VITAL_PART.test(path.slice(place.length + 1))),
        )
      )
        this.#shaken.add(gitFolder);
    }
  }

  /** The outermost, since removing a worktree or a submodule's repository is the housekeeping of that one. */
  #gitFolderAround(path: string): string | undefined {
    return ancestors(path).findLast((folder) => this.#gitFolders.has(folder));
  }
}

function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
