// The header of the key backup, which holds the vault's secrets, encrypted to a key derived from the backup's
// passphrase.
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { z } from "zod";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { readPart } from "../../base/streams.js";
import type { Queries } from "../../ledger/queries.js";
import { stretch } from "../cipher.js";
import { DID, ENVELOPE, encloseFor, exchangeKeyOf, openEnvelope } from "../custody/card.js";
import { type Custody, randomKey, type Secrets } from "../custody/custody.js";
import type { Records } from "../records.js";
import { saltIn } from "../tables.js";
import { HEADER_BYTES, updateBackup } from "./backup-file.js";
import { BACKUP, type BackupSettings, backupIn } from "./outbox.js";

const CONTEXT = "lorica memory v1 key backup";
const HEADER = z.object({
  format: z.literal("lorica-key-backup"),
  version: z.literal(1),
  id: DID,
  salt: z.string(),
  envelope: ENVELOPE,
});

/** The part of the header that the passphrase decrypts. */
interface Enclosed extends Pick<Custody, "id" | "card" | "isBlackBox"> {
  readonly secrets: Secrets;
  readonly salt: string;
}

/**
 * Writes a key backup, which every later change updates. Resolves to the previous backup's path, if it was
 * different.
 */
export async function startBackup(
  records: Records,
  given: string,
  passphrase: string,
): Promise<string | undefined> {
  const { store } = records.custodian;
  await records.custodian.settle();
  const { id } = (await records.unlock()).custody;
  const path = backupPathOf(given, id);
  const salt = randomKey();
  const exchange = exchangeKeyOf(stretch(passphrase, salt));
  return store.database.write((sql) => {
    const earlier = backupIn(sql)?.path;
    const { secrets, custody } = records.opener.unlock(sql);
    keepHeader(sql, { type: "backup", path, exchange, salt }, secrets, custody);
    const failure = updateBackup(sql, store);
    if (failure) throw new LoricaError("WRITE_FAILED", failure);
    return earlier === path ? undefined : earlier;
  });
}

/**
 * Call it after replacing the vault key. The stored header then differs from the file's, so the file is
 * rewritten.
 */
export function renewBackupHeader(sql: Queries, secrets: Secrets, custody: Custody): void {
  const settings = backupIn(sql);
  if (!settings) return;
  keepHeader(sql, settings, secrets, custody);
  sql.run("INSERT INTO outbox (target, position) VALUES (?, 0)", BACKUP);
}

export function openHeader(bytes: Buffer, passphrase: string, path: string): Enclosed {
  const header = headerIn(bytes);
  if (!header)
    throw new LoricaError("BACKUP_INVALID", `${path} is not a key backup, or is from a later Lorica`);
  const plain = openEnvelope(stretch(passphrase, header.salt), header.envelope, CONTEXT);
  if (!plain) throw new LoricaError("BACKUP_INVALID", `that passphrase does not open ${path}`);
  return JSON.parse(plain.toString());
}

function keepHeader(
  sql: Queries,
  settings: Omit<BackupSettings, "header">,
  secrets: Secrets,
  { id, card, isBlackBox }: Custody,
): void {
  const enclosed: Enclosed = { id, card, isBlackBox, secrets, salt: saltIn(sql) };
  const envelope = encloseFor(settings.exchange, Buffer.from(JSON.stringify(enclosed)), CONTEXT);
  const header = JSON.stringify({
    format: "lorica-key-backup",
    version: 1,
    id,
    salt: settings.salt,
    envelope,
  });
  sql.run(
    "INSERT OR REPLACE INTO targets VALUES (?, ?, NULL)",
    BACKUP,
    JSON.stringify({ ...settings, header }),
  );
}

/** Resolves the backup's path. It refuses to overwrite any file that is not a backup of this vault. */
function backupPathOf(given: string, id: string): string {
  try {
    const path = join(realpathSync(dirname(resolve(given))), basename(given));
    if (!existsSync(path) || (statSync(path).isFile() && headerIn(readPart(path, HEADER_BYTES))?.id === id))
      return path;
    throw new Error("it exists, and is not a backup of this vault");
  } catch (error) {
    throw new LoricaError("WRITE_FAILED", `cannot write ${given}: ${errorMessage(error)}`);
  }
}

function headerIn(bytes: Buffer): z.infer<typeof HEADER> | undefined {
  try {
    return HEADER.parse(JSON.parse(bytes.toString("utf8", 0, HEADER_BYTES)));
  } catch {
    return undefined;
  }
}
