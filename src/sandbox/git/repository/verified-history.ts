// Reads the ancestry of given commits from a repository that an agent may have written.
//
// An agent can make this history unreadable, but cannot add to it or alter it. Git trusts its object store,
// so this file checks every object against its id, and follows references only from objects that it has
// checked.
import { createHash } from "node:crypto";
import type { RawPath } from "../../workspace/raw-paths.js";
import { type GitOptions, runGit } from "./run-git.js";

/** How many commits are read in addition to the starting ones. */
const ANCESTORS_MAX = 5000;
const FOLDER_MODE = "40000";
const SUBMODULE_MODE = "160000";

export interface TreeEntry {
  /** In octal, as git stores it. */
  readonly mode: string;
  readonly id: string;
}

export interface Commit {
  readonly tree: string;
  readonly parents: readonly string[];
}

export function computeObjectId(type: string, content: Buffer, hashName: "sha1" | "sha256"): string {
  return createHash(hashName).update(`${type} ${content.length}\0`).update(content).digest("hex");
}

/** True if `content` hashes to `id`. The length of `id` determines the hash function. */
export function hasObjectId(type: string, content: Buffer, id: string): boolean {
  return computeObjectId(type, content, id.length === 64 ? "sha256" : "sha1") === id;
}

/** Reads the tree and the parents from the bytes of a commit, so that grafts and replace refs have no say. */
export function parseCommit(object: Buffer | undefined): Commit | undefined {
  const header = /^tree (\w+)\n((?:parent \w+\n)*)/.exec(object?.toString("latin1") ?? "");
  return header ? { tree: header[1] ?? "", parents: header[2]?.match(/(?<= )\w+/g) ?? [] } : undefined;
}

/** The verified commits that are reachable from `tips`. Paths are relative to the work tree. */
export class GitHistory {
  readonly #commits = new Map<string, Commit>();
  readonly #trees = new Map<string, Buffer | undefined>();
  /** For each folder path, the ids of the distinct trees that the commits have there. */
  readonly #folders = new Map<RawPath, ReadonlySet<string>>();
  #bases: string[] | undefined;

  constructor(
    private readonly git: string,
    private readonly workTree: string,
    private readonly tips: readonly string[],
    /** Returns when to give up on git, as a `performance.now()` time. */
    private readonly deadline: () => number,
  ) {
    const limit = `--max-count=${tips.length + ANCESTORS_MAX}`;
    const candidates = this.#list(["rev-list", limit, "--ignore-missing", "--stdin"], tips);
    const objects = this.#read("commit", [...new Set([...tips, ...candidates])]);
    const reached = new Set(tips);
    for (const id of reached) {
      const commit = parseCommit(objects.get(id));
      if (!commit) continue;
      this.#commits.set(id, commit);
      for (const parent of commit.parents) reached.add(parent);
    }
  }

