import { chmodSync, readdirSync, unlinkSync } from "node:fs";
import { basename, dirname } from "node:path";
import { entryAt, isWithin } from "../../paths.js";
import type { Decision, FileChange, FileView, Question } from "../../sandbox/index.js";
import { count } from "../../words.js";
import { holdingFolder, type PrivateCopy, type SweepOrder, toRaw } from "../../workspace/index.js";
import { gitCommandOf } from "./command.js";
import { ConfigWriter } from "./config.js";
import type { GitGuards } from "./protection.js";
import { Rollback } from "./rollback.js";

const FAILED_COMMANDS_MAX = 1024;
/** Once a command has been rolled back, it may write neither the index nor a ref. */
const INDEX = /\/index$/;
const REF_LOCK = /\/(?:\w*HEAD|packed-refs|refs\/.*|reftable\/.*)\.lock$/;

export interface Refusal {
  readonly refused: string;
  readonly needs?: string | undefined;
}

export interface Ruling {
  readonly decision: Decision;
  /** How to record the change: as refused, as made, or not at all. By default, as the mounts say. */
  readonly record?: Refusal | "made" | "nothing";
}

/** The paths and the program whose changes the launcher must ask about. */
export function guardPlan(view: FileView, guards: GitGuards): { guarded: string[]; guardedProgram?: string } {
  const guarded = [...view.guarded, ...guards.policies, ...guards.copies.map(({ path }) => path)];
  return { guarded, ...(needsRollback(view, guards) && { guardedProgram: "git" }) };
}

/** Whether a work tree holds anything that git may want to change and cannot. */
function needsRollback(view: FileView, guards: GitGuards): boolean {
  const fixed = [
    ...view.guarded.filter((path) => !guards.pointers.has(path) && !guards.untracked.includes(path)),
    ...guards.copies.flatMap(({ path }) => (entryAt(path)?.isFile() ? path : [])),
  ];
  return (
    guards.repositories.some(({ workTree }) => view.accessTo(workTree) !== "write") ||
    fixed.some((path) => basename(path) !== ".git" && isInWorkTree(path, guards))
  );
}

function isInWorkTree(path: string, { repositories }: GitGuards): boolean {
  return (
    repositories.some(({ workTree }) => isWithin(path, workTree)) &&
    !repositories.some(({ gitFolder }) => isWithin(path, gitFolder)) &&
    !path.includes("/.git/")
  );
}

function pathsOf(change: FileChange): string[] {
  return change.kind === "move" ? [change.path, change.to] : [change.path];
}

/**
 * Decides on the changes that the launcher holds back. No guarantee rests on a decision to proceed, or on telling
 * git from other programs: mounts, the warden's own checked writes and the final sweep hold either way.
 */
export class GitGuard {
  readonly changedPolicies = new Set<string>();
  readonly #configs: ConfigWriter;
  readonly #rollback: Rollback | undefined;
  /** By process: why its command was rolled back, and the copied files that it believes it has removed. */
  readonly #failed = new Map<number, Refusal>();
  readonly #removedCopies = new Map<number, Set<string>>();
  readonly #notRolledBack = new Set<string>();

  /** `root` is where the sandbox's file system can be seen. */
  constructor(
    private readonly root: string,
    private readonly view: FileView,
    private readonly guards: GitGuards,
    order: SweepOrder,
  ) {
    this.#configs = new ConfigWriter(root, view, order, guards.isReachable);
    this.#rollback = needsRollback(view, guards) ? new Rollback(root) : undefined;
  }

