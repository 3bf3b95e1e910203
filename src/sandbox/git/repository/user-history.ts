// A protected file may change during a run if the new version is the user's own, as after a branch switch.
// This file checks a version against the commits that the user had when the run began.
import { basename, dirname, join, relative } from "node:path";
import { ancestors, isWithin, tracePath, tryLstat } from "../../../base/paths.js";
import { type FileState, listFilesAt, readFileState } from "../../workspace/file-state.js";
import { type RawPath, rawToBytes, toRaw, toText } from "../../workspace/raw-paths.js";
import { runGit } from "./run-git.js";
import { listTrackedFiles } from "./tracked.js";
import { GitHistory, hasObjectId } from "./verified-history.js";

const LINKS_MAX = 4;
/**
 * The total time for all checks. An agent can make git hang, and after this long no file counts as the
 * user's.
 */
const TIME_BUDGET_MS = 20_000;

/** A repository as it was when a run began. */
export interface UserRepository {
  readonly workTree: string;
  /** The git folder that all its worktrees share. */
  readonly gitFolder: string;
  /** The commits that the user's branches, tags and HEADs pointed to. */
  readonly tips: readonly string[];
}

interface Location {
  readonly history: GitHistory;
  readonly workTree: RawPath;
}

/** Checks whether protected files match the user's own commits. Git is run only when a check needs it. */
export class UserHistory {
  /** The missing files that were accepted because a sparse checkout excludes them. */
  readonly removedBySparseCheckout: string[] = [];
  #remainingMs = TIME_BUDGET_MS;
  #deadlineMs = 0;
  readonly #locations = new Map<RawPath, Location | undefined>();

  /** `git` must be an executable that no agent could write. */
  constructor(
    private readonly git: string | undefined,
    private readonly repositories: readonly UserRepository[],
  ) {}

  /** True if one of the user's commits has `state` at `path`. By default, `state` is what is there now. */
  has(path: RawPath, state: FileState | undefined = readFileState(path)): boolean {
    return this.#timed(() => this.#has(path, state, 0));
  }

  /**
   * Returns those of the missing files whose absence one of the user's commits or a sparse checkout explains.
   */
  removedByGit(paths: readonly RawPath[]): Set<RawPath> {
    return this.#timed(() => this.#removedByGit(paths));
  }

  #timed<Result>(check: () => Result): Result {
    this.#deadlineMs = performance.now() + this.#remainingMs;
    const result = check();
    this.#remainingMs = this.#deadlineMs - performance.now();
    return result;
  }

  #has(path: RawPath, state: FileState | undefined, links: number): boolean {
    const location = state && this.#locate(dirname(path));
    if (!state || !location) return false;
    const mode = state.mode === "link" ? "120000" : state.mode & 0o100 ? "100755" : "100644";
    // Git may have checked the file out with Windows line endings.
    const contents = [state.content, state.content.replaceAll("\r\n", "\n")].map(rawToBytes);
    const isCommitted = location.history
      .versionsOf(relative(location.workTree, path))
      .some((entry) => entry.mode === mode && contents.some((bytes) => hasObjectId("blob", bytes, entry.id)));
    return (
      isCommitted && (state.mode !== "link" || this.#hasUserTarget(path, state.content, location, links))
    );
  }

  #removedByGit(paths: readonly RawPath[]): Set<RawPath> {
    const tracked = listTrackedFiles(this.git, paths.map(toText), this.#deadlineMs);
    const sparse = [...new Set(Array.from(tracked.values(), ({ workTree }) => workTree))].filter((tree) =>
      this.#isSparse(tree),
    );
    return new Set(
      paths.filter((path) => {
        const [file, location] = [tracked.get(toText(path)), this.#locate(dirname(path))];
        if (!file) return location?.history.explainsAbsenceOf(relative(location.workTree, path));
        return (
          file.isSkipped && sparse.includes(file.workTree) && this.removedBySparseCheckout.push(toText(path))
        );
      }),
    );
  }

  #isSparse(workTree: string): boolean {
    const args = ["config", "--bool", "core.sparseCheckout"];
    return (
      !!this.git &&
      runGit(this.git, workTree, args, { deadlineMs: this.#deadlineMs })?.toString() === "true\n"
    );
  }

  /**
   * True if the link's target is inside the work tree and consists only of the user's versions. Otherwise a
   * link that the user committed could lead to files that the agent wrote.
   */
  #hasUserTarget(link: RawPath, target: RawPath, { workTree }: Location, links: number): boolean {
    const named = toText(target.startsWith("/") ? target : `${dirname(link)}/${target}`);
    try {
      const trace = tracePath(named);
      const real = toRaw(trace.real);
      const involved = [...trace.links.map(({ path }) => toRaw(path)), ...listFilesAt(real)];
      return (
        links < LINKS_MAX &&
        isWithin(real, workTree) &&
        involved.every((path) => this.#has(path, readFileState(path), links + 1))
      );
    } catch {
      return false; // The links form a loop.
    }
  }

  #locate(folder: RawPath): Location | undefined {
    if (performance.now() > this.#deadlineMs) return undefined;
    if (!this.#locations.has(folder)) this.#locations.set(folder, this.#findLocation(folder));
    return this.#locations.get(folder);
  }

  #findLocation(folder: RawPath): Location | undefined {
    const repositoryHere = this.repositories.find(({ workTree }) => toRaw(workTree) === folder);
    if (repositoryHere && this.git)
      return {
        history: new GitHistory(
          this.git,
          repositoryHere.workTree,
          repositoryHere.tips,
          () => this.#deadlineMs,
        ),
        workTree: folder,
      };
    const outer = folder === "/" ? undefined : this.#locate(dirname(folder));
    if (!outer || !tryLstat(rawToBytes(join(folder, ".git")))) return outer;
    const submodule = outer.history.submodule(relative(outer.workTree, folder), toText(folder));
    if (submodule) return { history: submodule, workTree: folder };
    // Treat any other nested work tree as a checkout of the same history, unless it is inside a dot folder
    // such as those for settings or hooks. There, any file that the user ever committed could pass as a
    // setting.
    const names = [folder, ...ancestors(folder)]
      .filter((step) => step.length > outer.workTree.length)
      .map((step) => basename(step));
    const isCheckout = names.every(
      (name, index) => !name.startsWith(".") || names[index - 1] === "worktrees" || name === ".worktrees",
    );
    return isCheckout ? { history: outer.history, workTree: folder } : outer;
  }
}
