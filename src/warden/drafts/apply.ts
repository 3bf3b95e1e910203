// The operator's actions on a draft: apply it, undo that, and discard it. Each is sealed as a signed act.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { LoricaError } from "../../base/errors.js";
import { withDiskFullError } from "../../base/files.js";
import { agentFolder } from "../../base/home.js";
import { tryLock } from "../../ledger/sqlite.js";
import { recordNewRemotes } from "../../policy/constitution/remotes.js";
import { Draft, type Landing } from "../../sandbox/draft/draft.js";
import {
  beginLanding,
  completeLanding,
  readLandingWrites,
  undoLanding,
  writeLanding,
} from "../../sandbox/draft/landings.js";
import { type ApplyOptions, emptyPlan, planApply } from "../../sandbox/draft/plan.js";
import type { DraftReview } from "../../sandbox/draft/review.js";
import { readUserRepository, recordCommitsLeft } from "../../sandbox/git/repository/user-commits.js";
import type { UserRepository } from "../../sandbox/git/repository/user-history.js";
import { MaskStore } from "../../sandbox/masks/store.js";
import type { SnapshotEntry } from "../../sandbox/snapshot/entries.js";
import { enclosingGitFolder, isGitState, isIndex } from "../../sandbox/snapshot/git-state.js";
import type { WriteResult } from "../../sandbox/snapshot/restore.js";
import { fromRaw } from "../../sandbox/workspace/raw-paths.js";
import { liveSweepPlans } from "../../sandbox/workspace/run-markers.js";
import { PathSelection } from "../../sandbox/workspace/selection.js";
import type { OpenAgent } from "../operator/open-agent.js";
import { makeRoom } from "../operator/snapshot.js";
import { sealUndo, type UndoRunResult } from "../operator/undo.js";
import { recoverAbandonedRuns } from "../session/recovery.js";
import { type ApplyResult, describeApply } from "./apply-result.js";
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

/** Lands a draft, or the selected part of it. If an earlier attempt was cut short, it finishes that instead. */
export async function applyDraft(
  agent: OpenAgent,
  request: ApplyRequest,
  onNote?: (note: string) => void,
): Promise<ApplyResult> {
  const { home, name } = agent;
  makeRoom(agent);
  const result = await inTurn(home, async () => {
    const draft = findDraft(agent, request.run, onNote);
    return whileLocked(draft, () =>
      withReview(home, draft, (review) => {
        request.check?.(review);
        const incomplete = findIncomplete(draft);
        return incomplete
          ? finishLanding(agent, review, incomplete, request)
          : planAndLand(agent, review, request);
      }),
    );
  });
  if (!request.dryRun) Draft.prune(agentFolder(home, name));
  return result;
}

/** Reverts the draft's newest landing, or the selected part of it. */
export async function undoApply(
  agent: OpenAgent,
  draft: Draft,
  flags: { dryRun?: boolean; selection?: PathSelection; check?(): void },
): Promise<UndoRunResult> {
  const { dryRun = false, selection = new PathSelection() } = flags;
  return inTurn(agent.home, () =>
    whileLocked(draft, async () => {
      flags.check?.();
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

async function planAndLand(
  agent: OpenAgent,
  review: DraftReview,
  request: ApplyRequest,
): Promise<ApplyResult> {
  const { draft } = review;
  const { selection = new PathSelection(), dryRun, branch } = request;
  const masker = () => new MaskStore(agent.home, agent.name).masker;
  const plan = withDiskFullError(draft.folder, () => planApply(review, { ...request, selection, masker }));
  if (dryRun || plan.isBlocked) return describeApply(review, plan);
  if (plan.writes.length + plan.taken.length === 0) {
    draft.update({ stage: plan.stage });
    return describeApply(review, plan);
  }
  const repositories = readRepositories(agent, review);
  const landing = beginLanding(draft, plan);
  return describeApply(review, plan, await land(agent, review, { landing, repositories, branch }));
}

/** Finishes a landing that a crash or a full disk cut short. */
async function finishLanding(
  agent: OpenAgent,
  review: DraftReview,
  landing: Landing,
  { dryRun, branch }: ApplyRequest,
): Promise<ApplyResult> {
  const { draft } = review;
  const writes = readLandingWrites(draft, landing);
  const notes = [
    "this finishes an apply that was cut short or only half undone; run `lorica apply` again for anything else",
  ];
  const plan = { ...emptyPlan(draft), writes, notes };
  if (dryRun) return describeApply(review, plan);
  // Some refs may have moved already. What they point to now is the draft's, and not the user's.
  const refs = writes.filter(({ path }) => isGitState(path) && !isIndex(path));
  const idsIn = (side: "before" | "after"): Set<string> =>
    new Set(refs.flatMap((change) => readText(draft, change[side]).match(/^[\da-f]{40,}/gm) ?? []));
  const [earlier, later] = [idsIn("before"), idsIn("after")];
  const repositories = readRepositories(agent, review).map((repository) => ({
    ...repository,
    tips: repository.tips.filter((id) => earlier.has(id) || !later.has(id)),
  }));
  return describeApply(review, plan, await land(agent, review, { landing, repositories, branch }));
}

interface LandingJob {
  readonly landing: Landing;
  /** The user's own commits. The draft's must not count among them when a later run checks one out. */
  readonly repositories: readonly UserRepository[];
  readonly branch: string | undefined;
}

/** Seals the intent, writes the landing, and seals its outcome. Only then is the landing complete. */
async function land(
  { home, ledger, operator }: OpenAgent,
  { draft, git }: DraftReview,
  { landing, repositories, branch }: LandingJob,
): Promise<WriteResult> {
  const { runs } = draft.state;
  const of_run = runs.at(-1) ?? draft.id;
  for (const { path, before, after } of readLandingWrites(draft, landing))
    if (path.endsWith("/config") && enclosingGitFolder(path))
      recordNewRemotes(home, readText(draft, before), readText(draft, after));

  const act = { act: "apply", of_run, ...(branch !== undefined && { on_branch: true }) } as const;
  const intent = await ledger.append(operator.record(act, `applying draft ${draft.name}`));
  const result = writeLanding(draft, landing);
  for (const repository of repositories) recordCommitsLeft(home, git, repository);
  const counts = { written: result.written.length, left: result.left.length };
  const commits = landing.assembled && counts.left === 0 ? [landing.assembled] : [];
  const summary = `applied draft ${draft.name}: ${counts.written} written, ${counts.left} left`;
  await ledger.append({
    ...operator.record({ act: "applied", of_run, runs: [...runs], commits, ...counts }, summary),
    parent_id: intent.id,
  });
  completeLanding(draft, landing, result);
  return result;
}

function readRepositories({ home }: OpenAgent, { draft, git }: DraftReview): UserRepository[] {
  const live = () => liveSweepPlans(home).flatMap((plan) => plan.repositories ?? []);
  return draft.state.repositories.flatMap(({ gitFolder, checkouts: [checkout] }) => {
    if (!checkout) return [];
    return readUserRepository(
      home,
      git,
      { workTree: fromRaw(checkout.workTree), gitFolder: fromRaw(gitFolder) },
      live,
    );
  });
}

function readText({ snapshots }: Draft, entry: SnapshotEntry | undefined): string {
  return entry?.hash ? snapshots.objects.read(entry.hash).toString("latin1") : "";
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
