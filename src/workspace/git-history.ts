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

/** `like` is any id of the same repository, whose length tells the hash function. */
export function objectId(type: string, content: Buffer, like: string): string {
  const hash = createHash(like.length === 64 ? "sha256" : "sha1");
  return hash.update(`${type} ${content.length}\0`).update(content).digest("hex");
}

export class GitHistory {
  readonly #commits = new Map<string, Commit>();
  readonly #trees = new Map<string, Buffer | undefined>();
  readonly #entries = new Map<RawPath, Map<string, TreeEntry | undefined>>();

  constructor(
    private readonly git: string,
    private readonly workTree: string,
    private readonly tips: readonly string[],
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
    return [...new Set(this.#entriesAt(path).values())].flatMap((entry) => entry ?? []);
  }

  /** The history of the submodule at `path`, up to the commits that this history names; nothing if it has none. */
  submodule(path: RawPath, workTree: string): GitHistory | undefined {
    const commits = this.versionsOf(path).flatMap(({ mode, id }) => (mode === SUBMODULE_MODE ? id : []));
    return commits.length > 0 ? new GitHistory(this.git, workTree, [...new Set(commits)]) : undefined;
  }

  /** Whether a commit of this history deletes the path, or HEAD builds on one that lacks it. */
  explainsAbsenceOf(path: RawPath): boolean {
    const entries = this.#entriesAt(path);
    const lacksIt = (id: string): boolean => entries.has(id) && entries.get(id) === undefined;
    const deletesIt = ([id, { parents }]: [string, Commit]): boolean =>
      lacksIt(id) && parents.length === 1 && parents.some((parent) => entries.get(parent));
    return [...this.#commits].some(deletesIt) || this.#basesOfHead().some(lacksIt);
  }

  #bases: string[] | undefined;

  #basesOfHead(): string[] {
    const excluded = this.tips.map((id) => `^${id}`);
    this.#bases ??= [
      ...this.#list(["rev-parse", "HEAD"], []),
      ...this.#list(["rev-list", "--boundary", "--ignore-missing", "HEAD", "--stdin"], excluded),
    ].map((line) => line.replace(/^-/, ""));
    return this.#bases;
  }

  /** What each commit has at `path`. A commit is left out if that cannot be read. */
  #entriesAt(path: RawPath): Map<string, TreeEntry | undefined> {
    const known = this.#entries.get(path);
    if (known) return known;
    const entries =
      path === ""
        ? new Map(Array.from(this.#commits, ([id, { tree }]) => [id, { mode: FOLDER_MODE, id: tree }]))
        : this.#lookUp(
            path.slice(0, Math.max(0, path.lastIndexOf("/"))),
            path.slice(path.lastIndexOf("/") + 1),
          );
    this.#entries.set(path, entries);
    return entries;
  }

  #lookUp(folder: RawPath, name: string): Map<string, TreeEntry | undefined> {
    const folders = this.#entriesAt(folder);
    const trees = new Set(
      [...folders.values()].flatMap((entry) => (entry?.mode === FOLDER_MODE ? entry.id : [])),
    );
    const unread = [...trees].filter((id) => !this.#trees.has(id));
    const objects = this.#read("tree", unread);
    for (const id of unread) this.#trees.set(id, objects.get(id));
    const found = new Map(Array.from(trees, (id) => [id, entryIn(this.#trees.get(id), name, id.length / 2)]));

    const entries = new Map<string, TreeEntry | undefined>();
    for (const [commit, entry] of folders) {
      if (entry?.mode !== FOLDER_MODE) entries.set(commit, undefined);
      else if (this.#trees.get(entry.id)) entries.set(commit, found.get(entry.id));
    }
    return entries;
  }

  #list(args: readonly string[], lines: readonly string[]): string[] {
    const input = lines.map((line) => `${line}\n`).join("");
    return runGit(this.git, this.workTree, args, input)?.toString().match(/.+/g) ?? [];
  }

  /** Those of the objects that exist, are of that type, and have the content that their id says. */
  #read(type: string, ids: readonly string[]): Map<string, Buffer> {
    const objects = new Map<string, Buffer>();
    const output =
      ids.length > 0 && runGit(this.git, this.workTree, ["cat-file", "--batch"], `${ids.join("\n")}\n`);
    for (let start = 0, end = 0; output && end >= 0 && start < output.length; ) {
      end = output.indexOf("\n", start);
      const [, id, size] = /^(\w+) \w+ (\d+)$/.exec(output.toString("latin1", start, end)) ?? [];
      start = end + 1;
      if (id === undefined) continue;
      const content = output.subarray(start, start + Number(size));
      if (objectId(type, content, id) === id) objects.set(id, content);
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
