// The entry point of the background sync process, which a warden starts. It has no log; `lorica fleet sync`
// shows errors.

import { setTimeout as sleep } from "node:timers/promises";
import { messageWithHint } from "../../base/errors.js";
import { isJoined, writeSyncState } from "../../policy/orders/fleet-files.js";
import { runFleetSync } from "./sync-process.js";

const IDLE_MS = 10 * 60_000;
const LINGER_MS = 9000;

const [home = ""] = process.argv.slice(2);
try {
  await runFleetSync(home, { idleMs: IDLE_MS, onNote: () => {} });
} catch (error) {
  // Publish the error and stay alive for a while, so that wardens neither wait for this process nor start
  // another that would fail in the same way.
  if (isJoined(home)) writeSyncState(home, { pid: process.pid, trouble: messageWithHint(error) });
  await sleep(LINGER_MS);
}
