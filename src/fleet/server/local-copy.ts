import { join } from "node:path";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import { PrivateDatabase } from "../../ledger/private-database.js";
import { type MemberName, type MemberState, outranks, qualifiedMemberName } from "./member-state.js";
import type { OverseerSecrets } from "./secrets.js";

const FORMAT = { version: 1, schema: "CREATE TABLE facts (key TEXT PRIMARY KEY, fact TEXT NOT NULL) STRICT" };

/** An order as it is stored. `body` is the signed order and `text` a constitution's text, both as JSON. */
export interface OrderRow {
  readonly serial: number;
  readonly tenant: string;
  readonly body: string;
  readonly text: string | null;
}

/**
 * One item of the local copy, which overseers also send to each other: a member's state, or an order in
 * force.
 */
export type ReplicatedFact =
  | { readonly kind: "member"; readonly standing: MemberState }
  | { readonly kind: "order"; readonly slot: string; readonly order: OrderRow };

function keyOf(fact: ReplicatedFact): string {
  return fact.kind === "member" ? qualifiedMemberName(fact.standing) : `${fact.order.tenant} ${fact.slot}`;
}

function isNewer(fact: ReplicatedFact, known: ReplicatedFact | undefined): boolean {
  const rankOf = (each: ReplicatedFact): readonly number[] =>
    each.kind === "member" ? each.standing.rank : [each.order.serial];
  return !known || outranks(rankOf(fact), rankOf(known));
}

/**
 * The newest state of each member and the orders in force, kept on this overseer's own disk. A fact is only
 * ever replaced by a newer one. This detects rows that were deleted or rolled back in the database, which a
 * tag cannot.
 */
export class LocalCopy {
  /**
   * `change` numbers the facts in the order in which this process learned them, which is also the map's
   * order.
   */
  readonly #facts = new Map<string, { fact: ReplicatedFact; change: number }>();
  readonly #unsaved = new Map<string, ReplicatedFact>();
  #changes = 0;

  private constructor(private readonly file: PrivateDatabase) {}

  /**
   * Opens the copy. Its file is named after the fleet, so a home that is given another fleet's keys starts
   * empty.
   */
  static async open({ home, fleetId }: OverseerSecrets): Promise<LocalCopy> {
    const copy = new LocalCopy(new PrivateDatabase(join(home, "overseer", `${fleetId}.db`), FORMAT));
    try {
      const rows = await copy.file.write((sql) =>
        sql.prepared("SELECT CAST(fact AS BLOB) AS fact FROM facts").all(),
      );
      copy.learn((rows as { fact: ArrayBuffer }[]).map(({ fact }) => JSON.parse(String(Buffer.from(fact)))));
    } catch (cause) {
      copy.close();
      if (errorCode(cause) === "LEDGER_VERSION") throw cause;
      const hint = `the overseer must be able to write ${copy.file.path}; if the file is damaged, remove it, and it will be rebuilt from the other overseers and the database`;
      throw new LoricaError("FLEET_STATE_UNREADABLE", errorMessage(cause), hint, { cause });
    }
    copy.#unsaved.clear();
    return copy;
  }

  memberState(member: MemberName): MemberState | undefined {
    const fact = this.#facts.get(qualifiedMemberName(member))?.fact;
    return fact?.kind === "member" ? fact.standing : undefined;
  }

  memberStates(): MemberState[] {
    return [...this.#facts.values()].flatMap(({ fact }) => (fact.kind === "member" ? fact.standing : []));
  }

  orders(): OrderRow[] {
    return [...this.#facts.values()].flatMap(({ fact }) => (fact.kind === "order" ? fact.order : []));
  }

  /** Returns up to `limit` of the facts that were learned after change number `after`. */
  since(after: number, limit: number): { fact: ReplicatedFact; change: number }[] {
    return [...this.#facts.values()].filter(({ change }) => change > after).slice(0, limit);
  }

  /**
   * Adds the facts that are newer than those known, and returns them. They apply at once, and are durable
   * after `save`.
   */
  learn(facts: readonly ReplicatedFact[]): ReplicatedFact[] {
    return facts.filter((fact) => {
      const key = keyOf(fact);
      if (!isNewer(fact, this.#facts.get(key)?.fact)) return false;
      this.#facts.delete(key);
      this.#facts.set(key, { fact, change: ++this.#changes });
      this.#unsaved.set(key, fact);
      return true;
    });
  }

  /**
   * Learns and saves. A full disk must not stop leases and freezes, so a write error is left for the next
   * `save` to report.
   */
  async learnAndSave(facts: readonly ReplicatedFact[]): Promise<void> {
    if (this.learn(facts).length > 0) await this.save().catch(() => {});
  }

  /** Writes the unsaved facts to disk. */
  async save(): Promise<void> {
    const unsaved = [...this.#unsaved];
    if (unsaved.length === 0) return;
    await this.file.write((sql) => {
      for (const [key, fact] of unsaved) {
        // Another process in this home may have saved a newer one.
        if (isNewer(fact, sql.value<ReplicatedFact>("fact", "facts WHERE key = ?", key)))
          sql.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", key, JSON.stringify(fact));
      }
    });
    for (const [key, fact] of unsaved) if (this.#unsaved.get(key) === fact) this.#unsaved.delete(key);
  }

  close(): void {
    this.file.close();
  }
}
