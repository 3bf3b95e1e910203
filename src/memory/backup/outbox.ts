// The queue of blocks that the key backup and the replicas have not received yet. The store adds to it in the
// same transaction that adds or erases a block.
import type { Queries } from "../../ledger/queries.js";
import type { MemoryStore } from "../store.js";

/** The name of the key backup in the `targets` table. Every other target is a replica. */
export const BACKUP_TARGET = "backup";

export type ReplicaSettings =
  | { readonly type: "ipfs"; readonly url: string }
  | { readonly type: "s3"; readonly url: string; readonly region: string };

export interface BackupSettings {
  readonly type: "backup";
  readonly path: string;
  /**
   * The public key derived from the backup's passphrase. It lets a new vault key be backed up without the
   * passphrase.
   */
  readonly exchange: string;
  readonly salt: string;
  readonly header: string;
}

export interface OutboxTarget<Settings = ReplicaSettings | BackupSettings> {
  readonly name: string;
  readonly settings: Settings;
  readonly error: string | null;
}

function selectTargets(sql: Queries): OutboxTarget[] {
  const target = "json_object('name', name, 'settings', json(settings), 'error', error)";
  return sql.value<OutboxTarget[]>(`json_group_array(${target} ORDER BY rowid)`, "targets") ?? [];
}

export function selectReplicas(sql: Queries): OutboxTarget<ReplicaSettings>[] {
  return selectTargets(sql).filter(
    (target): target is OutboxTarget<ReplicaSettings> => target.name !== BACKUP_TARGET,
  );
}

export function selectBackupSettings(sql: Queries): BackupSettings | undefined {
  return sql.value<BackupSettings>("settings", "targets WHERE name = ?", BACKUP_TARGET);
}

/** Returns the oldest queued entries for a target. A `limit` of -1 returns all of them. */
export function selectQueued(
  sql: Queries,
  target: string,
  limit: number,
): { id: number; position: number }[] {
  const from = "(SELECT id, position FROM outbox WHERE target = ? ORDER BY id LIMIT ?)";
  return (
    sql.value(
      "json_group_array(json_object('id', id, 'position', position) ORDER BY id)",
      from,
      target,
      limit,
    ) ?? []
  );
}

/** Removes the target's queued entries up to `upToId`, and stores or clears its error. */
export function recordDelivery(sql: Queries, target: string, upToId: number, error: string | null): void {
  sql.run("DELETE FROM outbox WHERE target = ? AND id <= ?", target, upToId);
  sql.run("UPDATE targets SET error = ? WHERE name = ?", error, target);
}

export function dropTarget(sql: Queries, target: string): void {
  sql.run("DELETE FROM outbox WHERE target = ?", target);
  sql.run("DELETE FROM targets WHERE name = ?", target);
}

/** Stops updating the key backup. The file is not deleted. */
export function stopBackup({ database }: MemoryStore): Promise<void> {
  return database.write((sql) => dropTarget(sql, BACKUP_TARGET));
}

export interface QueueStatus {
  readonly target: string;
  readonly queued: number;
  /** Why the last delivery failed, if it did. */
  readonly error: string | null;
}

export function readQueues({ database }: MemoryStore): Promise<QueueStatus[]> {
  return database.read((sql) =>
    selectTargets(sql).map(({ name, settings, error }) => ({
      target: settings.type === "backup" ? `backup ${settings.path}` : name,
      queued: sql.value<number>("count(*)", "outbox WHERE target = ?", name) ?? 0,
      error,
    })),
  );
}
