// Looks after a run's masks while it lasts.
//
// A masked file is a mount point, which the kernel neither removes nor replaces, so the warden imitates those two
// calls. It reads and writes through the sandbox's own mounts for that, and so touches nothing that the agent could
// not. It also follows the user's edits from outside, and mounts the copy again when one has replaced the real file.
import {
  chmodSync,
  closeSync,
  constants,
  existsSync,
  type FSWatcher,
  fstatSync,
  ftruncateSync,
  openSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode, errorMessage } from "../../base/errors.js";
import { withFile, writeDurably } from "../../base/files.js";
import { decodePath, encodePath, entryAt, isPermittedInside, isSameFile } from "../../base/paths.js";
import type { FileView } from "../boundary/view.js";
import { pathsOf, type Ruling } from "../git/ruling.js";
import { coverWhileRunning } from "../launcher/cover.js";
import type { Question } from "../launcher/observation.js";
import { watchFolder } from "../watcher.js";
import { keptPathOf, type MaskedFile, takeAway } from "../workspace/masked-files.js";
import {
  bytesOf,
  holdingFolderInside,
  O_PATH,
  readFileInside,
  readSmallFile,
  toRaw,
} from "../workspace/raw.js";
import { LateSecrets } from "./late.js";
import type { Masks } from "./plan.js";
import { isStaging, newlyStaged } from "./staging.js";

/** Inotify tells of a change at once. This is for file systems on which it does not work, and for new secrets. */
const CHECK_EVERY_MS = 250;
/** A mount fails if the agent renames the folder at that moment. */
const COVER_TRIES = 3;
/** Flags of renameat2. */
const [NO_REPLACE, EXCHANGE] = [1, 2];

interface Held {
  readonly file: MaskedFile;
  /** A descriptor of the real file's folder, which follows that when it is moved. */
  readonly folder: number;
  /** Of the real file, when it was last read. */
  version?: string;
  /** Whether the run has removed the real file, and whether what is now at its path is the run's own. */
  state: "masked" | "removed" | "remade";
}

export interface MaskListener {
  /** Hears why a real file can no longer be kept from the agent. */
  onExposed(reason: string): void;
  /** Hears that a further file is masked, and so that the order has grown. */
  onAdded(note: string): void;
}

export class MaskKeeper {
  /** By copy, the name that the run gave to a masked file. */
  readonly renamed = new Map<string, string>();
  readonly notes: string[] = [];
  readonly #held: Held[] = [];
  readonly #watchers: FSWatcher[] = [];
  readonly #late: LateSecrets;
  #timer: NodeJS.Timeout | undefined;

  /** `root` is where the sandbox's file system can be seen. */
  constructor(
    private readonly root: string,
    private readonly view: FileView,
    private readonly masks: Masks,
    private readonly git: string | undefined,
  ) {
    this.#late = new LateSecrets(masks.likely);
  }

