// Each change of who can open a vault also makes a new vault key, so whoever could before cannot any more.
import { rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { LoricaError } from "../../errors.js";
import { readWallet } from "../../keys/index.js";
import type { Queries } from "../../ledger/index.js";
import { renewBackupHeader } from "../carry/backup-header.js";
import { decrypt, encrypt, jointKey } from "../cipher.js";
import type { Custodian } from "../custodian.js";
import type { Records } from "../records.js";
import type { MemoryStore } from "../store.js";
import { stateIn } from "../tables.js";
import { type Card, encloseFor, Persona } from "./card.js";
import {
  type Custody,
  custodyIn,
  keepCustody,
  ownIdOf,
  randomKey,
  type Secrets,
  wrapFor,
} from "./custody.js";
import { KEY_FILE_NAME, type Means, type Owner, provideKeyFile } from "./owner.js";

const GUARDIAN_CONTEXT = "lorica memory v1 guardian";
const PAGE = 1000;

export type Protection = { readonly wallet: string } | { readonly passphrase: string } | "key-file";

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
  // A new vault must not pass through a key file that was never wanted.
  const current = (sql: Queries): Secrets =>
    custodyIn(sql) ? records.opener.unlock(sql).secrets : { vaultKey: randomKey(), identity: randomKey() };
  await store.database.read((sql) => [current(sql), requirePossible(custodyIn(sql), change)]);
  await announce();
  await store.database.write((sql) => apply(sql, store, records.opener.means, current(sql), change));
  await tidyUp(records.custodian);
}

/** Gives the vault a key file again, by the guardian's own vault. */
export async function recover(custodian: Custodian, guardian: Persona, announce: Announce): Promise<void> {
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
  await store.database.write((sql) =>
    apply(sql, store, { folder: store.folder }, opened(sql), { protection: "key-file" }),
  );
  await tidyUp(custodian);
}

function requirePossible(custody: Custody | undefined, { guardian }: Change): void {
  if (custody?.isBlackBox && guardian)
    throw new LoricaError("MEMORY_BLACK_BOX", "this vault is a black box, and can never have a guardian");
}

function apply(sql: Queries, store: MemoryStore, given: Means, old: Secrets, change: Change): void {
  const before = custodyIn(sql);
  requirePossible(before, change);
  const secrets = { ...old, vaultKey: randomKey() };
  const { protection = before ? undefined : "key-file" } = change;
  const wallet =
    typeof protection === "object" && "wallet" in protection ? readWallet(protection.wallet) : undefined;
  const card = wallet ? new Persona(secrets, {}, wallet).card : before?.card;
  const means = { ...given, ...(typeof protection === "object" && protection) };
  const guardian =
    change.isBlackBox || change.guardian === null ? undefined : (change.guardian ?? before?.guardian);
  const custody: Custody = {
    id: card?.id ?? ownIdOf(secrets),
    card,
    ...wrapFor(protection ? ownerFor(protection, store.folder) : (before as Custody).owner, means, secrets),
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

function ownerFor(protection: Protection, folder: string): Owner {
  if (protection === "key-file") return provideKeyFile(folder);
  return "wallet" in protection
    ? { by: "wallet", path: resolve(protection.wallet) }
    : { by: "passphrase", salt: randomKey() };
}

/** No block changes, and so no CID. */
function rewrap(sql: Queries, store: MemoryStore, from: Secrets, to: Secrets): void {
  const query =
    "SELECT position, cid, wrapped_key FROM live JOIN blocks USING (position) WHERE position BETWEEN ? AND ?";
  const keyOf = ({ vaultKey }: Secrets, position: number): Buffer =>
    jointKey(Buffer.from(vaultKey, "hex"), store.shares.read(position, position), "record");
  for (let first = 0, { count } = stateIn(sql); first < count; first += PAGE) {
    for (const row of sql.prepared(query).all([first, first + PAGE - 1]) as {
      position: number;
      cid: string;
      wrapped_key: ArrayBuffer;
    }[]) {
      const key = decrypt(keyOf(from, row.position), Buffer.from(row.wrapped_key), row.cid);
      if (key)
        sql
          .prepared("UPDATE live SET wrapped_key = ? WHERE position = ?")
          .run([encrypt(keyOf(to, row.position), key, row.cid), row.position]);
    }
  }
  sql.run("DELETE FROM segments");
}

async function tidyUp(custodian: Custodian): Promise<void> {
  const { database, folder } = custodian.store;
  await database.write(
    (sql) => custodyIn(sql)?.owner.by === "key-file" || rmSync(join(folder, KEY_FILE_NAME), { force: true }),
  );
  await database.scrub(true);
  await custodian.passOn();
}
