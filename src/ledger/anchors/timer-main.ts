// Entry point of the detached process that waits until a daily anchor is due. It ensures that an agent's last
// records are anchored even if the agent has stopped.
import { setTimeout as sleep } from "node:timers/promises";
import { agentFolder } from "../../base/home.js";
import { withChain } from "../chain.js";
import { lockAnchorTimer } from "./queue.js";
import { readAnchorSettings } from "./settings.js";

/**
 * Sleep in short steps, because timers pause while the machine is suspended, and the operator may end the
 * schedule.
 */
const POLL_MS = 5000;

const [home = "", agent = ""] = process.argv.slice(2);
const folder = agentFolder(home, agent);
const isDaily = (): boolean => readAnchorSettings(folder).every === "day";
const unlock = isDaily() ? lockAnchorTimer(folder) : undefined;

while (unlock && isDaily()) {
  const dueMs = await withChain({ home, agent }, async (chain) => {
    const nextDue = (): Promise<number | undefined> =>
      chain.write((store) => {
        const next = store.anchors.nextDueMs(folder, (store.head()?.sequence ?? -1) + 1);
        // Unlock under the ledger's write lock, so that any later checkpoint finds no timer and starts a new
        // one.
        if (next === undefined) unlock();
        return next;
      });
    const next = await nextDue();
    if (next === undefined || next > Date.now()) return next;
    await chain.checkpoint("keep"); // This queues the anchor and starts the uploader.
    return nextDue();
  });
  if (dueMs === undefined) break;
  do await sleep(Math.min(POLL_MS, Math.max(dueMs - Date.now(), 1000)));
  while (Date.now() < dueMs && isDaily());
}
