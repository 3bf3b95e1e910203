// Manages replicas, uploads queued blocks to them, and evicts local blocks that they hold.
import { isDeepStrictEqual } from "node:util";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { computeCid } from "../block.js";
import type { MemoryStore } from "../store.js";
import { readVaultSalt } from "../tables.js";
import { isSameBucket } from "./bucket-url.js";
import {
  BACKUP_TARGET,
  dropTarget,
  type OutboxTarget,
  type ReplicaSettings,
  recordDelivery,
  selectQueued,
  selectReplicas,
} from "./outbox.js";
import { fetchBlock, makeTombstone, openReplica, replicaName } from "./replica.js";

const CONCURRENT_UPLOADS = 16;

/**
 * Adds replicas and queues every block for them. `localBytesMax` limits the size of the blocks kept locally.
 */
export async function addReplicas(
  store: MemoryStore,
  all: readonly ReplicaSettings[],
  localBytesMax: number | undefined,
): Promise<void> {
  await store.database.write((sql) => {
    for (const settings of all) {
      const name = replicaName(settings);
      dropTarget(sql, name);
      // Drop a failing entry for the same bucket. If its region was wrong, it would otherwise keep failing.
      for (const earlier of selectReplicas(sql))
        if (earlier.error && isSameBucket(earlier.settings, settings)) dropTarget(sql, earlier.name);
      sql.run("INSERT INTO targets VALUES (?, ?, NULL)", name, JSON.stringify(settings));
      sql.run("INSERT INTO outbox (target, position) SELECT ?, position FROM blocks ORDER BY position", name);
    }
    if (localBytesMax === undefined) return;
    if (selectReplicas(sql).length === 0)
      throw new LoricaError("USAGE", "without a replica, every block must stay on this machine");
    sql.run("UPDATE state SET local_bytes_max = ?", localBytesMax);
  });
}

/** Makes a replica the only place where blocks are kept. If it is already set up, nothing is queued again. */
export async function storeBlocksOnlyAt(store: MemoryStore, settings: ReplicaSettings): Promise<void> {
  const isKnown = (await store.database.read(selectReplicas)).some((target) =>
    isDeepStrictEqual(target.settings, settings),
  );
  await addReplicas(store, isKnown ? [] : [settings], 0);
}

/** Removes all replicas. It first fetches the evicted blocks back, because only the replicas have those. */
export async function dropReplicas(store: MemoryStore): Promise<void> {
  const { database } = store;
  await database.write((sql) => sql.run("UPDATE state SET local_bytes_max = NULL"));
  for (const cid of (await database.read((sql) =>
    sql.value<string[]>("json_group_array(cid)", "blocks WHERE bytes IS NULL"),
  )) ?? []) {
    const block = await fetchEvicted(store, cid);
    await database.write((sql) =>
      sql.prepared("UPDATE blocks SET bytes = ? WHERE cid = ?").run([block, cid]),
    );
  }
  await database.write((sql) => selectReplicas(sql).map(({ name }) => dropTarget(sql, name)));
}

export async function fetchEvicted(store: MemoryStore, cid: string): Promise<Buffer> {
  const replicas = await store.database.read(selectReplicas);
  const block = await fetchBlock(
    replicas.map(({ settings }) => openReplica(settings)),
    cid,
  );
  if (block) return block;
  throw new LoricaError("MEMORY_ALTERED", `block ${cid} is neither on this machine nor on any replica`);
}

/**
 * Uploads each replica's queue in order, and then evicts local blocks. Resolves to false if an upload failed.
 */
export async function uploadQueuedBlocks(
  store: MemoryStore,
  onProgress: (sent: number) => unknown,
): Promise<boolean> {
  let sent = 0;
  const replicas = await store.database.read(selectReplicas);
  const report = (more: number): unknown => {
    sent += more;
    return onProgress(sent);
  };
  const isDone = (await Promise.all(replicas.map((target) => uploadTo(store, target, report)))).every(
    Boolean,
  );
  if (isDone) await evict(store, report);
  return isDone;
}

async function uploadTo(
  store: MemoryStore,
  { name, settings }: OutboxTarget<ReplicaSettings>,
  report: (more: number) => unknown,
): Promise<boolean> {
  const replica = openReplica(settings);
  const salt = await store.database.read(readVaultSalt);
  const send = async ({ position }: { position: number }): Promise<void> => {
    const { cid = "", bytes, isLive } = (await store.block(position)) ?? {};
    if (!isLive) {
      const tombstone = makeTombstone(salt, cid);
      await replica.put(computeCid(tombstone), tombstone);
    }
    await replica.put(cid, bytes ?? (await fetchEvicted(store, cid)));
  };
  for (;;) {
    const queued = await store.database.read((sql) => selectQueued(sql, name, CONCURRENT_UPLOADS));
    if (queued.length === 0) break;
    const failure = (await Promise.allSettled(queued.map(send))).find(
      (result) => result.status === "rejected",
    );
    await store.database.write((sql) =>
      recordDelivery(
        sql,
        name,
        failure ? 0 : (queued.at(-1)?.id ?? 0),
        failure ? errorMessage(failure.reason) : null,
      ),
    );
    if (failure) return false;
    await report(queued.length);
  }
  // Check this last, so that write-only credentials still deliver every block.
  if (replica.requireRestorable) {
    const failure = await replica.requireRestorable().then(() => null, errorMessage);
    await store.database.write((sql) => recordDelivery(sql, name, 0, failure));
  }
  return true;
}

/**
 * Deletes the oldest local blocks that exceed the size limit, each only after reading it back intact from a
 * replica.
 */
async function evict(store: MemoryStore, report: (more: number) => unknown): Promise<void> {
  const { database } = store;
  const replicas = (await database.read(selectReplicas)).map(({ settings }) => openReplica(settings));
  const isCapped = "(SELECT local_bytes_max FROM state) IS NOT NULL";
  const from = `(SELECT cid, position, sum(length(bytes)) OVER (ORDER BY position DESC) AS newer FROM blocks WHERE ${isCapped} AND bytes IS NOT NULL)
    WHERE newer > (SELECT local_bytes_max FROM state) AND position NOT IN (SELECT position FROM outbox WHERE target != ?)`;
  for (const cid of (await database.read((sql) =>
    sql.value<string[]>("json_group_array(cid ORDER BY position)", from, BACKUP_TARGET),
  )) ?? []) {
    if (await fetchBlock(replicas, cid, true).catch(() => undefined))
      await database.write((sql) =>
        sql.run(`UPDATE blocks SET bytes = NULL WHERE cid = ? AND ${isCapped}`, cid),
      );
    await report(0);
  }
}
