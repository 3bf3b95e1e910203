// Reads the history that leads to given commits, from a repository that an agent may have written.
// Git trusts its object store, so every object is checked here against its id, starting from those commits.
// An agent can therefore make history unreadable, but cannot add to it.
import { createHash } from "node:crypto";
import type { RawPath } from "./raw.js";
import { runGit } from "./run-git.js";

/** How many commits are read, beside the starting ones. */
const ANCESTORS_MAX = 5000;
const FOLDER_MODE = "40000";
const SUBMODULE_MODE = "160000";

export interface TreeEntry {
  /** In octal, as git stores it. */
  readonly mode: string;
  readonly id: string;
}

interface Commit {
  readonly tree: string;
  readonly parents: readonly string[];
}

export function objectIdFor(type: string, content: Buffer, hashName: "sha1" | "sha256"): string {
  return createHash(hashName).update(`${type} ${content.length}\0`).update(content).digest("hex");
}

/** The length of `id` tells the hash function. */
export function hasObjectId(type: string, content: Buffer, id: string): boolean {
  return objectIdFor(type, content, id.length === 64 ? "sha256" : "sha1") === id;
}

export class GitHistory {
  readonly #commits = new Map<string, Commit>();
  readonly #trees = new Map<string, Buffer | undefined>();
  /** The different trees that the commits have at each folder. */
  readonly #folders = new Map<RawPath, ReadonlySet<string>>();
  #bases: string[] | undefined;

  constructor(
    private readonly git: string,
    private readonly workTree: string,
    private readonly tips: readonly string[],
    /** When to give up on git, on the clock of `performance.now`. */
    private readonly deadline: () => number,
  ) {
    const limit = `--max-count=${tips.length + ANCESTORS_MAX}`;
    const candidates = this.#list(["rev-list", limit, "--ignore-missing", "--stdin"], tips);
    const objects = this.#read("commit", [...new Set([...tips, ...candidates])]);
    const reached = new Set(tips);
    for (const id of reached) {
      const header = /^tree (\w+)\n((?:parent \w+\n)*)/.exec(objects.get(id)?.toString("latin1") ?? "");
      if (!header) continue;
      const parents = header[2]?.match(/(?<= )\w+/g) ?? [];
      this.#commits.set(id, { tree: header[1] ?? "", parents });
      for (const parent of parents) reached.add(parent);
    }
  }

  /** Every version of a path in this history. */
  versionsOf(path: RawPath): TreeEntry[] {
    const slash = path.lastIndexOf("/");
    const trees = [...this.#treesAt(path.slice(0, Math.max(0, slash)))];
    return trees.flatMap((id) => entryIn(this.#trees.get(id), path.slice(slash + 1), id.length / 2) ?? []);
  }

  /** The history of the submodule at `path`, up to the commits that this history names; nothing if it has none. */
  submodule(path: RawPath, workTree: string): GitHistory | undefined {
    const commits = new Set(
      this.versionsOf(path).flatMap(({ mode, id }) => (mode === SUBMODULE_MODE ? id : [])),
    );
    return commits.size > 0 ? new GitHistory(this.git, workTree, [...commits], this.deadline) : undefined;
  }

  /** Whether a commit of this history deletes the path, or HEAD builds on one that lacks it. */
  explainsAbsenceOf(path: RawPath): boolean {
    this.versionsOf(path); // Reads the trees on the way.
    const names = path.split("/");
    const answers = names.map(() => new Map<string, boolean | undefined>());
    // Nothing, where a tree cannot be read.
    const holdsIt = (id: string | undefined, depth = 0): boolean | undefined => {
      const [tree, known] = [this.#trees.get(id ?? ""), answers[depth]];
      if (!id || !tree || known?.has(id)) return known?.get(id ?? "");
      const entry = entryIn(tree, names[depth] ?? "", id.length / 2);
      const isLast = depth === names.length - 1;
      const answer = isLast
        ? entry !== undefined
        : entry?.mode === FOLDER_MODE && holdsIt(entry.id, depth + 1);
      known?.set(id, answer);
      return answer;
    };
    const hasIt = (commit: string): boolean | undefined => holdsIt(this.#commits.get(commit)?.tree);
    const deletesIt = ([id, { parents }]: [string, Commit]): boolean =>
      hasIt(id) === false && parents.length === 1 && parents.some(hasIt);
    return [...this.#commits].some(deletesIt) || this.#basesOfHead().some((id) => hasIt(id) === false);
  }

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

  /** Those of the objects that exist, are of that type, and have the content that their id says. */
  #read(type: string, ids: readonly string[]): Map<string, Buffer> {
    const objects = new Map<string, Buffer>();
    const output =
      ids.length > 0 &&
      runGit(this.git, this.workTree, ["cat-file", "--batch"], {
        input: `${ids.join("\n")}\n`,
        deadlineMs: this.deadline(),
      });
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
}

/** A tree is a list of entries, each a mode, a space, a name, a NUL and an id in binary. */
function entryIn(tree: Buffer | undefined, name: string, idBytes: number): TreeEntry | undefined {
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
