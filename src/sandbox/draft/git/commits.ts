// Makes the commits that applying a draft needs in one checkout: a merge, a commit of the files that the agent
// left uncommitted, and one that takes back what may not land.
import { ancestors, isWithin, tryLstat } from "../../../base/paths.js";
import type { SnapshotEntry } from "../../snapshot/entries.js";
import { type RawPath, rawToBytes } from "../../workspace/raw-paths.js";
import type { Checkout, Draft } from "../draft.js";
import type { Conflict, ReviewedChange } from "../model.js";
import { addFiles } from "./blobs.js";
import type { DraftRepository } from "./repository.js";
import { canMerge, Trees } from "./trees.js";

export class CommitMaker {
  readonly trees: Trees;

  constructor(
    private readonly draft: Draft,
    private readonly repository: DraftRepository,
    private readonly checkout: Checkout,
  ) {
    this.trees = new Trees(repository.work, checkout.workTree);
  }

  /** Returns the merge commit, or the conflicts. With `force`, a conflicting file is taken from `theirs`. */
  merge(ours: string, theirs: string, force: boolean): string | Conflict[] {
    const { workTree } = this.checkout;
    if (!canMerge(this.repository.work))
      return [
        {
          path: this.repository.gitFolder,
          reason: "you have also committed, and merging commits needs git 2.38 or later",
        },
      ];
    const merged = this.trees.merge(ours, theirs);
    const isClean = merged.conflicts.size === 0;
    if (!isClean && !force)
      return Array.from(merged.conflicts, ([name, reason]) => ({ path: `${workTree}/${name}`, reason }));
    const resolved = isClean ? merged.tree : this.trees.preferTheirs(merged, ours, theirs);
    return this.trees.commit(resolved, [ours, theirs], `Merge draft ${this.draft.name}`);
  }

  /** Returns a commit on `parent` with these changes, or undefined if it has them all. Their content must be stored. */
  commitFiles(
    parent: string | undefined,
    changes: readonly ReviewedChange[],
  ): { id: string; tree: string } | undefined {
    const { workTree } = this.checkout;
    const files = new Map<RawPath, SnapshotEntry>();
    const edits = new Map<RawPath, string | undefined>();
    for (const { path, before, after } of changes.filter((change) => this.owns(change))) {
      const name = path.slice(workTree.length + 1);
      if (after && after.kind !== "folder") files.set(name, after);
      else if (before && before.kind !== "folder") edits.set(name, undefined);
    }
    for (const [name, value] of addFiles(this.repository.work, this.draft.snapshots.objects, workTree, files))
      edits.set(name, value);
    const tree = this.trees.edit(parent, edits);
    if (this.trees.compare(parent, tree).size === 0) return undefined;
    return { id: this.trees.commit(tree, [parent], `Apply draft ${this.draft.name}`), tree };
  }

  /** True for a file of this work tree, as opposed to one in a git folder or a nested repository. */
  owns({ path, gitFolder }: ReviewedChange): boolean {
    const { workTree } = this.checkout;
    const hasRepository = (folder: RawPath): boolean =>
      [folder, this.draft.copyOf(path).slice(0, folder.length - path.length)].some((each) =>
        tryLstat(rawToBytes(`${each}/.git`)),
      );
    const between = ancestors(path).filter((folder) => folder !== workTree && isWithin(folder, workTree));
    return (
      !gitFolder && path.startsWith(`${workTree}/`) && !path.endsWith("/.git") && !between.some(hasRepository)
    );
  }

  /**
   * Returns `tip`, or a commit on it that puts each withheld file back as it is in `ours`. Otherwise the next
   * checkout, reset or stash would write what `apply` did not. A version that the user already has may stay.
   */
  takeBack(
    tip: string,
    ours: string | undefined,
    isWithheld: (path: RawPath, isLink: boolean) => boolean,
  ): { id: string; paths: RawPath[] } {
    const { work } = this.repository;
    const pathOf = (name: RawPath): RawPath => `${this.checkout.workTree}/${name}`;
    const suspect = [...this.trees.compare(ours, tip)].filter(([name, value]) =>
      isWithheld(pathOf(name), value?.startsWith("120000") ?? false),
    );
    if (suspect.length === 0) return { id: tip, paths: [] };
    const added = work.lines(["rev-list", "--boundary", tip, "--not", "--all"]);
    const builtOn =
      added.length === 0 ? [tip] : added.flatMap((line) => (line.startsWith("-") ? line.slice(1) : []));
    // Only the tips of the user's own branches count. An earlier draft's commits are in the history too.
    const own = new Set(this.repository.listUsersTips(this.checkout));
    const versions = builtOn.filter((id) => own.has(id)).map((id) => this.trees.list(id));
    const onDisk = this.repository.hashFiles(suspect.map(([name]) => pathOf(name)));
    const names = suspect.flatMap(([name, value]) =>
      versions.some((files) => files.get(name) === value) || onDisk.get(pathOf(name)) === value ? [] : name,
    );
    if (names.length === 0) return { id: tip, paths: [] };
    const earlier = this.trees.list(ours);
    const tree = this.trees.edit(tip, new Map(names.map((name) => [name, earlier.get(name)])));
    return {
      id: this.trees.commit(tree, [tip], `Take back the protected files of draft ${this.draft.name}`),
      paths: names.map(pathOf),
    };
  }
}
