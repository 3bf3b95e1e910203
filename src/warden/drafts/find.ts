// Lists an agent's drafts, and picks the one that a command means.
import { LoricaError } from "../../base/errors.js";
import { agentFolder } from "../../base/home.js";
import { shortId } from "../../record/describe/phrases.js";
import { Draft, type Landing } from "../../sandbox/draft/draft.js";
import { Snapshots } from "../../sandbox/snapshot/snapshots.js";
import { isRunning } from "../../sandbox/workspace/run-markers.js";
import { describeOtherAgents, type OpenAgent } from "../operator/open-agent.js";

type Agent = Pick<OpenAgent, "home" | "name">;

/** A draft that still has something to give. `lorica status --json` prints these fields. */
export interface DraftStatus {
  readonly id: string;
  readonly workspace: string | null;
  /**
   * - `running`: a run is working on it.
   * - `waiting`: it has changes to review.
   * - `interrupted`: `lorica apply` was cut short.
   * - `applied`: only ignored or protected files are left, or its changes are on a branch.
   * - `damaged`: its state cannot be read.
   */
  readonly state: "running" | "waiting" | "interrupted" | "applied" | "damaged";
  /** Its size on disk. It is null while a run is working on it. */
  readonly bytes: number | null;
  /** When a run last started or ended on it. */
  readonly worked: string | null;
  readonly runs: readonly string[];
}

/** The most recently worked on comes first. `measure` is for a draft whose size is not stored, which is slow. */
export function listDrafts(
  { home, name }: Agent,
  measure = (draft: Draft): number | null => draft.measureBytes(),
): DraftStatus[] {
  const damaged: DraftStatus[] = [];
  const drafts = Draft.list(agentFolder(home, name), (draft) =>
    damaged.push({
      id: draft.id,
      workspace: null,
      state: "damaged",
      bytes: measure(draft),
      worked: null,
      runs: [],
    }),
  );
  const readable = drafts.flatMap((draft): DraftStatus | [] => {
    const { workspace, runs, stage, bytes, workedMs } = draft.state;
    if (stage === "finished" || runs.length === 0) return [];
    const state = isInUse(home, draft) ? "running" : findIncomplete(draft) ? "interrupted" : stage;
    const size = state === "running" ? null : (bytes ?? measure(draft));
    return { id: draft.id, workspace, state, bytes: size, worked: new Date(workedMs).toISOString(), runs };
  });
  return [...readable, ...damaged];
}

export function findIncomplete(draft: Draft): Landing | undefined {
  return draft.state.landings.find(({ isComplete }) => !isComplete);
}

/** The drafts that a command may mean by default, the likeliest first. */
export function listCandidates({ home, name }: Agent): Draft[] {
  const rank = (draft: Draft): number =>
    findIncomplete(draft)
      ? 0
      : isInUse(home, draft)
        ? 2
        : { waiting: 1, applied: 3, finished: 4 }[draft.state.stage];
  return Draft.list(agentFolder(home, name))
    .filter(({ state }) => state.runs.length > 0)
    .sort((a, b) => rank(a) - rank(b));
}

/** Returns the draft of the run `wanted`, or by default the newest that waits. */
export function findDraft(
  agent: Agent,
  wanted: string | undefined,
  onNote: (note: string) => void = () => {},
): Draft {
  if (wanted !== undefined) return Draft.find(agentFolder(agent.home, agent.name), wanted);
  const [draft, ...others] = listCandidates(agent);
  if (!draft) {
    const isKnown = new Snapshots(agentFolder(agent.home, agent.name)).runs().length > 0;
    const elsewhere = isKnown ? undefined : describeOtherAgents(agent.home, agent.name);
    throw new LoricaError(
      "DRAFT_MISSING",
      `agent ${agent.name} has no draft`,
      elsewhere ?? "`lorica run --draft` makes one, which is kept if it has changes",
    );
  }
  const waiting = others.filter(({ state }) => state.stage === "waiting").map(({ id }) => shortId(id));
  if (waiting.length > 0)
    onNote(`lorica: this is draft ${draft.name}; --run selects another: ${waiting.join(", ")}`);
  return draft;
}

/** Returns the draft that `lorica diff` means, or undefined if it means a run's snapshot. */
export function findDraftToShow(
  agent: Agent,
  wanted: string | undefined,
  onNote: (note: string) => void,
): Draft | undefined {
  const folder = agentFolder(agent.home, agent.name);
  if (wanted !== undefined)
    return Draft.matching(folder, wanted).length > 0 ? findDraft(agent, wanted) : undefined;
  const [draft] = listCandidates(agent);
  return draft && draft.state.workedMs >= newestSnapshotMs(folder, draft)
    ? findDraft(agent, undefined, onNote)
    : undefined;
}

/** Returns the draft whose newest landing `lorica undo` means, or undefined if it means a run's snapshot. */
export function findDraftToUndo(agent: Agent, wanted: string | undefined): Draft | undefined {
  const folder = agentFolder(agent.home, agent.name);
  const landedMs = ({ state }: Draft): number => state.landings.at(-1)?.atMs ?? 0;
  const drafts = wanted === undefined ? Draft.list(folder) : Draft.matching(folder, wanted);
  const [draft] = drafts.toSorted((a, b) => landedMs(b) - landedMs(a));
  if (!draft) return undefined;
  if (landedMs(draft) > (wanted === undefined ? newestSnapshotMs(folder, draft) : 0)) return draft;
  // A draft's run has a snapshot only of other writable folders. An older run's is not what the user means.
  const kept = new Snapshots(folder).runs();
  const isNewest = wanted !== undefined || draft.state.workedMs >= newestSnapshotMs(folder, draft);
  if (!isNewest || draft.state.runs.some((run) => kept.includes(run))) return undefined;
  throw new LoricaError(
    "SNAPSHOT_MISSING",
    `nothing of draft ${draft.name} is applied, so there is nothing to undo`,
    `delete the draft with \`lorica discard --run ${draft.name}\`, or name an earlier run with --run`,
  );
}

function isInUse(home: string, { state }: Draft): boolean {
  return isRunning(home, state.runs.at(-1) ?? "");
}

/** When the newest snapshot of a run outside this draft was taken. */
function newestSnapshotMs(folder: string, { state }: Draft): number {
  const snapshots = new Snapshots(folder);
  const newest = snapshots.runs().find((run) => !state.runs.includes(run));
  return newest ? snapshots.store.holders.writtenMs(newest, "before") : 0;
}
