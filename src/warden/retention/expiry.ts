// Applies `record.retention` to what is stored outside the side store: coding agents' conversations, and
// snapshots.
import { existsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { nowForExpiry } from "../../base/clock-jumps.js";
import { makePrivateFolder } from "../../base/files.js";
import { agentFolder } from "../../base/home.js";
import { isRunning } from "../../sandbox/workspace/run-markers.js";
import { Conversations, isIndexReminder } from "./conversations.js";
import { type HostFile, hostsFolder } from "./host-files.js";
import { listNotes, type NoteFile, notesFolder, UNRECORDED_MS, writeNote } from "./notes.js";

/** The name of the reminder for files that no run's note covers. */
const UNNOTED = "unnoted";
const DAY_MS = 86_400_000;
/** Nothing expired in version 0.1, so users who upgrade get this long to raise the retention. */
const GRACE_MS = 7 * DAY_MS;

interface ExpiryOptions {
  /** Applies to runs that crashed, and to files that no note covers, counted from their last change. */
  readonly retentionMs: number;
  /** The time of a run's newest record. */
  lastSeenMs(run: string): Promise<number | undefined>;
  warn(message: string): void;
}

/**
 * Removes what has expired. Each run has its own retention period, counted from its end. A conversation is
 * kept as long as any run that took part in it.
 */
export async function expireRunFiles(home: string, agent: string, options: ExpiryOptions): Promise<void> {
  const folder = agentFolder(home, agent);
  const isDue = ({ name, expiresMs }: NoteFile): boolean => expiresMs <= Date.now() && !isRunning(home, name);
  const due = listNotes(folder)?.filter(isDue);
  const isAnyDue = due
    ? due.length > 0
    : existsSync(hostsFolder(folder)) || existsSync(join(folder, "snapshots"));
  if (!isAnyDue) return;

  for (const note of due ?? []) await endIfCrashed(folder, note, options);
  const notes = listNotes(folder);
  const nowMs = nowForExpiry(folder);
  const graceEndMs = firstSweepMs(folder) + GRACE_MS;
  const conversations = new Conversations(home, agent);
  let nextMs = Number.POSITIVE_INFINITY;
  let isAnySpared = false;
  const hasExpired = (runs: readonly { expiresMs: number }[], changedMs: number): boolean => {
    if (runs.length > 0) return runs.every(({ expiresMs }) => expiresMs <= nowMs);
    const expiresMs = changedMs + options.retentionMs;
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
    options.warn(
      `conversations or snapshots that are older than record.retention will be removed from ${new Date(graceEndMs).toISOString().slice(0, 10)} on; raise it to keep them`,
    );
  if (!isComplete) return void writeNote(folder, UNNOTED, 0); // The next start tries again.

  for (const { name, expiresMs, remove } of notes ?? [])
    if (name === UNNOTED || (expiresMs <= nowMs && !isIndexReminder(name) && !isRunning(home, name)))
      remove();
  if (Number.isFinite(nextMs)) writeNote(folder, UNNOTED, nextMs);
}

/**
 * Gives a crashed run's note an end, taken from its newest record. Until then its retention counts from its
 * start, so a long run's snapshot could expire before the user had a chance to undo the run.
 */
async function endIfCrashed(folder: string, note: NoteFile, options: ExpiryOptions): Promise<void> {
  const span = note.read();
  const endedMs = span && span.endedMs === undefined ? await options.lastSeenMs(note.name) : undefined;
  if (!span || endedMs === undefined) return;
  const expiresMs = endedMs + options.retentionMs;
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
