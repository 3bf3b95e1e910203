// The operator's actions on a draft: apply it, undo that, and discard it. Each is sealed as a signed act.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { LoricaError } from "../../base/errors.js";
import { withDiskFullError } from "../../base/files.js";
import { agentFolder } from "../../base/home.js";
import { tryLock } from "../../ledger/sqlite.js";
import { recordNewRemotes } from "../../policy/constitution/remotes.js";
import { Draft, type Landing } from "../../sandbox/draft/draft.js";
import type { RefUpdate } from "../../sandbox/draft/git/landing.js";
import {
  beginLanding,
  completeLanding,
  readLandingWrites,
  undoLanding,
} from "../../sandbox/draft/landings.js";
import { type ApplyOptions, type ApplyPlan, planApply } from "../../sandbox/draft/plan.js";
import type { DraftReview } from "../../sandbox/draft/review.js";
import { readUserRepository, recordCommitsLeft } from "../../sandbox/git/repository/user-commits.js";
import { MaskStore } from "../../sandbox/masks/store.js";
import type { EntryChange, SnapshotEntry } from "../../sandbox/snapshot/entries.js";
import { enclosingGitFolder } from "../../sandbox/snapshot/git-state.js";
import type { WriteResult } from "../../sandbox/snapshot/restore.js";
import { fromRaw, toText } from "../../sandbox/workspace/raw-paths.js";
import { liveSweepPlans } from "../../sandbox/workspace/run-markers.js";
import { PathSelection } from "../../sandbox/workspace/selection.js";
import type { OpenAgent } from "../operator/open-agent.js";
import { makeRoom } from "../operator/snapshot.js";
import { sealUndo, type UndoRunResult } from "../operator/undo.js";
import { recoverAbandonedRuns } from "../session/recovery.js";
import { findDraft, findIncomplete, listCandidates } from "./find.js";
import { withReview } from "./review.js";

const LOCK_POLL_MS = 50;

export interface ApplyRequest extends Partial<Omit<ApplyOptions, "masker">> {
  /** The start of the id of one of the draft's runs. */
  readonly run?: string | undefined;
  readonly dryRun?: boolean | undefined;
  /** Called while the draft is locked, before anything is planned. It throws to refuse the apply. */
  readonly check?: (review: DraftReview) => void;
}

interface PathWithReason {
  readonly path: string;
  readonly reason: string;
}

/** `lorica apply --json` prints these fields. Paths are absolute. */
export interface ApplyResult {
  readonly draft: string;
  readonly workspace: string;
  readonly added: readonly string[];
  readonly modified: readonly string[];
  readonly removed: readonly string[];
  /** Those of the written files that combine the draft's changes with the user's. */
  readonly merged: readonly string[];
  readonly refs: readonly RefUpdate[];
  /** Nothing is written at these paths. */
  readonly conflicts: readonly PathWithReason[];
  /** True if nothing at all was written, because the conflicts are in the draft's commits. */
  readonly blocked: boolean;
  /** The files that land only if they are named. */
  readonly protected: readonly PathWithReason[];
  readonly ignored: readonly string[];
  /** The writes that failed. */
  readonly left: readonly PathWithReason[];
  readonly notes: readonly string[];
}

