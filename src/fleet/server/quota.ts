import { formatThousands } from "../../base/display.js";
import { namedStatement, type Postgres } from "../../ledger/postgres/database.js";
import { type MemberName, qualifiedMemberName } from "./member-state.js";
import { RetryLater } from "./rate-limiter.js";

const RETRY_AFTER_SECONDS = 30;

/**
 * Limits the bytes that each member stores. Usage is written to the database once a second, not with every
 * batch.
 */
export class Quota {
  #saved = new Map<string, number>();
  readonly #unsaved = new Map<string, number>();

  constructor(
    private readonly database: Postgres,
    private readonly bytesMax: number,
  ) {}

  /** Throws unless the member has room for that many more bytes. */
  async requireRoom(member: MemberName, bytes: number): Promise<void> {
    const name = qualifiedMemberName(member);
    if (!this.#saved.has(name)) {
      const sql = namedStatement("SELECT bytes FROM lorica.storage WHERE member = $1");
      const [row] = await this.database.query(sql, name);
      if (!this.#saved.has(name)) this.#saved.set(name, row?.bytes ?? 0);
    }
    const used = (this.#saved.get(name) ?? 0) + (this.#unsaved.get(name) ?? 0);
    if (used + bytes <= this.bytesMax) return;
    throw new RetryLater(
      "QUOTA_REACHED",
      `${member.role} ${member.name} has no room for ${formatThousands(bytes)} more bytes at the overseer, where it has stored ${formatThousands(used)} of the ${formatThousands(this.bytesMax)} allowed`,
      "raise the limit with: lorica serve --member-storage",
      RETRY_AFTER_SECONDS,
    );
  }

  /** Adds to the member's usage. Call it once the bytes are stored. */
  count(member: MemberName, bytes: number): void {
    const name = qualifiedMemberName(member);
    this.#unsaved.set(name, (this.#unsaved.get(name) ?? 0) + bytes);
  }

  /**
   * Writes the new usage to the database. It also drops the cached totals, because other overseers add to
   * them.
   */
  async save(): Promise<void> {
    const added = [...this.#unsaved];
    // Sorted by name, so that two overseers lock the rows in the same order and cannot deadlock.
    const totals =
      added.length === 0
        ? []
        : await this.database.query<{ member: string; bytes: number }>(
            `INSERT INTO lorica.storage SELECT * FROM unnest($1::text[], $2::bigint[]) ORDER BY 1
             ON CONFLICT (member) DO UPDATE SET bytes = storage.bytes + excluded.bytes RETURNING *`,
            added.map(([name]) => name),
            added.map(([, bytes]) => bytes),
          );
    this.#saved = new Map(totals.map(({ member, bytes }) => [member, bytes]));
    for (const [name, bytes] of added) {
      const left = (this.#unsaved.get(name) ?? 0) - bytes;
      if (left > 0) this.#unsaved.set(name, left);
      else this.#unsaved.delete(name);
    }
  }
}
