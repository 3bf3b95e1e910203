// Finds the snapshot of a run, for `lorica diff` and `lorica undo`.
import { LoricaError } from "../../base/errors.js";
import { agentFolder } from "../../base/home.js";
import { type DecodedAs, decode } from "../../record/decode.js";
import { shortId } from "../../record/describe/phrases.js";
import { RUN_DOMAIN } from "../../record/envelope.js";
import { Snapshots } from "../../sandbox/snapshot/snapshots.js";
import { SnapshotStore } from "../../sandbox/snapshot/store.js";
import { relocateText } from "../../sandbox/workspace/moves.js";
import { isRunning } from "../../sandbox/workspace/run-markers.js";
import { describeOtherAgents, findRun, type OpenAgent } from "./open-agent.js";

/**
 * How long a run may have continued after its last record. A warden that is killed loses its last second of
 * records.
 */
const UNRECORDED_MS = 1500;

export interface RunSnapshot {
  readonly run: string;
  readonly opening: DecodedAs<"run/open">;
  /** Where the workspace is now, if it was moved during the run. */
  readonly workspace: string;
  readonly objects: Snapshots["objects"];
  readonly redactedPaths: ReturnType<Snapshots["redactedPathsOf"]>;
  readonly outcome: ReturnType<Snapshots["readChanges"]>;
}

/** Call it before the ledger is first used, because even reading that needs some room on the disk. */
export function makeRoom({ home, name }: OpenAgent): void {
  new SnapshotStore(agentFolder(home, name)).reserve.drawIfFull();
}

/** Returns the snapshot of the `wanted` run, or by default that of the newest run that changed something. */
export async function findSnapshot(
  agent: OpenAgent,
  wanted: string | undefined,
  onNote: (note: string) => void = () => {},
): Promise<RunSnapshot> {
  const { home, name, ledger } = agent;
  const snapshots = new Snapshots(agentFolder(home, name));
  const kept: string[] = [];
  // A run that failed between its snapshot and its opening record never started.
  for (const run of snapshots.runs()) if (await ledger.newest({ session: run })) kept.push(run);
  const hint = "start a run with --snapshot; an agent's last five that changed something are kept";
  if (kept.length === 0) {
    const elsewhere = (await ledger.newest({})) ? undefined : describeOtherAgents(home, name);
    throw new LoricaError("SNAPSHOT_MISSING", `agent ${name} has no snapshot`, elsewhere ?? hint);
  }
  if (wanted !== undefined) {
    const opening = await findRun(agent, wanted);
    if (kept.includes(opening.record.id)) return readSnapshot(agent, snapshots, opening);
    throw new LoricaError("SNAPSHOT_MISSING", `run ${shortId(opening.record.id)} has no snapshot`, hint);
  }
  const chosen = await newestWithChanges(agent, snapshots, kept);
  const last = (await findRun(agent, "last")).record.id;
  const reason = kept.includes(last) ? "changed nothing" : "has no snapshot";
  if (chosen.run !== last) onNote(`lorica: the last run ${reason}; this is run ${shortId(chosen.run)}`);
  return chosen;
}

/**
 * A live run counts as having changes, since it may still make some. If no run has any, returns the newest.
 */
async function newestWithChanges(
  agent: OpenAgent,
  snapshots: Snapshots,
  runs: readonly string[],
): Promise<RunSnapshot> {
  const unchanged: RunSnapshot[] = [];
  for (const run of runs) {
    const snapshot = await readSnapshot(agent, snapshots, await findRun(agent, run));
    if (isRunning(agent.home, run) || snapshots.hasChanges(snapshot.outcome)) return snapshot;
    unchanged.push(snapshot);
  }
  return unchanged[0] as RunSnapshot;
}

async function readSnapshot(
  { home, ledger }: OpenAgent,
  snapshots: Snapshots,
  opening: DecodedAs<"run/open">,
): Promise<RunSnapshot> {
  const run = opening.record.id;
  let lastSeenMs = opening.timeMs;
  for await (const { record } of ledger.read({ session: run, domain: RUN_DOMAIN, newestFirst: true })) {
    if (decode(record).kind === "run/quarantine") continue; // Crash recovery may have added it days later.
    lastSeenMs = Date.parse(record.trigger.timestamp);
    break;
  }
  const outcome = snapshots.readChanges(run, isRunning(home, run) ? Date.now() : lastSeenMs + UNRECORDED_MS);
  return {
    run,
    opening,
    workspace: relocateText(opening.workspace, outcome.moves ?? []),
    objects: snapshots.objects,
    redactedPaths: snapshots.redactedPathsOf(run),
    outcome,
  };
}