  /** Every version of a path in this history. */
  versionsOf(path: RawPath): TreeEntry[] {
    const slash = path.lastIndexOf("/");
    const trees = [...this.#treesAt(path.slice(0, Math.max(0, slash)))];
    return trees.flatMap(
      (id) => findTreeEntry(this.#trees.get(id), path.slice(slash + 1), id.length / 2) ?? [],
    );
  }

  /**
   * Returns the history of the submodule at `path`, up to the commits that this history records for it.
   * Returns undefined if no commit has a submodule there.
   */
  submodule(path: RawPath, workTree: string): GitHistory | undefined {
    const commits = new Set(
      this.versionsOf(path).flatMap(({ mode, id }) => (mode === SUBMODULE_MODE ? id : [])),
    );
    return commits.size > 0 ? new GitHistory(this.git, workTree, [...commits], this.deadline) : undefined;
  }

  /**
   * True if a commit in this history deletes the path, or if HEAD is based on a commit here that lacks it.
   */
  explainsAbsenceOf(path: RawPath): boolean {
    this.versionsOf(path); // Loads the trees along the path.
    const names = path.split("/");
    const answers = names.map(() => new Map<string, boolean | undefined>());
    // Returns undefined if a tree cannot be read.
    const treeHasPath = (id: string | undefined, depth = 0): boolean | undefined => {
      const [tree, known] = [this.#trees.get(id ?? ""), answers[depth]];
      if (!id || !tree || known?.has(id)) return known?.get(id ?? "");
      const entry = findTreeEntry(tree, names[depth] ?? "", id.length / 2);
      const isLast = depth === names.length - 1;
      const answer = isLast
        ? entry !== undefined
        : entry?.mode === FOLDER_MODE && treeHasPath(entry.id, depth + 1);
      known?.set(id, answer);
      return answer;
    };
    const commitHasPath = (commit: string): boolean | undefined =>
      treeHasPath(this.#commits.get(commit)?.tree);
    const deletesPath = ([id, { parents }]: [string, Commit]): boolean =>
      commitHasPath(id) === false && parents.length === 1 && parents.some(commitHasPath);
    return (
      [...this.#commits].some(deletesPath) || this.#basesOfHead().some((id) => commitHasPath(id) === false)
    );
  }

  /** HEAD, the commits that it has beyond this history, and the commits from which those branch off. */
  #basesOfHead(): string[] {
    const excluded = this.tips.map((id) => `^${id}`);
    this.#bases ??= [
      ...this.#list(["rev-parse", "HEAD"], []),
      ...this.#list(["rev-list", "--boundary", "--ignore-missing", "HEAD", "--stdin"], excluded),
    ].map((line) => line.replace(/^-/, ""));
    return this.#bases;
  }

  #treesAt(folder: RawPath): ReadonlySet<string> {
    const known = this.#folders.get(folder);
    if (known) return known;
    const trees = new Set(
      folder === ""
        ? Array.from(this.#commits.values(), ({ tree }) => tree)
        : this.versionsOf(folder).flatMap(({ mode, id }) => (mode === FOLDER_MODE ? id : [])),
    );
    const unread = [...trees].filter((id) => !this.#trees.has(id));
    const objects = this.#read("tree", unread);
    for (const id of unread) this.#trees.set(id, objects.get(id));
    this.#folders.set(folder, trees);
    return trees;
  }

  #list(args: readonly string[], lines: readonly string[]): string[] {
    const input = lines.map((line) => `${line}\n`).join("");
    return (
      runGit(this.git, this.workTree, args, { input, deadlineMs: this.deadline() })
        ?.toString()
        .match(/.+/g) ?? []
    );
  }

  #read(type: string, ids: readonly string[]): Map<string, Buffer> {
    return readVerifiedObjects(this.git, this.workTree, type, ids, { deadlineMs: this.deadline() });
  }
}

/** Reads objects, keeping only those that exist, have this type, and hash to their id. */
export function readVerifiedObjects(
  git: string,
  folder: string,
  type: string,
  ids: readonly string[],
  options: GitOptions = {},
): Map<string, Buffer> {
  const objects = new Map<string, Buffer>();
  const output =
    ids.length > 0 &&
    runGit(git, folder, ["cat-file", "--batch"], { ...options, input: `${ids.join("\n")}\n` });
  for (let start = 0, end = 0; output && end >= 0 && start < output.length; ) {
    end = output.indexOf("\n", start);
    const [, id, size] = /^(\w+) \w+ (\d+)$/.exec(output.toString("latin1", start, end)) ?? [];
    start = end + 1;
    if (id === undefined) continue;
    const content = output.subarray(start, start + Number(size));
    if (hasObjectId(type, content, id)) objects.set(id, content);
    start += content.length + 1;
  }
  return objects;
}

/** Finds an entry in a tree object. Each entry is a mode, a space, a name, a NUL and a binary id. */
function findTreeEntry(tree: Buffer | undefined, name: string, idBytes: number): TreeEntry | undefined {
  for (let start = 0; tree && start < tree.length; ) {
    const [space, end] = [tree.indexOf(" ", start), tree.indexOf(0, start)];
    if (end < 0) break;
    if (end - space - 1 === name.length && tree.toString("latin1", space + 1, end) === name)
      return {
        mode: tree.toString("latin1", start, space),
        id: tree.toString("hex", end + 1, end + 1 + idBytes),
      };
    start = end + 1 + idBytes;
  }
  return undefined;
}
