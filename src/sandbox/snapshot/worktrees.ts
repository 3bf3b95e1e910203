// The worktrees of a repository share one git folder, so a snapshot of one also sees the work in the others.
import { basename, dirname, resolve } from "node:path";
import { isWithin, namesIn } from "../../base/paths.js";
import { type RawPath, readSmallFile, toRaw, toText } from "../workspace/raw-paths.js";
import type { EntryChange } from "./entries.js";
import type { SnapshotObjects } from "./objects.js";

/** What all worktrees share, among the files directly in a git folder. The others belong to the main worktree. */
const SHARED =
  /^(?:objects|refs|reftable|packed-refs|config|hooks|info|lfs|modules|rr-cache|shallow|worktrees|logs)(?:\/|$)/;

/** The worktrees of one repository in which a run did not work. */
export class OtherWorktrees {
  /** The folders that hold their HEAD and index. The main worktree's is the git folder itself. */
  readonly #stateFolders = new Set<RawPath>();
  /** The branches that they have checked out, such as `refs/heads/main`. */
  readonly #branches = new Set<string>();
  /** The branches that the run's worktrees have checked out, or had before it. */
  readonly #ownBranches = new Set<string>();

  /** The run's worktrees are the one that contains `workspace`, and those whose state is among `changedByRun`. */
  constructor(
    private readonly gitFolder: RawPath,
    workspace: RawPath,
    changedByRun: readonly EntryChange[],
    objects: SnapshotObjects,
  ) {
    const linked = namesIn(toText(`${gitFolder}/worktrees`)).map(
      (name) => `${gitFolder}/worktrees/${toRaw(name)}`,
    );
    if (linked.length === 0) return;
    const workTreeOf = (folder: RawPath): RawPath =>
      folder === gitFolder
        ? dirname(folder)
        : dirname(resolve(folder, readSmallFile(`${folder}/gitdir`)?.trim() ?? "."));
    const all = [gitFolder, ...linked];
    const [current] = all
      .filter((folder) => isWithin(workspace, workTreeOf(folder)))
      .sort((a, b) => workTreeOf(b).length - workTreeOf(a).length);
    const own = new Set([current, ...changedByRun.map(({ path }) => this.#stateFolderOf(path))]);
    const addBranch = (branches: Set<string>, head: string | undefined): void => {
      if (head?.startsWith("ref: ")) branches.add(head.slice("ref: ".length).trim());
    };
    for (const folder of basename(gitFolder) === ".git" ? all : linked) {
      if (!own.has(folder)) this.#stateFolders.add(folder);
      addBranch(own.has(folder) ? this.#ownBranches : this.#branches, readSmallFile(`${folder}/HEAD`));
    }
    for (const { path, before } of changedByRun)
      if (
        own.has(dirname(path)) &&
        basename(path) === "HEAD" &&
        before?.hash &&
        objects.has(before.hash, before.size)
      )
        addBranch(this.#ownBranches, objects.read(before.hash).toString("latin1"));
  }

  /** True if restoring `path` could move or check out a branch that one of them has checked out. */
  dependOn(path: RawPath): boolean {
    const name = this.#nameOf(path);
    const sharesBranch =
      basename(path) === "HEAD" && [...this.#ownBranches].some((each) => this.#branches.has(each));
    return name === "packed-refs" || this.#branches.has(name) || sharesBranch;
  }

  /** True for their HEAD, index and other state, and for the branches that they have checked out. */
  owns(path: RawPath): boolean {
    const ref = this.#nameOf(path).replace(/^logs\//, "");
    return this.hasState(path) || (this.#branches.has(ref) && !this.#ownBranches.has(ref));
  }

  hasState(path: RawPath): boolean {
    return this.#stateFolders.has(this.#stateFolderOf(path) ?? "");
  }

  /** True if someone else's change to `path` may be work in one of them, and does not concern the run's. */
  mayExplain(path: RawPath): boolean {
    const name = this.#nameOf(path);
    const isUnrelatedRef =
      this.#stateFolders.size > 0 && name.startsWith("refs/") && !this.#ownBranches.has(name);
    return isUnrelatedRef || this.owns(path);
  }

  #nameOf(path: RawPath): string {
    return path.slice(this.gitFolder.length + 1);
  }

  #stateFolderOf(path: RawPath): RawPath | undefined {
    const name = this.#nameOf(path);
    const linked = /^worktrees\/[^/]+/.exec(name)?.[0];
    if (linked) return `${this.gitFolder}/${linked}`;
    return name === "logs/HEAD" || (name !== "" && !SHARED.test(name)) ? this.gitFolder : undefined;
  }
}
