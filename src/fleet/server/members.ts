import { randomBytes } from "node:crypto";
import type { Postgres } from "../../ledger/postgres/database.js";
import { idOf, type Member } from "../../policy/orders/names.js";
import type { MemberSummary } from "../member/reports.js";
import { fingerprintOf, newKey } from "../member/svid.js";
import { writeToken } from "../member/token.js";
import { issue } from "./authority.js";
import { removedMember } from "./callers.js";
import { LocalCopy } from "./local-copy.js";
import { MemberTable, THIS_MEMBER, who } from "./member-table.js";
import type { Secrets } from "./secrets.js";
import {
  advanced,
  firstStanding,
  MEMBER_COLUMNS,
  type MemberRow,
  type Standing,
  standingIn,
} from "./standing.js";
import { openDatabase } from "./tables.js";

const NONCE_LIFE_MS = 120_000;

/** Who belongs to the fleet, and with which keys. */
export class Members {
  readonly table: MemberTable;

  constructor(
    readonly database: Postgres,
    private readonly secrets: Secrets,
    readonly copy: LocalCopy,
    onNote: (note: string) => void,
  ) {
    this.table = new MemberTable(database, secrets, copy, onNote);
  }

  /** For a command that runs in an overseer's home, whether or not that overseer is running. */
  static async during<Result>(
    { secrets, databaseUrl, onNote }: { secrets: Secrets; databaseUrl: string; onNote(note: string): void },
    work: (members: Members) => Promise<Result>,
  ): Promise<Result> {
    const copy = await LocalCopy.open(secrets);
    let database: Postgres | undefined;
    try {
      database = await openDatabase(databaseUrl, 2);
      const members = new Members(database, secrets, copy, onNote);
      await members.table.adoptReleasedRows();
      return await work(members);
    } finally {
      copy.close();
      await database?.close();
    }
  }

  /** Lets a member in, even one that was removed. The token is null where SPIRE issues the certificates. */
  async invite(member: Member, lifeMs: number, operator?: Member): Promise<string | null> {
    const { key, publicKey } = newKey();
    const admit = (found = firstStanding(member), asker?: Standing): Standing => {
      // Under the lock, so that an invitation which waited behind its operator's removal cannot undo that.
      if (operator && asker?.removed !== false) throw removedMember(operator);
      const inviter = asker && { name: asker.name, admission: asker.rank[0] };
      const token = { key: fingerprintOf(publicKey), expiresMs: Date.now() + lifeMs, inviter };
      return {
        ...firstStanding(member),
        rank: advanced(found.rank, found.removed ? "admission" : "change"),
        keys: found.keys,
        tokens: this.secrets.authority ? [...found.tokens.filter(isUnexpired), token] : [],
        challenge: found.challenge,
      };
    };
    await this.table.change(member, admit, operator);
    const { authority, urls } = this.secrets;
    if (!authority) return null;
    const certificate = await issue(authority, {
      id: idOf({ ...member, isJoining: true }),
      publicKey,
      lifeMs,
    });
    return writeToken({ urls, certificate, key, bundle: authority.certificate });
  }

  /** A removed operator's tokens end permanently, or it could come back with one that it had made for another name. */
  async isTokenValid(member: Member, key: string): Promise<boolean> {
    const token = (await this.table.read(member))?.tokens.find((each) => each.key === key);
    if (token?.inviter === undefined) return token !== undefined;
    const inviter = await this.table.read({
      tenant: member.tenant,
      role: "operator",
      name: token.inviter.name,
    });
    return inviter?.removed === false && inviter.rank[0] === token.inviter.admission;
  }

