// The liaison that a warden starts. `lorica fleet sync` shows any trouble that it has.

import { setTimeout as sleep } from "node:timers/promises";
import { messageWithHint } from "../../base/errors.js";
import { isJoined, writeLiaisonState } from "../../policy/orders/folder.js";
import { runLiaison } from "./liaison.js";

const IDLE_MS = 10 * 60_000;
const LINGER_MS = 9000;

const [home = ""] = process.argv.slice(2);
try {
  await runLiaison(home, { idleMs: IDLE_MS, onNote: () => {} });
} catch (error) {
  // While this process lives, no warden waits for it in vain, or starts one that fails in the same way.
  if (isJoined(home)) writeLiaisonState(home, { pid: process.pid, trouble: messageWithHint(error) });
  await sleep(LINGER_MS);
}
