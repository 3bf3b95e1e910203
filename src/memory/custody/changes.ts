// Changes who can unlock a vault. Every change also replaces the vault key, so that the previous holders lose
// access.
import { LoricaError } from "../../base/errors.js";
import { readWallet } from "../../ledger/keys/wallet.js";
import type { Queries } from "../../ledger/queries.js";
import { renewBackupHeader } from "../backup/backup-header.js";
import { decrypt, encrypt, jointKey } from "../cipher.js";
import type { Custodian } from "../custodian.js";
import type { Records } from "../records.js";
import { damaged, type MemoryStore } from "../store.js";
import { stateIn } from "../tables.js";
import { type Card, encloseFor } from "./card.js";
import {
  type Custody,
  custodyIn,
  keepCustody,
  newSecrets,
  ownIdOf,
  randomKey,
  type Secrets,
  tidyKeyFiles,
  wrapUnder,
} from "./custody.js";
import { VaultIdentity } from "./identity.js";
import { type Lock, newLock, type Protection } from "./owner.js";

const GUARDIAN_CONTEXT = "lorica memory v1 guardian";
const PAGE_ROWS = 1000;

interface Change {
  readonly protection?: Protection;
  /** Null removes the guardian, and undefined keeps the current one. */
  readonly guardian?: { readonly card: Card; readonly untilMs: number } | null;
  readonly isBlackBox?: true;
}

/**
 * Seals the operator's action in the ledger. It is called after the change has been validated, and before it
 * is made.
 */
type SealAction = () => Promise<unknown>;

export async function changeCustody(records: Records, change: Change, sealAction: SealAction): Promise<void> {
  const { store } = records.custodian;
  if (typeof change.protection === "object" && "wallet" in change.protection)
    readWallet(change.protection.wallet);
  await records.custodian.settle();
  await store.database.read((sql) => {
    requirePossible(custodyIn(sql), change);
    if (custodyIn(sql)) records.opener.unlock(sql);
  });
  await sealAction();
  await store.database.write((sql) => {
    // A new vault is not unlocked first, because that would write a key file that the owner did not ask for.
    const isNew = change.protection !== undefined && !custodyIn(sql);
    const { secrets, lock } = isNew ? { secrets: newSecrets(), lock: undefined } : records.opener.unlock(sql);
    apply(sql, store, secrets, change.protection ?? (lock as Lock), change);
  });
  await tidyUp(records.custodian);
}

/** Opens the vault with the guardian's keys, and protects it with a new key file. */
export async function recover(
  keyless: Custodian,
  guardian: VaultIdentity,
  sealAction: SealAction,
): Promise<void> {
  const { store } = keyless;
  const opened = (sql: Queries): Secrets => {
    const { guardian: kept, isBlackBox } = custodyIn(sql) ?? {};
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
  await keyless.settle();
  await store.database.read(opened);
  await sealAction();
  await store.database.write((sql) => apply(sql, store, opened(sql), "key-file", {}));
  await tidyUp(keyless);
}

function requirePossible(custody: Custody | undefined, { guardian }: Change): void {
  if (custody?.isBlackBox && guardian)
    throw new LoricaError("MEMORY_BLACK_BOX", "this vault is a black box, and can never have a guardian");
}

function apply(
  sql: Queries,
  store: MemoryStore,
  old: Secrets,
  protection: Protection | Lock,
  change: Change,
): void {
  const before = custodyIn(sql);
  requirePossible(before, change);
  const secrets = { ...old, vaultKey: randomKey() };
  tidyKeyFiles(sql, store.folder);
  const lock =
    typeof protection === "object" && "key" in protection ? protection : newLock(protection, store.folder);
  const wallet =
    typeof protection === "object" && "wallet" in protection ? readWallet(protection.wallet) : undefined;
  const card = wallet ? new VaultIdentity(secrets, {}, wallet).card : before?.card;
  // After a clock jump, an expired guardian stays listed for a day. It must not receive the new key.
  const activeGuardian =
    before?.guardian && before.guardian.untilMs > Date.now() ? before.guardian : undefined;
  const guardian =
    change.isBlackBox || change.guardian === null ? undefined : (change.guardian ?? activeGuardian);
  const custody: Custody = {
    id: card?.id ?? ownIdOf(secrets),
    card,
    ...wrapUnder(lock, secrets),
    guardian: guardian && {
      ...guardian,
      envelope: encloseFor(guardian.card.exchange, Buffer.from(JSON.stringify(secrets)), GUARDIAN_CONTEXT),
    },
    isBlackBox: change.isBlackBox ?? before?.isBlackBox,
  };
  rewrap(sql, store, old, secrets);
  keepCustody(sql, custody, stateIn(sql).generation + 1);
  renewBackupHeader(sql, secrets, custody);
}

/**
 * Rewraps each record's key under the new vault key, and drops the index segments. Blocks and CIDs do not
 * change.
 */
function rewrap(sql: Queries, store: MemoryStore, from: Secrets, to: Secrets): void {
  const query =
    "SELECT position, CAST(cid AS BLOB) AS cid, wrapped_key FROM live JOIN blocks USING (position) WHERE position BETWEEN ? AND ?";
  const keyOf = ({ vaultKey }: Secrets, position: number): Buffer =>
    jointKey(Buffer.from(vaultKey, "hex"), store.shares.read(position, position), "record");
  for (let first = 0, { count } = stateIn(sql); first < count; first += PAGE_ROWS) {
    for (const row of sql.prepared(query).all([first, first + PAGE_ROWS - 1]) as {
      position: number;
      cid: ArrayBuffer;
      wrapped_key: ArrayBuffer;
    }[]) {
      const cid = Buffer.from(row.cid).toString();
      const key = decrypt(keyOf(from, row.position), Buffer.from(row.wrapped_key), cid);
      if (!key) throw damaged(store, cid);
      sql
        .prepared("UPDATE live SET wrapped_key = ? WHERE position = ?")
        .run([encrypt(keyOf(to, row.position), key, cid), row.position]);
    }
  }
  sql.run("DELETE FROM segments");
}

async function tidyUp(keyless: Custodian): Promise<void> {
  const { database, folder } = keyless.store;
  await database.write((sql) => tidyKeyFiles(sql, folder));
  await database.scrub(true);
  await keyless.passOn();
}