  /** Gives a member its first key, which ends any that it had. False if the token has been spent. */
  join(member: Member, token: string, key: string, isAttested: boolean): Promise<boolean> {
    return this.#certify(member, isAttested, (standing) => {
      const tokens = standing.tokens.filter((each) => each.key !== token);
      if (tokens.length === standing.tokens.length) return undefined;
      return { ...standing, rank: advanced(standing.rank, "joining"), keys: [key], tokens };
    });
  }

  /** `presented` is the key that must still be the member's. Null where SPIRE vouches for it. */
  renew(member: Member, presented: string | null, key: string, isAttested: boolean): Promise<boolean> {
    return this.#certify(member, isAttested, (standing) => {
      if (presented !== null && !standing.keys.includes(presented)) return undefined;
      const earlier = presented === null ? standing.keys.slice(0, 1) : [presented];
      return { ...standing, rank: advanced(standing.rank, "change"), keys: [key, ...earlier] };
    });
  }

  /** For one whose certificate is SPIRE's. */
  async add(member: Member): Promise<void> {
    await this.table.change(member, (found) => (found ? undefined : firstStanding(member)));
  }

  /** Resolves once this overseer's own copy has the removal too. Undefined if there is no such member. */
  async remove(member: Member): Promise<Standing | undefined> {
    const { standing } = await this.table.change(
      member,
      (found) =>
        found && { ...firstStanding(member), rank: advanced(found.rank, "admission"), removed: true },
    );
    await this.copy.save();
    return standing;
  }

  async newNonce(member: Member): Promise<string> {
    const challenge = { nonce: randomBytes(32).toString("hex"), expiresMs: Date.now() + NONCE_LIFE_MS };
    await this.#changeAdmitted(member, (standing) => withChallenge(standing, challenge));
    return challenge.nonce;
  }

  /** Each nonce is given out of here once. */
  async takeNonce(member: Member): Promise<string | undefined> {
    let nonce: string | undefined;
    await this.#changeAdmitted(member, (standing) => {
      if (standing.challenge && isUnexpired(standing.challenge)) nonce = standing.challenge.nonce;
      return withChallenge(standing, null);
    });
    return nonce;
  }

  async noteSeen(member: Member, serial: number | undefined, keyExchange: string | undefined): Promise<void> {
    await this.database.query(
      `UPDATE lorica.members SET seen = now(), serial = coalesce($4, serial), key_exchange = coalesce($5, key_exchange) WHERE ${THIS_MEMBER}`,
      ...who(member),
      serial,
      keyExchange,
    );
  }

  /** `after` is a role, a slash and a name. `database` is one that may serve long queries. */
  async list(
    database: Postgres,
    tenant: string,
    after: string,
    limit: number,
    leaseMs: number,
  ): Promise<MemberSummary[]> {
    const rows = await database.query<MemberSummary & MemberRow>(
      `SELECT ${MEMBER_COLUMNS}, seen, serial, key_exchange, attested, coalesce(bytes, 0) AS stored_bytes,
         coalesce(seen > now() - $4 * interval '1 ms', false) AS in_touch
       FROM lorica.members LEFT JOIN lorica.storage ON member = concat_ws('/', tenant, role, name)
       WHERE tenant = $1 AND (role, name) > (split_part($2, '/', 1), split_part($2, '/', 2))
       ORDER BY role, name LIMIT $3`,
      tenant,
      after,
      limit,
      leaseMs,
    );
    await this.copy.keep(
      rows
        .flatMap((row) => standingIn(row, this.secrets) ?? [])
        .map((standing) => ({ kind: "member", standing })),
    );
    return rows.map((row) => {
      const { tenant: _tenant, keys: _keys, details: _details, tag: _tag, ...summary } = row;
      return { ...summary, removed: this.copy.standingOf(row)?.removed ?? true };
    });
  }

  async #certify(member: Member, isAttested: boolean, edit: Edit): Promise<boolean> {
    if (!(await this.#changeAdmitted(member, edit))) return false;
    const sql = `UPDATE lorica.members SET attested = CASE WHEN $4 THEN now() END WHERE ${THIS_MEMBER}`;
    // It is only shown, so a failure must not cost the member the certificate for which its token was spent.
    await this.database.query(sql, ...who(member), isAttested).catch(() => {});
    return true;
  }

  async #changeAdmitted(member: Member, edit: Edit): Promise<boolean> {
    return (await this.table.change(member, (found) => (found && !found.removed ? edit(found) : undefined)))
      .isChanged;
  }
}

type Edit = (standing: Standing) => Standing | undefined;

function withChallenge(standing: Standing, challenge: Standing["challenge"]): Standing {
  return { ...standing, rank: advanced(standing.rank, "change"), challenge };
}

function isUnexpired({ expiresMs }: { readonly expiresMs: number }): boolean {
  return expiresMs > Date.now();
}
