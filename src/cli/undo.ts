import { LoricaError } from "../errors.js";
import { loadSnapshots } from "../snapshot/index.js";
import { agentWritingIn, isGitInternal, pathsChangedBy, recoverAbandonedRuns } from "../warden/index.js";
import { toText } from "../workspace/index.js";
import { withAgent } from "./open-agent.js";
import { count, EXIT, print, printJson } from "./output.js";
import { shortId, shortPath, some } from "./phrases.js";
import { findSnapshot } from "./snapshot.js";

const LEFT_SHOWN_MAX = 20;

export async function undo(flags: {
  agent?: string;
  run?: string;
  dryRun?: boolean;
  all?: boolean;
  json?: boolean;
}): Promise<void> {
  await withAgent(flags.agent, async (agent) => {
    const { home, ledger, operator } = agent;
    const dryRun = flags.dryRun ?? false;
    if (!dryRun) await recoverAbandonedRuns(home);
    const { run, opening, workspace, objects, outcome } = await findSnapshot(agent, flags.run);
    const busy = agentWritingIn(home, [workspace, ...outcome.changes.map(({ path }) => toText(path))]);
    if (busy)
      throw new LoricaError(
        "RUN_ACTIVE",
        `agent ${busy} is still running there`,
        `wait for it, or end it: lorica contain 5 --agent ${busy}`,
      );
    const seen = flags.all ? undefined : await pathsChangedBy(ledger, opening);
    const { undo: carryOut } = await loadSnapshots();
    const intent = dryRun
      ? undefined
      : await ledger.append(operator.record({ act: "undo", of_run: run }, `undoing run ${shortId(run)}`));
    const { restored, removed, left, others } = carryOut(outcome, objects, { dryRun, seen });
    if (intent) {
      const counts = { restored: restored.length, removed: removed.length, left: left.length };
      const summary = `undid run ${shortId(run)}: ${counts.restored} restored, ${counts.removed} removed, ${counts.left} left`;
      await ledger.append({
        ...operator.record({ act: "undone", of_run: run, ...counts }, summary),
        parent_id: intent.id,
      });
    }
    if (left.length > 0) process.exitCode = EXIT.checkFailed;
    if (flags.json) return printJson({ run, restored, removed, left, others });

    const isGits = (path: string): boolean => isGitInternal(`${path}/`);
    const line = (label: string, paths: string[]): string[] => {
      const names = paths.filter((path) => !isGits(path)).map((path) => shortPath(path, workspace));
      return names.length > 0 ? [`  ${label.padEnd(8)} ${some(names.sort())}`] : [];
    };
    const done = [
      ...line("restored", restored),
      ...line("removed", removed),
      ...([...restored, ...removed].some(isGits) ? ["  restored git's branches and index"] : []),
      ...left
        .slice(0, LEFT_SHOWN_MAX)
        .map(({ path, reason }) => `  left     ${shortPath(path, workspace)} (${reason})`),
      ...(left.length > LEFT_SHOWN_MAX
        ? [`  left     ${count(left.length - LEFT_SHOWN_MAX, "other")}; --json lists them`]
        : []),
      ...line("kept", others).map((text) => `${text} (no write by the run was seen; --all undoes them too)`),
    ];
    if (done.length === 0) print(`All is as it was before run ${shortId(run)}.`);
    else print(`${dryRun ? "Would undo" : "Undid"} run ${shortId(run)}:`, ...done);
  });
}
