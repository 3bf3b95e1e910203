// The `fleet` commands for a machine that runs agents: `sync`, `link` and `measure`.
import { setTimeout as sleep } from "node:timers/promises";
import { count, formatThousands } from "../../../base/display.js";
import { resolveHome } from "../../../base/home.js";
import { measureMachine } from "../../../fleet/member/invitations.js";
import { type AgentSyncResult, syncAgents, syncOrders } from "../../../fleet/sync/sync-once.js";
import { runFleetSync } from "../../../fleet/sync/sync-process.js";
import { isJoined } from "../../../policy/orders/fleet-files.js";
import { untilInterrupted } from "../terminal/input.js";
import { EXIT, print, printJson, printNote } from "../terminal/output.js";
import { logLine, withLink } from "./common.js";

const TAKE_OVER_EVERY_MS = 1000;

export async function sync(flags: { readonly json?: boolean }): Promise<void> {
  const all: AgentSyncResult[] = [];
  await withLink("warden", async (link) => {
    await syncOrders(link);
    for await (const synced of syncAgents(link)) {
      const { agent, size, cosigned, trouble } = synced;
      all.push(synced);
      if (trouble) process.exitCode = EXIT.checkFailed;
      if (!flags.json)
        print(
          `${agent}: ${trouble ?? `the overseer holds ${count(size, "record")}, and has cosigned ${formatThousands(cosigned)}`}`,
        );
    }
  });
  if (flags.json) printJson(all);
  else if (all.length === 0) printNote("The orders are up to date. No agent has records yet.");
}

export async function link(): Promise<void> {
  const [home, signal] = [resolveHome(), untilInterrupted()];
  logLine(`this is ${await withLink("warden", async ({ client }) => client.id)}`);
  for (
    let hasLoggedWaiting = false;
    !signal.aborted && isJoined(home);
    await sleep(TAKE_OVER_EVERY_MS, undefined, { signal }).catch(() => {})
  ) {
    if (
      (await runFleetSync(home, { idleMs: Number.POSITIVE_INFINITY, signal, onNote: logLine })) ||
      hasLoggedWaiting
    )
      continue;
    logLine("another sync process is running; this one takes over when it ends");
    hasLoggedWaiting = true;
  }
}

export function measure(): void {
  printJson(measureMachine());
}
