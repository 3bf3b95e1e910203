// Works out which of a coding agent's stored files belong to which run, and removes them.
import { agentFolder } from "../../base/home.js";
import { isRunning } from "../../sandbox/workspace/run-markers.js";
import { type HostFile, isOfHost, removeHostFiles } from "./host-files.js";
import { listNotes, type NoteFile, type RunSpan, writeNote } from "./notes.js";

/** File times come from a coarser clock than the times in notes. */
const CLOCK_SLACK_MS = 20;
/** The prefix of a reminder that a folder's index still contains text which was erased. */
const STALE_INDEX = "stale-";

interface NotedRun extends RunSpan {
  readonly id: string;
  readonly expiresMs: number;
  readonly isLive: boolean;
  readonly hasNoNote?: true;
}

interface Removal {
  /** The number of files removed. */
  readonly removed: number;
  /** The live runs that are using files which were due for removal. */
  readonly inUseBy: readonly string[];
  readonly left: readonly HostFile[];
}

/** The conversations of one agent. */
export class Conversations {
  readonly runs: readonly NotedRun[];
  readonly #folder: string;
  readonly #staleIndexes: readonly NoteFile[];

  /**
   * `recorded` supplies a run from the ledger, because its note may have expired or have no end, and version
   * 0.1 wrote no notes.
   */
  constructor(home: string, agent: string, recorded?: RunSpan & { readonly id: string }) {
    this.#folder = agentFolder(home, agent);
    const notes = listNotes(this.#folder) ?? [];
    this.#staleIndexes = notes.filter(({ name }) => isIndexReminder(name));
    const runs = notes.flatMap(({ name: id, expiresMs, read }): NotedRun[] => {
      const [span, isLive] = [read(), isRunning(home, id)];
      const endedMs = span?.endedMs ?? (id === recorded?.id && !isLive ? recorded.endedMs : undefined);
      return span ? [{ ...span, id, expiresMs, endedMs, isLive }] : [];
    });
    if (recorded && !runs.some(({ id }) => id === recorded.id))
      runs.push({ ...recorded, expiresMs: 0, isLive: isRunning(home, recorded.id), hasNoNote: true });
    this.runs = runs;
  }

  /**
   * Returns the runs that reported the conversation in the file's name or, failing that, those that were live
   * when it was written.
   */
  runsOf(file: HostFile): NotedRun[] {
    const runs = this.runs.filter(({ host }) => isOfHost(file, host));
    const reporters = runs.filter(({ conversations }) => conversations.some((id) => file.name.includes(id)));
    const overlaps = ({ startedMs, endedMs = Number.POSITIVE_INFINITY }: NotedRun): boolean =>
      file.changedMs >= startedMs - CLOCK_SLACK_MS && file.createdMs <= endedMs;
    return [
      ...reporters,
      ...runs.filter((run) => (reporters.length === 0 || run.hasNoNote) && overlaps(run)),
    ];
  }

  /**
   * Removes the files that are due, and each index that has a copy of their text. Files that a live run uses
   * stay, because its host would fail without them. Such an index is removed at the first expiry after that
   * run. The host's own memory files always stay.
   */
  remove(isDue: (file: HostFile) => boolean): Removal {
    const inUseBy = new Set<string>();
    const isFree = (users: readonly NotedRun[]): boolean => {
      const live = users.filter(({ isLive }) => isLive);
      for (const { id } of live) inUseBy.add(id);
      return live.length === 0;
    };
    const stale = new Set(this.#staleIndexes.map(({ name }) => name.slice(STALE_INDEX.length)));
    const stillStale = new Set<string>();
    let left: HostFile[] = [];
    const removed = removeHostFiles(this.#folder, (all) => {
      const due = all.filter(
        (file) => file.kind === "conversation" && isDue(file) && isFree(this.runsOf(file)),
      );
      const indexes = all.filter(({ kind }) => kind === "index");
      for (const file of indexes)
        if (isDue(file) || due.some((each) => hostOf(each) === hostOf(file))) stale.add(file.storedFolder);
      for (const file of indexes.filter(({ storedFolder }) => stale.has(storedFolder))) {
        if (isFree(this.runs.filter(({ host }) => isOfHost(file, host)))) due.push(file);
        else stillStale.add(STALE_INDEX + file.storedFolder);
      }
      // Write the reminders first, so that no index is forgotten if this process is killed halfway.
      for (const storedFolder of stale) writeNote(this.#folder, STALE_INDEX + storedFolder, 0);
      const removing = new Set(due);
      left = all.filter((file) => !removing.has(file));
      return due;
    });
    for (const { name, remove } of listNotes(this.#folder) ?? [])
      if (isIndexReminder(name) && !stillStale.has(name)) remove();
    return { removed: removed.length, inUseBy: [...inUseBy], left };
  }
}

export function isIndexReminder(name: string): boolean {
  return name.startsWith(STALE_INDEX);
}

/**
 * Returns the first word of the folder's name. That is enough to tell hosts apart, but is not the host's full
 * name.
 */
function hostOf({ storedFolder }: HostFile): string | undefined {
  return storedFolder.split("-")[0];
}
