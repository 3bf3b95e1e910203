// A process that waits until a daily anchor is due, so that an agent's last records are anchored though it has stopped.
import { setTimeout as sleep } from "node:timers/promises";
import { agentFolder } from "../../base/home.js";
import { withChain } from "../chain.js";
import { lockTimer } from "./queue.js";
import { readAnchorSettings } from "./settings.js";

/** It naps, since a timer stands still while the machine sleeps, and the operator may end the schedule. */
const NAP_MS = 5000;

const [home = "", agent = ""] = process.argv.slice(2);
const folder = agentFolder(home, agent);
const isDaily = (): boolean => readAnchorSettings(folder).every === "day";
const unlock = isDaily() ? lockTimer(folder) : undefined;

while (unlock && isDaily()) {
  const dueMs = await withChain({ home, agent }, async (chain) => {
    const nextDue = (): Promise<number | undefined> =>
      chain.write((store) => {
        const next = store.anchors.nextDueMs(folder, (store.head()?.sequence ?? -1) + 1);
        // Under the write lock, so that any later checkpoint finds this timer gone and starts another.
        if (next === undefined) unlock();
        return next;
      });
    const next = await nextDue();
    if (next === undefined || next > Date.now()) return next;
    await chain.checkpoint("keep"); // That queues the anchor, and sends the courier.
    return nextDue();
  });
  if (dueMs === undefined) break;
  do await sleep(Math.min(NAP_MS, Math.max(dueMs - Date.now(), 1000)));
  while (Date.now() < dueMs && isDaily());
}
