import { SerialQueue } from "../../base/serial-queue.js";
import { namedStatement, type Postgres, type PostgresQuery } from "../../ledger/postgres/database.js";
import type { LocalCopy } from "./local-copy.js";
import {
  encodeMemberRow,
  initialMemberState,
  MEMBER_COLUMNS,
  type MemberName,
  type MemberRow,
  type MemberState,
  outranks,
  qualifiedMemberName,
  type UnspentToken,
  verifyMemberRow,
} from "./member-state.js";
import { type OverseerSecrets, requireCurrentKeys } from "./secrets.js";

/** The SQL condition that selects one member. Its parameters come from `memberParameters`. */
export const THIS_MEMBER = "tenant = $1 AND role = $2 AND name = $3";

/**
 * The lock that is held while writing a member's state or rotating the keys. It is taken on a table that is
 * otherwise only read, so that no lease request waits for it.
 */
export const LOCK_MEMBERS = "LOCK TABLE lorica.retired_keys IN EXCLUSIVE MODE";

/**
 * A member's state. `isForged` marks a row with an invalid tag for a member that the local copy lacks; it
 * counts as removed.
 */
export type VerifiedMemberState = MemberState & { readonly isForged?: true };

export function memberParameters({ tenant, role, name }: MemberName): string[] {
  return [tenant, role, name];
}

/**
 * Reads and writes members' states in such a way that write access to the database gives an attacker nothing.
 * A row is accepted only if its tag is valid and it is no older than the local copy. Any other row is logged,
 * and restored from the local copy.
 */
export class MemberTable {
  readonly #forged = new Set<string>();
  readonly #queue = new SerialQueue();

  constructor(
    private readonly database: Postgres,
    private readonly secrets: OverseerSecrets,
    private readonly copy: LocalCopy,
    private readonly onNote: (note: string) => void,
  ) {}

  /** Returns the member's verified state, repairing its row if necessary. */
  async read(member: MemberName): Promise<VerifiedMemberState | undefined> {
    // The copy is read first. It learns of a change only after the commit, so a race cannot make the row look
    // rolled back.
    const known = this.copy.memberState(member);
    const row = await readRow(this.database.query, member);
    if (!row && !known) return undefined;
    const stored = verifyMemberRow(row, this.secrets);
    if (!isCurrent(stored, known)) return (await this.change(member, () => undefined)).state;
    await this.copy.learnAndSave([{ kind: "member", standing: stored }]);
    return this.copy.memberState(member);
  }

  /**
   * Passes the member's verified state to `edit`, and stores the result unless it is undefined. `edit` also
   * receives the state of `askedBy`, which cannot change before the commit.
   */
  async change(
    member: MemberName,
    edit: (
      memberState: VerifiedMemberState | undefined,
      requester: VerifiedMemberState | undefined,
    ) => MemberState | undefined,
    askedBy?: MemberName,
  ): Promise<{ state: VerifiedMemberState | undefined; isChanged: boolean }> {
    const { state, isChanged } = await this.#exclusively(async (query) => {
      await requireCurrentKeys(query, this.secrets);
      const found = await this.#repair(query, member);
      const edited = edit(found, askedBy && (await this.#repair(query, askedBy)));
      if (edited) await writeMemberRows(query, [encodeMemberRow(edited, this.secrets)]);
      return { state: (edited ?? found) as VerifiedMemberState | undefined, isChanged: edited !== undefined };
    });
    if (state && !state.isForged) await this.copy.learnAndSave([{ kind: "member", standing: state }]);
    return { state, isChanged };
  }

