// When git cannot change one file during a checkout, it still changes the others and moves HEAD. The work
// tree then has differences that nobody intended, and the next commit would record them. In a run where that
// can happen, the warden is therefore asked about each change that git makes. At the first impossible change,
// it rolls back the earlier ones, and makes the command fail before it writes the index.
import { basename } from "node:path";
import { count } from "../../base/display.js";
import { isWithin, tryLstat } from "../../base/paths.js";
import { readSystemFile } from "../boundary/system-files.js";
import type { FileView } from "../boundary/view.js";
import type { FileChange } from "../launcher/observation.js";
import type { GitGuards } from "./protection.js";
import { Rollback } from "./rollback.js";
import { affectedPaths, type ChangeRefusal, type ChangeRuling } from "./ruling.js";

const PROCESSES_MAX = 1024;
/** After a command has been rolled back, it may write neither the index nor a ref. */
const INDEX = /\/index$/;
const REF_LOCK = /\/(?:\w*HEAD|packed-refs|refs\/.*|reftable\/.*)\.lock$/;
/** Git's own options that take the next word as their value. */
const TAKES_VALUE = /^(?:-[cC]|--(?:git-dir|work-tree|namespace|config-env))$/;

interface GitProcess {
  /**
   * The pid under which this process's changes are journalled. It is the parent for `git stash`, which runs
   * several git processes.
   */
  readonly owner: number;
  readonly isCleaning: boolean;
  /**
   * The files with private copies that this process was told it had removed, although they are still there.
   */
  readonly removedCopies: Set<string>;
  /** Why the command was rolled back, if it was. */
  failure?: ChangeRefusal;
}

/** Returns the subcommand, such as `clean`, of a git process in the sandbox whose root is at `root`. */
export function readGitSubcommand(root: string, pid: number): string | undefined {
  const [, ...args] = readSystemFile(`${root}/proc/${pid}/cmdline`)?.split("\0") ?? [];
  return args.find((word, index) => !word.startsWith("-") && !TAKES_VALUE.test(args[index - 1] ?? ""));
}

/** True if a work tree contains anything that git may need to change but cannot. */
export function needsRollback(view: FileView, guards: GitGuards): boolean {
  const fixed = [
    ...view.guarded.filter((path) => !guards.pointers.has(path) && !guards.untracked.includes(path)),
    ...guards.copies.flatMap(({ path }) => (tryLstat(path)?.isFile() ? path : [])),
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

/** Makes each git command atomic in the work tree: it makes either all of its changes or none. */
export class AtomicGitCommands {
  readonly #rollback: Rollback;
  readonly #processes = new Map<number, GitProcess>();
  readonly #notUndone = new Set<string>();

  /** `root` is the host path of the sandbox's root folder. */
  constructor(
    private readonly root: string,
    private readonly view: FileView,
    private readonly guards: GitGuards,
  ) {
    this.#rollback = new Rollback(root);
  }

  get notes(): string[] {
    if (this.#rollback.wasIncomplete)
      return ["a refused git command changed too many files for all to be restored; check git status"];
    const [example] = this.#notUndone;
    if (example === undefined) return [];
    return [
      `a refused git command left ${count(this.#notUndone.size, "file")} changed, such as ${example}; check git status`,
    ];
  }

  forget(pid: number): void {
    this.#rollback.forget(pid);
    this.#processes.delete(pid);
  }

  release(): void {
    this.#rollback.release();
  }

  removedCopiesOf(pid: number): Set<string> {
    return this.#process(pid).removedCopies;
  }

  /**
   * Refuses further changes by a command that was rolled back. It may still clean up inside the git folder.
   */
  refuseIfUndone(change: FileChange): ChangeRuling | undefined {
    const failure = this.#processes.get(change.pid)?.failure;
    if (!failure) return undefined;
    const isRefused =
      this.#changesWorkTree(change) ||
      writesIndex(change) ||
      (change.kind === "write" && REF_LOCK.test(change.path));
    return isRefused ? { decision: "EROFS", record: failure } : undefined;
  }

  /**
   * Journals a change that `ruling` allows. If `refusal` returns a reason why the change is impossible, rolls
   * the command back instead. Returns the final ruling.
   */
  track(change: FileChange, ruling: ChangeRuling, refusal: () => ChangeRefusal | undefined): ChangeRuling {
    if (writesIndex(change) && !this.#changesWorkTree(change)) return this.#complete(change.pid) ?? ruling;
    if (!this.#changesWorkTree(change) || ruling.record === "nothing") return ruling;
    const process = this.#process(change.pid);
    const cause = refusal();
    const isFixed = this.view.isFixed(change.path);
    if (change.kind === "remove" && (cause || (isFixed && ruling.decision === "proceed"))) {
      // Let `git clean` skip what cannot be removed. Other commands try to remove each parent of a deleted
      // file, and expect ENOTEMPTY.
      if (process.isCleaning) return { decision: "done", record: "nothing" };
      if (tryLstat(change.path)?.isDirectory()) return { decision: "ENOTEMPTY", record: "nothing" };
    }
    if (cause) return this.#undo(process, cause);
    const isPlainClean = process.isCleaning && process.owner === change.pid;
    if (ruling.decision !== "reopen" && !isPlainClean) this.#rollback.note(process.owner, change, isFixed);
    return ruling;
  }

  /**
   * Called when git writes the index, which makes the command's changes final. Returns a ruling only to
   * refuse.
   */
  #complete(pid: number): ChangeRuling | undefined {
    const process = this.#process(pid);
    const [removed] = process.removedCopies;
    if (removed) return this.#undo(process, { refused: `git would delete ${removed}, which is protected` });
    this.#rollback.forget(process.owner);
    return undefined;
  }

  #undo(process: GitProcess, cause: ChangeRefusal): ChangeRuling {
    for (const path of this.#rollback.undo(process.owner)) this.#notUndone.add(path);
    process.failure = { ...cause, refused: `${cause.refused}, so the git command was undone` };
    return { decision: "EROFS", record: process.failure };
  }

  #changesWorkTree(change: FileChange): boolean {
    return affectedPaths(change).some((path) => isInWorkTree(path, this.guards));
  }

  #process(pid: number): GitProcess {
    const known = this.#processes.get(pid);
    if (known) return known;
    if (this.#processes.size >= PROCESSES_MAX)
      this.#processes.delete(this.#processes.keys().next().value ?? 0);
    const parent = Number(
      /\nPPid:\t(\d+)/.exec(readSystemFile(`${this.root}/proc/${pid}/status`) ?? "")?.[1],
    );
    const process = {
      owner: readGitSubcommand(this.root, parent) === "stash" ? parent : pid,
      isCleaning: readGitSubcommand(this.root, pid) === "clean",
      removedCopies: new Set<string>(),
    };
    this.#processes.set(pid, process);
    return process;
  }
}

function writesIndex(change: FileChange): boolean {
  return change.kind === "move" && INDEX.test(change.to);
}
