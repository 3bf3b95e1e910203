import { type Postgres, planned, type Query } from "../../ledger/postgres/database.js";
import type { LocalCopy } from "./local-copy.js";
import { requireCurrentKeys, type Secrets } from "./secrets.js";
import {
  firstStanding,
  MEMBER_COLUMNS,
  type MemberName,
  type MemberRow,
  nameOf,
  outranks,
  rowOf,
  type Standing,
  standingIn,
  type UnspentToken,
} from "./standing.js";

export const THIS_MEMBER = "tenant = $1 AND role = $2 AND name = $3";

/** Whoever writes a standing or rotates the keys holds this. It is on a table that is otherwise only read, so no lease waits for it. */
export const LOCK_MEMBERS = "LOCK TABLE lorica.retired_keys IN EXCLUSIVE MODE";

/** A row that no overseer wrote, for a member of which this one knows nothing. It counts as removed. */
export type Found = Standing & { readonly isForged?: true };

export function who({ tenant, role, name }: MemberName): string[] {
  return [tenant, role, name];
}

/**
 * Reads and writes members' standings, so that writing the database gains nobody anything. A row counts only if
 * its tag holds and it is no older than this overseer's own copy. Any other is logged, and replaced by that copy.
 */
export class MemberTable {
  readonly #forged = new Set<string>();
  #turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly database: Postgres,
    private readonly secrets: Secrets,
    private readonly copy: LocalCopy,
    private readonly onNote: (note: string) => void,
  ) {}

  async read(member: MemberName): Promise<Found | undefined> {
    // The copy learns of a change only after its commit, so a row that is read later is never behind by chance.
    const known = this.copy.standingOf(member);
    const row = await rowNamed(this.database.query, member);
    if (!row && !known) return undefined;
    const stored = standingIn(row, this.secrets);
    if (!isCurrent(stored, known)) return (await this.change(member, () => undefined)).standing;
    await this.copy.keep([{ kind: "member", standing: stored }]);
    return this.copy.standingOf(member);
  }

  /**
   * Stores what `edit` makes of the member's true standing, unless that is undefined. `edit` also gets the
   * standing of `askedBy`, which cannot change before the commit.
   */
  async change(
    member: MemberName,
    edit: (standing: Found | undefined, asker: Found | undefined) => Standing | undefined,
    askedBy?: MemberName,
  ): Promise<{ standing: Found | undefined; isChanged: boolean }> {
    const { standing, isChanged } = await this.#exclusively(async (query) => {
      await requireCurrentKeys(query, this.secrets);
      const found = await this.#repair(query, member);
      const edited = edit(found, askedBy && (await this.#repair(query, askedBy)));
      if (edited) await writeRows(query, [rowOf(edited, this.secrets)]);
      return { standing: (edited ?? found) as Found | undefined, isChanged: edited !== undefined };
    });
    if (standing && !standing.isForged) await this.copy.keep([{ kind: "member", standing }]);
    return { standing, isChanged };
  }

  /** Learns what other overseers wrote, and repairs the rows of members who are not calling. */
  async audit(): Promise<void> {
    const doubtful = new Map<string, MemberName>(
      this.copy.standings().map((known) => [nameOf(known), known]),
    );
    const sound: Standing[] = [];
    for (const row of await this.database.query<MemberRow>(`SELECT ${MEMBER_COLUMNS} FROM lorica.members`)) {
      const [stored, known] = [standingIn(row, this.secrets), this.copy.standingOf(row)];
      if (isCurrent(stored, known)) {
        sound.push(stored);
        doubtful.delete(nameOf(row));
      } else if (known || !this.#forged.has(nameOf(row))) doubtful.set(nameOf(row), row);
    }
    this.copy.learn(sound.map((standing) => ({ kind: "member", standing })));
    for (const member of doubtful.values()) await this.read(member);
    await this.copy.save();
  }

  /**
   * Tags the rows that Lorica 0.1 wrote, which have to be taken as they are. That happens only for a fleet that 0.1
   * founded, and only while this overseer knows of no member, so a dump from before the upgrade is not taken again.
   */
  async adoptReleasedRows(): Promise<void> {
    if (!this.secrets.mayHaveUntaggedMembers || this.copy.standings().length > 0) return;
    const adopted = await this.#exclusively(async (query) => {
      const rows = await query<MemberRow & { tokens: UnspentToken[] }>(
        `SELECT ${MEMBER_COLUMNS}, coalesce(released_tokens, '[]') AS tokens FROM lorica.members`,
      );
      if (rows.some(({ tag }) => tag !== null)) return [];
      const standings = rows.map(({ removed, keys, tokens, ...row }) => ({
        ...firstStanding(row),
        removed,
        keys,
        tokens,
      }));
      await writeRows(
        query,
        standings.map((standing) => rowOf(standing, this.secrets)),
      );
      return standings;
    });
    await this.copy.keep(adopted.map((standing) => ({ kind: "member", standing })));
  }

  /** One at a time, so that changes which wait for the lock leave connections for leases and orders. */
  #exclusively<Result>(work: (query: Query) => Promise<Result>): Promise<Result> {
    const result = this.#turn.then(() =>
      this.database.transaction(async (query) => {
        await query(LOCK_MEMBERS);
        return work(query);
      }),
    );
    this.#turn = result.catch(() => {});
    return result;
  }

  async #repair(query: Query, member: MemberName): Promise<Found | undefined> {
    const known = this.copy.standingOf(member);
    const row = await rowNamed(query, member);
    const stored = standingIn(row, this.secrets);
    if (isCurrent(stored, known)) return stored;
    const name = nameOf(member);
    const fault = stored ? "was rolled back" : "was not written by an overseer with these keys";
    if (known) {
      const outcome = `it is being restored${known.removed ? ", and the member stays removed" : ""}`;
      this.onNote(`the database's row for ${name} ${row ? fault : "was deleted"}; ${outcome}`);
      await writeRows(query, [rowOf(known, this.secrets)]);
      return known;
    }
    if (!row) return undefined;
    if (!this.#forged.has(name))
      this.onNote(`the database's row for ${name} ${fault}; that member is refused`);
    this.#forged.add(name);
    return { ...firstStanding(member), removed: true, isForged: true };
  }
}

function isCurrent(stored: Standing | undefined, known: Standing | undefined): stored is Standing {
  return stored !== undefined && !(known && outranks(known.rank, stored.rank));
}

/** The name is compared here too, as whoever owns the table decides which rows a query matches. */
async function rowNamed(query: Query, member: MemberName): Promise<MemberRow | undefined> {
  const sql = planned(`SELECT ${MEMBER_COLUMNS} FROM lorica.members WHERE ${THIS_MEMBER}`);
  return (await query<MemberRow>(sql, ...who(member))).find((row) => nameOf(row) === nameOf(member));
}

export async function writeRows(query: Query, rows: readonly MemberRow[]): Promise<void> {
  await query(
    `INSERT INTO lorica.members (${MEMBER_COLUMNS})
     SELECT ${MEMBER_COLUMNS} FROM json_populate_recordset(NULL::lorica.members, $1)
     ON CONFLICT (tenant, role, name) DO UPDATE SET removed = excluded.removed, keys = excluded.keys,
       details = excluded.details, tag = excluded.tag, released_tokens = NULL`,
    JSON.stringify(rows),
  );
}