  /** Call it before the command starts. */
  start({ onExposed, onAdded }: MaskListener): void {
    const attempt = (path: string, work: () => void): void => {
      try {
        work();
      } catch (error) {
        onExposed(`${path} holds secrets, and can no longer be kept masked (${errorMessage(error)})`);
      }
    };
    const check = (held: Held): void => attempt(held.file.path, () => this.#follow(held));
    const maskLate = (path: string): void => {
      const added = this.masks.maskLate(path);
      if (!added) return;
      this.#late.forget(path);
      this.#hold(added.file, check);
      onAdded(added.note);
    };
    for (const file of this.masks.order.items) attempt(file.path, () => this.#hold(file, check));
    this.#timer = setInterval(() => {
      this.#held.forEach(check);
      for (const path of this.#late.changed()) attempt(path, () => maskLate(path));
    }, CHECK_EVERY_MS);
  }

  release(): void {
    clearInterval(this.#timer);
    for (const watcher of this.#watchers.splice(0)) watcher.close();
    for (const { folder } of this.#held.splice(0)) closeSync(folder);
  }

  /** Decides on a change to a masked file. Nothing, if the mounts and git's guard are to decide. */
  decide({ change, mode: flags }: Question): Ruling | undefined {
    this.#late.noteChange(change);
    const paths = pathsOf(change);
    if (!paths.every((path) => ["write", "private"].includes(this.view.accessTo(path)))) return undefined;
    if (isStaging(this.root, change)) return this.#refuseStaging(change.path);
    const [source, target] = paths.map((path) => this.#heldAt(path));
    const made = change.kind === "move" ? target : change.kind === "write" ? source : undefined;
    if (made?.state === "removed") made.state = "remade";
    const [from, onto] = [source, target].map((held) => (held && this.#isCovered(held) ? held : undefined));
    if (from?.file.isFixed && change.kind !== "write")
      return { decision: "EBUSY", record: { refused: "held in place" } };
    try {
      if (change.kind === "remove" && from) this.#remove(from);
      else if (change.kind === "move" && (from || onto) && from !== onto) {
        if (flags & EXCHANGE || (flags & NO_REPLACE && entryAt(this.root + change.to))) return undefined;
        this.#move(change.path, change.to, from, onto);
      } else return undefined;
      return { decision: "done", record: "made" };
    } catch (error) {
      return {
        decision: "EACCES",
        record: { refused: `a masked file: ${errorCode(error) ?? errorMessage(error)}` },
      };
    }
  }

  /**
   * For a git config that the warden is about to write: `proposed` with its real logins, or undefined if it has
   * moved one. If it drops one, the present config is kept in the quarantine.
   */
  unmaskConfig(path: string, real: string, proposed: string): string | undefined {
    const file = this.#heldAt(path)?.file;
    if (!file) return proposed;
    const versions = { real, shown: this.#masked(file, real), edited: proposed };
    const { masker } = this.masks.store;
    const result = masker.unmask(versions, "git", true);
    if ("fault" in result) return undefined;
    if ("fault" in masker.unmask(versions, "git"))
      this.#keepEarlier(file, (kept) => writeDurably(kept, bytesOf(real)));
    return result.content;
  }

  /** Brings the sandbox's copy of `path` up to date at once. */
  refresh(path: string): void {
    const held = this.#heldAt(path);
    if (held) this.#follow(held);
  }

  #refuseStaging(index: string): Ruling | undefined {
    const masked = this.#held.flatMap((held) => (held.file.format === "git" ? [] : this.#pathOf(held)));
    const file = newlyStaged(this.git, index, masked);
    if (!file) return undefined;
    const refused = `git would track ${basename(file)} with placeholders for its secrets`;
    return { decision: "EACCES", record: { refused } };
  }

  #hold(file: MaskedFile, check: (held: Held) => void): void {
    const folder = openSync(encodePath(dirname(file.path)), O_PATH | constants.O_DIRECTORY);
    const held: Held = { file, folder, state: "masked" };
    this.#held.push(held);
    if (fstatSync(folder).ino !== file.folderInode) throw new Error("its folder was moved as the run began");
    try {
      const watcher = watchFolder(`/proc/self/fd/${folder}`, (name) => {
        if (name === basename(file.path)) check(held);
      });
      this.#watchers.push(watcher);
    } catch {
      // Inotify's limits are reached, and the timer must do.
    }
    check(held);
  }

  /** Keeps the copy mounted on the real file, and up to date with it unless the agent has edited the copy. */
  #follow(held: Held): void {
    const { file } = held;
    const entry = `/proc/self/fd/${held.folder}/${basename(file.path)}`;
    const status = entryAt(entry);
    if (!status || status.isDirectory() || held.state === "remade") return;
    for (let tries = 0; this.#isExposed(held, entry); tries++) {
      if (tries === COVER_TRIES) throw new Error("no mount could be made");
      coverWhileRunning(
        this.root,
        this.#pathOf(held),
        realpathSync(file.copy),
        this.view.maskAccess(file.path),
      );
    }
    const taken = keptPathOf(this.masks.order, file, "real");
    if (held.state === "removed" && existsSync(taken))
      this.#keepEarlier(file, (kept) => renameSync(taken, kept));
    held.state = "masked";

    const version = `${status.ino} ${status.size} ${status.ctimeMs}`;
    if (version === held.version || file.isBlank) return;
    held.version = version;
    const [shown, copy, real] = [`${file.copy}.shown`, file.copy, entry].map((path) =>
      readSmallFile(toRaw(path)),
    );
    const fresh = real === undefined || copy !== shown ? shown : this.#masked(file, real);
    if (fresh === undefined || fresh === shown) return;
    const mode = statSync(file.copy).mode;
    chmodSync(file.copy, mode | 0o200);
    for (const path of [file.copy, `${file.copy}.shown`]) overwrite(path, fresh);
    chmodSync(file.copy, mode);
  }

  #masked({ path, format }: MaskedFile, real: string): string {
    return this.masks.store.masker.mask(real, format, (value) => this.masks.isKnown(path, value));
  }

  #keepEarlier(file: MaskedFile, save: (kept: string) => void): void {
    const kept = join(this.masks.order.keptIn, `${basename(file.copy)}-earlier-${this.notes.length}`);
    save(kept);
    this.notes.push(`an earlier version of ${file.path}, with its secrets, is kept as ${kept}`);
  }

  #remove(held: Held): void {
    this.#inside(this.#pathOf(held), () =>
      takeAway(this.#pathOf(held), keptPathOf(this.masks.order, held.file, "real")),
    );
    held.state = "removed";
  }

  /** The real file never takes a new name during the run: the masked content does. */
  #move(source: string, target: string, from: Held | undefined, onto: Held | undefined): void {
    this.#inside(source, (entry) => {
      const content = readFileInside(entry);
      const { mode } = statSync(entry);
      if (onto) this.#inside(target, (copy) => overwrite(copy, content));
      else
        this.#inside(target, (place) => {
          rmSync(place, { force: true });
          writeFileSync(place, content, { encoding: "latin1", flag: "wx", mode: mode & 0o777 });
        });
      if (!from) unlinkSync(entry);
    });
    if (!from) return;
    this.#remove(from);
    this.renamed.set(from.file.copy, target);
  }

  /** Calls `act` with the entry `path` as the sandbox has it, if the agent may change its folder. */
  #inside(path: string, act: (entry: string) => void): void {
    holdingFolderInside(this.root, dirname(path), (folder) => {
      if (!isPermittedInside(statSync(folder), constants.W_OK))
        throw new Error("the agent cannot write there");
      act(`${folder}/${basename(path)}`);
    });
  }

  #heldAt(path: string): Held | undefined {
    return this.#held.find(
      (held) => basename(held.file.path) === basename(path) && this.#pathOf(held) === path,
    );
  }

  #pathOf({ file, folder }: Held): string {
    return join(decodePath(readlinkSync(`/proc/self/fd/${folder}`, "buffer")), basename(file.path));
  }

  #isCovered(held: Held): boolean {
    return isSameFile(this.root + this.#pathOf(held), held.file.copy);
  }

  #isExposed(held: Held, entry: string): boolean {
    return isSameFile(this.root + this.#pathOf(held), entry);
  }
}

/** Keeps the inode, and so the mount. The file is never empty in between, which git would take for a config. */
function overwrite(path: string, content: string): void {
  withFile(path, constants.O_WRONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK, (file) => {
    writeFileSync(file, content, "latin1");
    ftruncateSync(file, content.length);
  });
}
