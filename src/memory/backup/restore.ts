import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { syncFolder } from "../../base/files.js";
import { requireAs } from "../../record/decode.js";
import { MEMORY_DOMAIN } from "../../record/envelope.js";
import { computeCid, linksTo } from "../block.js";
import { cleanUpKeyFiles, wrapSecrets, writeCustody } from "../custody/custody.js";
import { createOwnerKey } from "../custody/owner-key.js";
import { FORGOTTEN_BEFORE_RESTORE_MS, type KeylessVault } from "../keyless-vault.js";
import { MemoryStore } from "../store.js";
import { type BackupSlot, countSlots, deriveSlotKey, readSlot } from "./backup-file.js";
import { decryptBackupHeader } from "./backup-header.js";
import { type BlockSource, fetchBlock, makeTombstone } from "./replica.js";

const CONCURRENT_FETCHES = 32;
const WRONG_VAULT_HINT =
  "check that the backup and the blocks are from the same vault, or name another source; --partial would restore its identity but no memories";

export interface RestoreOptions {
  readonly backup: string;
  readonly passphrase: string;
  readonly sources: readonly BlockSource[];
  /** If a block is missing or damaged, restore the blocks before it instead of failing. */
  readonly partial: boolean;
  /** True if a source is known to contain blocks, in which case an empty backup is probably the wrong one. */
  readonly hasBlocks?: boolean;
  onProgress(blocks: number, share: number): void;
}

export interface RestoreCounts {
  readonly restored: number;
  readonly forgotten: number;
  readonly missing: number;
}

interface FetchedBlock extends BackupSlot {
  readonly position: number;
  readonly block: Buffer;
}

/**
 * Rebuilds a vault from a key backup and sources of blocks, which are only read. The vault is built in a
 * temporary folder and then renamed, so a failure leaves nothing behind.
 */
export async function restoreVault(keyless: KeylessVault, options: RestoreOptions): Promise<RestoreCounts> {
  const { folder } = keyless.store;
  if (existsSync(folder))
    throw new LoricaError(
      "MEMORY_EXISTS",
      `agent ${keyless.agent} has a memory already`,
      `restore under a new name with --agent, or move ${folder} away`,
    );
  const bytes = readBackup(options.backup);
  const { id, card, isBlackBox, secrets, salt } = decryptBackupHeader(
    bytes,
    options.passphrase,
    options.backup,
  );
  if (options.hasBlocks && !options.partial && countSlots(bytes) === 0)
    throw new LoricaError("RESTORE_INCOMPLETE", `${options.backup} holds no block keys`, WRONG_VAULT_HINT);
  removeInterruptedRestores(folder);
  const draft = new MemoryStore(`${folder}.${randomUUID()}.tmp`);
  try {
    await draft.database.write((sql) => {
      writeCustody(
        sql,
        { id, card, isBlackBox, ...wrapSecrets(createOwnerKey("key-file", draft.folder), secrets) },
        1,
      );
      cleanUpKeyFiles(sql, draft.folder);
      sql.run("UPDATE state SET salt = ?", salt);
    });
    const [slots, slotKey] = [countSlots(bytes), deriveSlotKey(salt)];
    const count = await restoreBlocks(
      draft,
      slots,
      (position) => fetchSlotBlock(readSlot(bytes, slotKey, position), salt, position, options.sources),
      options,
    );
    await requireSameChain(keyless, draft);
    await draft.database.scrub(false);
    draft.close();
    renameSync(draft.folder, folder);
    syncFolder(dirname(folder));
    await keyless.reconcile();
    const restored = Object.values(await keyless.store.countLive()).reduce((sum, amount) => sum + amount, 0);
    return { restored, forgotten: count - restored, missing: slots - count };
  } finally {
    draft.close();
    rmSync(draft.folder, { recursive: true, force: true });
  }
}

