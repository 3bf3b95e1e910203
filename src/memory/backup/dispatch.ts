import { startDetached } from "../../base/detached.js";
import type { Queries } from "../../ledger/queries.js";
import type { MemoryStore } from "../store.js";
import { updateBackup } from "./backup-file.js";
import { BACKUP } from "./outbox.js";

export const CLAIM_MS = 90_000;

/** Brings the key backup up to date, and leaves the replicas to a courier. Returns what kept the backup from it. */
export async function dispatch(store: MemoryStore, courier: string): Promise<string | undefined> {
  if (!(await store.database.read((sql) => isOwed(sql, "=") || needsCourier(sql)))) return undefined;
  const { trouble, isOurs } = await store.database.write((sql) => ({
    trouble: isOwed(sql, "=") ? updateBackup(sql, store) : undefined,
    isOurs: needsCourier(sql) && claim(sql, CLAIM_MS),
  }));
  if (isOurs)
    startDetached(courier, [store.folder], { cwd: store.folder, env: courierEnvironment() }, "blocks");
  return trouble;
}

export function claim(sql: Queries, forMs: number): boolean {
  return sql.run("UPDATE state SET courier_until_ms = ?", Date.now() + forMs) > 0;
}

/** To the backup, or to any other target. */
export function isOwed(sql: Queries, comparison: "=" | "!="): boolean {
  const owed = `targets WHERE name ${comparison} ? AND EXISTS (SELECT 1 FROM outbox WHERE target = name) LIMIT 1`;
  return sql.value("1", owed, BACKUP) !== undefined;
}

/** A claim far ahead was made before the clock was set back. */
function needsCourier(sql: Queries): boolean {
  if (!isOwed(sql, "!=")) return false;
  const leftMs = (sql.value<number>("courier_until_ms", "state") ?? 0) - Date.now();
  return leftMs <= 0 || leftMs > 10 * CLAIM_MS;
}

/** No passphrase, which it does not need, and nothing by which Node would load other code. */
function courierEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(
    Object.entries(process.env).filter(([name]) =>
      /^(?:AWS_\w+|NODE_EXTRA_CA_CERTS|SYSTEMROOT)$/i.test(name),
    ),
  );
}
