// The `fleet` commands for a machine that runs agents: `sync`, `link` and `measure`.
import { setTimeout as sleep } from "node:timers/promises";
import { resolveHome } from "../../../base/home.js";
import { count, grouped } from "../../../base/words.js";
import { measureMachine } from "../../../fleet/member/invitations.js";
import { runLiaison } from "../../../fleet/sync/liaison.js";
import { hearOrders, type Synced, syncAgents } from "../../../fleet/sync/sync.js";
import { isJoined } from "../../../policy/orders/folder.js";
import { EXIT, print, printJson, tell } from "../output.js";
import { untilInterrupted } from "../passphrase.js";
import { logLine, withLink } from "./common.js";

const TAKE_OVER_EVERY_MS = 1000;

export async function sync(flags: { readonly json?: boolean }): Promise<void> {
  const all: Synced[] = [];
  await withLink("warden", async (link) => {
    await hearOrders(link);
    for await (const synced of syncAgents(link)) {
      const { agent, size, cosigned, trouble } = synced;
      all.push(synced);
      if (trouble) process.exitCode = EXIT.checkFailed;
      if (!flags.json)
        print(
          `${agent}: ${trouble ?? `the overseer holds ${count(size, "record")}, and has cosigned ${grouped(cosigned)}`}`,
        );
    }
  });
  if (flags.json) printJson(all);
  else if (all.length === 0) tell("The orders are up to date. No agent has records yet.");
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
      (await runLiaison(home, { idleMs: Number.POSITIVE_INFINITY, signal, onNote: logLine })) ||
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
