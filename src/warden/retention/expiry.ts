// The end of `record.retention` for what is kept beside the side store: hosts' conversations, and snapshots.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { timeToEraseBy } from "../../clock.js";
import { makePrivateFolder } from "../../files.js";
import { agentFolder } from "../../home.js";
import { loadSnapshots } from "../../snapshot/index.js";
import { isRunning } from "../marks.js";
import { Conversations, isIndexReminder } from "./conversations.js";
import { type HostFile, hostsFolder } from "./host-files.js";
import { listNotes, notesFolder, writeNote } from "./notes.js";

/** The reminder for what belongs to no noted run. */
const UNNOTED = "unnoted";

/**
 * Removes what has expired. Each run's own retention counts, from its end; a conversation lasts as long as the last run
 * that took part in it. `retentionMs` is for what no note covers, and counts from its last change.
 */
export async function expireRunFiles(home: string, agent: string, retentionMs: number): Promise<void> {
  const folder = agentFolder(home, agent);
  const notes = listNotes(folder);
  const isAnyDue = notes
    ? notes.some(({ name, expiresMs }) => expiresMs <= Date.now() && !isRunning(home, name))
    : existsSync(hostsFolder(folder)) || existsSync(join(folder, "snapshots"));
  if (!isAnyDue) return;

  const nowMs = timeToEraseBy(folder);
  const conversations = new Conversations(home, agent);
  let nextMs = Number.POSITIVE_INFINITY;
  const hasExpired = (runs: readonly { expiresMs: number }[], changedMs: number): boolean => {
    if (runs.length > 0) return runs.every(({ expiresMs }) => expiresMs <= nowMs);
    if (changedMs + retentionMs > nowMs) nextMs = Math.min(nextMs, changedMs + retentionMs);
    return changedMs + retentionMs <= nowMs;
  };
  conversations.remove((file: HostFile) => hasExpired(conversations.runsOf(file), file.changedMs));
  const snapshots = new (await loadSnapshots()).Snapshots(folder, (run) => isRunning(home, run));
  const isComplete = snapshots.expire((run, changedMs) =>
    hasExpired(
      conversations.runs.filter(({ id }) => id === run),
      changedMs,
    ),
  );
  if (!isComplete) return; // The notes stay, so the next start tries again.

  makePrivateFolder(notesFolder(folder));
  for (const { name, expiresMs, remove } of notes ?? [])
    if (name === UNNOTED || (expiresMs <= nowMs && !isIndexReminder(name) && !isRunning(home, name)))
      remove();
  if (Number.isFinite(nextMs)) writeNote(folder, UNNOTED, nextMs);
}