/** Lands a draft, or the selected part of it. If an earlier attempt was cut short, it finishes that instead. */
export async function applyDraft(
  agent: OpenAgent,
  request: ApplyRequest,
  onNote?: (note: string) => void,
): Promise<ApplyResult> {
  const { home, name } = agent;
  const { selection = new PathSelection(), dryRun } = request;
  makeRoom(agent);
  const result = await inTurn(home, async () => {
    const draft = findDraft(agent, request.run, onNote);
    return whileLocked(draft, () => {
      const incomplete = findIncomplete(draft);
      return withReview(home, draft, async (review) => {
        request.check?.(review);
        if (incomplete) {
          const notes = [
            "this finishes an apply that was cut short; run `lorica apply` again for anything else",
          ];
          const plan = { ...NOTHING, writes: readLandingWrites(draft, incomplete), notes };
          return describe(review, plan, dryRun ? undefined : await land(agent, review, incomplete, request));
        }
        const masker = () => new MaskStore(home, name).masker;
        const plan = withDiskFullError(draft.folder, () =>
          planApply(review, { ...request, selection, masker }),
        );
        if (dryRun || plan.isBlocked) return describe(review, plan);
        const hasWork = plan.writes.length + plan.taken.length > 0;
        const written = hasWork ? await land(agent, review, beginLanding(draft, plan), request) : undefined;
        if (!hasWork) draft.update({ stage: plan.stage });
        return describe(review, plan, written);
      });
    });
  });
  if (!dryRun) Draft.prune(agentFolder(home, name));
  return result;
}

/** Reverts the draft's newest landing, or the selected part of it. */
export async function undoApply(
  agent: OpenAgent,
  draft: Draft,
  flags: { dryRun?: boolean; selection?: PathSelection },
): Promise<UndoRunResult> {
  const { dryRun = false, selection = new PathSelection() } = flags;
  return inTurn(agent.home, () =>
    whileLocked(draft, async () => {
      const landing = draft.state.landings.at(-1);
      if (!landing) throw new LoricaError("SNAPSHOT_MISSING", `nothing of draft ${draft.name} is applied`);
      selection.filter(readLandingWrites(draft, landing), `applying draft ${draft.name}`);
      const undone = await sealUndo(agent, { run: draft.id, isApply: true, dryRun, selection }, () =>
        undoLanding(draft, landing, { dryRun, selection }),
      );
      return { ...undone, run: draft.id, workspace: draft.state.workspace, isApply: true };
    }),
  );
}

/** Deletes a draft. Returns its id, and whether any of it had been applied. */
export async function discardDraft(
  agent: OpenAgent,
  run: string | undefined,
): Promise<{ draft: string; wasApplied: boolean }> {
  const open = listCandidates(agent).filter(({ state }) => state.stage !== "finished");
  if (run === undefined && open.length > 1)
    throw new LoricaError(
      "USAGE",
      `there are ${open.length} drafts`,
      `say which to delete with --run: ${open.map(({ name }) => name).join(", ")}`,
    );
  const draft = findDraft(agent, run);
  return whileLocked(draft, async () => {
    if (findIncomplete(draft))
      throw new LoricaError(
        "DRAFT_BUSY",
        `draft ${draft.name} is only partly applied`,
        "finish that with `lorica apply`, or revert it with `lorica undo`",
      );
    const { landings, runs } = draft.state;
    draft.remove(); // This comes first, because the draft may be what has filled the disk.
    await agent.ledger.append(
      agent.operator.record(
        { act: "discard", of_run: runs.at(-1) ?? draft.id },
        `discarded draft ${draft.name}`,
      ),
    );
    return { draft: draft.id, wasApplied: landings.length > 0 };
  });
}

const NOTHING: ApplyPlan = {
  ...{ writes: [], taken: [], combined: new Set(), refs: [], conflicts: [], withheld: [], notes: [] },
  ...{ isBlocked: false, assembled: undefined, stage: "waiting" },
};

