// Decides what `lorica apply` writes. It changes nothing in the project.
import { basename } from "node:path";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { tryLstat } from "../../base/paths.js";
import type { Masker } from "../masks/masker.js";
import { byPath, type EntryChange, isSameEntry } from "../snapshot/entries.js";
import { type RawPath, rawToBytes, toRaw, toText } from "../workspace/raw-paths.js";
import type { PathSelection } from "../workspace/selection.js";
import { storeContent } from "./changes.js";
import type { Checkout, Draft, DraftState } from "./draft.js";
import { type FilePlan, planFiles } from "./file-plan.js";
import { GitLanding, type LandingRequest, type RefUpdate } from "./git/landing.js";
import type { DraftRepository } from "./git/repository.js";
import { listRevertedFiles } from "./git/reverted-files.js";
import { restoreStaged } from "./git/staging.js";
import type { Conflict, ReviewedChange } from "./model.js";
import { isUnreadable, ProjectFiles } from "./project-files.js";
import { isHarmlessInHistory } from "./protected.js";
import type { DraftReview } from "./review.js";
import { unmaskChanges } from "./secrets.js";
import { isAboutFile, type SelectedChanges, selectChanges, type WithheldChange } from "./selection.js";

export interface ApplyOptions {
  readonly selection: PathSelection;
  /** Puts the work on this new branch, and leaves the user's files and index alone. */
  readonly branch?: string | undefined;
  readonly ignored?: boolean | undefined;
  /** Takes the draft's version of each conflicting file. */
  readonly force?: boolean | undefined;
  masker(): Masker;
}

export interface ApplyPlan {
  /** The changes to the project. */
  readonly writes: readonly EntryChange[];
  /** The draft's changes that those writes account for. */
  readonly taken: readonly EntryChange[];
  /** The written files whose content comes from both sides. */
  readonly combined: ReadonlySet<RawPath>;
  readonly refs: readonly RefUpdate[];
  readonly conflicts: readonly Conflict[];
  /** True if nothing is written, because the conflicts are in the draft's commits. */
  readonly isBlocked: boolean;
  /** The selected files that stay behind, because they were not named or are ignored. */
  readonly withheld: readonly WithheldChange[];
  /** What the draft will be once the writes are made. */
  readonly stage: DraftState["stage"];
  /** The commit that was made of uncommitted files, for `branch`. */
  readonly assembled: { readonly id: string; readonly tree: string } | undefined;
  readonly notes: readonly string[];
}

export function planApply(review: DraftReview, options: ApplyOptions): ApplyPlan {
  const planner = new Planner(review, options);
  return options.branch === undefined ? planner.planInPlace() : planner.planBranch(options.branch);
}

/** A plan that changes nothing. */
export function emptyPlan({ state }: Draft): ApplyPlan {
  return {
    writes: [],
    taken: [],
    combined: new Set(),
    refs: [],
    conflicts: [],
    isBlocked: false,
    withheld: [],
    stage: state.stage,
    assembled: undefined,
    notes: [],
  };
}

class Planner {
  readonly #draft: Draft;
  readonly #project: ProjectFiles;
  readonly #choice: SelectedChanges;
  /** The files that have placeholders for secrets in the draft. */
  readonly #masked: ReadonlySet<RawPath>;
  readonly #conflicts = new Map<RawPath, string>();
  /** The selected changes that can be read, with their content stored. */
  readonly #chosen: readonly ReviewedChange[];

  constructor(
    private readonly review: DraftReview,
    private readonly options: ApplyOptions,
  ) {
    this.#draft = review.draft;
    this.#project = new ProjectFiles(review.draft.snapshots.objects);
    this.#choice = selectChanges(review, options);
    this.#masked = new Set(review.draft.state.masked.map(([path]) => path));
    const stored = this.#store(this.#choice.changes);
    this.#chosen = stored.filter(({ after }) => !isUnreadable(after));
    for (const { path } of stored.filter(({ after }) => isUnreadable(after)))
      this.#conflicts.set(path, "the draft's file cannot be read");
  }

