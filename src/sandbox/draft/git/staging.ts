// Merges a checkout's index three ways, so that what either side has staged stays staged.
import { LoricaError } from "../../../base/errors.js";
import type { RawPath } from "../../workspace/raw-paths.js";
import type { Checkout } from "../draft.js";
import type { DraftRepository } from "./repository.js";
import { Trees } from "./trees.js";
import type { StagedFile } from "./version.js";

type Index = Map<RawPath, StagedFile>;

export interface StagingRequest {
  /** The commit that will be checked out. */
  readonly head: string | undefined;
  /** True if that is a merge commit that Lorica has made. */
  readonly isMerged: boolean;
  /** A withheld file is staged only as `head` has it. */
  isWithheld(path: RawPath, isLink: boolean): boolean;
}

/**
 * Updates the index in the scratch repository of `ours`, and returns the paths that changed in it. Returns
 * undefined if one side has an unfinished merge that cannot be combined with the other.
 */
export function mergeIndex(
  repository: DraftRepository,
  checkout: Checkout,
  request: StagingRequest,
): RawPath[] | undefined {
  const [base, ours, theirs] = [repository.base, repository.ours, repository.theirs].map((each) =>
    each.index(checkout),
  ) as [Index, Index, Index];
  const trees = new Trees(repository.work, checkout.workTree);
  const same = (a: StagedFile | undefined, b: StagedFile | undefined): boolean =>
    a?.versions.join() === b?.versions.join();
  const changed = [...new Set([...base.keys(), ...theirs.keys()])].filter(
    (name) => !same(base.get(name), theirs.get(name)),
  );
  const clashing = changed.filter(
    (name) => !same(ours.get(name), base.get(name)) && !same(ours.get(name), theirs.get(name)),
  );
  let inHead: Map<RawPath, string> | undefined;
  const asInHead = (name: RawPath): string[] => {
    inHead ??= trees.list(request.head);
    return inHead.has(name) ? [`${inHead.get(name)} 0`] : [];
  };

  const targets = new Map(changed.map((name) => [name, theirs.get(name)?.versions ?? []]));
  if (request.isMerged || clashing.length > 0) {
    if ([base, ours, theirs].some(hasConflicts)) return undefined;
    const [first, second, third] = [base, ours, theirs].map((index) =>
      trees.edit(
        undefined,
        new Map(Array.from(index, ([name, { versions }]) => [name, versions[0]?.slice(0, -" 0".length)])),
      ),
    ) as [string, string, string];
    const merged = trees.mergeTrees(first, second, third);
    targets.clear();
    for (const [name, value] of trees.compare(second, merged.tree))
      targets.set(name, value ? [`${value} 0`] : []);
    // What the user has staged is kept if it cannot be merged, unless it is only what the old HEAD had.
    const committed = merged.conflicts.size > 0 ? trees.list(repository.ours.head(checkout).id) : undefined;
    for (const name of merged.conflicts.keys()) {
      if (ours.get(name)?.versions.join() === (committed?.has(name) ? `${committed.get(name)} 0` : undefined))
        targets.set(name, asInHead(name));
      else targets.delete(name);
    }
  }
  for (const [name, versions] of targets) {
    if (
      request.isWithheld(
        `${checkout.workTree}/${name}`,
        versions.some((each) => each.startsWith("120000")),
      )
    )
      targets.set(name, asInHead(name));
    if (targets.get(name)?.join() === (ours.get(name)?.versions.join() ?? "")) targets.delete(name);
  }
  writeEntries(repository, checkout, targets);

  const isSkipped = (name: RawPath): boolean => {
    const [was, users, drafts] = [base, ours, theirs].map((index) => index.get(name)?.isSkipped ?? false);
    return (was === drafts || !theirs.has(name) ? users : drafts) ?? false;
  };
  const present = [...new Set([...ours.keys(), ...targets.keys()])].filter(
    (name) => targets.get(name)?.length !== 0,
  );
  for (const flag of [true, false]) {
    const names = present.filter(
      (name) => isSkipped(name) === flag && (!targets.has(name) && !!ours.get(name)?.isSkipped) !== flag,
    );
    if (names.length > 0)
      repository.work.run(
        ["update-index", flag ? "--skip-worktree" : "--no-skip-worktree", "-z", "--stdin"],
        {
          prefix: checkout.prefix,
          input: names.map((name) => `${name}\0`).join(""),
        },
      );
  }
  return Array.from(targets.keys(), (name) => `${checkout.workTree}/${name}`);
}

export function hasConflicts(index: Index): boolean {
  return [...index.values()].some(({ versions }) => !versions[0]?.endsWith(" 0"));
}

function writeEntries(
  { work, isPartial }: DraftRepository,
  { prefix }: Checkout,
  targets: ReadonlyMap<RawPath, readonly string[]>,
): void {
  if (targets.size === 0) return;
  const blobs = new Set(
    [...targets.values()]
      .flat()
      .flatMap((version) => (version.startsWith("160000") ? [] : (version.split(" ")[1] ?? ""))),
  );
  if (!isPartial && work.existing(blobs).size < blobs.size)
    throw new LoricaError("DRAFT_GIT_FAILED", "its index names an object that is missing");
  const removals = Array.from(targets.keys(), (name) => `0 ${work.zeroId}\t${name}\0`);
  const additions = [...targets].flatMap(([name, versions]) =>
    versions.map((version) => `${version}\t${name}\0`),
  );
  work.run(["update-index", "-z", "--index-info"], { prefix, input: [...removals, ...additions].join("") });
}
