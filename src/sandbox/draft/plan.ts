// Decides what `lorica apply` writes. It changes nothing in the project.
import { basename } from "node:path";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { ancestors } from "../../base/paths.js";
import type { Masker } from "../masks/masker.js";
import { type EntryChange, isSameEntry } from "../snapshot/entries.js";
import { type RawPath, toRaw, toText } from "../workspace/raw-paths.js";
import type { PathSelection } from "../workspace/selection.js";
import { storeContent } from "./changes.js";
import type { DraftState } from "./draft.js";
import { GitLanding, type RefUpdate } from "./git/landing.js";
import type { DraftRepository } from "./git/repository.js";
import { mergeFiles } from "./merge.js";
import type { Conflict, ReviewedChange } from "./model.js";
import { ProjectFiles } from "./project-files.js";
import type { DraftReview } from "./review.js";
import { unmaskChanges } from "./secrets.js";
import { isNamed, selectChanges, type WithheldChange } from "./selection.js";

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
  const { draft } = review;
  const { objects } = draft.snapshots;
  const choice = selectChanges(review, options);
  const conflicts = new Map<RawPath, string>();
  const chosen = choice.changes.flatMap((change) => {
    const stored = storeContent(change, objects);
    if (stored.after?.kind !== "file" || stored.after.hash) return stored;
    conflicts.set(change.path, "the draft's file cannot be read");
    return [];
  });
  const masked = new Set(draft.state.masked.map(([path]) => path));
  const request = {
    files: chosen.filter(
      ({ path, isIgnored }) => !masked.has(path) && (!isIgnored || options.branch !== undefined),
    ),
    force: options.force ?? false,
    isWithheld: (path: RawPath, isLink: boolean) => {
      const protection = review.protectedPaths.of(path, isLink);
      return masked.has(path) || (!!protection && !isNamed(options.selection, path, protection));
    },
  };
  const project = new ProjectFiles(objects);
  const finish = (landings: readonly GitLanding[]): EntryChange[] =>
    landings
      .flatMap((landing) => landing.finish())
      .map((change) => ({ ...change, after: change.after && project.asWritten(change.path, change.after) }));
  const listConflicts = (): Conflict[] => Array.from(conflicts, ([path, reason]) => ({ path, reason }));
  const unwritten = {
    writes: [],
    taken: [],
    combined: new Set<RawPath>(),
    refs: [],
    isBlocked: false,
    withheld: choice.withheld,
    assembled: undefined,
    stage: draft.state.stage,
  };

  if (options.branch !== undefined) {
    const [repository, checkout] = findMainCheckout(review);
    const landing = new GitLanding(draft, repository, request);
    landing.planBranch(checkout, options.branch, choice.isWhole);
    const left = chosen
      .filter(({ path }) => masked.has(path))
      .map(({ path }) => `${toText(path)} has secrets, so its changes are not committed`);
    const writes = finish([landing]);
    return {
      ...unwritten,
      writes,
      stage: choice.isWhole ? "applied" : draft.state.stage,
      refs: landing.updates,
      conflicts: listConflicts(),
      assembled: landing.assembled,
      notes: [...landing.notes, ...left],
    };
  }

  const landings = choice.repositories.map((repository) => planLanding(review, repository, request));
  const isElsewhere = (change: ReviewedChange): boolean =>
    landings.some(
      ({ elsewhere, repository }) =>
        elsewhere.length > 0 &&
        (elsewhere.some((maker) => maker.owns(change) && !change.isIgnored) ||
          (change.gitFolder === repository.gitFolder &&
            !change.protection &&
            !change.path.includes("/lfs/"))),
    );
  const landing = unmaskChanges(
    draft,
    chosen.filter((change) => !isElsewhere(change)),
    { ...options, mayDrop: request.force },
    conflicts,
  );
  const merged = mergeFiles(review, project, landing);
  const drafts = new Map(landing.map(({ path, after }) => [path, after]));
  for (const [path, reason] of merged.conflicts) {
    if (!request.force) conflicts.set(path, reason);
    else if (drafts.has(path))
      merged.targets.set(path, drafts.get(path)?.kind === "folder" ? undefined : drafts.get(path));
  }
  const stayBehind = new Set(
    [...choice.withheld.map(({ path }) => path), ...conflicts.keys()].flatMap(ancestors),
  );
  const folders = landing.filter(
    ({ path, before, after }) =>
      before?.kind === "folder" || (after?.kind === "folder" && !stayBehind.has(path)),
  );
  const modes = new Map(
    review.changes.flatMap(({ path, after }) => (after?.kind === "folder" ? [[path, after] as const] : [])),
  );
  const writes = project.planWrites(merged.targets, folders, conflicts).map((write) => {
    const own = write.after?.kind === "folder" && !write.before && modes.get(write.path);
    return own ? { ...write, after: project.asWritten(write.path, own) } : write;
  });

  const isBlocked = landings.some(
    (each) => each.conflicts.length > 0 || [...conflicts.keys()].some((path) => each.touched.has(path)),
  );
  for (const { path, reason } of landings.flatMap((each) => each.conflicts)) conflicts.set(path, reason);
  if (isBlocked) return { ...unwritten, isBlocked, conflicts: listConflicts(), notes: [] };
  const results = new Map(writes.map(({ path, after }) => [path, after]));
  const hasLanded = ({ path, before, after }: ReviewedChange): boolean => {
    if (conflicts.has(path)) return false;
    const result = results.has(path) ? results.get(path) : project.read({ path });
    return after?.kind === "folder"
      ? result?.kind === "folder"
      : before?.kind !== "folder" || result?.kind !== "folder";
  };
  const taken = [
    ...chosen.filter((change) => hasLanded(change) || isElsewhere(change)),
    ...landings.flatMap(({ repository }) => repository.changes),
  ];
  return {
    ...unwritten,
    writes: [...writes, ...finish(landings)],
    taken: taken
      .filter(({ before, after }) => !isSameEntry(before, after))
      .map(({ path, before, after }) => ({ path, before, after })),
    stage: stageAfter(review, new Set(taken.map(({ path }) => path))),
    combined: merged.combined,
    refs: landings.flatMap(({ updates }) => updates),
    conflicts: listConflicts(),
    notes: landings.flatMap(({ notes }) => notes),
  };
}

