import { randomBytes } from "node:crypto";
import { fingerprintOf, type MemberSummary, newKey, writeToken } from "../fleet/index.js";
import { type Postgres, planned } from "../ledger/index.js";
import { idOf, type Member } from "../orders/index.js";
import { issue } from "./authority.js";
import type { Secrets } from "./secrets.js";

const THIS_MEMBER = "tenant = $1 AND role = $2 AND name = $3";
const NONCE_LIFE = "2 minutes";

export interface Standing {
  readonly removed: boolean;
  /** The fingerprints of its newest key, and of the one that it renewed with, in case the answer was lost. */
  readonly keys: readonly string[];
}

function who({ tenant, role, name }: Member): string[] {
  return [tenant, role, name];
}

/** Who belongs to the fleet, and with which keys. */
export class Members {
  constructor(private readonly database: Postgres) {}

  /** Lets a member in, even one that was removed. The token is null where SPIRE issues the certificates. */
  async invite({ authority, urls }: Secrets, member: Member, lifeMs: number): Promise<string | null> {
    const { query } = this.database;
    await query(
      "INSERT INTO lorica.members VALUES ($1, $2, $3) ON CONFLICT (tenant, role, name) DO UPDATE SET removed = false",
      ...who(member),
    );
    if (!authority) return null;
    const { key, publicKey } = newKey();
    const certificate = await issue(authority, {
      id: idOf({ ...member, isJoining: true }),
      publicKey,
      lifeMs,
    });
    await query(
      "INSERT INTO lorica.tokens VALUES ($4, $1, $2, $3, $5)",
      ...who(member),
      fingerprintOf(publicKey),
      new Date(Date.now() + lifeMs),
    );
    return writeToken({ urls, certificate, key, bundle: authority.certificate });
  }

  async isTokenUnspent(key: string): Promise<boolean> {
    return (await this.database.query("SELECT FROM lorica.tokens WHERE key = $1", key)).length > 0;
  }

  /** Gives a member its first key, which ends any that it had. False if the token has been spent. */
  async join(member: Member, token: string, key: string, isAttested: boolean): Promise<boolean> {
    const joined = await this.database.query(
      `WITH spent AS (DELETE FROM lorica.tokens WHERE key = $4 RETURNING 1)
       UPDATE lorica.members SET keys = ARRAY[$5], attested = CASE WHEN $6 THEN now() END
       WHERE ${THIS_MEMBER} AND NOT removed AND EXISTS (SELECT FROM spent) RETURNING 1`,
      ...who(member),
      token,
      key,
      isAttested,
    );
    return joined.length > 0;
  }

  /** `presented` is the key that must still be the member's. Null where SPIRE vouches for it. */
  async renew(member: Member, presented: string | null, key: string, isAttested: boolean): Promise<boolean> {
    const renewed = await this.database.query(
      `UPDATE lorica.members SET keys = array_remove(ARRAY[$5, coalesce($4, keys[1])], NULL), attested = CASE WHEN $6 THEN now() END
       WHERE ${THIS_MEMBER} AND NOT removed AND ($4::text IS NULL OR $4 = ANY(keys)) RETURNING 1`,
      ...who(member),
      presented,
      key,
      isAttested,
    );
    return renewed.length > 0;
  }

  async standingOf(member: Member): Promise<Standing | undefined> {
    return (
      await this.database.query<Standing>(
        planned(`SELECT removed, keys FROM lorica.members WHERE ${THIS_MEMBER}`),
        ...who(member),
      )
    )[0];
  }

  /** For one whose certificate is SPIRE's. */
  async add(member: Member): Promise<void> {
    await this.database.query(
      "INSERT INTO lorica.members VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
      ...who(member),
    );
  }

  /** False if there is no such member. */
  async remove(member: Member): Promise<boolean> {
    const removed = await this.database.query(
      `WITH unspent AS (DELETE FROM lorica.tokens WHERE ${THIS_MEMBER})
       UPDATE lorica.members SET removed = true, keys = '{}' WHERE ${THIS_MEMBER} RETURNING 1`,
      ...who(member),
    );
    return removed.length > 0;
  }

  async newNonce(member: Member): Promise<string> {
    const nonce = randomBytes(32).toString("hex");
    await this.database.query(
      `UPDATE lorica.members SET nonce = $4, nonce_until = now() + interval '${NONCE_LIFE}' WHERE ${THIS_MEMBER}`,
      ...who(member),
      nonce,
    );
    return nonce;
  }

  /** Each nonce is given out of here once. */
  takeNonce(member: Member): Promise<string | undefined> {
    return this.database.transaction(async (query) => {
      const [row] = await query(
        `SELECT nonce FROM lorica.members WHERE ${THIS_MEMBER} AND nonce_until > now() FOR UPDATE`,
        ...who(member),
      );
      await query(
        `UPDATE lorica.members SET nonce = NULL, nonce_until = NULL WHERE ${THIS_MEMBER}`,
        ...who(member),
      );
      return row?.nonce;
    });
  }

  async noteSeen(member: Member, serial: number | undefined, keyExchange: string | undefined): Promise<void> {
    await this.database.query(
      `UPDATE lorica.members SET seen = now(), serial = coalesce($4, serial), key_exchange = coalesce($5, key_exchange) WHERE ${THIS_MEMBER}`,
      ...who(member),
      serial,
      keyExchange,
    );
  }

  /** `after` is a role, a slash and a name. */
  list(tenant: string, after: string, limit: number, leaseMs: number): Promise<MemberSummary[]> {
    return this.database.query<MemberSummary>(
      `SELECT role, name, removed, seen, serial, key_exchange, attested,
         coalesce(seen > now() - $4 * interval '1 ms', false) AS in_touch
       FROM lorica.members WHERE tenant = $1 AND (role, name) > (split_part($2, '/', 1), split_part($2, '/', 2))
       ORDER BY role, name LIMIT $3`,
      tenant,
      after,
      limit,
      leaseMs,
    );
  }
}
