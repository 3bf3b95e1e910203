// Writes the key backup file, which has a header and then one slot of key material for each block. A slot is
// the size of a disk sector, so an add or an erasure rewrites only one sector.

import {
  closeSync,
  constants,
  existsSync,
  fdatasyncSync,
  fstatSync,
  lstatSync,
  openSync,
  readFileSync,
  readSync,
  realpathSync,
  renameSync,
  rmSync,
  writeSync,
} from "node:fs";
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { errorMessage } from "../../base/errors.js";
import { syncFolder } from "../../base/files.js";
import { tryLstat } from "../../base/paths.js";
import { readFileRange } from "../../base/streams.js";
import type { Queries } from "../../ledger/queries.js";
import { decrypt, deriveKey, encrypt, OVERHEAD_BYTES } from "../cipher.js";
import type { BlockKind } from "../model.js";
import { damagedMemoryError, type MemoryStore } from "../store.js";
import { readVaultSalt, readVaultState } from "../tables.js";
import {
  BACKUP_TARGET,
  type BackupSettings,
  recordDelivery,
  selectBackupSettings,
  selectQueued,
} from "./outbox.js";

export const HEADER_BYTES = 8192;
const SLOT_BYTES = 512;
const HEADER_ID = /^\{"format":"lorica-key-backup",.*?"id":"([^"]+)"/;
const DAMAGED_SLOTS_MAX = 64;

/** The backup's entry for one block. For a forgotten block, it holds only the CID. */
export interface BackupSlot {
  readonly cid: string;
  readonly share?: string;
  readonly live: {
    kind: BlockKind;
    key: string;
    tag: string | null;
    added: number;
    expires: number | null;
  } | null;
}

/**
 * Writes the queued changes to the backup, or rewrites the whole file if `isWhole` is set. Returns a message
 * if that fails. Call it under the write lock, so that an older state cannot overwrite a newer one.
 */
export function updateBackup(sql: Queries, store: MemoryStore, isWhole = false): string | undefined {
  const settings = selectBackupSettings(sql);
  if (!settings) return undefined;
  const positions = selectQueued(sql, BACKUP_TARGET, -1).map(({ position }) => position);
  const key = deriveSlotKey(readVaultSalt(sql));
  const writeSlot = (file: number, position: number): void =>
    writeAt(file, encryptSlot(buildSlot(sql, store, position), key, position), offsetOf(position));
  const header = Buffer.from(settings.header.padEnd(HEADER_BYTES));
  try {
    // The backup may be in a folder that an agent can replace with a symbolic link.
    if (realpathSync(dirname(settings.path)) !== dirname(settings.path))
      throw new Error("its folder has been replaced by a symbolic link");
    // A crash may have left one, with shares that have since been erased.
    rmSync(temporaryPath(settings.path), { force: true });
    if (holdsOtherKeys(sql, settings, key))
      throw new Error("it holds keys that this vault lacks; restore from it, or back up under another name");
    const { count } = readVaultState(sql);
    if (isWhole || !patch(settings.path, header, count, positions, writeSlot))
      rewrite(settings.path, header, count, writeSlot);
    recordDelivery(sql, BACKUP_TARGET, Number.MAX_SAFE_INTEGER, null);
    return undefined;
  } catch (error) {
    recordDelivery(sql, BACKUP_TARGET, 0, errorMessage(error));
    return `the key backup ${settings.path} is not current: ${errorMessage(error)}`;
  }
}

/** Counts the slots in a backup. A truncated last slot is counted, and will fail to decrypt. */
export function countSlots(bytes: Buffer): number {
  return Math.max(0, Math.ceil((bytes.length - HEADER_BYTES) / SLOT_BYTES));
}

/** Checks every slot, and rewrites the backup if any is wrong or missing. */
export function repairBackup(store: MemoryStore): Promise<unknown> {
  return store.database.write((sql) => {
    const path = selectBackupSettings(sql)?.path;
    if (!path) return undefined;
    const isIntact = (): boolean => {
      const bytes = lstatSync(path).isFile() ? readFileSync(path) : Buffer.of();
      const key = deriveSlotKey(readVaultSalt(sql));
      const isCurrent = (_: unknown, position: number): boolean =>
        isDeepStrictEqual(readSlot(bytes, key, position), buildSlot(sql, store, position));
      return (
        countSlots(bytes) === readVaultState(sql).count &&
        Array.from({ length: countSlots(bytes) }).every(isCurrent)
      );
    };
    return updateBackup(sql, store, existsSync(path) && !isIntact());
  });
}

