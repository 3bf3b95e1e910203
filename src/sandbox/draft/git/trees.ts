// Builds, lists and merges trees and commits in a scratch repository.
import { rmSync } from "node:fs";
import { LoricaError } from "../../../base/errors.js";
import type { RawPath } from "../../workspace/raw-paths.js";
import type { ScratchRepository } from "./scratch.js";

/** Files by their path in a tree. A value is `MODE ID`, or undefined to remove the file. */
export type TreeEdits = ReadonlyMap<RawPath, string | undefined>;

export interface MergedTree {
  readonly tree: string;
  /** The paths that could not be merged, with git's name for each kind of conflict. */
  readonly conflicts: ReadonlyMap<RawPath, string>;
  /** The ids that the conflicting files had in the base. */
  readonly conflictingBlobs: ReadonlySet<string>;
}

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
    const [old, now] = [from, to].map((tree) => tree ?? this.edit(undefined, new Map())) as [string, string];
    const listing = this.scratch.run(["diff-tree", "-r", "-z", "--no-renames", old, now]);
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
    const [tree = "", ...fields] = this.scratch
      .run(args, { workTree: this.workTree, otherCode: 1 })
      .split("\0");
    if (!/^[\da-f]+$/.test(tree))
      throw new LoricaError("DRAFT_GIT_FAILED", "git could not merge the draft's commits");
    const conflicts = new Map<RawPath, string>();
    const conflictingBlobs = new Set<string>();
    let at = 0;
    for (; fields[at]; at++) {
      const [, id = "", stage, path = ""] = /^\d+ (\w+) (\d)\t(.*)$/s.exec(fields[at] ?? "") ?? [];
      conflicts.set(path, "");
      if (stage === "1") conflictingBlobs.add(id);
    }
    // Each message is the number of its paths, those paths, its type and its text.
    for (at++; fields[at]; ) {
      const paths = fields.slice(at + 1, at + 1 + Number(fields[at]));
      const kind = /^CONFLICT ?\((.*)\)/.exec(fields[at + 1 + paths.length] ?? "")?.[1];
      if (kind) for (const path of paths) conflicts.set(path, conflicts.get(path) || kind);
      at += paths.length + 3;
    }
    return { tree, conflicts, conflictingBlobs };
  }

  /** Merges three trees that have no history. */
  mergeTrees(base: string, ours: string, theirs: string): MergedTree {
    const parent = this.commit(base, [], "base");
    return this.merge(this.commit(ours, [parent], "ours"), this.commit(theirs, [parent], "theirs"));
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

/** Says in the user's terms why git could not merge a file. */
export function describeConflict(kind: string): string {
  if (kind === "contents" || kind === "") return "you and the draft changed the same lines";
  if (kind === "binary") return "you and the draft both changed it, and it is not text";
  if (kind === "modify/delete") return "one side changed it, and the other removed it";
  if (kind === "file/directory" || kind === "distinct modes")
    return "you and the draft have different kinds of file there";
  return kind.includes("rename")
    ? "one side moved it or its folder, and the other also changed that"
    : `git reports a conflict (${kind})`;
}
