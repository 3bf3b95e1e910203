import { basename, dirname, join, relative } from "node:path";
import { ancestors, entryAt, isWithin, tracePath } from "../../base/paths.js";
import { type FileState, filesAt, stateOf } from "./file-state.js";
import { GitHistory, hasObjectId } from "./git-history.js";
import { bytesOf, type RawPath, toRaw, toText } from "./raw.js";
import { runGit } from "./run-git.js";
import { trackedFiles } from "./tracked.js";

const LINKS_MAX = 4;
/** An agent can make git hang. After this long, nothing more counts as the user's. */
const PATIENCE_MS = 20_000;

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

/** Says whether a protected file is as one of the user's own commits has it. Asks git only when it is asked. */
export class UserHistory {
  /** The missing files that were excused because a sparse checkout leaves them out. */
  readonly leftOut: string[] = [];
  #remainingMs = PATIENCE_MS;
  #deadlineMs = 0;
  readonly #locations = new Map<RawPath, Location | undefined>();

  /** `git` must be a program that no agent could write. */
  constructor(
    private readonly git: string | undefined,
    private readonly repositories: readonly UserRepository[],
  ) {}

  /** `state` is what is at `path`, or is about to be put there. */
  has(path: RawPath, state: FileState | undefined = stateOf(path)): boolean {
    return this.#timed(() => this.#has(path, state, 0));
  }

  /** Those of these missing files that git removed by following one of the user's commits, or for a sparse checkout. */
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
    // Git may have checked the file out with Windows line ends.
    const contents = [state.content, state.content.replaceAll("\r\n", "\n")].map(bytesOf);
    const isCommitted = location.history
      .versionsOf(relative(location.workTree, path))
      .some((entry) => entry.mode === mode && contents.some((bytes) => hasObjectId("blob", bytes, entry.id)));
    return isCommitted && (state.mode !== "link" || this.#hasTarget(path, state.content, location, links));
  }

  #removedByGit(paths: readonly RawPath[]): Set<RawPath> {
    const tracked = trackedFiles(this.git, paths.map(toText), this.#deadlineMs);
    const sparse = [...new Set(Array.from(tracked.values(), ({ workTree }) => workTree))].filter((tree) =>
      this.#isSparse(tree),
    );
    return new Set(
      paths.filter((path) => {
        const [file, location] = [tracked.get(toText(path)), this.#locate(dirname(path))];
        if (!file) return location?.history.explainsAbsenceOf(relative(location.workTree, path));
        return file.isSkipped && sparse.includes(file.workTree) && this.leftOut.push(toText(path));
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

  /** The user's link must not bring the agent's files into play. */
  #hasTarget(link: RawPath, target: RawPath, { workTree }: Location, links: number): boolean {
    const named = toText(target.startsWith("/") ? target : `${dirname(link)}/${target}`);
    try {
      const trace = tracePath(named);
      const real = toRaw(trace.real);
      const involved = [...trace.links.map(({ path }) => toRaw(path)), ...filesAt(real)];
      return (
        links < LINKS_MAX &&
        isWithin(real, workTree) &&
        involved.every((path) => this.#has(path, stateOf(path), links + 1))
      );
    } catch {
      return false; // A loop of links.
    }
  }

  #locate(folder: RawPath): Location | undefined {
    if (performance.now() > this.#deadlineMs) return undefined;
    if (!this.#locations.has(folder)) this.#locations.set(folder, this.#findLocation(folder));
    return this.#locations.get(folder);
  }

  #findLocation(folder: RawPath): Location | undefined {
    const own = this.repositories.find(({ workTree }) => toRaw(workTree) === folder);
    if (own && this.git)
      return {
        history: new GitHistory(this.git, own.workTree, own.tips, () => this.#deadlineMs),
        workTree: folder,
      };
    const outer = folder === "/" ? undefined : this.#locate(dirname(folder));
    if (!outer || !entryAt(bytesOf(join(folder, ".git")))) return outer;
    const submodule = outer.history.submodule(relative(outer.workTree, folder), toText(folder));
    if (submodule) return { history: submodule, workTree: folder };
    // Any other work tree is taken for a checkout of the same history. One inside a folder of settings or hooks
    // is not, since any of the user's files could then pass for a setting there.
    const names = [folder, ...ancestors(folder)]
      .filter((step) => step.length > outer.workTree.length)
      .map((step) => basename(step));
    const isCheckout = names.every(
      (name, index) => !name.startsWith(".") || names[index - 1] === "worktrees" || name === ".worktrees",
    );
    return isCheckout ? { history: outer.history, workTree: folder } : outer;
  }
}
