// Maintains a run's masks while it is running.
//
// A masked file is a mount point, which the kernel refuses to remove or replace, so the warden emulates
// unlink and rename for it. It reads and writes content through the sandbox's own mounts, so the agent cannot
// use this to reach a file that it could not reach itself. The warden also applies the user's edits from
// outside to the copy, and mounts the copy again if such an edit has replaced the real file.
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
import { decodePath, encodePath, isPermittedInSandbox, isSameFile, tryLstat } from "../../base/paths.js";
import { watchFolder } from "../../base/watch-folder.js";
import type { FileView } from "../boundary/view.js";
import { affectedPaths, type ChangeRuling } from "../git/ruling.js";
import type { GuardedChange } from "../launcher/observation.js";
import { coverWhileRunning } from "../launcher/subcommands.js";
import {
  O_PATH,
  rawToBytes,
  readFileAsAgent,
  readSmallFile,
  toRaw,
  withSandboxFolder,
} from "../workspace/raw-paths.js";
import { LateSecretDetector } from "./late-secrets.js";
import type { RunMasks } from "./plan.js";
import { findNewlyStaged, isStaging } from "./staging.js";
import { type MaskedFile, moveToQuarantine, quarantinePathOf } from "./write-back.js";

/**
 * The polling interval. Inotify reports most changes at once; polling covers file systems where it does not
 * work, and finds newly added secrets.
 */
const CHECK_EVERY_MS = 250;
/** Mounting is retried, because it fails if the agent renames the folder at the same moment. */
const MOUNT_TRIES = 3;
/** Flags of renameat2. */
const [NO_REPLACE, EXCHANGE] = [1, 2];

interface ActiveMask {
  readonly file: MaskedFile;
  /** A descriptor of the real file's folder, which stays valid if the folder is moved. */
  readonly folder: number;
  /** The inode, size and ctime of the real file when it was last read. */
  version?: string;
  /**
   * `removed` means that the run removed the file. `remade` means that it then created its own at that path.
   */
  state: "masked" | "removed" | "remade";
}

export interface MaskListener {
  /** Called with the reason when a real file can no longer be hidden from the agent. */
  onExposed(reason: string): void;
  /** Called when another file has been masked and added to the manifest. */
  onAdded(note: string): void;
}

export class LiveMasks {
  /** Maps a copy to the path that the run renamed its masked file to. */
  readonly renamed = new Map<string, string>();
  readonly notes: string[] = [];
  readonly #active: ActiveMask[] = [];
  readonly #watchers: FSWatcher[] = [];
  readonly #late: LateSecretDetector;
  #timer: NodeJS.Timeout | undefined;

  /** `root` is the host path of the sandbox's root folder. */
  constructor(
    private readonly root: string,
    private readonly view: FileView,
    private readonly masks: RunMasks,
    private readonly git: string | undefined,
  ) {
    this.#late = new LateSecretDetector(masks.likely);
  }

