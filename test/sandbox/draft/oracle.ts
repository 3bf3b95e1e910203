// Reads the state of a checkout, and asks a real `git merge`, in a repository of its own, what a merge should give.
import { execFileSync } from "node:child_process";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import type { ConfinedWorld } from "../../support/confined.js";
import type { File, Files } from "./random-edits.js";

/** The ids of a checkout's commit and of trees for its commit, index and files, and the files themselves. */
export interface Checkout {
  readonly commit: string;
  readonly committed: string;
  readonly staged: string;
  readonly working: string;
  readonly files: Files;
}

export interface Merge {
  /** What git left in the work tree. */
  readonly files: Files;
  /** The paths that git could not merge. It is undefined if the merge was clean. */
  readonly unmerged: readonly string[] | undefined;
}

export function runScript({ env }: ConfinedWorld, cwd: string, script: string): string {
  return execFileSync("sh", ["-ec", script], { cwd, env, encoding: "latin1", stdio: "pipe" });
}

/** Everything below a folder but git's objects, with exact modes. A folder's content is undefined. */
export function readExactly(top: string, folder = ""): Map<string, { mode: number; content?: string }> {
  const bytes = (path: string) => Buffer.from(`${top}/${path}`, "latin1");
  const entries: ReturnType<typeof readExactly> = new Map();
  for (const path of readdirSync(bytes(folder), "latin1").map((name) => folder + name)) {
    const status = lstatSync(bytes(path));
    const { mode } = status;
    if (status.isSymbolicLink()) entries.set(path, { mode, content: readlinkSync(bytes(path), "latin1") });
    else if (status.isFile()) entries.set(path, { mode, content: readFileSync(bytes(path), "latin1") });
    else if (path !== ".git/objects")
      for (const [inner, entry] of readExactly(top, `${path}/`).set(path, { mode }))
        entries.set(inner, entry);
  }
  return entries;
}

/** The files that git would track. */
export function readFiles(top: string): Files {
  const files = new Map<string, File>();
  for (const [path, { mode, content }] of readExactly(top))
    if (content !== undefined && !path.startsWith(".git/") && !path.endsWith(".log"))
      files.set(path, { mode: mode >> 12 === 0o12 ? "120000" : mode & 0o100 ? "100755" : "100644", content });
  return new Map([...files].sort(([a], [b]) => (a < b ? -1 : 1)));
}

export class Oracle {
  readonly #folder: string;

  constructor(private readonly world: ConfinedWorld) {
    this.#folder = `${world.root}/oracle`;
    runScript(world, world.root, "rm -rf oracle; git init -q --template= oracle");
  }

  /** Copies the state of the project or of a draft's copy into the oracle's repository. It changes neither. */
  read(top: string): Checkout {
    const own = `${this.#folder}/.git`;
    const script = `export GIT_ALTERNATE_OBJECT_DIRECTORIES='${top}/.git/objects:${this.world.workspace}/.git/objects'
      export GIT_OBJECT_DIRECTORY='${own}/objects' GIT_INDEX_FILE='${own}/copied-index'
      cp -p .git/index "$GIT_INDEX_FILE"
      ids="$(git rev-parse HEAD HEAD^{tree}; git write-tree; rm "$GIT_INDEX_FILE"; git add -A; git write-tree)"
      echo "$ids" | git pack-objects -q --revs '${own}/objects/pack/pack' > /dev/null
      echo "$ids"`;
    const [commit = "", committed = "", staged = "", working = ""] = runScript(this.world, top, script).split(
      "\n",
    );
    return { commit, committed, staged, working, files: readFiles(top) };
  }

  /** The files of a tree or a commit. */
  list(tree: string): Files {
    runScript(this.world, this.#folder, `git read-tree -u --reset ${tree}`);
    return readFiles(this.#folder);
  }

  mergeTrees(base: string, ours: string, theirs: string): Merge {
    const commit = (tree: string, name: string) => `$(git commit-tree -p $base -m ${name} ${tree})`;
    const script = `base=$(git commit-tree -m base ${base}); echo ${commit(ours, "ours")} ${commit(theirs, "theirs")}`;
    const [first = "", second = ""] = runScript(this.world, this.#folder, script).trim().split(" ");
    return this.merge(first, second);
  }

  merge(ours: string, theirs: string): Merge {
    const script = `git reset -q --hard ${ours}; git clean -qfd
      git merge -q --no-ff --no-commit ${theirs} >&2 || { test -f .git/MERGE_HEAD; printf 'conflict\\0'; git ls-files -uz; }`;
    const [verdict, ...entries] = runScript(this.world, this.#folder, script).split("\0").slice(0, -1);
    // Git moves a file that is in the way of another to a name like `NAME~HEAD`.
    const paths = entries.map((entry) => entry.replace(/^[^\t]*\t/, "").replace(/~\w+$/, ""));
    return { files: readFiles(this.#folder), unmerged: verdict ? [...new Set(paths)] : undefined };
  }
}
