import { randomBytes } from "node:crypto";
import type { Postgres } from "../../ledger/postgres/database.js";
import { type FleetMember, memberId } from "../../policy/orders/names.js";
import type { MemberSummary } from "../member/api-types.js";
import { fingerprintOf, generateTlsKey } from "../member/svid.js";
import { encodeJoinToken } from "../member/token.js";
import { issueCertificate } from "./authority.js";
import { LocalCopy } from "./local-copy.js";
import {
  afterInvitation,
  afterJoining,
  afterRemoval,
  afterRenewal,
  initialMemberState,
  isInviterCurrent,
  isUnexpired,
  MEMBER_COLUMNS,
  type MemberRow,
  type MemberState,
  verifyMemberRow,
  withChallenge,
} from "./member-state.js";
import { MemberTable, memberParameters, THIS_MEMBER } from "./member-table.js";
import { removedMemberError } from "./refusals.js";
import type { OverseerSecrets } from "./secrets.js";
import { openOverseerDatabase } from "./tables.js";

const NONCE_LIFE_MS = 120_000;

/** Invites, admits, renews and removes the fleet's members. */
export class Members {
  readonly table: MemberTable;

  constructor(
    readonly database: Postgres,
    private readonly secrets: OverseerSecrets,
    readonly copy: LocalCopy,
    onNote: (note: string) => void,
  ) {
    this.table = new MemberTable(database, secrets, copy, onNote);
  }

  /**
   * Opens the member list for the duration of `work`. For commands that run in an overseer's home, even while
   * it serves.
   */
  static async openDuring<Result>(
    {
      secrets,
      databaseUrl,
      onNote,
    }: { secrets: OverseerSecrets; databaseUrl: string; onNote(note: string): void },
    work: (members: Members) => Promise<Result>,
  ): Promise<Result> {
    const copy = await LocalCopy.open(secrets);
    let database: Postgres | undefined;
    try {
      database = await openOverseerDatabase(databaseUrl, 2);
      const members = new Members(database, secrets, copy, onNote);
      await members.table.adoptUntaggedRows();
      return await work(members);
    } finally {
      copy.close();
      await database?.close();
    }
  }

  /**
   * Admits a member, even one that was removed. Returns its join token, or null if SPIRE issues the
   * certificates.
   */
  async invite(member: FleetMember, lifeMs: number, operator?: FleetMember): Promise<string | null> {
    const { key, publicKey } = generateTlsKey();
    const admit = (found = initialMemberState(member), requester?: MemberState): MemberState => {
      // This check runs under the lock, so an invitation that was queued behind its operator's removal fails.
      if (operator && requester?.removed !== false) throw removedMemberError(operator);
      const inviter = requester && { name: requester.name, admission: requester.rank[0] };
      const token = { key: fingerprintOf(publicKey), expiresMs: Date.now() + lifeMs, inviter };
      return afterInvitation(found, this.secrets.authority && token);
    };
    await this.table.change(member, admit, operator);
    const { authority, urls } = this.secrets;
    if (!authority) return null;
    const certificate = await issueCertificate(authority, {
      id: memberId({ ...member, isJoining: true }),
      publicKey,
      lifeMs,
    });
    return encodeJoinToken({ urls, certificate, key, bundle: authority.certificate });
  }

  /** True if the token with that key fingerprint is unspent, and its inviter has not been removed. */
  async isTokenValid(member: FleetMember, key: string): Promise<boolean> {
    const token = (await this.table.read(member))?.tokens.find((each) => each.key === key);
    if (token?.inviter === undefined) return token !== undefined;
    const inviter = await this.table.read({
      tenant: member.tenant,
      role: "operator",
      name: token.inviter.name,
    });
    return isInviterCurrent(token, inviter);
  }

  /** Spends a join token and makes `key` the member's only key. False if the token was already spent. */
  join(member: FleetMember, token: string, key: string, isAttested: boolean): Promise<boolean> {
    return this.#registerKey(member, isAttested, (state) => afterJoining(state, token, key));
  }

  /** Registers the member's next key. False if `presented` has been replaced; see `afterRenewal`. */
  renew(member: FleetMember, presented: string | null, key: string, isAttested: boolean): Promise<boolean> {
    return this.#registerKey(member, isAttested, (state) => afterRenewal(state, presented, key));
  }

  /** Adds a member that has a certificate from SPIRE, unless it exists already. */
  async add(member: FleetMember): Promise<void> {
    await this.table.change(member, (found) => (found ? undefined : initialMemberState(member)));
  }

  /**
   * Removes a member, and resolves once the local copy has saved that too. Undefined if there is no such
   * member.
   */
  async remove(member: FleetMember): Promise<MemberState | undefined> {
    const { state } = await this.table.change(member, (found) => found && afterRemoval(found));
    await this.copy.save();
    return state;
  }

  /** Creates and stores the nonce for the member's next TPM quote. */
  async newNonce(member: FleetMember): Promise<string> {
    const challenge = { nonce: randomBytes(32).toString("hex"), expiresMs: Date.now() + NONCE_LIFE_MS };
    await this.#changeAdmitted(member, (state) => withChallenge(state, challenge));
    return challenge.nonce;
  }

  /** Returns the member's unexpired nonce and deletes it, so that each nonce is used only once. */
  async takeNonce(member: FleetMember): Promise<string | undefined> {
    let nonce: string | undefined;
    await this.#changeAdmitted(member, (state) => {
      if (state.challenge && isUnexpired(state.challenge)) nonce = state.challenge.nonce;
      return withChallenge(state, null);
    });
    return nonce;
  }

  /**
   * Records that a warden asked for a lease. These columns are only displayed, so the tag does not cover
   * them.
   */
  async noteSeen(
    member: FleetMember,
    serial: number | undefined,
    keyExchange: string | undefined,
  ): Promise<void> {
    await this.database.query(
      `UPDATE lorica.members SET seen = now(), serial = coalesce($4, serial), key_exchange = coalesce($5, key_exchange) WHERE ${THIS_MEMBER}`,
      ...memberParameters(member),
      serial,
      keyExchange,
    );
  }

  /**
   * Lists one page of a tenant's members. `after` has the form ROLE/NAME. `database` is the pool for slow
   * queries.
   */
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
    await this.copy.learnAndSave(
      rows
        .flatMap((row) => verifyMemberRow(row, this.secrets) ?? [])
        .map((state) => ({ kind: "member", standing: state })),
    );
    return rows.map((row) => {
      const { tenant: _tenant, keys: _keys, details: _details, tag: _tag, ...summary } = row;
      return { ...summary, removed: this.copy.memberState(row)?.removed ?? true };
    });
  }

  async #registerKey(member: FleetMember, isAttested: boolean, edit: Edit): Promise<boolean> {
    if (!(await this.#changeAdmitted(member, edit))) return false;
    const sql = `UPDATE lorica.members SET attested = CASE WHEN $4 THEN now() END WHERE ${THIS_MEMBER}`;
    // This column is only displayed. Failing to update it must not cost the member its certificate, as its
    // token is spent.
    await this.database.query(sql, ...memberParameters(member), isAttested).catch(() => {});
    return true;
  }

  /** Applies `edit` unless the member is unknown or removed. True if the state changed. */
  async #changeAdmitted(member: FleetMember, edit: Edit): Promise<boolean> {
    return (await this.table.change(member, (found) => (found && !found.removed ? edit(found) : undefined)))
      .isChanged;
  }
}

type Edit = (state: MemberState) => MemberState | undefined;
