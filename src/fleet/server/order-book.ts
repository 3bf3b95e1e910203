import { EventEmitter } from "node:events";
import { LoricaError } from "../../base/errors.js";
import type { Postgres, Query } from "../../ledger/postgres/database.js";
import { EVERYONE, type Member, wardenOf } from "../../policy/orders/names.js";
import { type Order, type SignedOrder, slotOf } from "../../policy/orders/orders.js";
import type { Fact, LocalCopy } from "./local-copy.js";
import { requireCurrentKeys, type Secrets } from "./secrets.js";

const ANSWER_LIFE_MS = 60_000;
/** An overseer that has not read the orders for this long could be missing a freeze. */
const STALE_AFTER_MS = 2000;
const HISTORY_TEXTS_MAX = 50;
const LOCK = "SET LOCAL lock_timeout = '2s'; LOCK TABLE lorica.orders IN EXCLUSIVE MODE";

export interface OrderRow {
  readonly serial: number;
  readonly tenant: string;
  readonly body: string;
  readonly text: string | null;
}

type Row = OrderRow & { readonly tag: string };

export function tagOfOrder({ serial, tenant, body, text }: OrderRow, secrets: Secrets): string {
  return secrets.tagOf(serial, tenant, body, text);
}

export interface Entry {
  readonly order: Order;
  /** A constitution's. */
  readonly text: string | null;
}

/** The orders in force, in memory, so that a freeze of a whole fleet asks the database nothing. */
export class OrderBook {
  /** Of the newest order. An order's serial is the time at which it was stored, or one more than the last. */
  serial = 0;
  /** By tenant and machine, then by slot. */
  readonly #inForce = new Map<string, Map<string, Entry>>();
  readonly #forged = new Set<number>();
  readonly #news = new EventEmitter().setMaxListeners(0);
  /** The newest serial that was read from the database. The copy may know of later ones. */
  #readUpTo = 0;
  #readAt = Number.NEGATIVE_INFINITY;
  #reading: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;

  /** `database` should serve no long query, so that none can delay a freeze. */
  constructor(
    private readonly database: Postgres,
    private readonly secrets: Secrets,
    private readonly copy: LocalCopy,
    private readonly onNote: (note: string) => void,
  ) {}

  /** Under a lock that lets readers by, so orders become visible in the order of their serials. */
  async add(tenant: string, signed: SignedOrder, text: string | null): Promise<number> {
    const row = await this.database.transaction(async (query) => {
      await query(LOCK);
      await this.#read(query);
      const [body, stored] = [JSON.stringify(signed), text === null ? null : JSON.stringify(text)];
      const added = { serial: Math.max(this.serial + 1, Date.now()), tenant, body, text: stored };
      await this.#write(query, added);
      return added;
    });
    await this.#take([row]); // Whether or not the database still has it when it is next read.
    return row.serial;
  }

