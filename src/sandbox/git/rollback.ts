// A journal for undoing the file changes of git commands.
//
// Undoing cannot change anything that the agent could not change itself. Every path is resolved through the
// sandbox's own mounts without following links, and a warden running as root checks the agent's permissions.
import {
  closeSync,
  constants,
  existsSync,
  fchmodSync,
  fstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  readlinkSync,
  readSync,
  renameSync,
  rmdirSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname } from "node:path";
import { withFile } from "../../base/files.js";
import { isPermittedInSandbox, tryLstat } from "../../base/paths.js";
import type { FileChange } from "../launcher/observation.js";
import { withSandboxFolder } from "../workspace/raw-paths.js";

/** A larger file that git unlinks is preserved by keeping it open, which avoids a copy. */
const SMALL_BYTES = 64 << 10;
const HELD_FILES_MAX = 512;
const KEPT_BYTES_MAX = 128 << 20;
/** The most changes that are journalled at once, over all git processes. */
const STEPS_MAX = 500_000;
const SAFE_OPEN = constants.O_NOFOLLOW | constants.O_NONBLOCK;

interface Step {
  readonly path: string;
  /** Undefined if the file's content could not be preserved. */
  readonly undo?: (entry: string) => void;
}

interface Journal {
  readonly steps: Step[];
  readonly heldFiles: number[];
  bytes: number;
  /** Set once a step was dropped, because all journals together had reached the limit. */
  isTruncated: boolean;
}

export class Rollback {
  /** True if an undo came after more changes than can be remembered, so it may have left some. */
  wasIncomplete = false;
  /** Keyed by the pid of the git process. */
  readonly #journals = new Map<number, Journal>();
  #total = { steps: 0, heldFiles: 0, bytes: 0 };

  /** `root` is the host path of the sandbox's root folder. */
  constructor(private readonly root: string) {}

  /**
   * Journals a change. Call it before the change is made. Set `inPlace` for a mount point, which must keep
   * its inode.
   */
  note(pid: number, change: FileChange, inPlace: boolean): void {
    const journal = this.#journalOf(pid);
    if (change.kind === "move") {
      const { path, to } = change;
      this.#journalPath(journal, to, true, false);
      const moveBack = (entry: string): void => {
        if (!tryLstat(entry)) this.#at(to, (moved) => renameSync(moved, entry));
      };
      this.#add(journal, { path, undo: moveBack });
    } else this.#journalPath(journal, change.path, change.kind === "remove" && !inPlace, inPlace);
  }

  /**
   * Undoes the process's changes since it started or last wrote the index. Returns the paths that it could
   * not restore.
   */
  undo(pid: number): string[] {
    const failed = (this.#journals.get(pid)?.steps.toReversed() ?? []).filter(({ path, undo }) => {
      try {
        if (undo) this.#at(path, undo);
        return !undo;
      } catch {
        return true;
      }
    });
    if (this.#journals.get(pid)?.isTruncated) this.wasIncomplete = true;
    this.forget(pid);
    return [...new Set(failed.map(({ path }) => path))];
  }

  forget(pid: number): void {
    const journal = this.#journals.get(pid);
    if (!journal) return;
    for (const file of journal.heldFiles) closeSync(file);
    this.#total.steps -= journal.steps.length;
    this.#total.heldFiles -= journal.heldFiles.length;
    this.#total.bytes -= journal.bytes;
    this.#journals.delete(pid);
  }

  release(): void {
    for (const pid of this.#journals.keys()) this.forget(pid);
  }

  #journalOf(pid: number): Journal {
    const known = this.#journals.get(pid);
    if (known) return known;
    for (const other of this.#journals.keys())
      if (!existsSync(`${this.root}/proc/${other}`)) this.forget(other);
    const journal = { steps: [], heldFiles: [], bytes: 0, isTruncated: false };
    this.#journals.set(pid, journal);
    return journal;
  }

  #add(journal: Journal, step: Step): void {
    journal.isTruncated ||= this.#total.steps > STEPS_MAX;
    if (journal.isTruncated) return;
    journal.steps.push(step);
    this.#total.steps++;
  }

  #journalPath(journal: Journal, path: string, willBeUnlinked: boolean, inPlace: boolean): void {
    let undo: Step["undo"];
    try {
      undo = this.#at(path, (entry) => this.#createRestorer(journal, entry, willBeUnlinked, inPlace));
    } catch {
      // If the file's folder is missing or inaccessible, git's own call will fail too, so there is nothing to
      // undo. If the file is there but unreadable, journal it as impossible to restore.
      if (!tryLstat(this.root + path)) return;
    }
    this.#add(journal, { path, undo });
  }

  /** Returns a function that restores `entry` to its current state. */
  #createRestorer(journal: Journal, entry: string, willBeUnlinked: boolean, inPlace: boolean): Step["undo"] {
    const status = tryLstat(entry);
    if (!status) return removeEntry;
    if (status.isDirectory())
      return (later) => void (tryLstat(later) ?? mkdirSync(later, status.mode & 0o777));
    if (status.isSymbolicLink()) {
      const target = readlinkSync(entry, "buffer");
      return (later) => {
        removeEntry(later);
        symlinkSync(target, later);
      };
    }
    const copyTo = status.isFile() ? this.#keepContent(journal, entry, willBeUnlinked) : undefined;
    if (!copyTo) return undefined;
    return (later) => {
      const now = tryLstat(later);
      if (now?.ino === status.ino && now.ctimeMs === status.ctimeMs) return; // Git's call failed.
      if (!inPlace) removeEntry(later);
      const flags =
        constants.O_WRONLY | SAFE_OPEN | (inPlace ? constants.O_TRUNC : constants.O_CREAT | constants.O_EXCL);
      withFile(later, flags, (file) => {
        fchmodSync(file, status.mode & 0o777);
        copyTo(file);
      });
    };
  }

  #keepContent(
    journal: Journal,
    entry: string,
    willBeUnlinked: boolean,
  ): ((target: number) => void) | undefined {
    const source = openSync(entry, constants.O_RDONLY | SAFE_OPEN);
    const status = fstatSync(source);
    const canKeep = status.isFile() && isPermittedInSandbox(status, constants.R_OK);
    if (canKeep && willBeUnlinked && status.size > SMALL_BYTES && this.#total.heldFiles < HELD_FILES_MAX) {
      journal.heldFiles.push(source);
      this.#total.heldFiles++;
      return (target) => copyContent(source, target, status.size);
    }
    try {
      if (!canKeep || this.#total.bytes + status.size > KEPT_BYTES_MAX) return undefined;
      const content = readFileSync(source);
      journal.bytes += content.length;
      this.#total.bytes += content.length;
      return (target) => writeFileSync(target, content);
    } finally {
      closeSync(source);
    }
  }

  #at<Result>(path: string, act: (entry: string) => Result): Result {
    return withSandboxFolder(this.root, dirname(path), (folder) => {
      if (!isPermittedInSandbox(statSync(folder), constants.W_OK))
        throw new Error("the agent cannot write there");
      return act(`${folder}/${basename(path)}`);
    });
  }
}

function removeEntry(entry: string): void {
  const status = tryLstat(entry);
  if (status) (status.isDirectory() ? rmdirSync : unlinkSync)(entry);
}

function copyContent(source: number, target: number, bytes: number): void {
  const chunk = Buffer.allocUnsafe(1 << 20);
  for (let done = 0, got = 1; done < bytes && got > 0; done += got) {
    got = readSync(source, chunk, 0, chunk.length, done);
    writeFileSync(target, chunk.subarray(0, got));
  }
}