  /** What the user should hear when the run has ended. */
  get notes(): string[] {
    const [example] = this.#notRolledBack;
    const incomplete = `a refused git command left ${count(this.#notRolledBack.size, "file")} changed, such as ${example}; check git status`;
    return [...this.#configs.notes, ...(example ? [incomplete] : [])];
  }

  /** Call it when a process starts a program, since its id may be that of an earlier one. */
  noteExec(pid: number): void {
    this.#rollback?.forget(pid);
    this.#failed.delete(pid);
    this.#removedCopies.delete(pid);
  }

  release(): void {
    this.#rollback?.release();
  }

  /** `refusalOf` says how the mounts refuse a change. */
  decide(question: Question, refusalOf: (change: FileChange) => Refusal | undefined): Ruling {
    const { change, program } = question;
    const isGit = basename(program) === "git" && ["read", "protected"].includes(this.view.accessTo(program));
    const ruling = (isGit && this.#forFailedCommand(change)) || this.#decide(question, isGit);
    const isMade = ["proceed", "done", "reopen"].includes(ruling.decision);
    if (isMade)
      for (const path of pathsOf(change))
        if (this.guards.policies.includes(path)) this.changedPolicies.add(path);
    return isGit && this.#rollback ? this.#withRollback(this.#rollback, change, ruling, refusalOf) : ruling;
  }

  #decide({ change, mode }: Question, isGit: boolean): Ruling {
    const { configs, pointers, copies } = this.guards;
    if (change.kind === "move" && configs.has(change.to) && change.path === `${change.to}.lock`) {
      const refused = this.#configs.commit(change.to, change.pid);
      return refused ? { decision: "EACCES", record: { refused } } : { decision: "done", record: "made" };
    }
    const paths = pathsOf(change);
    const copy = copies.find((each) => paths.some((path) => isWithin(path, each.path)));
    // The mount is lost if the user replaces the real file or folder, which is then what the sandbox shows.
    if (copy && !this.#isMounted(copy)) return { decision: "EROFS", record: { refused: "protected" } };
    const onCopy = copy?.path === change.path ? this.#changeCopy(copy, change, mode, isGit) : undefined;
    if (onCopy) return onCopy;

    const mayChange = (path: string): boolean =>
      pointers.has(path) && (change.kind === "remove" || (isGit && !configs.has(path)));
    if (isGit && this.#releaseWatched(change)) return { decision: "done", record: "made" };
    const guarded = paths.filter((path) => this.view.isGuarded(path));
    if (guarded.length === 0) return { decision: "proceed" };
    return guarded.every(mayChange) ? { decision: "proceed", record: "made" } : { decision: "EROFS" };
  }

  #isMounted({ path, copy }: PrivateCopy): boolean {
    const [inside, kept] = [entryAt(this.root + path), entryAt(copy)];
    return inside !== undefined && inside.ino === kept?.ino && inside.dev === kept.dev;
  }

  /** A mount point cannot be removed. Git replaces a file by removing and creating it, so both steps are imitated. */
  #changeCopy(
    { path, copy }: PrivateCopy,
    { kind, pid }: FileChange,
    mode: number,
    isGit: boolean,
  ): Ruling | undefined {
    if (entryAt(copy)?.isDirectory())
      return kind === "remove"
        ? { decision: isEmpty(copy) ? "done" : "ENOTEMPTY", record: "nothing" }
        : undefined;
    if (!isGit) return undefined;
    const removed = this.#removedCopies.get(pid) ?? new Set();
    if (kind === "remove") {
      this.#removedCopies.set(pid, removed.add(path));
      return { decision: "done", record: "made" };
    }
    if (kind !== "write" || !removed.delete(path)) return undefined;
    const { mode: old = 0 } = entryAt(copy) ?? {};
    chmodSync(copy, mode & 0o100 ? (old & 0o777) | ((old & 0o444) >> 2) : old & 0o666);
    return { decision: "reopen", record: "made" };
  }

  /** Once git has changed a watched path, any program may. Returns whether this has also carried the change out. */
  #releaseWatched(change: FileChange): boolean {
    const watched = this.guards.untracked.filter((each) =>
      pathsOf(change).some((path) => isWithin(path, each)),
    );
    for (const path of watched.filter((each) => this.view.isGuarded(each))) {
      if (!this.view.isFixed(path)) this.view.release(path);
      else if (change.kind === "remove" && this.#removeMounted(path)) return true;
    }
    return false;
  }

  /** Removing a file from outside takes its mount away. */
  #removeMounted(path: string): boolean {
    try {
      holdingFolder(toRaw(dirname(path)), (folder) => unlinkSync(`${folder}/${basename(path)}`));
    } catch {
      return false;
    }
    this.view.release(path);
    return true;
  }

  #forFailedCommand(change: FileChange): Ruling | undefined {
    const refusal = this.#failed.get(change.pid);
    if (!refusal) return undefined;
    const isRefused =
      pathsOf(change).some((path) => isInWorkTree(path, this.guards)) ||
      (change.kind === "move" && INDEX.test(change.to)) ||
      (change.kind === "write" && REF_LOCK.test(change.path));
    return isRefused ? { decision: "EROFS", record: refusal } : undefined;
  }

  #withRollback(
    rollback: Rollback,
    change: FileChange,
    ruling: Ruling,
    refusalOf: (change: FileChange) => Refusal | undefined,
  ): Ruling {
    const { pid, path } = change;
    if (this.#failed.has(pid)) return ruling;
    if (!pathsOf(change).some((each) => isInWorkTree(each, this.guards))) {
      if (change.kind !== "move" || !INDEX.test(change.to)) return ruling;
      const [removed] = this.#removedCopies.get(pid) ?? [];
      if (removed)
        return this.#fail(rollback, pid, { refused: `git would delete ${removed}, which is protected` });
      rollback.forget(pid);
      return ruling;
    }

    const refusal =
      typeof ruling.record === "object" ? ruling.record : ruling.record ? undefined : refusalOf(change);
    const isFixedFolder =
      change.kind === "remove" && entryAt(path)?.isDirectory() && (refusal || this.view.isFixed(path));
    // Git tries to remove each folder above a deleted file, and `git clean` whatever is untracked.
    if (isFixedFolder || (refusal && change.kind === "remove" && this.#isCleaning(pid)))
      return { decision: this.#isCleaning(pid) ? "done" : "ENOTEMPTY", record: "nothing" };
    if (refusal) return this.#fail(rollback, pid, refusal);
    if (ruling.record !== "nothing" && ruling.decision !== "reopen" && !this.#isCleaning(pid))
      rollback.note(change, this.view.isFixed(path));
    return ruling;
  }

  #isCleaning(pid: number): boolean {
    return gitCommandOf(this.root, pid) === "clean";
  }

  #fail(rollback: Rollback, pid: number, { refused, needs }: Refusal): Ruling {
    const refusal = { refused: `${refused}, so the git command was undone`, needs };
    for (const path of rollback.undo(pid)) this.#notRolledBack.add(path);
    if (this.#failed.size >= FAILED_COMMANDS_MAX) this.#failed.clear();
    this.#failed.set(pid, refusal);
    this.#removedCopies.delete(pid);
    return { decision: "EROFS", record: refusal };
  }
}

function isEmpty(folder: string): boolean {
  try {
    return readdirSync(folder).length === 0;
  } catch {
    return false;
  }
}