  /** Call it several times a second, and before an answer that must know of an order just given. */
  catchUp(): Promise<void> {
    this.#next ??= this.#reading.then(() => {
      this.#next = undefined;
      return this.#read(this.database.query);
    });
    this.#reading = this.#next.catch(() => {});
    return this.#next;
  }

  /** Also takes the orders that only this overseer's own copy has. The database comes first, so that they arrive in order. */
  async catchUpWithCopy(): Promise<void> {
    await this.catchUp().catch(() => {}); // The next reading reports it.
    await this.#take(this.copy.orders());
  }

  /** Puts back the orders in force that have gone from the database, or were changed there. */
  async audit(): Promise<void> {
    const { epoch } = this.secrets;
    const known = this.copy.orders();
    const sql = "SELECT * FROM lorica.orders WHERE serial = ANY($1) AND NOT lapses";
    const stored = await this.database.query<Row>(
      sql,
      known.map(({ serial }) => serial),
    );
    const sound = new Set(
      stored.filter((row) => row.tag === tagOfOrder(row, this.secrets)).map(({ serial }) => serial),
    );
    const lost = known.filter(({ serial }) => !sound.has(serial));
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

  /** Those that concern a warden's machine. */
  entriesFor({ tenant, name }: Member): Entry[] {
    this.requireFresh();
    return [EVERYONE, name].flatMap((machine) => {
      const slots = this.#inForce.get(`${tenant} ${machine}`) ?? new Map<string, Entry>();
      for (const [slot, { order }] of slots)
        if (lapses(order) && order.serial < Date.now() - ANSWER_LIFE_MS) slots.delete(slot);
      return [...slots.values()];
    });
  }

  holdsOf(tenant: string): Order[] {
    this.requireFresh();
    return [...this.#inForce]
      .flatMap(([machine, slots]) => (machine.startsWith(`${tenant} `) ? [...slots.values()] : []))
      .map(({ order }) => order)
      .filter(({ statement }) => statement.act === "hold" && statement.level > 0);
  }

  /** Every order of a tenant, replaced ones too. `last` is set if there may be more. */
  async history(
    { query }: Postgres,
    tenant: string,
    after: number,
    limit: number,
  ): Promise<{ entries: Entry[]; last: number | undefined }> {
    const size = Math.min(limit, HISTORY_TEXTS_MAX);
    const rows = await query<Row>(
      "SELECT * FROM lorica.orders WHERE tenant = $1 AND serial > $2 ORDER BY serial LIMIT $3",
      tenant,
      after,
      size,
    );
    return { entries: rows.filter((row) => this.#isGenuine(row)).map(entryIn), last: rows[size - 1]?.serial };
  }

  /** Returns what stops listening. */
  onOrderFor({ tenant, name }: Member, listener: () => void): () => void {
    const events = [EVERYONE, name].map((machine) => `${tenant} ${machine}`);
    for (const event of events) this.#news.on(event, listener);
    return () => {
      for (const event of events) this.#news.off(event, listener);
    };
  }

  requireFresh(): void {
    if (performance.now() - this.#readAt > STALE_AFTER_MS)
      throw new LoricaError("LEDGER_STORAGE", "this overseer cannot read the orders from its database");
  }

  /** It forgets nothing that has gone from the database. */
  async #read(query: Query): Promise<void> {
    const [began, { epoch }] = [performance.now(), this.secrets];
    const rows = await query<Row>(
      "SELECT * FROM lorica.orders WHERE serial > $1 AND (NOT lapses OR serial > $2) ORDER BY serial",
      this.#readUpTo,
      Date.now() - ANSWER_LIFE_MS,
    );
    // After the rows, so that an order under newer keys is never passed over as a forgery.
    await requireCurrentKeys(query, this.secrets);
    if (this.secrets.epoch !== epoch) return this.#read(query);
    const genuine = rows.filter((row) => this.#isGenuine(row));
    this.#readUpTo = Math.max(this.#readUpTo, genuine.at(-1)?.serial ?? 0);
    this.#readAt = Math.max(this.#readAt, began);
    await this.#take(genuine);
  }

  async #write(query: Query, row: OrderRow): Promise<void> {
    await query(
      `INSERT INTO lorica.orders VALUES ($1, $2, $3, $4, $5, $6)
       ON CONFLICT (serial) DO UPDATE SET tenant = $2, lapses = $3, body = $4, text = $5, tag = $6`,
      row.serial,
      row.tenant,
      lapses(entryIn(row).order),
      row.body,
      row.text,
      tagOfOrder(row, this.secrets),
    );
  }

  /** Puts each order in force at once, unless a later one has its slot. Resolves when the copy has them too. */
  #take(rows: readonly OrderRow[]): Promise<void> {
    const facts: Fact[] = [];
    for (const { serial, tenant, body, text } of rows) {
      const row = { serial, tenant, body, text };
      const entry = entryIn(row);
      const [machine, slot] = [`${tenant} ${wardenOf(entry.order.statement.target)}`, slotOf(entry.order)];
      const slots = this.#inForce.get(machine) ?? new Map<string, Entry>();
      if (serial <= (slots.get(slot)?.order.serial ?? 0)) continue;
      this.serial = Math.max(this.serial, serial);
      this.#inForce.set(machine, slots.set(slot, entry));
      this.#news.emit(machine);
      if (!lapses(entry.order)) facts.push({ kind: "order", slot, order: row });
    }
    return this.copy.keep(facts);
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

function entryIn({ serial, body, text }: OrderRow): Entry {
  return { order: { ...JSON.parse(body), serial }, text: JSON.parse(text ?? "null") };
}

function lapses({ statement }: Order): boolean {
  return statement.act === "answer";
}
