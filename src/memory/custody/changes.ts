// Each change of who can open a vault also makes a new vault key, so whoever could before cannot any more.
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
const PAGE = 1000;

interface Change {
  readonly protection?: Protection;
  /** Null ends the guardianship. */
  readonly guardian?: { readonly card: Card; readonly untilMs: number } | null;
  readonly isBlackBox?: true;
}

/** Seals the operator's act. It is called once the change is known to be possible, and before it is made. */
type Announce = () => Promise<unknown>;

export async function changeCustody(records: Records, change: Change, announce: Announce): Promise<void> {
  const { store } = records.custodian;
  if (typeof change.protection === "object" && "wallet" in change.protection)
    readWallet(change.protection.wallet);
  await records.custodian.settle();
  await store.database.read((sql) => {
    requirePossible(custodyIn(sql), change);
    if (custodyIn(sql)) records.opener.unlock(sql);
  });
  await announce();
  await store.database.write((sql) => {
    // A new vault must not pass through a key file that was never wanted.
    const isNew = change.protection !== undefined && !custodyIn(sql);
    const { secrets, lock } = isNew ? { secrets: newSecrets(), lock: undefined } : records.opener.unlock(sql);
    apply(sql, store, secrets, change.protection ?? (lock as Lock), change);
  });
  await tidyUp(records.custodian);
}

/** Gives the vault a key file again, by the guardian's own vault. */
export async function recover(
  custodian: Custodian,
  guardian: VaultIdentity,
  announce: Announce,
): Promise<void> {
  const { store } = custodian;
  const opened = (sql: Queries): Secrets => {
    const { guardian: kept, isBlackBox } = custodyIn(sql) ?? {};
    if (!kept || kept.untilMs <= Date.now())
      throw new LoricaError(
        "MEMORY_NO_GUARDIAN",
        isBlackBox
          ? "this vault is a black box: no guardian can open it"
          : "this vault has no guardian, or the term has ended",
      );
    const plain = guardian.open(kept.envelope, GUARDIAN_CONTEXT);
    if (!plain)
      throw new LoricaError("MEMORY_NO_GUARDIAN", `the guardian is ${kept.card.id}, not ${guardian.card.id}`);
    return JSON.parse(plain.toString());
  };
  await custodian.settle();
  await store.database.read(opened);
  await announce();
  await store.database.write((sql) => apply(sql, store, opened(sql), "key-file", {}));
  await tidyUp(custodian);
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
  // After a jump of the clock, a guardian whose term has ended is still listed for a day.
  const serving = before?.guardian && before.guardian.untilMs > Date.now() ? before.guardian : undefined;
  const guardian = change.isBlackBox || change.guardian === null ? undefined : (change.guardian ?? serving);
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

/** No block changes, and so no CID. */
function rewrap(sql: Queries, store: MemoryStore, from: Secrets, to: Secrets): void {
  const query =
    "SELECT position, CAST(cid AS BLOB) AS cid, wrapped_key FROM live JOIN blocks USING (position) WHERE position BETWEEN ? AND ?";
  const keyOf = ({ vaultKey }: Secrets, position: number): Buffer =>
    jointKey(Buffer.from(vaultKey, "hex"), store.shares.read(position, position), "record");
  for (let first = 0, { count } = stateIn(sql); first < count; first += PAGE) {
    for (const row of sql.prepared(query).all([first, first + PAGE - 1]) as {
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

async function tidyUp(custodian: Custodian): Promise<void> {
  const { database, folder } = custodian.store;
  await database.write((sql) => tidyKeyFiles(sql, folder));
  await database.scrub(true);
  await custodian.passOn();
}
