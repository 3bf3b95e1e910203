// Collects, from the kernel's observations, the git objects that a run wrote. A commit that the user or
// another run makes in the same repository meanwhile is written outside this sandbox, so it is never among
// them.
import { basename, dirname } from "node:path";
import { tryLstat } from "../../base/paths.js";
import type { FileView } from "../boundary/view.js";
import type { Observation } from "../launcher/observation.js";
import type { CommitOrigin, CommitsMade } from "./repository/commits-made.js";
import type { UserRepository } from "./repository/user-history.js";

const OBJECTS_MAX = 200_000;
const REPOSITORIES_MAX = 16;
const LOOSE_OBJECT = /^(.+)\/objects\/([0-9a-f]{2})\/([0-9a-f]{38}(?:[0-9a-f]{24})?)$/s;
/** Git's own options that take the next argument as their value. */
const OPTIONS_WITH_VALUE = new Set(["-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env"]);
/** These store objects that come from elsewhere, or objects that are no part of a branch's history. */
const NOT_COMMITTING = new Set([
  ...["unpack-objects", "index-pack", "pack-objects", "fast-import", "hash-object", "clone", "fetch"],
  ...["add", "update-index", "write-tree", "mktree", "stash", "notes", "tag", "replace"],
]);
const CREATING = new Set(["commit", "merge", "revert"]);

/** The objects that a run wrote in one repository, with how each was made if it is a commit. */
type Written = Map<string, CommitOrigin>;

export class WrittenObjects {
  readonly #startMs = Date.now();
  /** The processes that are running a git command which can make a commit. */
  readonly #committers = new Map<number, CommitOrigin>();
  readonly #byGitFolder = new Map<string, Written>();
  /** The objects that the run removed or moved away. Writing one back does not make it the run's work. */
  readonly #removed = new Set<string>();
  #count = 0;

  constructor(private readonly view: Pick<FileView, "accessTo">) {}

  observe(seen: Observation): void {
    if (seen.kind === "exec") {
      const origin = this.#originOfCommits(seen.path, seen.argv);
      if (origin) this.#committers.set(seen.pid, origin);
      else this.#committers.delete(seen.pid);
    }
    if (seen.kind === "remove" || seen.kind === "move") this.#noteRemoval(seen.path);
    // Git links a finished object into place, or renames it where links do not work.
    if (seen.kind === "write") this.#noteWrite(seen.pid, seen.path);
    if (seen.kind === "move") this.#noteWrite(seen.pid, seen.to);
  }

  /** The objects that git's committing commands wrote under `gitFolder`, as the sandbox names that folder. */
  in(gitFolder: string): ReadonlyMap<string, CommitOrigin> {
    return this.#byGitFolder.get(gitFolder) ?? new Map();
  }

  /**
   * Returns the commits that the run made in the real file system. Call it once all of the run's processes
   * have ended. `known` are the repositories that existed at the start. If the run made no commit, git is not
   * started.
   */
  async findCommits(
    git: string | undefined,
    known: readonly UserRepository[],
  ): Promise<{ workTree: string; made: CommitsMade }[]> {
    if (!git || this.#byGitFolder.size === 0) return [];
    const { listCommitsMade } = await import("./repository/commits-made.js");
    const period = { startMs: this.#startMs, endMs: Date.now() };
    return [...new Set([...known.map(({ gitFolder }) => gitFolder), ...this.#byGitFolder.keys()])]
      .filter((gitFolder) => this.#byGitFolder.has(gitFolder) && tryLstat(gitFolder)?.isDirectory())
      .slice(0, REPOSITORIES_MAX)
      .map((gitFolder) => {
        const observed = this.in(gitFolder);
        const made = listCommitsMade({
          git,
          gitFolder,
          candidates: [...observed.keys()],
          observed,
          ...period,
        });
        const workTree =
          known.find((repository) => repository.gitFolder === gitFolder)?.workTree ??
          (basename(gitFolder) === ".git" ? dirname(gitFolder) : gitFolder);
        return { workTree, made: { ...made, isIncomplete: made.isIncomplete || this.#count >= OBJECTS_MAX } };
      });
  }

  /** Returns undefined unless the program is the machine's git, running a command that can make a commit. */
  #originOfCommits(program: string, argv: readonly string[]): CommitOrigin | undefined {
    if (basename(program) !== "git" || this.view.accessTo(program) !== "read") return undefined;
    let index = 1;
    while (argv[index]?.startsWith("-")) index += OPTIONS_WITH_VALUE.has(argv[index] ?? "") ? 2 : 1;
    const command = argv[index] ?? "";
    if (NOT_COMMITTING.has(command)) return undefined;
    // Git accepts any unambiguous start of `--amend`. An alias could be anything, so it needs its reflog.
    return CREATING.has(command) && !argv.some((word) => word.startsWith("--am")) ? "created" : "rewritten";
  }

  #noteWrite(pid: number, path: string): void {
    const origin = this.#committers.get(pid);
    const [, gitFolder, start, rest] = (origin && LOOSE_OBJECT.exec(path)) || [];
    if (!origin || !gitFolder || this.#count >= OBJECTS_MAX) return;
    if (this.#removed.has(path) || this.view.accessTo(path) !== "write") return;
    this.#byGitFolder.set(
      gitFolder,
      (this.#byGitFolder.get(gitFolder) ?? new Map()).set(`${start}${rest}`, origin),
    );
    this.#count++;
  }

  #noteRemoval(path: string): void {
    if (this.#count >= OBJECTS_MAX || !LOOSE_OBJECT.test(path) || this.view.accessTo(path) !== "write")
      return;
    this.#removed.add(path);
    this.#count++;
  }
}
