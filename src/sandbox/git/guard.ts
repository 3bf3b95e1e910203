// Decides on guarded file changes during a run, by combining the config writer, the masks, the locked folders
// and the rollback of git commands.
import { chmodSync, readdirSync, unlinkSync } from "node:fs";
import { basename, dirname } from "node:path";
import { isSameFile, isWithin, tryLstat } from "../../base/paths.js";
import type { FileView } from "../boundary/view.js";
import type { FileChange, GuardedChange } from "../launcher/observation.js";
import type { LiveMasks } from "../masks/live-masks.js";
import type { RunMasks } from "../masks/plan.js";
import { INDEX_NAME } from "../masks/staging.js";
import { LockedFolders } from "../workspace/locked-folders.js";
import { toRaw, withRealFolder } from "../workspace/raw-paths.js";
import type { SweepPlan } from "../workspace/sweep.js";
import { AtomicGitCommands, needsRollback } from "./atomic-commands.js";
import { ConfigWriter } from "./config/writer.js";
import type { PrivateCopy } from "./private-copies.js";
import type { GitGuards } from "./protection.js";
import { affectedPaths, type ChangeRefusal, type ChangeRuling } from "./ruling.js";

/**
 * Returns the paths, and the program, whose file changes the launcher must pause for the warden's decision.
 */
export function listGuardTargets(
  view: FileView,
  guards: GitGuards,
  { likely }: RunMasks,
): { guarded: string[]; guardedProgram?: string } {
  // Masked files are guarded by name rather than by path, because their folders can be moved.
  const masked = new Set([...view.masked, ...likely].map((path) => basename(path)));
  if (view.masked.length > 0) masked.add(INDEX_NAME);
  const guarded = [
    ...view.guarded,
    ...view.locked,
    ...guards.policies,
    ...guards.copies.map(({ path }) => path),
    ...masked,
  ];
  return { guarded, ...(needsRollback(view, guards) && { guardedProgram: "git" }) };
}

/**
 * Decides on the file changes that the launcher has paused.
 *
 * No security guarantee depends on a decision to proceed, or on recognising git, since an agent could fool
 * both. The mounts, the warden's own checked writes and the final sweep hold either way.
 */
export class GitGuard {
  readonly changedPolicies = new Set<string>();
  readonly locked: LockedFolders;
  readonly #configs: ConfigWriter;
  readonly #commands: AtomicGitCommands | undefined;

  /** `root` is the host path of the sandbox's root folder. */
  constructor(
    private readonly root: string,
    private readonly view: FileView,
    private readonly guards: GitGuards,
    plan: SweepPlan,
    private readonly masks: LiveMasks,
  ) {
    this.locked = new LockedFolders(root, view);
    this.#configs = new ConfigWriter(root, view, plan, guards, masks);
    this.#commands = needsRollback(view, guards) ? new AtomicGitCommands(root, view, guards) : undefined;
  }

  /** Notes to show the user when the run has ended. */
  get notes(): string[] {
    return [...this.#configs.notes, ...(this.#commands?.notes ?? [])];
  }

  /**
   * Call it when a process executes a program, because its pid may have belonged to an earlier git process.
   */
  noteExec(pid: number): void {
    this.#commands?.forget(pid);
  }

  release(): void {
    this.#commands?.release();
  }

  /** `refusalOf` returns the reason why the mounts would refuse a change, if they would. */
  decide(
    question: GuardedChange,
    refusalOf: (change: FileChange) => ChangeRefusal | undefined,
  ): ChangeRuling {
    const { change, program } = question;
    const isGit = basename(program) === "git" && ["read", "protected"].includes(this.view.accessTo(program));
    const commands = isGit ? this.#commands : undefined;
    const refused = commands?.refuseIfUndone(change);
    if (refused) return refused;

    let ruling = this.#decide(question, isGit);
    if (ruling.decision === "proceed" && !this.locked.unlockFor(change))
      ruling = { decision: "EROFS", record: { refused: "protected" } };
    const onMasked = ruling.decision === "proceed" ? this.masks.decide(question) : undefined;
    if (onMasked) return onMasked;
    if (["proceed", "done", "reopen"].includes(ruling.decision))
      for (const path of affectedPaths(change))
        if (this.guards.policies.includes(path)) this.changedPolicies.add(path);
    const { record } = ruling;
    const refusal = (): ChangeRefusal | undefined => {
      if (record === undefined) return refusalOf(change);
      return typeof record === "object" ? record : undefined;
    };
    return commands?.track(change, ruling, refusal) ?? ruling;
  }

  #decide({ change, mode }: GuardedChange, isGit: boolean): ChangeRuling {
    const { configs, pointers, copies } = this.guards;
    if (change.kind === "move" && configs.has(change.to) && change.path === `${change.to}.lock`) {
      const refused = this.#configs.commit(change.to, change.pid);
      return refused ? { decision: "EACCES", record: { refused } } : { decision: "done", record: "made" };
    }
    const paths = affectedPaths(change);
    const copy = copies.find((each) => paths.some((path) => isWithin(path, each.path)));
    // If the user replaces the real file or folder, the mount is lost and the sandbox sees the real one.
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
    return isSameFile(this.root + path, copy);
  }

  /**
   * Git replaces a file by removing and recreating it. A mounted copy cannot be removed, so both steps are
   * emulated.
   */
  #changeCopy(
    { path, copy }: PrivateCopy,
    { kind, pid }: FileChange,
    mode: number,
    isGit: boolean,
  ): ChangeRuling | undefined {
    if (tryLstat(copy)?.isDirectory())
      return kind === "remove"
        ? { decision: isEmpty(copy) ? "done" : "ENOTEMPTY", record: "nothing" }
        : undefined;
    const removed = isGit ? this.#commands?.removedCopiesOf(pid) : undefined;
    if (!removed) return undefined;
    if (kind === "remove") {
      removed.add(path);
      return { decision: "done", record: "made" };
    }
    if (kind !== "write" || !removed.delete(path)) return undefined;
    const { mode: old = 0 } = tryLstat(copy) ?? {};
    chmodSync(copy, mode & 0o100 ? (old & 0o777) | ((old & 0o444) >> 2) : old & 0o666);
    return { decision: "reopen", record: "made" };
  }

  /**
   * Stops guarding an untracked watched path once git changes it, after which any program may. Returns true
   * if the change was a removal that this method has already carried out.
   */
  #releaseWatched(change: FileChange): boolean {
    const watched = this.guards.untracked.filter((each) =>
      affectedPaths(change).some((path) => isWithin(path, each)),
    );
    for (const path of watched.filter((each) => this.view.isGuarded(each))) {
      if (!this.view.isFixed(path)) this.view.release(path);
      else if (change.kind === "remove" && this.#removeMounted(path)) return true;
    }
    return false;
  }

  /** Removes a mounted file from outside the sandbox, which also removes its mount. */
  #removeMounted(path: string): boolean {
    try {
      withRealFolder(toRaw(dirname(path)), (folder) => unlinkSync(`${folder}/${basename(path)}`));
    } catch {
      return false;
    }
    this.view.release(path);
    return true;
  }
}

function isEmpty(folder: string): boolean {
  try {
    return readdirSync(folder).length === 0;
  } catch {
    return false;
  }
}
