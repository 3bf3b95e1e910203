// A process that delivers queued blocks. What it cannot deliver waits for the memory's next use.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { MemoryStore } from "../store.js";
import { CLAIM_MS, claim, isOwed } from "./dispatch.js";
import { deliver } from "./replication.js";

const retriesAfterMs = [2000, 10_000, 60_000, 300_000];
const store = new MemoryStore(process.argv[2] ?? "");
const hold = (moreMs: number): Promise<unknown> =>
  store.database.write((sql) => claim(sql, CLAIM_MS + moreMs));

while (existsSync(store.database.path)) {
  if (await deliver(store, () => hold(0))) {
    // In one transaction, or an add could see the claim and leave its block to a courier that is gone.
    if (await store.database.write((sql) => !isOwed(sql, "!=") && claim(sql, 0))) break;
    continue;
  }
  const waitMs = retriesAfterMs.shift();
  if (waitMs === undefined) break;
  await hold(waitMs);
  await sleep(waitMs);
}
store.close();
