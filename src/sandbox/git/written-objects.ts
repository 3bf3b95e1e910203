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
/** These make commits of their own. An alias counts too, because git runs its command as another process. */
const COMMITTING = new Set([
  "commit",
  "merge",
  "revert",
  "cherry-pick",
  "rebase",
  "am",
  "pull",
  "commit-tree",
]);
const CREATING = new Set(["commit", "merge", "revert"]);

/** The objects that a run wrote in one repository, with how each was made if it is a commit. */
type Written = Map<string, CommitOrigin>;

export class WrittenObjects {
  readonly startMs = Date.now();
  /** The processes that are running the machine's git, with the origin of any commit that they can make. */
  readonly #gitProcesses = new Map<number, CommitOrigin | undefined>();
  readonly #byGitFolder = new Map<string, Written>();
  /** For each known repository, the objects that other programs wrote. They could be copies of anything. */
  readonly #doubtful: ReadonlyMap<string, string[]>;
  /** The objects that the run removed or moved away. Writing one back does not make it the run's work. */
  readonly #removed = new Set<string>();
  #count = 0;

  /** `known` are the repositories that exist when the run starts. */
  constructor(
    private readonly view: Pick<FileView, "accessTo" | "isDrafted">,
    private readonly known: readonly UserRepository[],
  ) {
    this.#doubtful = new Map(known.map(({ gitFolder }) => [gitFolder, []]));
  }

  observe(seen: Observation): void {
    if (seen.kind === "exec") {
      const isGit = basename(seen.path) === "git" && this.view.accessTo(seen.path) === "read";
      if (isGit) this.#gitProcesses.set(seen.pid, originOfCommits(seen.argv));
      else this.#gitProcesses.delete(seen.pid);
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
   * have ended. If the run wrote no object that could be a commit, git is not started.
   */
  async findCommits(git: string | undefined): Promise<{ workTree: string; made: CommitsMade }[]> {
    const gitFolders = [...new Set([...this.#doubtful.keys(), ...this.#byGitFolder.keys()])]
      .filter((folder) => this.#byGitFolder.has(folder) || this.#doubtful.get(folder)?.length)
      .filter((folder) => tryLstat(folder)?.isDirectory() && !this.view.isDrafted(folder))
      .slice(0, REPOSITORIES_MAX);
    if (!git || gitFolders.length === 0) return [];
    const { listCommitsMade } = await import("./repository/commits-made.js");
    const period = { startMs: this.startMs, endMs: Date.now() };
    return gitFolders.map((gitFolder) => {
      const observed = this.in(gitFolder);
      const objects = { candidates: [...observed.keys()], doubtful: this.#doubtful.get(gitFolder), observed };
      const made = listCommitsMade({ git, gitFolder, ...objects, ...period });
      const workTree =
        this.known.find((repository) => repository.gitFolder === gitFolder)?.workTree ??
        (basename(gitFolder) === ".git" ? dirname(gitFolder) : gitFolder);
      return { workTree, made: { ...made, isIncomplete: made.isIncomplete || this.#count >= OBJECTS_MAX } };
    });
  }

  #noteWrite(pid: number, path: string): void {
    const [, gitFolder, start, rest] = LOOSE_OBJECT.exec(path) ?? [];
    if (!gitFolder || this.#count >= OBJECTS_MAX || this.view.accessTo(path) !== "write") return;
    const origin = this.#gitProcesses.get(pid);
    if (!origin && this.#gitProcesses.has(pid)) return;
    const id = `${start}${rest}`;
    if (origin && !this.#removed.has(path)) {
      this.#byGitFolder.set(gitFolder, (this.#byGitFolder.get(gitFolder) ?? new Map()).set(id, origin));
      this.#count++;
    } else if (this.#doubtful.get(gitFolder)?.push(id)) this.#count++;
  }

  #noteRemoval(path: string): void {
    if (this.#count >= OBJECTS_MAX || !LOOSE_OBJECT.test(path) || this.view.accessTo(path) !== "write")
      return;
    this.#removed.add(path);
    this.#count++;
  }
}

/** Returns undefined for a git command that makes no commit of its own. */
function originOfCommits(argv: readonly string[]): CommitOrigin | undefined {
  let index = 1;
  while (argv[index]?.startsWith("-")) index += OPTIONS_WITH_VALUE.has(argv[index] ?? "") ? 2 : 1;
  const command = argv[index] ?? "";
  if (!COMMITTING.has(command)) return undefined;
  // Git accepts any unambiguous start of `--amend`.
  return CREATING.has(command) && !argv.some((word) => word.startsWith("--am")) ? "created" : "rewritten";
}
