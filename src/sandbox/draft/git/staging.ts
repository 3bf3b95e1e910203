// Merges a checkout's index three ways, so that what either side has staged stays staged. The result is written to
// the scratch repository of `ours`.
import { LoricaError } from "../../../base/errors.js";
import type { RawPath } from "../../workspace/raw-paths.js";
import type { Checkout } from "../draft.js";
import { stepsTo } from "./contested.js";
import type { DraftRepository } from "./repository.js";
import { canMerge, Trees } from "./trees.js";
import type { StagedFile } from "./version.js";

type Index = ReadonlyMap<RawPath, StagedFile>;
/** What each name should become, as in `StagedFile.versions`. An empty list removes it. */
type IndexEdits = Map<RawPath, readonly string[]>;

/** Ends the one version of a file that has no conflict. */
const MERGED_STAGE = " 0";

export interface StagingRequest {
  /** The commit that will be checked out. */
  readonly head: string | undefined;
  /** True if that is a merge commit that Lorica has made. */
  readonly isMerged: boolean;
  /** A withheld file is staged only as `head` has it. */
  isWithheld(path: RawPath, isLink: boolean): boolean;
}

/** Returns false, and changes nothing, if one side has an unfinished merge that cannot be combined with the other. */
export function mergeIndex(
  repository: DraftRepository,
  checkout: Checkout,
  request: StagingRequest,
): boolean {
  return new IndexMerge(repository, checkout, request).run();
}

/** Takes back what `mergeIndex` did to these files, so that a conflict is left alone in the index too. */
export function restoreStaged(repository: DraftRepository, paths: Iterable<RawPath>): void {
  const all = [...paths];
  for (const checkout of repository.checkouts) {
    const top = `${checkout.workTree}/`;
    const names = all.flatMap((path) => (path.startsWith(top) ? path.slice(top.length) : []));
    if (names.length === 0) continue;
    const [ours, theirs] = [repository.ours.index(checkout), repository.theirs.index(checkout)];
    const differing = names.filter((name) => ours.has(name) || theirs.has(name));
    writeEntries(repository, checkout, new Map(differing.map((name) => [name, versionsOf(ours, name)])));
    markSkipped(
      repository,
      checkout,
      differing.filter((name) => ours.get(name)?.isSkipped),
      true,
    );
  }
}

export function hasConflicts(index: Index): boolean {
  return [...index.values()].some(({ versions }) => !versions[0]?.endsWith(MERGED_STAGE));
}

class IndexMerge {
  readonly #base: Index;
  readonly #ours: Index;
  readonly #theirs: Index;
  readonly #trees: Trees;
  readonly #commits = new Map<string | undefined, Index>();

  constructor(
    private readonly repository: DraftRepository,
    private readonly checkout: Checkout,
    private readonly request: StagingRequest,
  ) {
    this.#base = repository.base.index(checkout);
    this.#ours = repository.ours.index(checkout);
    this.#theirs = repository.theirs.index(checkout);
    this.#trees = new Trees(repository.work, checkout.workTree);
  }

