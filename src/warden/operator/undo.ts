import { LoricaError } from "../../base/errors.js";
import { isWithin } from "../../base/paths.js";
import { shortId } from "../../record/describe/phrases.js";
import { pathsChangedBy } from "../../sandbox/boundary/needs.js";
import { requireFolders } from "../../sandbox/snapshot/snapshots.js";
import { undo } from "../../sandbox/snapshot/undo.js";
import type { UndoResult } from "../../sandbox/snapshot/undo-plan.js";
import { toRaw, toText } from "../../sandbox/workspace/raw-paths.js";
import { findAgentWritingIn } from "../../sandbox/workspace/run-markers.js";
import { PathSelection } from "../../sandbox/workspace/selection.js";
import { recoverAbandonedRuns } from "../session/recovery.js";
import type { OpenAgent } from "./open-agent.js";
import { findSnapshot, makeRoom } from "./snapshot.js";

export interface UndoRunResult extends UndoResult {
  readonly run: string;
  readonly workspace: string;
  /** Set if what was undone is a draft's landing, and not a run. */
  readonly isApply?: true;
}

/**
 * Restores the files that a run changed, and seals a record before and after. By default it restores only
 * those that the run was seen to write. With `all`, it also restores those that changed in any other way
 * during the run.
 */
export async function undoRun(
  agent: OpenAgent,
  flags: { run?: string; dryRun?: boolean; all?: boolean; selection?: PathSelection },
  onNote?: (note: string) => void,
): Promise<UndoRunResult> {
  const { home, ledger } = agent;
  const { dryRun = false, selection = new PathSelection() } = flags;
  makeRoom(agent);
  if (!dryRun) await recoverAbandonedRuns(home);
  const { run, opening, workspace, objects, redactedPaths, outcome } = await findSnapshot(
    agent,
    flags.run,
    onNote,
  );
  const selected = selection.filter(outcome.changes, `run ${shortId(run)}`, outcome.uncovered?.paths);
  const changed = selected.map(({ path }) => toText(path));
  const folders = outcome.folders ?? [toRaw(workspace)];
  requireFolders(
    run,
    folders.filter((folder) => selected.some(({ path }) => isWithin(path, folder))),
  );
  const busy = findAgentWritingIn(home, [workspace, ...changed]);
  if (busy)
    throw new LoricaError(
      "RUN_ACTIVE",
      `agent ${busy} is still running there`,
      `wait for it, or end it: lorica contain 5 --agent ${busy}`,
    );
  const recorded = await pathsChangedBy(ledger, opening);
  const observed = { seen: redactedPaths.addedTo(recorded), rewritten: recorded.rewritten };
  const options = { ...observed, dryRun, all: flags.all, selection, workspace: toRaw(workspace) };
  const result = await sealUndo(agent, { run, dryRun, selection }, () => undo(outcome, objects, options));
  return { run, workspace, ...result };
}

/** Calls `revert`, and unless it is a dry run, seals a record before and after. */
export async function sealUndo(
  { ledger, operator }: OpenAgent,
  {
    run,
    isApply,
    dryRun,
    selection,
  }: { run: string; isApply?: boolean; dryRun: boolean; selection: PathSelection },
  revert: () => UndoResult,
): Promise<UndoResult> {
  if (dryRun) return revert();
  const target = { of_run: run, ...(!selection.isEverything && { partial: true }) };
  const extent = `${selection.isEverything ? "" : "part of "}${isApply ? "the apply of draft" : "run"} ${shortId(run)}`;
  const intent = await ledger.append(operator.record({ act: "undo", ...target }, `undoing ${extent}`));
  const result = revert();
  const counts = {
    restored: result.restored.length,
    removed: result.removed.length,
    left: result.left.length,
  };
  const summary = `undid ${extent}: ${counts.restored} restored, ${counts.removed} removed, ${counts.left} left`;
  await ledger.append({
    ...operator.record({ act: "undone", ...target, ...counts }, summary),
    parent_id: intent.id,
  });
  return result;
}
