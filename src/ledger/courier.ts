// A process that delivers an agent's queued anchors. What it cannot deliver waits for the next checkpoint.
import { setTimeout as sleep } from "node:timers/promises";
import { readAnchorSettings } from "../anchors/index.js";
import { isUnclaimed } from "./anchor-queue.js";
import { deliver } from "./anchoring.js";
import { type Chain, withChain } from "./chain.js";

const RETRIES_AFTER_MS = [2000, 10_000, 60_000, 300_000];
const ATTEMPT_MS_MAX = 240_000;

async function carry(chain: Chain, type: string): Promise<void> {
  const retries = [...RETRIES_AFTER_MS];
  for (let waitMs: number | undefined = 0; waitMs !== undefined; ) {
    const claimedUntilMs = Date.now() + waitMs + ATTEMPT_MS_MAX;
    const isOwed = await chain.write(({ anchors }) => {
      anchors.claim(type, claimedUntilMs);
      return anchors.debts().some(({ service }) => service === type);
    });
    if (!isOwed) return;
    await sleep(waitMs);
    // The operator may have changed the settings meanwhile.
    const service = readAnchorSettings(chain.folder).services.find((each) => each.type === type);
    if (!service) break;
    waitMs = (await deliver(chain, service)) ? 0 : retries.shift();
  }
  await chain.write(({ anchors }) => anchors.claim(type, 0));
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
