// A process that delivers an agent's queued anchors. What it cannot deliver waits for the next checkpoint.
import { setTimeout as sleep } from "node:timers/promises";
import { type Chain, withChain } from "../chain.js";
import { ATTEMPT_MS_MAX, deliver } from "./anchoring.js";
import { serviceName } from "./model.js";
import { isUnclaimed } from "./queue.js";
import { readAnchorSettings } from "./settings.js";

const RETRIES_AFTER_MS = [2000, 10_000, 60_000, 300_000];

async function carry(chain: Chain, name: string): Promise<void> {
  const retries = [...RETRIES_AFTER_MS];
  for (let waitMs: number | undefined = 0; waitMs !== undefined; ) {
    const claimedUntilMs = Date.now() + waitMs + ATTEMPT_MS_MAX;
    const isOwed = await chain.write(({ anchors }) => {
      anchors.claim(name, claimedUntilMs);
      return anchors.debts().some(({ service }) => service === name);
    });
    if (!isOwed) return;
    await sleep(waitMs);
    // The operator may have changed the settings meanwhile.
    const service = readAnchorSettings(chain.folder).services.find((each) => serviceName(each) === name);
    if (!service) return chain.write(({ anchors }) => anchors.drop(name));
    const result = await deliver(chain, service);
    if (result === "lost") break;
    waitMs = result === "done" ? 0 : retries.shift();
  }
  await chain.write(({ anchors }) => anchors.claim(name, 0));
}

const [home, agent] = process.argv.slice(2);
await withChain({ home, agent }, async (chain) => {
  if (!(await chain.consult(() => true))) return;
  const debts = await chain.write(({ anchors }) => {
    const unclaimed = anchors.debts().filter(isUnclaimed);
    for (const { service } of unclaimed) anchors.claim(service, Date.now() + ATTEMPT_MS_MAX);
    return unclaimed;
  });
  await Promise.all(debts.map(({ service }) => carry(chain, service)));
});
