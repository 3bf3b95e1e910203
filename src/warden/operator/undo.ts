import { LoricaError } from "../../base/errors.js";
import { isWithin } from "../../base/paths.js";
import { shortId } from "../../record/describe/phrases.js";
import { pathsChangedBy } from "../../sandbox/boundary/needs.js";
import { requireFolders } from "../../sandbox/snapshot/snapshots.js";
import { toRaw, toText } from "../../sandbox/workspace/raw-paths.js";
import { findAgentWritingIn } from "../../sandbox/workspace/run-markers.js";
import { PathSelection } from "../../sandbox/workspace/selection.js";
import { recoverAbandonedRuns } from "../session/recovery.js";
import type { OpenAgent } from "./open-agent.js";
import { findSnapshot, makeRoom } from "./snapshot.js";

export type UndoRunResult = ReturnType<typeof import("../../sandbox/snapshot/undo.js").undo> & {
  readonly run: string;
  readonly workspace: string;
};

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
  const { home, ledger, operator } = agent;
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
  const { undo: applyUndo } = await import("../../sandbox/snapshot/undo.js");
  const target = { of_run: run, ...(!selection.isEverything && { partial: true }) };
  const extent = `${selection.isEverything ? "" : "part of "}run ${shortId(run)}`;
  const intent = dryRun
    ? undefined
    : await ledger.append(operator.record({ act: "undo", ...target }, `undoing ${extent}`));
  const { restored, removed, left, others } = applyUndo(outcome, objects, {
    ...observed,
    dryRun,
    all: flags.all,
    selection,
    workspace: toRaw(workspace),
  });
  if (intent) {
    const counts = { restored: restored.length, removed: removed.length, left: left.length };
    const summary = `undid ${extent}: ${counts.restored} restored, ${counts.removed} removed, ${counts.left} left`;
    await ledger.append({
      ...operator.record({ act: "undone", ...target, ...counts }, summary),
      parent_id: intent.id,
    });
  }
  return { run, workspace, restored, removed, left, others };
}