  run(): boolean {
    const edits = this.#combine();
    if (!edits) return false;
    this.#followHead(edits);
    for (const [name, versions] of edits) {
      const isLink = versions.some((version) => version.startsWith("120000"));
      if (this.request.isWithheld(`${this.checkout.workTree}/${name}`, isLink))
        edits.set(name, versionsOf(this.#newHead, name));
      if (edits.get(name)?.join() === versionsOf(this.#ours, name).join()) edits.delete(name);
    }
    this.#keepOnlyCopies(edits);
    writeEntries(this.repository, this.checkout, edits);
    this.#mergeSkipMarks(edits);
    return true;
  }

  /** Git merges if both sides have changed their index, because either may have moved what the other changed. */
  #combine(): IndexEdits | undefined {
    const [base, ours, theirs] = [this.#base, this.#ours, this.#theirs];
    const drafts = differingNames(base, theirs);
    const plain = new Map(drafts.map((name) => [name, versionsOf(theirs, name)]));
    if (drafts.length === 0 || differingNames(base, ours).length === 0) return plain;
    if (![base, ours, theirs].some(hasConflicts) && canMerge(this.repository.work))
      return this.#mergeWithGit();
    const isClash = (name: RawPath): boolean => !isSameAt(name, ours, base) && !isSameAt(name, ours, theirs);
    return this.request.isMerged || drafts.some(isClash) ? undefined : plain;
  }

  #mergeWithGit(): IndexEdits {
    const ours = this.#toTree(this.#ours);
    const merged = this.#trees.mergeTrees(this.#toTree(this.#base), ours, this.#toTree(this.#theirs));
    const edits: IndexEdits = new Map();
    for (const [name, value] of this.#trees.compare(ours, merged.tree))
      edits.set(name, value ? [value + MERGED_STAGE] : []);
    for (const name of [...merged.invented, ...merged.conflicts.keys()]) edits.delete(name);
    // Where the two cannot be merged, what the user has staged stays, and all else is as the new HEAD has it.
    const isFree = this.#createFreeTest();
    for (const name of [...merged.conflicts.keys()].filter(isFree))
      edits.set(name, versionsOf(this.#newHead, name));
    return edits;
  }

  /**
   * A file that neither side has staged must end up as the new HEAD has it. The merge alone does not ensure that:
   * the agent may have committed what was staged when the draft was made, and the user has unstaged since.
   */
  #followHead(edits: IndexEdits): void {
    const { ours, theirs } = this.repository;
    if (this.request.head === ours.head(this.checkout).id) return;
    const draftsHead = this.#readCommit(theirs.head(this.checkout).id);
    const isFree = this.#createFreeTest();
    for (const name of differingNames(this.#ours, this.#newHead))
      if (!edits.has(name) && isFree(name) && isSameAt(name, this.#theirs, draftsHead))
        edits.set(name, versionsOf(this.#newHead, name));
  }

  /** A staged version that the user has since edited further exists nowhere else. Only a commit may replace it. */
  #keepOnlyCopies(edits: IndexEdits): void {
    if (edits.size === 0) return;
    const oldHead = this.#readCommit(this.repository.ours.head(this.checkout).id);
    const pathOf = (name: RawPath): RawPath => `${this.checkout.workTree}/${name}`;
    const unstaged = [...edits.keys()].filter(
      (name) =>
        versionsOf(this.#ours, name).length === 1 &&
        !isSameAt(name, this.#ours, oldHead) &&
        isSameAt(name, oldHead, this.#newHead),
    );
    const onDisk = this.repository.hashFiles(unstaged.map(pathOf));
    for (const name of unstaged)
      if (`${onDisk.get(pathOf(name))}${MERGED_STAGE}` !== versionsOf(this.#ours, name)[0])
        edits.delete(name);
  }

  /** Returns a test for whether a name can be written without replacing anything that the user has staged. */
  #createFreeTest(): (name: RawPath) => boolean {
    const oldHead = this.#readCommit(this.repository.ours.head(this.checkout).id);
    const staged = new Set(differingNames(oldHead, this.#ours));
    const files = new Set([...staged].filter((name) => this.#ours.has(name)));
    const taken = new Set([...files].flatMap(stepsTo));
    const collides = (name: RawPath): boolean =>
      taken.has(name) || stepsTo(name).some((step) => files.has(step));
    return (name) => !staged.has(name) && !(this.#newHead.has(name) && collides(name));
  }

  /** Merges the marks of a sparse checkout. Writing an entry has cleared its mark. */
  #mergeSkipMarks(edits: IndexEdits): void {
    const isMarked = (index: Index, name: RawPath): boolean => index.get(name)?.isSkipped ?? false;
    const shouldBe = (name: RawPath): boolean => {
      const isDraftsChange =
        this.#theirs.has(name) && isMarked(this.#base, name) !== isMarked(this.#theirs, name);
      if (!isDraftsChange) return isMarked(this.#ours, name);
      // A mark on a file that is there would only hide its changes from `git status`.
      return (
        isMarked(this.#theirs, name) && this.repository.isAbsentInDraft(`${this.checkout.workTree}/${name}`)
      );
    };
    const wrong = [...new Set([...this.#ours.keys(), ...edits.keys()])].filter(
      (name) =>
        edits.get(name)?.length !== 0 && shouldBe(name) !== (!edits.has(name) && isMarked(this.#ours, name)),
    );
    for (const isSkipped of [true, false]) {
      const names = wrong.filter((name) => shouldBe(name) === isSkipped);
      markSkipped(this.repository, this.checkout, names, isSkipped);
    }
  }

  get #newHead(): Index {
    return this.#readCommit(this.request.head);
  }

  /** A commit's files, as an index with nothing staged would have them. */
  #readCommit(id: string | undefined): Index {
    const toEntry = ([name, value]: [RawPath, string]) =>
      [name, { versions: [value + MERGED_STAGE], isSkipped: false }] as [RawPath, StagedFile];
    const index = this.#commits.get(id) ?? new Map(Array.from(this.#trees.list(id), toEntry));
    this.#commits.set(id, index);
    return index;
  }

  #toTree(index: Index): string {
    const files = Array.from(
      index,
      ([name, { versions }]) => [name, versions[0]?.slice(0, -MERGED_STAGE.length)] as const,
    );
    return this.#trees.edit(undefined, new Map(files));
  }
}

function versionsOf(index: Index, name: RawPath): readonly string[] {
  return index.get(name)?.versions ?? [];
}

function isSameAt(name: RawPath, a: Index, b: Index): boolean {
  return versionsOf(a, name).join() === versionsOf(b, name).join();
}

function differingNames(a: Index, b: Index): RawPath[] {
  return [...new Set([...a.keys(), ...b.keys()])].filter((name) => !isSameAt(name, a, b));
}

function markSkipped(
  { work }: DraftRepository,
  { prefix }: Checkout,
  names: readonly RawPath[],
  isSkipped: boolean,
): void {
  if (names.length === 0) return;
  const input = names.map((name) => `${name}\0`).join("");
  work.run(["update-index", isSkipped ? "--skip-worktree" : "--no-skip-worktree", "-z", "--stdin"], {
    prefix,
    input,
  });
}

function writeEntries({ work, isPartial }: DraftRepository, { prefix }: Checkout, edits: IndexEdits): void {
  if (edits.size === 0) return;
  const files = [...edits.values()].flat().filter((version) => !version.startsWith("160000"));
  const blobs = new Set(files.map((version) => version.split(" ")[1] ?? ""));
  if (!isPartial && work.existing(blobs).size < blobs.size)
    throw new LoricaError("DRAFT_GIT_FAILED", "its index names an object that is missing");
  const removals = Array.from(edits.keys(), (name) => `0 ${work.zeroId}\t${name}\0`);
  const additions = [...edits].flatMap(([name, versions]) =>
    versions.map((version) => `${version}\t${name}\0`),
  );
  work.run(["update-index", "-z", "--index-info"], { prefix, input: [...removals, ...additions].join("") });
}