export function deriveSlotKey(salt: string): Buffer {
  return deriveKey(salt, "backup slots");
}

export function readSlot(bytes: Buffer, key: Buffer, position: number): BackupSlot | undefined {
  return decryptSlot(bytes.subarray(offsetOf(position), offsetOf(position + 1)), key, position);
}

function decryptSlot(sealed: Buffer, key: Buffer, position: number): BackupSlot | undefined {
  const plain = decrypt(key, sealed, String(position));
  return plain && JSON.parse(plain.toString());
}

/**
 * True if the file has keys that this vault lacks, so that overwriting it could destroy their last copy. That
 * happens if the home was rolled back, or if another vault's backup was moved to this path.
 */
function holdsOtherKeys(sql: Queries, { path, header }: BackupSettings, key: Buffer): boolean {
  const entry = tryLstat(path);
  if (!entry?.isFile() || entry.size <= HEADER_BYTES) return false;
  const last = Math.ceil((entry.size - HEADER_BYTES) / SLOT_BYTES) - 1;
  for (let position = last; position >= 0 && position > last - DAMAGED_SLOTS_MAX; position--) {
    const slot = decryptSlot(readFileRange(path, SLOT_BYTES, offsetOf(position)), key, position);
    if (slot) return slot.cid !== sql.value<string>("json_quote(cid)", "blocks WHERE position = ?", position);
  }
  const [found, own] = [readFileRange(path, HEADER_BYTES).toString(), header].map(
    (text) => HEADER_ID.exec(text)?.[1],
  );
  return found !== undefined && found !== own;
}

type SlotWriter = (file: number, position: number) => void;

/**
 * Updates slots in place. Returns false, without writing, if the file does not have the expected header and
 * length.
 */
function patch(
  path: string,
  header: Buffer,
  count: number,
  positions: readonly number[],
  writeSlot: SlotWriter,
): boolean {
  let file: number;
  try {
    file = openSync(path, constants.O_RDWR | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  } catch {
    return false;
  }
  try {
    const stats = fstatSync(file);
    const found = Buffer.alloc(HEADER_BYTES);
    if (!stats.isFile() || readSync(file, found) < HEADER_BYTES || !found.equals(header)) return false;
    const slots = Math.floor((stats.size - HEADER_BYTES) / SLOT_BYTES);
    if (new Set(positions.filter((position) => position >= slots)).size !== count - slots) return false;
    for (const position of positions) writeSlot(file, position);
    fdatasyncSync(file);
    return true;
  } finally {
    closeSync(file);
  }
}

function rewrite(path: string, header: Buffer, count: number, writeSlot: SlotWriter): void {
  const draft = temporaryPath(path);
  const file = openSync(draft, "wx", 0o600);
  try {
    writeAt(file, header, 0);
    for (let position = 0; position < count; position++) writeSlot(file, position);
    fdatasyncSync(file);
    renameSync(draft, path);
    syncFolder(dirname(path));
  } finally {
    closeSync(file);
    rmSync(draft, { force: true });
  }
}

function buildSlot(sql: Queries, store: MemoryStore, position: number): BackupSlot {
  const live =
    "json_object('kind', kind, 'key', hex(wrapped_key), 'tag', tag, 'added', added_ms, 'expires', expires_ms)";
  const fields = `json_object('cid', cid, 'live', json(iif(kind IS NULL, NULL, ${live})))`;
  const slot = sql.value<BackupSlot>(
    fields,
    "blocks LEFT JOIN live USING (position) WHERE blocks.position = ?",
    position,
  ) as BackupSlot;
  if (!slot.live) return slot;
  // Do not overwrite what may be the last copy.
  if (!store.shares.isLive(position)) throw damagedMemoryError(store, slot.cid);
  return { ...slot, share: store.shares.read(position, position).toString("base64") };
}

function encryptSlot(slot: BackupSlot, key: Buffer, position: number): Buffer {
  return encrypt(
    key,
    Buffer.from(JSON.stringify(slot).padEnd(SLOT_BYTES - OVERHEAD_BYTES)),
    String(position),
  );
}

function writeAt(file: number, bytes: Buffer, offset: number): void {
  if (writeSync(file, bytes, 0, bytes.length, offset) < bytes.length) throw new Error("the disk is full");
}

function temporaryPath(path: string): string {
  return `${path}.lorica.tmp`;
}

function offsetOf(position: number): number {
  return HEADER_BYTES + position * SLOT_BYTES;
}
