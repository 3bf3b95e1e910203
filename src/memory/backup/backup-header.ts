// The header of the key backup, which holds the vault's secrets, encrypted to a key derived from the backup's
// passphrase.
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { z } from "zod";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { readFileRange } from "../../base/streams.js";
import type { Queries } from "../../ledger/queries.js";
import { stretchPassphrase } from "../cipher.js";
import { DID, decryptEnvelope, deriveExchangeKey, ENVELOPE, encryptEnvelope } from "../custody/card.js";
import { type Custody, randomKey, type VaultSecrets } from "../custody/custody.js";
import type { VaultRecords } from "../records.js";
import { readVaultSalt } from "../tables.js";
import { HEADER_BYTES, updateBackup } from "./backup-file.js";
import { BACKUP_TARGET, type BackupSettings, selectBackupSettings } from "./outbox.js";

const CONTEXT = "lorica memory v1 key backup";
const HEADER = z.object({
  format: z.literal("lorica-key-backup"),
  version: z.literal(1),
  id: DID,
  salt: z.string(),
  envelope: ENVELOPE,
});

/** The part of the header that the passphrase decrypts. */
interface HeaderSecrets extends Pick<Custody, "id" | "card" | "isBlackBox"> {
  readonly secrets: VaultSecrets;
  readonly salt: string;
}

/**
 * Writes a key backup, which every later change updates. Resolves to the previous backup's path, if it was
 * different.
 */
export async function startBackup(
  records: VaultRecords,
  given: string,
  passphrase: string,
): Promise<string | undefined> {
  const { store } = records.keyless;
  await records.keyless.reconcile();
  const { id } = (await records.unlock()).custody;
  const path = resolveBackupPath(given, id);
  const salt = randomKey();
  const exchange = deriveExchangeKey(stretchPassphrase(passphrase, salt));
  return store.database.write((sql) => {
    const earlier = selectBackupSettings(sql)?.path;
    const { secrets, custody } = records.keys.unlock(sql);
    storeHeader(sql, { type: "backup", path, exchange, salt }, secrets, custody);
    const failure = updateBackup(sql, store);
    if (failure) throw new LoricaError("WRITE_FAILED", failure);
    return earlier === path ? undefined : earlier;
  });
}

/**
 * Call it after replacing the vault key. The stored header then differs from the file's, so the file is
 * rewritten.
 */
export function renewBackupHeader(sql: Queries, secrets: VaultSecrets, custody: Custody): void {
  const settings = selectBackupSettings(sql);
  if (!settings) return;
  storeHeader(sql, settings, secrets, custody);
  sql.run("INSERT INTO outbox (target, position) VALUES (?, 0)", BACKUP_TARGET);
}

export function decryptBackupHeader(bytes: Buffer, passphrase: string, path: string): HeaderSecrets {
  const header = parseHeader(bytes);
  if (!header)
    throw new LoricaError("BACKUP_INVALID", `${path} is not a key backup, or is from a later Lorica`);
  const plain = decryptEnvelope(stretchPassphrase(passphrase, header.salt), header.envelope, CONTEXT);
  if (!plain) throw new LoricaError("BACKUP_INVALID", `that passphrase does not open ${path}`);
  return JSON.parse(plain.toString());
}

function storeHeader(
  sql: Queries,
  settings: Omit<BackupSettings, "header">,
  secrets: VaultSecrets,
  { id, card, isBlackBox }: Custody,
): void {
  const enclosed: HeaderSecrets = { id, card, isBlackBox, secrets, salt: readVaultSalt(sql) };
  const envelope = encryptEnvelope(settings.exchange, Buffer.from(JSON.stringify(enclosed)), CONTEXT);
  const header = JSON.stringify({
    format: "lorica-key-backup",
    version: 1,
    id,
    salt: settings.salt,
    envelope,
  });
  sql.run(
    "INSERT OR REPLACE INTO targets VALUES (?, ?, NULL)",
    BACKUP_TARGET,
    JSON.stringify({ ...settings, header }),
  );
}

/** Resolves the backup's path. It refuses to overwrite any file that is not a backup of this vault. */
function resolveBackupPath(given: string, id: string): string {
  try {
    const path = join(realpathSync(dirname(resolve(given))), basename(given));
    if (
      !existsSync(path) ||
      (statSync(path).isFile() && parseHeader(readFileRange(path, HEADER_BYTES))?.id === id)
    )
      return path;
    throw new Error("it exists, and is not a backup of this vault");
  } catch (error) {
    throw new LoricaError("WRITE_FAILED", `cannot write ${given}: ${errorMessage(error)}`);
  }
}

function parseHeader(bytes: Buffer): z.infer<typeof HEADER> | undefined {
  try {
    return HEADER.parse(JSON.parse(bytes.toString("utf8", 0, HEADER_BYTES)));
  } catch {
    return undefined;
  }
}
