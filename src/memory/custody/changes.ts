// Changes who can unlock a vault. Every change also replaces the vault key, so that the previous holders lose
// access.
import { LoricaError } from "../../base/errors.js";
import { readWallet } from "../../ledger/keys/wallet.js";
import type { Queries } from "../../ledger/queries.js";
import { renewBackupHeader } from "../backup/backup-header.js";
import { decrypt, deriveJointKey, encrypt } from "../cipher.js";
import type { KeylessVault } from "../keyless-vault.js";
import type { VaultRecords } from "../records.js";
import { damagedMemoryError, type MemoryStore } from "../store.js";
import { readVaultState } from "../tables.js";
import { encryptEnvelope, type KeyCard } from "./card.js";
import {
  type Custody,
  cleanUpKeyFiles,
  deriveVaultDid,
  newSecrets,
  randomKey,
  selectCustody,
  type VaultSecrets,
  wrapSecrets,
  writeCustody,
} from "./custody.js";
import { VaultIdentity } from "./identity.js";
import { createOwnerKey, type OwnerKey, type VaultProtection } from "./owner-key.js";

const GUARDIAN_CONTEXT = "lorica memory v1 guardian";
const PAGE_ROWS = 1000;

interface CustodyChange {
  readonly protection?: VaultProtection;
  /** Null removes the guardian, and undefined keeps the current one. */
  readonly guardian?: { readonly card: KeyCard; readonly untilMs: number } | null;
  readonly isBlackBox?: true;
}

/**
 * Seals the operator's action in the ledger. It is called after the change has been validated, and before it
 * is made.
 */
type SealAction = () => Promise<unknown>;

export async function changeCustody(
  records: VaultRecords,
  change: CustodyChange,
  sealAction: SealAction,
): Promise<void> {
  const { store } = records.keyless;
  if (typeof change.protection === "object" && "wallet" in change.protection)
    readWallet(change.protection.wallet);
  await records.keyless.reconcile();
  await store.database.read((sql) => {
    requirePossible(selectCustody(sql), change);
    if (selectCustody(sql)) records.keys.unlock(sql);
  });
  await sealAction();
  await store.database.write((sql) => {
    // A new vault is not unlocked first, because that would write a key file that the owner did not ask for.
    const isNew = change.protection !== undefined && !selectCustody(sql);
    const { secrets, lock } = isNew ? { secrets: newSecrets(), lock: undefined } : records.keys.unlock(sql);
    applyChange(sql, store, secrets, change.protection ?? (lock as OwnerKey), change);
  });
  await finishChange(records.keyless);
}

/** Opens the vault with the guardian's keys, and protects it with a new key file. */
export async function recoverWithGuardian(
  keyless: KeylessVault,
  guardian: VaultIdentity,
  sealAction: SealAction,
): Promise<void> {
  const { store } = keyless;
  const opened = (sql: Queries): VaultSecrets => {
    const { guardian: kept, isBlackBox } = selectCustody(sql) ?? {};
    if (!kept || kept.untilMs <= Date.now())
      throw new LoricaError(
        "MEMORY_NO_GUARDIAN",
        isBlackBox
          ? "this vault is a black box: no guardian can open it"
          : "this vault has no guardian, or the guardian's term has ended",
      );
    const plain = guardian.open(kept.envelope, GUARDIAN_CONTEXT);
    if (!plain)
      throw new LoricaError("MEMORY_NO_GUARDIAN", `the guardian is ${kept.card.id}, not ${guardian.card.id}`);
    return JSON.parse(plain.toString());
  };
  await keyless.reconcile();
  await store.database.read(opened);
  await sealAction();
  await store.database.write((sql) => applyChange(sql, store, opened(sql), "key-file", {}));
  await finishChange(keyless);
}

function requirePossible(custody: Custody | undefined, { guardian }: CustodyChange): void {
  if (custody?.isBlackBox && guardian)
    throw new LoricaError("MEMORY_BLACK_BOX", "this vault is a black box, and can never have a guardian");
}

function applyChange(
  sql: Queries,
  store: MemoryStore,
  old: VaultSecrets,
  protection: VaultProtection | OwnerKey,
  change: CustodyChange,
): void {
  const before = selectCustody(sql);
  requirePossible(before, change);
  const secrets = { ...old, vaultKey: randomKey() };
  cleanUpKeyFiles(sql, store.folder);
  const lock =
    typeof protection === "object" && "key" in protection
      ? protection
      : createOwnerKey(protection, store.folder);
  const wallet =
    typeof protection === "object" && "wallet" in protection ? readWallet(protection.wallet) : undefined;
  const card = wallet ? new VaultIdentity(secrets, {}, wallet).card : before?.card;
  // After a clock jump, an expired guardian stays listed for a day. It must not receive the new key.
  const activeGuardian =
    before?.guardian && before.guardian.untilMs > Date.now() ? before.guardian : undefined;
  const guardian =
    change.isBlackBox || change.guardian === null ? undefined : (change.guardian ?? activeGuardian);
  const custody: Custody = {
    id: card?.id ?? deriveVaultDid(secrets),
    card,
    ...wrapSecrets(lock, secrets),
    guardian: guardian && {
      ...guardian,
      envelope: encryptEnvelope(
        guardian.card.exchange,
        Buffer.from(JSON.stringify(secrets)),
        GUARDIAN_CONTEXT,
      ),
    },
    isBlackBox: change.isBlackBox ?? before?.isBlackBox,
  };
  rewrap(sql, store, old, secrets);
  writeCustody(sql, custody, readVaultState(sql).generation + 1);
  renewBackupHeader(sql, secrets, custody);
}

/**
 * Rewraps each record's key under the new vault key, and drops the index segments. Blocks and CIDs do not
 * change.
 */
function rewrap(sql: Queries, store: MemoryStore, from: VaultSecrets, to: VaultSecrets): void {
  const query =
    "SELECT position, CAST(cid AS BLOB) AS cid, wrapped_key FROM live JOIN blocks USING (position) WHERE position BETWEEN ? AND ?";
  const keyOf = ({ vaultKey }: VaultSecrets, position: number): Buffer =>
    deriveJointKey(Buffer.from(vaultKey, "hex"), store.shares.read(position, position), "record");
  for (let first = 0, { count } = readVaultState(sql); first < count; first += PAGE_ROWS) {
    for (const row of sql.prepared(query).all([first, first + PAGE_ROWS - 1]) as {
      position: number;
      cid: ArrayBuffer;
      wrapped_key: ArrayBuffer;
    }[]) {
      const cid = Buffer.from(row.cid).toString();
      const key = decrypt(keyOf(from, row.position), Buffer.from(row.wrapped_key), cid);
      if (!key) throw damagedMemoryError(store, cid);
      sql
        .prepared("UPDATE live SET wrapped_key = ? WHERE position = ?")
        .run([encrypt(keyOf(to, row.position), key, cid), row.position]);
    }
  }
  sql.run("DELETE FROM segments");
}

async function finishChange(keyless: KeylessVault): Promise<void> {
  const { database, folder } = keyless.store;
  await database.write((sql) => cleanUpKeyFiles(sql, folder));
  await database.scrub(true);
  await keyless.propagateChanges();
}
