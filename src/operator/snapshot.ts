import type { SealedCapsule } from "../capsule/index.js";
import { LoricaError } from "../errors.js";
import { agentFolder } from "../home.js";
import { loadSnapshots, type Snapshots } from "../snapshot/index.js";
import { shortId } from "../story/index.js";
import { entryOf, isRunning, RUN_DOMAIN } from "../warden/index.js";
import { findRun, type OpenAgent, whereOthersAre } from "./open-agent.js";

/** A warden that is killed loses its last second. */
const UNRECORDED_MS = 1500;

export interface RunSnapshot {
  readonly run: string;
  readonly opening: SealedCapsule;
  readonly workspace: string;
  readonly objects: Snapshots["objects"];
  readonly redactedPaths: ReturnType<Snapshots["redactedPathsOf"]>;
  readonly outcome: ReturnType<Snapshots["outcomeOf"]>;
}

export async function findSnapshot(
  agent: OpenAgent,
  wanted: string | undefined,
  onNote: (note: string) => void = () => {},
): Promise<RunSnapshot> {
  const { home, name, ledger } = agent;
  const snapshots = new (await loadSnapshots()).Snapshots(agentFolder(home, name));
  const kept = snapshots.runs();
  const hint = "start a run with --snapshot; an agent's last five that changed something are kept";
  if (kept.length === 0) {
    const elsewhere = (await ledger.newest({})) ? undefined : whereOthersAre(home, name);
    throw new LoricaError("SNAPSHOT_MISSING", `agent ${name} has no snapshot`, elsewhere ?? hint);
  }
  const opening = await findRun(agent, wanted ?? kept[0] ?? "");
  const run = opening.id;
  if (!kept.includes(run))
    throw new LoricaError("SNAPSHOT_MISSING", `run ${shortId(run)} has no snapshot`, hint);
  if (wanted === undefined && (await findRun(agent, "last")).id !== run)
    onNote(`lorica: the last run has no snapshot; this is run ${shortId(run)}`);

  let lastSeenMs = Date.parse(opening.trigger.timestamp);
  for await (const { record } of ledger.read({ session: run, domain: RUN_DOMAIN, newestFirst: true })) {
    if (entryOf(record)?.kind === "quarantine") continue; // That may be of a sweep days later.
    lastSeenMs = Date.parse(record.trigger.timestamp);
    break;
  }
  const entry = entryOf(opening);
  const outcome = snapshots.outcomeOf(run, isRunning(home, run) ? Date.now() : lastSeenMs + UNRECORDED_MS);
  return {
    run,
    opening,
    workspace: entry?.kind === "open" ? entry.workspace : "",
    objects: snapshots.objects,
    redactedPaths: snapshots.redactedPathsOf(run),
    outcome,
  };
}