  /**
   * Checks every row. This learns what other overseers wrote, and repairs the rows of members that make no
   * requests.
   */
  async audit(): Promise<void> {
    const suspect = new Map<string, MemberName>(
      this.copy.memberStates().map((known) => [qualifiedMemberName(known), known]),
    );
    const valid: MemberState[] = [];
    for (const row of await this.database.query<MemberRow>(`SELECT ${MEMBER_COLUMNS} FROM lorica.members`)) {
      const [stored, known] = [verifyMemberRow(row, this.secrets), this.copy.memberState(row)];
      if (isCurrent(stored, known)) {
        valid.push(stored);
        suspect.delete(qualifiedMemberName(row));
      } else if (known || !this.#forged.has(qualifiedMemberName(row)))
        suspect.set(qualifiedMemberName(row), row);
    }
    this.copy.learn(valid.map((standing) => ({ kind: "member", standing })));
    for (const member of suspect.values()) await this.read(member);
    await this.copy.save();
  }

  /**
   * Tags the rows that Lorica 0.1 wrote, which cannot be verified. This happens only in a fleet that 0.1
   * created, and only while the local copy has no members, so restoring a dump from before the upgrade does
   * not repeat it.
   */
  async adoptUntaggedRows(): Promise<void> {
    if (!this.secrets.mayHaveUntaggedMembers || this.copy.memberStates().length > 0) return;
    const adopted = await this.#exclusively(async (query) => {
      const rows = await query<MemberRow & { tokens: UnspentToken[] }>(
        `SELECT ${MEMBER_COLUMNS}, coalesce(released_tokens, '[]') AS tokens FROM lorica.members`,
      );
      if (rows.some(({ tag }) => tag !== null)) return [];
      const memberStates = rows.map(({ removed, keys, tokens, ...row }) => ({
        ...initialMemberState(row),
        removed,
        keys,
        tokens,
      }));
      await writeMemberRows(
        query,
        memberStates.map((memberState) => encodeMemberRow(memberState, this.secrets)),
      );
      return memberStates;
    });
    await this.copy.learnAndSave(adopted.map((standing) => ({ kind: "member", standing })));
  }

  /**
   * Runs `work` under the lock. Calls are queued in this process, so that those waiting do not use up the
   * connection pool.
   */
  #exclusively<Result>(work: (query: PostgresQuery) => Promise<Result>): Promise<Result> {
    return this.#queue.run(() =>
      this.database.transaction(async (query) => {
        await query(LOCK_MEMBERS);
        return work(query);
      }),
    );
  }

  /**
   * Returns the member's verified state, and restores its row from the local copy if the row is missing,
   * forged or old.
   */
  async #repair(query: PostgresQuery, member: MemberName): Promise<VerifiedMemberState | undefined> {
    const known = this.copy.memberState(member);
    const row = await readRow(query, member);
    const stored = verifyMemberRow(row, this.secrets);
    if (isCurrent(stored, known)) return stored;
    const name = qualifiedMemberName(member);
    const fault = stored ? "was rolled back" : "was not written by an overseer with these keys";
    if (known) {
      const outcome = `it is being restored${known.removed ? ", and the member stays removed" : ""}`;
      this.onNote(`the database's row for ${name} ${row ? fault : "was deleted"}; ${outcome}`);
      await writeMemberRows(query, [encodeMemberRow(known, this.secrets)]);
      return known;
    }
    if (!row) return undefined;
    if (!this.#forged.has(name))
      this.onNote(`the database's row for ${name} ${fault}; that member is refused`);
    this.#forged.add(name);
    return { ...initialMemberState(member), removed: true, isForged: true };
  }
}

/** True if the row had a valid tag and is no older than the local copy's state. */
function isCurrent(stored: MemberState | undefined, known: MemberState | undefined): stored is MemberState {
  return stored !== undefined && !(known && outranks(known.rank, stored.rank));
}

/**
 * Reads a member's row. The name is compared again here, because the table's owner controls which rows a
 * query returns.
 */
async function readRow(query: PostgresQuery, member: MemberName): Promise<MemberRow | undefined> {
  const sql = namedStatement(`SELECT ${MEMBER_COLUMNS} FROM lorica.members WHERE ${THIS_MEMBER}`);
  return (await query<MemberRow>(sql, ...memberParameters(member))).find(
    (row) => qualifiedMemberName(row) === qualifiedMemberName(member),
  );
}

export async function writeMemberRows(query: PostgresQuery, rows: readonly MemberRow[]): Promise<void> {
  await query(
    `INSERT INTO lorica.members (${MEMBER_COLUMNS})
     SELECT ${MEMBER_COLUMNS} FROM json_populate_recordset(NULL::lorica.members, $1)
     ON CONFLICT (tenant, role, name) DO UPDATE SET removed = excluded.removed, keys = excluded.keys,
       details = excluded.details, tag = excluded.tag, released_tokens = NULL`,
    JSON.stringify(rows),
  );
}