  planBranch(name: string): ApplyPlan {
    const { isWhole } = this.#choice;
    const [repository, checkout] = findMainCheckout(this.review);
    const files = [...this.#chosen, ...(isWhole ? this.#listRevertedFiles(repository, checkout) : [])];
    const landing = new GitLanding(this.#draft, repository, this.#requestFor(files));
    landing.planBranch(checkout, name, isWhole);
    const writes = this.#finish([landing]);
    const secretNotes = this.#chosen
      .filter(({ path }) => this.#masked.has(path))
      .map(({ path }) => `${toText(path)} has secrets, so its changes are not committed`);
    return {
      ...this.#withoutWrites(),
      writes,
      stage: isWhole ? "applied" : this.#draft.state.stage,
      refs: landing.updates,
      assembled: landing.assembled,
      notes: [...landing.notes, ...secretNotes],
    };
  }

  planInPlace(): ApplyPlan {
    const landings = this.#choice.repositories.map((repository) => this.#planLanding(repository));
    const isElsewhere = (change: ReviewedChange): boolean =>
      landings.some((each) => isOnOtherBranch(change, each));
    const files = this.#planFiles(this.#chosen.filter((change) => !isElsewhere(change)));
    const unmerged = [...this.#conflicts.keys()];
    if (
      landings.some(
        ({ conflicts, touched }) => conflicts.length > 0 || unmerged.some((path) => touched.has(path)),
      )
    ) {
      for (const { path, reason } of landings.flatMap(({ conflicts }) => conflicts))
        this.#conflicts.set(path, reason);
      return { ...this.#withoutWrites(), isBlocked: true };
    }

    for (const { repository } of landings) restoreStaged(repository, unmerged);
    const writes = [...files.writes, ...this.#finish(landings)];
    const hasLanded = this.#createLandedTest(files);
    const taken = [
      ...[...this.#chosen, ...files.alsoNeeded].filter((change) => hasLanded(change) || isElsewhere(change)),
      ...landings.flatMap(({ repository }) => repository.changes),
    ];
    const neededNotes = files.alsoNeeded
      .filter((change) => isAboutFile(change) && hasLanded(change))
      .map(({ path }) => `${toText(path)} is applied too, because a selected change cannot land without it`);
    return {
      ...this.#withoutWrites(),
      writes,
      taken: taken
        .filter(({ before, after }) => !isSameEntry(before, after))
        .map(({ path, before, after }) => ({ path, before, after })),
      stage: stageAfter(this.review, new Set(taken.map(({ path }) => path))),
      combined: files.combined,
      refs: landings.flatMap(({ updates }) => updates),
      notes: [...landings.flatMap(({ notes }) => notes), ...neededNotes],
    };
  }

  #withoutWrites(): ApplyPlan {
    const conflicts = Array.from(this.#conflicts, ([path, reason]) => ({ path, reason })).sort(byPath);
    return { ...emptyPlan(this.#draft), conflicts, withheld: this.#choice.withheld };
  }

  #store(changes: readonly ReviewedChange[]): ReviewedChange[] {
    return changes.map((change) => withBuildTime(storeContent(change, this.#draft.snapshots.objects)));
  }

  /** A file with secrets is never committed or staged, and a protected file only if the user names it. */
  #isWithheld(path: RawPath, isLink: boolean): boolean {
    const protection = this.review.protectedPaths.of(path, isLink);
    return this.#masked.has(path) || (!!protection && !this.#choice.isNamed(path, protection));
  }

  #requestFor(files: readonly ReviewedChange[]): LandingRequest {
    return {
      files: files.filter(({ path }) => !this.#masked.has(path)),
      force: this.options.force ?? false,
      isWithheld: (path, isLink) => this.#isWithheld(path, isLink),
      isHarmfulInHistory: (path, isLink) =>
        this.#masked.has(path) ||
        (this.#isWithheld(path, isLink) && !isHarmlessInHistory(this.review.protectedPaths.of(path, isLink))),
    };
  }

  #planLanding(repository: DraftRepository): GitLanding {
    const request = this.#requestFor(this.#chosen.filter(({ isIgnored }) => !isIgnored));
    const landing = new GitLanding(this.#draft, repository, request);
    try {
      landing.planInPlace(this.review.changes);
    } catch (error) {
      if (errorCode(error) !== "DRAFT_GIT_FAILED") throw error;
      landing.conflicts.push({ path: repository.gitFolder, reason: errorMessage(error) });
    }
    return landing;
  }

  /** Adds the files' conflicts to the plan's. */
  #planFiles(changes: readonly ReviewedChange[]): FilePlan {
    const { masker, selection, force = false } = this.options;
    const selected = unmaskChanges(this.#draft, changes, { masker, mayDrop: force }, this.#conflicts);
    const others = this.#store(this.#choice.unselected.filter(({ path }) => !this.#masked.has(path)));
    const plan = planFiles(this.review, this.#project, {
      selected,
      unselected: others.filter(({ after }) => !isUnreadable(after)),
      leftBehind: [...this.#choice.withheld.map(({ path }) => path), ...this.#conflicts.keys()],
      force,
      isSelected: (path) => this.#choice.isWhole || selection.includes(path),
      isWithheld: (path, isLink) => this.#isWithheld(path, isLink),
    });
    for (const [path, reason] of plan.conflicts) this.#conflicts.set(path, reason);
    return plan;
  }

  /** A file's change lands unless it has a conflict. A folder's lands only if the folder does appear or go. */
  #createLandedTest({ writes }: FilePlan): (change: ReviewedChange) => boolean {
    const results = new Map(writes.map(({ path, after }) => [path, after]));
    return ({ path, before, after }) => {
      if (this.#conflicts.has(path)) return false;
      const isFolder =
        (results.has(path) ? results.get(path) : this.#project.read({ path }))?.kind === "folder";
      return after?.kind === "folder" ? isFolder : before?.kind !== "folder" || !isFolder;
    };
  }

  #finish(landings: readonly GitLanding[]): EntryChange[] {
    return landings
      .flatMap((landing) => landing.finish())
      .map((change) => ({
        ...change,
        after: change.after && this.#project.asWritten(change.path, change.after),
      }));
  }

  #listRevertedFiles(repository: DraftRepository, checkout: Checkout): ReviewedChange[] {
    const reverted = listRevertedFiles(this.review, repository, checkout).filter(
      ({ path, before, after }) => !this.#isWithheld(path, before?.kind === "link" || after?.kind === "link"),
    );
    return this.#store(reverted).filter(({ after }) => !isUnreadable(after));
  }
}

/**
 * An ignored file keeps its time, and all others get the time at which they land. A build tool may then rebuild
 * too much, but never takes an outdated output for a current one.
 */
function withBuildTime(change: ReviewedChange): ReviewedChange {
  const { after, isIgnored, source } = change;
  if (!isIgnored || after?.kind !== "file") return change;
  return { ...change, after: { ...after, modifiedMs: tryLstat(rawToBytes(source))?.mtimeMs } };
}

/** True if the change belongs to work that lands on another branch than the one that the user has checked out. */
function isOnOtherBranch(change: ReviewedChange, { elsewhere, repository }: GitLanding): boolean {
  if (elsewhere.length === 0) return false;
  if (change.gitFolder === repository.gitFolder) return !change.protection && !change.path.includes("/lfs/");
  return !change.isIgnored && elsewhere.some((maker) => maker.owns(change));
}

function stageAfter(
  { changes, repositories, draft, isComplete }: DraftReview,
  taken: ReadonlySet<RawPath>,
): DraftState["stage"] {
  const remaining = changes.filter((change) => !taken.has(change.path) && isAboutFile(change));
  const hasCommits = repositories.some((repository) =>
    repository.changes.some(({ path }) => !taken.has(path)),
  );
  if (hasCommits || remaining.some(({ isIgnored, protection }) => !isIgnored && !protection))
    return draft.state.stage === "applied" ? "applied" : "waiting";
  return remaining.length === 0 && isComplete ? "finished" : "applied";
}

function findMainCheckout({ draft, repositories, git }: DraftReview): [DraftRepository, Checkout] {
  for (const repository of repositories) {
    const checkout = repository.checkouts.find(({ workTree }) => workTree === toRaw(draft.state.workTree));
    if (checkout) return [repository, checkout];
  }
  const cause = git
    ? `${basename(draft.state.workTree)} has no git repository that is also in the draft`
    : "git is not installed";
  throw new LoricaError("USAGE", `there can be no branch: ${cause}`, "apply the draft without --branch");
}
