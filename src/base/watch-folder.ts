// The one way to watch a folder. All of a process's watches share one kernel queue, which drops events
// silently when it is full. So a watcher that must miss nothing needs to know when any other is busy.
import { type FSWatcher, watch } from "node:fs";
import { decodePath, encodePath } from "./paths.js";

const activityListeners = new Set<() => void>();

/** Calls `listener` for every event of every watch in this process, until the returned function is called. */
export function onWatchActivity(listener: () => void): () => void {
  activityListeners.add(listener);
  return () => void activityListeners.delete(listener);
}

/**
 * Reports each change to an entry of `folder`. The kind is `rename` if the entry was created, removed or
 * moved, and `change` if it was written to. Throws if the watch cannot be set.
 */
export function watchFolder(
  folder: string,
  onEvent: (name: string, kind: "rename" | "change") => void,
): FSWatcher {
  return watch(encodePath(folder), { persistent: false, encoding: "buffer" }, (kind, name) => {
    for (const listener of activityListeners) listener();
    if (name) onEvent(decodePath(name), kind);
  });
}
