import { EventEmitter } from "node:events";
import { LoricaError } from "../../base/errors.js";
import { SerialQueue } from "../../base/serial-queue.js";
import type { Postgres, PostgresQuery } from "../../ledger/postgres/database.js";
import { EVERYONE, type FleetMember, wardenOf } from "../../policy/orders/names.js";
import { type Order, type SignedOrder, slotOf } from "../../policy/orders/orders.js";
import type { LocalCopy, OrderRow, ReplicatedFact } from "./local-copy.js";
import { type OverseerSecrets, requireCurrentKeys } from "./secrets.js";

const ANSWER_LIFE_MS = 60_000;
/**
 * An overseer that has not read the orders for this long could be missing a freeze, so it stops answering.
 */
const STALE_AFTER_MS = 2000;
const HISTORY_PAGE_MAX = 50;
const LOCK = "SET LOCAL lock_timeout = '2s'; LOCK TABLE lorica.orders IN EXCLUSIVE MODE";

type Row = OrderRow & { readonly tag: string };

/** The HMAC that shows that an overseer stored this row. */
export function tagOfOrder({ serial, tenant, body, text }: OrderRow, secrets: OverseerSecrets): string {
  return secrets.tagOf(serial, tenant, body, text);
}

export interface OrderWithText {
  readonly order: Order;
  /** The constitution's text, if the order publishes one. */
  readonly text: string | null;
}

/**
 * Stores orders, and keeps those in force in memory, so that a whole fleet can be sent a freeze without
 * reading it again.
 */
export class OrderStore {
  /**
   * The serial of the newest order. A serial is the time in milliseconds when the order was stored, or the
   * previous serial plus one if that is greater.
   */
  serial = 0;
  /** Keyed by "TENANT MACHINE", then by slot. */
  readonly #inForce = new Map<string, Map<string, OrderWithText>>();
  readonly #forged = new Set<number>();
  readonly #events = new EventEmitter().setMaxListeners(0);
  /** The newest serial that was read from the database. The local copy may have later ones. */
  #readUpTo = 0;
  #readAt = Number.NEGATIVE_INFINITY;
  readonly #reading = new SerialQueue();
  #next: Promise<void> | undefined;

  /** `database` should be a pool that runs no slow queries, so that none can delay a freeze. */
  constructor(
    private readonly database: Postgres,
    private readonly secrets: OverseerSecrets,
    private readonly copy: LocalCopy,
    private readonly onNote: (note: string) => void,
  ) {}

  /**
   * Stores an order and returns its serial. The lock excludes only other writers, and makes orders visible in
   * serial order.
   */
  async add(tenant: string, signed: SignedOrder, text: string | null): Promise<number> {
    const row = await this.database.transaction(async (query) => {
      await query(LOCK);
      await this.#read(query);
      const [body, stored] = [JSON.stringify(signed), text === null ? null : JSON.stringify(text)];
      const added = { serial: Math.max(this.serial + 1, Date.now()), tenant, body, text: stored };
      await this.#write(query, added);
      return added;
    });
    await this.#apply([row]); // It applies even if the row is deleted before the next read.
    return row.serial;
  }

