// Builds, lists and merges trees and commits in a scratch repository.
import { rmSync } from "node:fs";
import { LoricaError } from "../../../base/errors.js";
import type { RawPath } from "../../workspace/raw-paths.js";
import { followMoves, type Move, stepsTo } from "./contested.js";
import type { ScratchRepository } from "./scratch.js";

/** Files by their path in a tree. A value is `MODE ID`, or undefined to remove the file. */
export type TreeEdits = ReadonlyMap<RawPath, string | undefined>;

export interface MergedTree {
  /** What it has at the paths in `conflicts` is of no use. */
  readonly tree: string;
  /**
   * The paths that could not be merged, each with the reason in the user's terms. They include both names of a
   * moved file, and the files of a folder that is in a file's way.
   */
  readonly conflicts: ReadonlyMap<RawPath, string>;
  /** The paths that only git made up, such as `NAME~HEAD`. They are in `tree`, and in none of the three sides. */
  readonly invented: readonly RawPath[];
  /** The moves of both sides. */
  readonly moves: readonly Move[];
}

export const MOVE_CONFLICT = "one side moved it or its folder, and the other also changed that";

/** Used for a commit if the user has told git no name or address. */
const FALLBACK_IDENTITY = ["-c", "user.name=Lorica", "-c", "user.email=lorica@localhost"];

export class Trees {
  #identity: readonly string[] | undefined;

  /** `workTree` is the user's, for its attributes. */
  constructor(
    private readonly scratch: ScratchRepository,
    private readonly workTree?: RawPath,
  ) {}

  list(tree: string | undefined): Map<RawPath, string> {
    const listing = tree ? this.scratch.run(["ls-tree", "-r", "-z", "--full-tree", tree]) : "";
    return new Map(
      Array.from(listing.matchAll(/(\d+) \w+ (\w+)\t([^\0]*)\0/g), ([, mode, id, path = ""]) => [
        path,
        `${mode} ${id}`,
      ]),
    );
  }

