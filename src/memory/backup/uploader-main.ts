// Entry point of the detached process that uploads queued blocks to the replicas. Whatever it cannot deliver
// stays
// queued until the memory is next used.

import { existsSync } from "node:fs";
import { drainQueue } from "../../base/uploader.js";
import { MemoryStore } from "../store.js";
import { hasQueuedFor, setUploaderLease, UPLOADER_LEASE_MS } from "./dispatch.js";
import { uploadQueuedBlocks } from "./replication.js";

const store = new MemoryStore(process.argv[2] ?? "");
const { database } = store;
/** The vault can be deleted while this process waits, and a write must not create it again. */
const vaultExists = (): boolean => existsSync(database.path);
const leaseUntil = async (untilMs: number): Promise<unknown> =>
  vaultExists() && database.write((sql) => setUploaderLease(sql, untilMs));

await drainQueue({
  attemptMs: UPLOADER_LEASE_MS,
  renewLease: async (untilMs) =>
    vaultExists() &&
    database.write((sql) => {
      const isQueued = hasQueuedFor(sql, "replicas");
      setUploaderLease(sql, isQueued ? untilMs : Date.now());
      return isQueued;
    }),
  releaseLease: () => leaseUntil(Date.now()),
  async attempt() {
    if (!vaultExists()) return "abandoned";
    // An attempt has no time limit, so each batch that it delivers extends the lease.
    return (await uploadQueuedBlocks(store, () => leaseUntil(Date.now() + UPLOADER_LEASE_MS)))
      ? "done"
      : "failed";
  },
});
store.close();
