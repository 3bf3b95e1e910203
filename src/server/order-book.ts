import { EventEmitter } from "node:events";
import { LoricaError } from "../errors.js";
import type { Postgres } from "../ledger/index.js";
import { EVERYONE, type Member, type Order, type SignedOrder, slotOf, wardenOf } from "../orders/index.js";
import type { Secrets } from "./secrets.js";

const ANSWER_LIFE_MS = 60_000;
/** An overseer that has not read the orders for this long could be missing a freeze. */
const STALE_AFTER_MS = 2000;
const HISTORY_TEXTS_MAX = 50;

interface Row {
  readonly serial: number;
  readonly tenant: string;
  readonly body: string;
  readonly text: string | null;
  readonly tag: string;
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
  #readAt = Number.NEGATIVE_INFINITY;
  #reading: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;

  /** `database` should serve no long query, so that none can delay a freeze. */
  constructor(
    private readonly database: Postgres,
    private readonly secrets: Secrets,
    private readonly onNote: (note: string) => void,
  ) {}

  /** Under a lock that lets readers by, so orders become visible in the order of their serials. */
  async add(tenant: string, signed: SignedOrder, text: string | null): Promise<number> {
    const serial = await this.database.transaction(async (query) => {
      await query("SET LOCAL lock_timeout = '2s'; LOCK TABLE lorica.orders IN EXCLUSIVE MODE");
      await this.#read(query);
      const next = Math.max(this.serial + 1, Date.now());
      const [body, stored] = [JSON.stringify(signed), text === null ? null : JSON.stringify(text)];
      const tag = this.secrets.tagOf(next, tenant, body, stored);
      await query(
        "INSERT INTO lorica.orders VALUES ($1, $2, $3, $4, $5, $6)",
        next,
        tenant,
        signed.statement.act === "answer",
        body,
        stored,
        tag,
      );
      return next;
    });
    this.catchUp().catch(() => {}); // Only to save the wait for the next reading.
    return serial;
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

  /** Those that concern a warden's machine. */
  entriesFor({ tenant, name }: Member): Entry[] {
    this.requireFresh();
    return [EVERYONE, name].flatMap((machine) => {
      const slots = this.#inForce.get(`${tenant} ${machine}`) ?? new Map<string, Entry>();
      for (const [slot, { order }] of slots)
        if (order.statement.act === "answer" && order.serial < Date.now() - ANSWER_LIFE_MS)
          slots.delete(slot);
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
    return { entries: rows.flatMap((row) => this.#entryIn(row) ?? []), last: rows[size - 1]?.serial };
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
  async #read(query: Postgres["query"]): Promise<void> {
    const began = performance.now();
    const rows = await query<Row>(
      "SELECT * FROM lorica.orders WHERE serial > $1 AND (NOT is_answer OR serial > $2) ORDER BY serial",
      this.serial,
      Date.now() - ANSWER_LIFE_MS,
    );
    for (const row of rows) if (row.serial > this.serial) this.#take(row);
    this.#readAt = Math.max(this.#readAt, began);
  }

  #take(row: Row): void {
    const entry = this.#entryIn(row);
    if (!entry) return;
    this.serial = row.serial;
    const machine = `${row.tenant} ${wardenOf(entry.order.statement.target)}`;
    this.#inForce.set(machine, (this.#inForce.get(machine) ?? new Map()).set(slotOf(entry.order), entry));
    this.#news.emit(machine);
  }

  #entryIn({ serial, tenant, body, text, tag }: Row): Entry | undefined {
    if (tag === this.secrets.tagOf(serial, tenant, body, text))
      return { order: { ...JSON.parse(body), serial }, text: JSON.parse(text ?? "null") };
    if (!this.#forged.has(serial))
      this.onNote(
        `order ${serial} in the database was not stored by an overseer with these keys, and is ignored`,
      );
    this.#forged.add(serial);
    return undefined;
  }
}