  /** Returns the paths that differ, each with its value in `to`. */
  compare(from: string | undefined, to: string | undefined): Map<RawPath, string | undefined> {
    const sides = [from, to].map((tree) => tree ?? this.#emptyTree());
    const listing = this.scratch.run(["diff-tree", "-r", "-z", "--no-renames", ...sides]);
    return new Map(
      Array.from(
        listing.matchAll(/:\d+ (\d+) \w+ (\w+) (\w)\0([^\0]*)\0/g),
        ([, mode, id, status, path = ""]) => [path, status === "D" ? undefined : `${mode} ${id}`],
      ),
    );
  }

  /** Returns the id of `tree` with the edits. Their objects must exist. */
  edit(tree: string | undefined, edits: TreeEdits): string {
    const index = this.scratch.pathOf("edited-index");
    rmSync(`${this.scratch.folder}/edited-index`, { force: true });
    if (tree) this.scratch.run(["read-tree", tree], { index });
    const removalsFirst = [...edits].sort(([, a], [, b]) => Number(!!a) - Number(!!b));
    const input = removalsFirst
      .map(([path, value]) => `${value ?? `0 ${this.scratch.zeroId}`}\t${path}\0`)
      .join("");
    this.scratch.run(["update-index", "-z", "--index-info"], { index, input });
    return this.scratch.run(["write-tree", "--missing-ok"], { index }).trim();
  }

  /** The user's name and address, and the time, as a commit or a log entry has them. */
  get signature(): string {
    return this.scratch.run([...this.#identityOptions, "var", "GIT_COMMITTER_IDENT"]).trim();
  }

  commit(tree: string, parents: readonly (string | undefined)[], message: string): string {
    const args = parents.flatMap((parent) => (parent ? ["-p", parent] : []));
    return this.scratch
      .run([...this.#identityOptions, "commit-tree", ...args, tree], { input: `${message}\n` })
      .trim();
  }

  /** Merges two commits as `git merge` would. Throws if this git is too old to do so without a work tree. */
  merge(ours: string, theirs: string): MergedTree {
    const args = ["merge-tree", "--write-tree", "-z", "--allow-unrelated-histories", ours, theirs];
    const { tree, kinds } = parseMerge(this.scratch.run(args, { workTree: this.workTree, otherCode: 1 }));
    const base = this.#findBase(ours, theirs);
    const moves = [ours, theirs].flatMap((side) => this.#listMoves(base, side));
    if (kinds.size === 0) return { tree, conflicts: new Map(), invented: [], moves };

    const known = new Set([base, ours, theirs].flatMap((side) => [...this.list(side).keys()]));
    const conflicts = new Map<RawPath, string>();
    for (const name of known) {
      const step = stepsTo(name).findLast((each) => kinds.has(each));
      if (step !== undefined) conflicts.set(name, describeConflict(kinds.get(step) ?? ""));
    }
    // Git sees no move in a file that replaces another. Without the conflicting files in the base, it does.
    const withoutConflicts = this.edit(
      base,
      new Map(Array.from(conflicts.keys(), (name) => [name, undefined])),
    );
    moves.push(...[ours, theirs].flatMap((side) => this.#listMoves(withoutConflicts, side)));
    for (const name of followMoves(conflicts.keys(), moves))
      if (!conflicts.has(name)) conflicts.set(name, MOVE_CONFLICT);
    return { tree, conflicts, invented: [...kinds.keys()].filter((name) => !known.has(name)), moves };
  }

  /** Merges three trees that have no history. */
  mergeTrees(base: string, ours: string, theirs: string): MergedTree {
    const parent = this.commit(base, [], "base");
    return this.merge(this.commit(ours, [parent], "ours"), this.commit(theirs, [parent], "theirs"));
  }

  /** Returns the merged tree with each conflicting file as `theirs` has changed it, or else as `ours` has it. */
  preferTheirs({ tree, conflicts, invented }: MergedTree, ours: string, theirs: string): string {
    const [kept, changed] = [this.list(ours), this.compare(this.#findBase(ours, theirs), theirs)];
    const names = [...invented, ...conflicts.keys()];
    // Of a file and a folder with the same name, the later edit wins.
    return this.edit(
      tree,
      new Map([
        ...names.filter((name) => !changed.has(name)).map((name) => [name, kept.get(name)] as const),
        ...names.filter((name) => changed.has(name)).map((name) => [name, changed.get(name)] as const),
      ]),
    );
  }

  /** Unrelated histories have the empty tree as their base. */
  #findBase(ours: string, theirs: string): string {
    return this.scratch.attempt(["merge-base", ours, theirs])?.trim() ?? this.#emptyTree();
  }

  #emptyTree(): string {
    return this.edit(undefined, new Map());
  }

  /** The rename limit and the treatment of empty files are those of a merge. */
  #listMoves(from: string, to: string): Move[] {
    const options = ["-M", "-l7000", "--no-rename-empty", "--diff-filter=R", "--name-status"];
    const listing = this.scratch.run(["diff-tree", "-r", "-z", ...options, from, to]);
    return Array.from(listing.matchAll(/R\d+\0([^\0]*)\0([^\0]*)\0/g), ([, old = "", now = ""]) => [
      old,
      now,
    ]);
  }

  get #identityOptions(): readonly string[] {
    const isKnown = (role: string): boolean =>
      this.scratch.attempt(["-c", "user.useConfigOnly=true", "var", `GIT_${role}_IDENT`]) !== undefined;
    this.#identity ??= isKnown("AUTHOR") && isKnown("COMMITTER") ? [] : FALLBACK_IDENTITY;
    return this.#identity;
  }
}

/** True if this git can merge without a work tree, as 2.38 and later can. */
export function canMerge(scratch: ScratchRepository): boolean {
  const [major = 0, minor = 0] = (scratch.attempt(["version"])?.match(/\d+/g) ?? []).map(Number);
  return major > 2 || (major === 2 && minor >= 38);
}

/** Reads the output of `merge-tree -z`: the tree, and git's name for the kind of conflict at each path. */
function parseMerge(output: string): { tree: string; kinds: Map<RawPath, string> } {
  const [tree = "", ...fields] = output.split("\0");
  if (!/^[\da-f]+$/.test(tree))
    throw new LoricaError("DRAFT_GIT_FAILED", "git could not merge the draft's commits");
  const kinds = new Map<RawPath, string>();
  let at = 0;
  for (; fields[at]; at++) kinds.set(fields[at]?.replace(/^[^\t]*\t/, "") ?? "", "");
  // Each message is the number of its paths, those paths, its type and its text.
  for (at++; fields[at]; ) {
    const paths = fields.slice(at + 1, at + 1 + Number(fields[at]));
    const kind = /^CONFLICT ?\((.*)\)/.exec(fields[at + 1 + paths.length] ?? "")?.[1];
    if (kind) for (const path of paths) kinds.set(path, kinds.get(path) || kind);
    at += paths.length + 3;
  }
  return { tree, kinds };
}

/** Says in the user's terms why git could not merge a file. */
function describeConflict(kind: string): string {
  if (kind === "contents" || kind === "") return "you and the draft changed the same lines";
  if (kind === "binary") return "you and the draft both changed it, and it is not text";
  if (kind === "modify/delete") return "one side changed it, and the other removed it";
  if (kind === "file/directory" || kind === "distinct modes")
    return "you and the draft have different kinds of file there";
  return kind.includes("rename") ? MOVE_CONFLICT : `git reports a conflict (${kind})`;
}
