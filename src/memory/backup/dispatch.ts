import { builtFile } from "../../base/installation.js";
import { isLeaseExpired, startDetached } from "../../base/uploader.js";
import type { Queries } from "../../ledger/queries.js";
import type { MemoryStore } from "../store.js";
import { updateBackup } from "./backup-file.js";
import { BACKUP_TARGET } from "./outbox.js";

const UPLOADER_SCRIPT = builtFile("memory/backup/uploader-main.js");
/** How long the uploader's lease lasts without progress. */
export const UPLOADER_LEASE_MS = 90_000;

/**
 * Updates the key backup now, and starts an uploader if the replicas need one. Returns a message if the backup
 * could not be updated.
 */
export async function dispatchOutbox(store: MemoryStore): Promise<string | undefined> {
  if (!(await store.database.read((sql) => hasQueuedFor(sql, "backup") || needsUploader(sql))))
    return undefined;
  const { backupError, hasLease } = await store.database.write((sql) => ({
    backupError: hasQueuedFor(sql, "backup") ? updateBackup(sql, store) : undefined,
    hasLease: needsUploader(sql) && setUploaderLease(sql, Date.now() + UPLOADER_LEASE_MS),
  }));
  if (hasLease)
    startDetached(
      UPLOADER_SCRIPT,
      [store.folder],
      { cwd: store.folder, env: uploaderEnvironment() },
      "blocks",
    );
  return backupError;
}

export function setUploaderLease(sql: Queries, untilMs: number): boolean {
  return sql.run("UPDATE state SET courier_until_ms = ?", untilMs) > 0;
}

export function hasQueuedFor(sql: Queries, targets: "backup" | "replicas"): boolean {
  const comparison = targets === "backup" ? "=" : "!=";
  const from = `targets WHERE name ${comparison} ? AND EXISTS (SELECT 1 FROM outbox WHERE target = name) LIMIT 1`;
  return sql.value("1", from, BACKUP_TARGET) !== undefined;
}

function needsUploader(sql: Queries): boolean {
  return hasQueuedFor(sql, "replicas") && isLeaseExpired(sql.value<number>("courier_until_ms", "state") ?? 0);
}

/** Leaves out passphrases, which the uploader does not need, and anything that makes Node load other code. */
function uploaderEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(
    Object.entries(process.env).filter(([name]) =>
      /^(?:AWS_\w+|NODE_EXTRA_CA_CERTS|SYSTEMROOT)$/i.test(name),
    ),
  );
}