function stageAfter(
  { changes, repositories, draft }: DraftReview,
  taken: ReadonlySet<RawPath>,
): DraftState["stage"] {
  const remaining = changes.filter(
    ({ path, before, after }) =>
      !taken.has(path) && [before, after].some((entry) => entry && entry.kind !== "folder"),
  );
  const hasCommits = repositories.some((repository) =>
    repository.changes.some(({ path }) => !taken.has(path)),
  );
  if (hasCommits || remaining.some(({ isIgnored, protection }) => !isIgnored && !protection))
    return draft.state.stage === "applied" ? "applied" : "waiting";
  const isAllLanded = remaining.length === 0 && repositories.length === draft.state.repositories.length;
  return isAllLanded ? "finished" : "applied";
}

function planLanding(
  review: DraftReview,
  repository: DraftRepository,
  request: ConstructorParameters<typeof GitLanding>[2],
): GitLanding {
  const landing = new GitLanding(review.draft, repository, request);
  try {
    landing.planInPlace(review.changes);
  } catch (error) {
    if (errorCode(error) !== "DRAFT_GIT_FAILED") throw error;
    landing.conflicts.push({ path: repository.gitFolder, reason: errorMessage(error) });
  }
  return landing;
}

function findMainCheckout({
  draft,
  repositories,
  git,
}: DraftReview): [DraftRepository, DraftRepository["checkouts"][number]] {
  for (const repository of repositories) {
    const checkout = repository.checkouts.find(({ workTree }) => workTree === toRaw(draft.state.workTree));
    if (checkout) return [repository, checkout];
  }
  const cause = git
    ? `${basename(draft.state.workTree)} has no git repository that is also in the draft`
    : "git is not installed";
  throw new LoricaError("USAGE", `there can be no branch: ${cause}`, "apply the draft without --branch");
}
