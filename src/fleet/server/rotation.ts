import { join } from "node:path";
import { LoricaError } from "../../base/errors.js";
import type { PostgresQuery } from "../../ledger/postgres/database.js";
import { tryLock } from "../../ledger/sqlite.js";
import type { OrderRow } from "./local-copy.js";
import { encodeMemberRow, MEMBER_COLUMNS, type MemberRow, verifyMemberRow } from "./member-state.js";
import { LOCK_MEMBERS, writeMemberRows } from "./member-table.js";
import { Members } from "./members.js";
import { tagOfOrder } from "./order-store.js";
import { OverseerSecrets, readSuccessorKey, retiredKeysError } from "./secrets.js";

const ORDERS_AT_ONCE = 500;

/**
 * Replaces all of the fleet's keys, and returns the new ones. Every row is retagged in one transaction, after
 * which the old keys cannot forge rows. If it crashes at any step, running it again completes the rotation.
 */
export async function rotateKeys(
  home: string,
  databaseUrl: string,
  onNote: (note: string) => void,
): Promise<OverseerSecrets> {
  OverseerSecrets.read(home); // Throws if this home has no fleet, before a lock file is created there.
  const release = tryLock(join(home, "overseer", "rotation.lock"));
  if (!release) throw new LoricaError("FLEET_BUSY", "another process is rotating these keys");
  try {
    const secrets = OverseerSecrets.read(home);
    const next = await Members.openDuring({ secrets, databaseUrl, onNote }, ({ database }) =>
      database.transaction((query) => switchToNextKeys(query, secrets)),
    );
    next.save();
    return next;
  } finally {
    release();
  }
}

/**
 * Retags the database with the next keys and retires the current ones, unless an earlier attempt already did.
 */
async function switchToNextKeys(query: PostgresQuery, secrets: OverseerSecrets): Promise<OverseerSecrets> {
  await query(LOCK_MEMBERS);
  const successor = await readSuccessorKey(query, secrets);
  const next = await secrets.prepareNext();
  if (successor === next.publicKeys.lease.ed25519) return next;
  if (successor !== undefined) throw retiredKeysError();

  await query("LOCK TABLE lorica.orders IN EXCLUSIVE MODE");
  await retagOrders(query, secrets, next);
  // Members come last, because a lease request updates its member's row and so must wait for this commit.
  const rows = await query<MemberRow>(`SELECT ${MEMBER_COLUMNS} FROM lorica.members`);
  const states = rows.flatMap((row) => verifyMemberRow(row, secrets) ?? []);
  await writeMemberRows(
    query,
    states.map((memberState) => encodeMemberRow(memberState, next)),
  );
  await query(
    "INSERT INTO lorica.retired_keys VALUES ($1, $2)",
    secrets.tagOf("retired"),
    next.publicKeys.lease.ed25519,
  );
  return next;
}

/**
 * A row with an invalid tag is left unchanged, so that a rotation never turns a forged row into a valid one.
 */
async function retagOrders(
  query: PostgresQuery,
  secrets: OverseerSecrets,
  next: OverseerSecrets,
): Promise<void> {
  for (let after: number | undefined = 0; after !== undefined; ) {
    const rows: (OrderRow & { tag: string })[] = await query(
      `SELECT * FROM lorica.orders WHERE serial > $1 ORDER BY serial LIMIT ${ORDERS_AT_ONCE}`,
      after,
    );
    const genuine = rows.filter((row) => row.tag === tagOfOrder(row, secrets));
    await query(
      `UPDATE lorica.orders SET tag = fresh.tag FROM unnest($1::bigint[], $2::text[]) AS fresh (serial, tag)
       WHERE orders.serial = fresh.serial`,
      genuine.map(({ serial }) => serial),
      genuine.map((row) => tagOfOrder(row, next)),
    );
    after = rows[ORDERS_AT_ONCE - 1]?.serial;
  }
}