/** Deletes the temporary folders of interrupted restores, which hold keys that no erasure would reach. */
function removeInterruptedRestores(folder: string): void {
  const parent = dirname(folder);
  for (const name of existsSync(parent) ? readdirSync(parent) : [])
    if (name.startsWith(`${basename(folder)}.`) && name.endsWith(".tmp"))
      rmSync(join(parent, name), { recursive: true, force: true });
}

function readBackup(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new LoricaError("BACKUP_INVALID", `cannot read ${path}: ${errorMessage(error)}`);
  }
}

/**
 * Returns a block with its keys, or the reason why it is unavailable. Throws if a source fails, because that
 * source might hold the block's tombstone.
 */
async function fetchSlotBlock(
  slot: BackupSlot | undefined,
  salt: string,
  position: number,
  sources: readonly BlockSource[],
): Promise<FetchedBlock | string> {
  if (!slot) return `the key backup is damaged or cut short at block ${position}`;
  const block = await fetchBlock(sources, slot.cid);
  if (!block) return `block ${position} (${slot.cid}) was not found in any source`;
  const isErased = !slot.live || (await fetchBlock(sources, computeCid(makeTombstone(salt, slot.cid)), true));
  return { ...slot, position, block, live: isErased ? null : slot.live };
}

async function restoreBlocks(
  draft: MemoryStore,
  slots: number,
  findAt: (position: number) => Promise<FetchedBlock | string>,
  { partial, onProgress }: RestoreOptions,
): Promise<number> {
  let previous: string | null = null;
  for (let count = 0; count < slots; ) {
    const results = await Promise.all(
      Array.from({ length: Math.min(CONCURRENT_FETCHES, slots - count) }, (_, offset) =>
        findAt(count + offset),
      ),
    );
    const gap = results.find((result) => typeof result === "string");
    if (gap && !partial)
      throw new LoricaError(
        "RESTORE_INCOMPLETE",
        gap,
        count === 0 && gap === results[0]
          ? WRONG_VAULT_HINT
          : "name another source too, or restore the blocks before it with --partial",
      );
    const found = results.slice(0, gap ? results.indexOf(gap) : undefined) as FetchedBlock[];
    for (const { cid, block } of found) {
      if (!linksTo(block, previous))
        throw new LoricaError("BACKUP_INVALID", `block ${cid} does not link to the previous block`);
      previous = cid;
    }
    await storeBlocks(draft, found);
    count += found.length;
    onProgress(count, count / slots);
    if (gap) return count;
  }
  return slots;
}

/**
 * Stores blocks. A forgotten block is stored as long expired, so that it gets an erasure certificate even
 * after a crash.
 */
async function storeBlocks(draft: MemoryStore, all: readonly FetchedBlock[]): Promise<void> {
  await draft.database.write((sql) => {
    draft
      .openShares(true)
      .restore(
        all.map(({ position, live, share }) => [
          position,
          live ? Buffer.from(share ?? "", "base64") : undefined,
        ]),
      );
    for (const { position, cid, block, live } of all) {
      const {
        kind = "messages",
        key = "",
        tag = null,
        added = 0,
        expires = FORGOTTEN_BEFORE_RESTORE_MS,
      } = live ?? {};
      sql.prepared("INSERT INTO blocks VALUES (?, ?, ?)").run([position, cid, block]);
      sql
        .prepared("INSERT INTO live VALUES (?, ?, ?, ?, ?, ?)")
        .run([position, kind, Buffer.from(key || "00", "hex"), tag, added, expires]);
    }
  });
}

/**
 * Throws if the agent's ledger has sealed blocks that the restored vault lacks. The ledger can outlive the
 * vault's folder.
 */
async function requireSameChain({ ledger, agent }: KeylessVault, draft: MemoryStore): Promise<void> {
  for await (const { record } of ledger.read({ domain: MEMORY_DOMAIN })) {
    const { first, cids } = requireAs(record, "memory");
    if ((await draft.cids(first, cids.length)).join() !== cids.join())
      throw new LoricaError(
        "RESTORE_INCOMPLETE",
        `the chain of agent ${agent} has sealed memories that this backup lacks`,
        "use a newer backup, or restore under a new name with --agent",
      );
  }
}