  /** Starts watching the masked files. Call it before the command starts. */
  start({ onExposed, onAdded }: MaskListener): void {
    const attempt = (path: string, work: () => void): void => {
      try {
        work();
      } catch (error) {
        onExposed(`${path} holds secrets, and can no longer be kept masked (${errorMessage(error)})`);
      }
    };
    const check = (active: ActiveMask): void => attempt(active.file.path, () => this.#sync(active));
    const maskLate = (path: string): void => {
      const added = this.masks.maskLate(path);
      if (!added) return;
      this.#late.forget(path);
      this.#watch(added.file, check);
      onAdded(added.note);
    };
    for (const file of this.masks.manifest.items) attempt(file.path, () => this.#watch(file, check));
    this.#timer = setInterval(() => {
      this.#active.forEach(check);
      for (const path of this.#late.changed()) attempt(path, () => maskLate(path));
    }, CHECK_EVERY_MS);
  }

  release(): void {
    clearInterval(this.#timer);
    for (const watcher of this.#watchers.splice(0)) watcher.close();
    for (const { folder } of this.#active.splice(0)) closeSync(folder);
  }

  /**
   * Decides on a change to a masked file. Returns undefined to leave the decision to the mounts and
   * `GitGuard`.
   */
  decide({ change, mode: flags }: GuardedChange): ChangeRuling | undefined {
    this.#late.noteChange(change);
    const paths = affectedPaths(change);
    if (!paths.every((path) => ["write", "private"].includes(this.view.accessTo(path)))) return undefined;
    if (isStaging(this.root, change)) return this.#refuseStaging(change.path);
    const [source, target] = paths.map((path) => this.#activeAt(path));
    const made = change.kind === "move" ? target : change.kind === "write" ? source : undefined;
    if (made?.state === "removed") made.state = "remade";
    const [from, onto] = [source, target].map((active) =>
      active && this.#isMounted(active) ? active : undefined,
    );
    if (from?.file.isFixed && change.kind !== "write")
      return { decision: "EBUSY", record: { refused: "held in place" } };
    try {
      if (change.kind === "remove" && from) this.#remove(from);
      else if (change.kind === "move" && (from || onto) && from !== onto) {
        if (flags & EXCHANGE || (flags & NO_REPLACE && tryLstat(this.root + change.to))) return undefined;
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
   * Returns the git config `proposed` with its real logins put back, for the warden to write. Returns
   * undefined if a login was moved or its line was changed. If a login was removed, the current config is
   * first saved in the quarantine.
   */
  unmaskConfig(path: string, real: string, proposed: string): string | undefined {
    const file = this.#activeAt(path)?.file;
    if (!file) return proposed;
    const versions = { real, shown: this.#masked(file, real), edited: proposed };
    const { masker } = this.masks.store;
    const result = masker.unmask(versions, "git", true);
    if ("fault" in result) return undefined;
    if ("fault" in masker.unmask(versions, "git"))
      this.#saveEarlierVersion(file, (kept) => writeDurably(kept, rawToBytes(real)));
    return result.content;
  }

  /** Updates the sandbox's copy of `path` immediately. */
  refresh(path: string): void {
    const active = this.#activeAt(path);
    if (active) this.#sync(active);
  }

  #refuseStaging(index: string): ChangeRuling | undefined {
    const masked = this.#active.flatMap((active) =>
      active.file.format === "git" ? [] : this.#pathOf(active),
    );
    const file = findNewlyStaged(this.git, index, masked);
    if (!file) return undefined;
    const refused = `git would track ${basename(file)} with placeholders for its secrets`;
    return { decision: "EACCES", record: { refused } };
  }

  #watch(file: MaskedFile, check: (active: ActiveMask) => void): void {
    const folder = openSync(encodePath(dirname(file.path)), O_PATH | constants.O_DIRECTORY);
    const active: ActiveMask = { file, folder, state: "masked" };
    this.#active.push(active);
    if (fstatSync(folder).ino !== file.folderInode) throw new Error("its folder was moved as the run began");
    try {
      const watcher = watchFolder(`/proc/self/fd/${folder}`, (name) => {
        if (name === basename(file.path)) check(active);
      });
      this.#watchers.push(watcher);
    } catch {
      // Inotify's limits have been reached, so rely on polling.
    }
    check(active);
  }

  /** Keeps the copy mounted over the real file, and updates its content unless the agent has edited it. */
  #sync(active: ActiveMask): void {
    const { file } = active;
    const entry = `/proc/self/fd/${active.folder}/${basename(file.path)}`;
    const status = tryLstat(entry);
    if (!status || status.isDirectory() || active.state === "remade") return;
    for (let tries = 0; this.#isExposed(active, entry); tries++) {
      if (tries === MOUNT_TRIES) throw new Error("no mount could be made");
      coverWhileRunning(
        this.root,
        this.#pathOf(active),
        realpathSync(file.copy),
        this.view.maskAccess(file.path),
      );
    }
    const taken = quarantinePathOf(this.masks.manifest, file, "real");
    if (active.state === "removed" && existsSync(taken))
      this.#saveEarlierVersion(file, (kept) => renameSync(taken, kept));
    active.state = "masked";

    const version = `${status.ino} ${status.size} ${status.ctimeMs}`;
    if (version === active.version || file.isBlank) return;
    active.version = version;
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

  #saveEarlierVersion(file: MaskedFile, save: (kept: string) => void): void {
    const kept = join(this.masks.manifest.keptIn, `${basename(file.copy)}-earlier-${this.notes.length}`);
    save(kept);
    this.notes.push(`an earlier version of ${file.path}, with its secrets, is kept as ${kept}`);
  }

  #remove(active: ActiveMask): void {
    this.#inSandbox(this.#pathOf(active), () =>
      moveToQuarantine(this.#pathOf(active), quarantinePathOf(this.masks.manifest, active.file, "real")),
    );
    active.state = "removed";
  }

  /**
   * Emulates a rename. Only masked content is written to the new name: the real file is never renamed during
   * the run.
   */
  #move(source: string, target: string, from: ActiveMask | undefined, onto: ActiveMask | undefined): void {
    this.#inSandbox(source, (entry) => {
      const content = readFileAsAgent(entry);
      const { mode } = statSync(entry);
      if (onto) this.#inSandbox(target, (copy) => overwrite(copy, content));
      else
        this.#inSandbox(target, (place) => {
          rmSync(place, { force: true });
          writeFileSync(place, content, { encoding: "latin1", flag: "wx", mode: mode & 0o777 });
        });
      if (!from) unlinkSync(entry);
    });
    if (!from) return;
    this.#remove(from);
    this.renamed.set(from.file.copy, target);
  }

  /**
   * Calls `act` with a path to the sandbox's view of `path`. Throws unless the agent may write its folder.
   */
  #inSandbox(path: string, act: (entry: string) => void): void {
    withSandboxFolder(this.root, dirname(path), (folder) => {
      if (!isPermittedInSandbox(statSync(folder), constants.W_OK))
        throw new Error("the agent cannot write there");
      act(`${folder}/${basename(path)}`);
    });
  }

  #activeAt(path: string): ActiveMask | undefined {
    return this.#active.find(
      (active) => basename(active.file.path) === basename(path) && this.#pathOf(active) === path,
    );
  }

  #pathOf({ file, folder }: ActiveMask): string {
    return join(decodePath(readlinkSync(`/proc/self/fd/${folder}`, "buffer")), basename(file.path));
  }

  #isMounted(active: ActiveMask): boolean {
    return isSameFile(this.root + this.#pathOf(active), active.file.copy);
  }

  #isExposed(active: ActiveMask, entry: string): boolean {
    return isSameFile(this.root + this.#pathOf(active), entry);
  }
}

/**
 * Overwrites a file in place, which keeps its inode and therefore its mount. It truncates only after writing,
 * because git would accept a briefly empty file as a valid config.
 */
function overwrite(path: string, content: string): void {
  withFile(path, constants.O_WRONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK, (file) => {
    writeFileSync(file, content, "latin1");
    ftruncateSync(file, content.length);
  });
}