/** Seals the intent, writes the landing, and seals its outcome. */
async function land(
  { home, ledger, operator }: OpenAgent,
  { draft, git }: DraftReview,
  landing: Landing,
  { branch }: ApplyRequest,
): Promise<WriteResult> {
  const { runs, repositories } = draft.state;
  const of_run = runs.at(-1) ?? draft.id;
  // The draft's commits must not count as the user's own when a later run checks one out.
  const live = () => liveSweepPlans(home).flatMap((plan) => plan.repositories ?? []);
  const before = repositories.flatMap(({ gitFolder, checkouts: [checkout] }) =>
    checkout
      ? readUserRepository(
          home,
          git,
          { workTree: fromRaw(checkout.workTree), gitFolder: fromRaw(gitFolder) },
          live,
        )
      : [],
  );
  const text = (entry: SnapshotEntry | undefined): string =>
    entry?.hash ? draft.snapshots.objects.read(entry.hash).toString("latin1") : "";
  for (const change of readLandingWrites(draft, landing))
    if (change.path.endsWith("/config") && enclosingGitFolder(change.path))
      recordNewRemotes(home, text(change.before), text(change.after));

  const intent = await ledger.append(
    operator.record(
      { act: "apply", of_run, ...(branch !== undefined && { on_branch: true }) },
      `applying draft ${draft.name}`,
    ),
  );
  const result = completeLanding(draft, landing);
  for (const repository of before) recordCommitsLeft(home, git, repository);
  const counts = { written: result.written.length, left: result.left.length };
  const commits = landing.assembled && counts.left === 0 ? [landing.assembled] : [];
  const summary = `applied draft ${draft.name}: ${counts.written} written, ${counts.left} left`;
  await ledger.append({
    ...operator.record({ act: "applied", of_run, runs: [...runs], commits, ...counts }, summary),
    parent_id: intent.id,
  });
  return result;
}

function describe(
  { draft, notes, changes }: DraftReview,
  plan: ApplyPlan,
  result?: WriteResult,
): ApplyResult {
  const failed = new Set(result?.left.map(({ path }) => path));
  const named = new Set(changes.flatMap(({ path, protection }) => (protection ? path : [])));
  const isFile = (entry: SnapshotEntry | undefined): boolean => !!entry && entry.kind !== "folder";
  const isOfGit = (path: string): boolean =>
    !!enclosingGitFolder(path) ||
    draft.state.repositories.some(({ gitFolder }) => path.startsWith(`${gitFolder}/`));
  const files = plan.writes.filter(({ path }) => !failed.has(path) && (named.has(path) || !isOfGit(path)));
  const list = (matches: (change: EntryChange) => boolean): string[] =>
    files.filter(matches).map(({ path }) => toText(path));
  const withText = ({ path, reason }: PathWithReason): PathWithReason => ({ path: toText(path), reason });
  return {
    draft: draft.id,
    workspace: draft.state.workspace,
    added: list(({ before, after }) => !isFile(before) && isFile(after)),
    modified: list(({ before, after }) => isFile(before) && isFile(after)),
    removed: list(({ before, after }) => isFile(before) && !isFile(after)),
    merged: list(({ path }) => plan.combined.has(path)),
    refs: [...failed].some(isOfGit) ? [] : plan.refs,
    conflicts: plan.conflicts.map(withText),
    blocked: plan.isBlocked,
    protected: plan.withheld.flatMap(({ path, protection, isAskedFor }) =>
      protection && isAskedFor ? withText({ path, reason: protection.reason }) : [],
    ),
    ignored: plan.withheld.flatMap(({ path, isAskedFor }) => (isAskedFor ? [] : toText(path))),
    left: result?.left.map(withText) ?? [],
    notes: [...notes, ...plan.notes],
  };
}

/** Lets one command at a time write drafts into projects, so that each plans with the other's result. */
async function inTurn<Result>(home: string, work: () => Promise<Result>): Promise<Result> {
  await recoverAbandonedRuns(home); // Otherwise the clean-up after a crashed run could take what lands for that run's.
  const lock = (): (() => void) | undefined =>
    withDiskFullError(home, () => tryLock(join(home, "apply.lock")));
  let unlock = lock();
  for (; !unlock; unlock = lock()) await sleep(LOCK_POLL_MS);
  return work().finally(unlock);
}

async function whileLocked<Result>(draft: Draft, work: () => Promise<Result>): Promise<Result> {
  const unlock = draft.lock();
  try {
    return await work();
  } finally {
    unlock();
  }
}
