// The end of `record.retention` for what is kept beside the side store: hosts' conversations, and snapshots.
import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { timeToEraseBy } from "../../base/clock.js";
import { makePrivateFolder } from "../../base/files.js";
import { agentFolder } from "../../base/home.js";
import { isRunning } from "../../sandbox/workspace/run-marks.js";
import { Conversations, isIndexReminder } from "./conversations.js";
import { type HostFile, hostsFolder } from "./host-files.js";
import { listNotes, type NoteFile, notesFolder, UNRECORDED_MS, writeNote } from "./notes.js";

/** The reminder for what belongs to no noted run. */
const UNNOTED = "unnoted";
const DAY_MS = 86_400_000;
/** Version 0.1 let nothing expire, so its users get this long to raise the retention. */
const GRACE_MS = 7 * DAY_MS;

export interface ExpiryTerms {
  /** For what no note covers, from its last change, and for runs that were cut short. */
  readonly retentionMs: number;
  /** The time of a run's newest record. */
  lastSeenMs(run: string): Promise<number | undefined>;
  warn(message: string): void;
}

/**
 * Removes what has expired. Each run's own retention counts, from its end; a conversation lasts as long as the last run
 * that took part in it.
 */
export async function expireRunFiles(home: string, agent: string, terms: ExpiryTerms): Promise<void> {
  const folder = agentFolder(home, agent);
  const isDue = ({ name, expiresMs }: NoteFile): boolean => expiresMs <= Date.now() && !isRunning(home, name);
  const due = listNotes(folder)?.filter(isDue);
  const isAnyDue = due
    ? due.length > 0
    : existsSync(hostsFolder(folder)) || existsSync(join(folder, "snapshots"));
  if (!isAnyDue) return;

  for (const note of due ?? []) await endIfCutShort(folder, note, terms);
  const notes = listNotes(folder);
  const nowMs = timeToEraseBy(folder);
  const graceEndMs = firstSweepMs(folder) + GRACE_MS;
  const conversations = new Conversations(home, agent);
  let nextMs = Number.POSITIVE_INFINITY;
  let isAnySpared = false;
  const hasExpired = (runs: readonly { expiresMs: number }[], changedMs: number): boolean => {
    if (runs.length > 0) return runs.every(({ expiresMs }) => expiresMs <= nowMs);
    const expiresMs = changedMs + terms.retentionMs;
    if (expiresMs <= nowMs && graceEndMs <= nowMs) return true;
    isAnySpared ||= expiresMs <= nowMs;
    nextMs = Math.min(nextMs, expiresMs <= nowMs ? nowMs + DAY_MS : expiresMs);
    return false;
  };
  conversations.remove((file: HostFile) => hasExpired(conversations.runsOf(file), file.changedMs));
  const snapshots = new (await import("../../sandbox/snapshot/snapshots.js")).Snapshots(folder, (run) =>
    isRunning(home, run),
  );
  const isComplete = snapshots.expire((run, changedMs) =>
    hasExpired(
      conversations.runs.filter(({ id }) => id === run),
      changedMs,
    ),
  );
  if (isAnySpared)
    terms.warn(
      `conversations or snapshots that are older than record.retention will be removed from ${new Date(graceEndMs).toISOString().slice(0, 10)} on; raise it to keep them`,
    );
  if (!isComplete) return void writeNote(folder, UNNOTED, 0); // The next start tries again.

  for (const { name, expiresMs, remove } of notes ?? [])
    if (name === UNNOTED || (expiresMs <= nowMs && !isIndexReminder(name) && !isRunning(home, name)))
      remove();
  if (Number.isFinite(nextMs)) writeNote(folder, UNNOTED, nextMs);
}

/** The note of a run that was cut short counts from its start, and a long run's snapshot would go before it could be undone. */
async function endIfCutShort(folder: string, note: NoteFile, terms: ExpiryTerms): Promise<void> {
  const span = note.read();
  const endedMs = span && span.endedMs === undefined ? await terms.lastSeenMs(note.name) : undefined;
  if (!span || endedMs === undefined) return;
  const expiresMs = endedMs + terms.retentionMs;
  if (expiresMs <= note.expiresMs) return;
  writeNote(folder, note.name, expiresMs, { ...span, endedMs: endedMs + UNRECORDED_MS });
  note.remove();
}

function firstSweepMs(folder: string): number {
  const path = join(notesFolder(folder), "first-sweep");
  makePrivateFolder(notesFolder(folder));
  if (!existsSync(path)) writeFileSync(path, "", { mode: 0o600 });
  return statSync(path).mtimeMs;
}