  /**
   * Reads new orders from the database. Call it several times a second, and before a response that must
   * reflect the latest order.
   */
  catchUp(): Promise<void> {
    this.#next ??= this.#reading.run(() => {
      this.#next = undefined;
      return this.#read(this.database.query);
    });
    return this.#next;
  }

  /**
   * Like `catchUp`, but then also applies the orders that only the local copy has. Reading first keeps them
   * in serial order.
   */
  async catchUpWithCopy(): Promise<void> {
    await this.catchUp().catch(() => {}); // The next read reports the error.
    await this.#apply(this.copy.orders());
  }

  /** Restores any order in force that was deleted from the database or changed there. */
  async audit(): Promise<void> {
    const { epoch } = this.secrets;
    const known = this.copy.orders();
    const sql = "SELECT * FROM lorica.orders WHERE serial = ANY($1) AND NOT lapses";
    const stored = await this.database.query<Row>(
      sql,
      known.map(({ serial }) => serial),
    );
    const intact = new Set(
      stored.filter((row) => row.tag === tagOfOrder(row, this.secrets)).map(({ serial }) => serial),
    );
    const lost = known.filter(({ serial }) => !intact.has(serial));
    if (lost.length === 0) return;
    await this.database.transaction(async (query) => {
      await query(LOCK);
      await requireCurrentKeys(query, this.secrets);
      if (this.secrets.epoch !== epoch) return;
      for (const row of lost) {
        this.onNote(
          `order ${row.serial} was deleted from the database or changed there; it is being restored`,
        );
        await this.#write(query, row);
      }
    });
  }

  /**
   * The orders in force that are addressed to a warden's machine, to one of its agents, or to its whole
   * tenant.
   */
  entriesFor({ tenant, name }: FleetMember): OrderWithText[] {
    this.requireFresh();
    return [EVERYONE, name].flatMap((machine) => {
      const slots = this.#inForce.get(`${tenant} ${machine}`) ?? new Map<string, OrderWithText>();
      for (const [slot, { order }] of slots)
        if (lapses(order) && order.serial < Date.now() - ANSWER_LIFE_MS) slots.delete(slot);
      return [...slots.values()];
    });
  }

  /** The tenant's holds that have not been lifted. */
  holdsOf(tenant: string): Order[] {
    this.requireFresh();
    return [...this.#inForce]
      .flatMap(([machine, slots]) => (machine.startsWith(`${tenant} `) ? [...slots.values()] : []))
      .map(({ order }) => order)
      .filter(({ statement }) => statement.act === "hold" && statement.level > 0);
  }

  /** One page of a tenant's orders, including replaced ones. `last` is set if there may be more. */
  async history(
    { query }: Postgres,
    tenant: string,
    after: number,
    limit: number,
  ): Promise<{ entries: OrderWithText[]; last: number | undefined }> {
    const size = Math.min(limit, HISTORY_PAGE_MAX);
    const rows = await query<Row>(
      "SELECT * FROM lorica.orders WHERE tenant = $1 AND serial > $2 ORDER BY serial LIMIT $3",
      tenant,
      after,
      size,
    );
    return {
      entries: rows.filter((row) => this.#isGenuine(row)).map(parseOrderRow),
      last: rows[size - 1]?.serial,
    };
  }

  /** Calls `listener` whenever a new order applies to that warden. Returns a function that unsubscribes. */
  onOrderFor({ tenant, name }: FleetMember, listener: () => void): () => void {
    const events = [EVERYONE, name].map((machine) => `${tenant} ${machine}`);
    for (const event of events) this.#events.on(event, listener);
    return () => {
      for (const event of events) this.#events.off(event, listener);
    };
  }

  /** Throws if the orders have not been read from the database recently. */
  requireFresh(): void {
    if (performance.now() - this.#readAt > STALE_AFTER_MS)
      throw new LoricaError("LEDGER_STORAGE", "this overseer cannot read the orders from its database");
  }

  /** Applies the rows that are new. An order stays in force even if its row has been deleted. */
  async #read(query: PostgresQuery): Promise<void> {
    const [began, { epoch }] = [performance.now(), this.secrets];
    const rows = await query<Row>(
      "SELECT * FROM lorica.orders WHERE serial > $1 AND (NOT lapses OR serial > $2) ORDER BY serial",
      this.#readUpTo,
      Date.now() - ANSWER_LIFE_MS,
    );
    // Checked after reading the rows, so that an order tagged with newer keys is never skipped as a forgery.
    await requireCurrentKeys(query, this.secrets);
    if (this.secrets.epoch !== epoch) return this.#read(query);
    const genuine = rows.filter((row) => this.#isGenuine(row));
    this.#readUpTo = Math.max(this.#readUpTo, genuine.at(-1)?.serial ?? 0);
    this.#readAt = Math.max(this.#readAt, began);
    await this.#apply(genuine);
  }

  async #write(query: PostgresQuery, row: OrderRow): Promise<void> {
    await query(
      `INSERT INTO lorica.orders VALUES ($1, $2, $3, $4, $5, $6)
       ON CONFLICT (serial) DO UPDATE SET tenant = $2, lapses = $3, body = $4, text = $5, tag = $6`,
      row.serial,
      row.tenant,
      lapses(parseOrderRow(row).order),
      row.body,
      row.text,
      tagOfOrder(row, this.secrets),
    );
  }

  /**
   * Puts each order in force at once, unless its slot has a later one. Resolves once the local copy has them
   * too.
   */
  #apply(rows: readonly OrderRow[]): Promise<void> {
    const facts: ReplicatedFact[] = [];
    for (const { serial, tenant, body, text } of rows) {
      const row = { serial, tenant, body, text };
      const entry = parseOrderRow(row);
      const [machine, slot] = [`${tenant} ${wardenOf(entry.order.statement.target)}`, slotOf(entry.order)];
      const slots = this.#inForce.get(machine) ?? new Map<string, OrderWithText>();
      if (serial <= (slots.get(slot)?.order.serial ?? 0)) continue;
      this.serial = Math.max(this.serial, serial);
      this.#inForce.set(machine, slots.set(slot, entry));
      this.#events.emit(machine);
      if (!lapses(entry.order)) facts.push({ kind: "order", slot, order: row });
    }
    return this.copy.learnAndSave(facts);
  }

  #isGenuine(row: Row): boolean {
    if (row.tag === tagOfOrder(row, this.secrets)) return true;
    if (!this.#forged.has(row.serial))
      this.onNote(
        `order ${row.serial} in the database was not stored by an overseer with these keys, and is ignored`,
      );
    this.#forged.add(row.serial);
    return false;
  }
}

function parseOrderRow({ serial, body, text }: OrderRow): OrderWithText {
  return { order: { ...JSON.parse(body), serial }, text: JSON.parse(text ?? "null") };
}

/** True for an order that expires by itself. Only an answer to a held call does. */
function lapses({ statement }: Order): boolean {
  return statement.act === "answer";
}
