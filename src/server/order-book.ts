import { EventEmitter } from "node:events";
import { LoricaError } from "../errors.js";
import type { Postgres } from "../ledger/index.js";
import { EVERYONE, type Member, type Order, type SignedOrder, wardenOf } from "../orders/index.js";
import type { Secrets } from "./secrets.js";

const ANSWER_LIFE_MS = 60_000;
/** An overseer that has not read the orders for this long could be missing a freeze. */
const STALE_AFTER_MS = 2000;
const NUMBERING_LOCK = 0x4c4f524f; // "LORO"
const COLUMNS =
  "serial, tenant, body, text, tag, extract(epoch FROM expires - now())::float8 * 1000 AS left_ms";

interface Row {
  readonly serial: number;
  readonly tenant: string;
  readonly body: string;
  readonly text: string | null;
  readonly tag: string;
  readonly left_ms: number | null;
}

export interface Entry {
  readonly order: Order;
  /** A constitution's. */
  readonly text: string | null;
}

/** A later order in the same slot replaces an earlier one. */
function slotOf({ statement }: SignedOrder): string {
  return `${statement.act} ${statement.target}${statement.act === "answer" ? ` ${statement.call}` : ""}`;
}

/** The orders in force, in memory, so that a freeze of a whole fleet asks the database nothing. */
export class OrderBook {
  serial = 0;
  /** By tenant and machine, then by slot. */
  #inForce = new Map<string, Map<string, Entry & { untilMs: number }>>();
  #readAt = Number.NEGATIVE_INFINITY;
  #isWhole = false;
  #reading: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;
  readonly #news = new EventEmitter().setMaxListeners(0);

  /** `database` should serve nothing else, so that no query of an auditor's can delay a freeze. */
  constructor(
    private readonly database: Postgres,
    private readonly secrets: Secrets,
    private readonly onNote: (note: string) => void,
  ) {}

  /** Numbers are given out under a lock, so orders become visible in their order. */
  add(tenant: string, signed: SignedOrder, text: string | null): Promise<number> {
    return this.database.transaction(async (query) => {
      await query("SELECT pg_advisory_xact_lock($1)", NUMBERING_LOCK);
      const [{ serial } = {}] = await query(
        "SELECT coalesce(max(serial), 0) + 1 AS serial FROM lorica.orders",
      );
      const [body, stored] = [JSON.stringify(signed), text === null ? null : JSON.stringify(text)];
      await query(
        "INSERT INTO lorica.orders VALUES ($1, $2, $3, now() + $4 * interval '1 ms', $5, $6, $7)",
        serial,
        tenant,
        slotOf(signed),
        signed.statement.act === "answer" ? ANSWER_LIFE_MS : null,
        body,
        stored,
        this.secrets.tagOf(serial, tenant, body, stored),
      );
      return serial;
    });
  }

  /** Call it several times a second, and before an answer that must know of an order just given. */
  catchUp(): Promise<void> {
    this.#next ??= this.#reading.then(() => {
      this.#next = undefined;
      return this.#read();
    });
    this.#reading = this.#next.catch(() => {});
    return this.#next;
  }

  async #read(): Promise<void> {
    const began = performance.now();
    const wasWhole = this.#isWhole;
    this.#isWhole = false; // After a failure, the database may be another.
    const rows = wasWhole
      ? await this.database.query<Row>(
          `SELECT ${COLUMNS} FROM lorica.orders WHERE serial >= $1 ORDER BY serial`,
          this.serial,
        )
      : await this.database.query<Row>(
          `SELECT * FROM (SELECT DISTINCT ON (tenant, slot) ${COLUMNS} FROM lorica.orders
             WHERE expires IS NULL OR expires > now() OR serial = (SELECT max(serial) FROM lorica.orders)
             ORDER BY tenant, slot, serial DESC) newest ORDER BY serial`,
        );
    if (wasWhole && this.serial > 0 && rows[0]?.serial !== this.serial) return this.#read(); // It was restored.
    if (!wasWhole) [this.#inForce, this.serial] = [new Map(), 0];
    [this.#readAt, this.#isWhole] = [began, true];
    for (const row of rows) if (row.serial > this.serial) this.#take(row);
  }

  /** Those that concern a warden's machine. */
  entriesFor({ tenant, name }: Member): Entry[] {
    this.requireFresh();
    return [EVERYONE, name].flatMap((machine) => {
      const slots = this.#inForce.get(`${tenant} ${machine}`);
      for (const [slot, { untilMs }] of slots ?? []) if (untilMs < performance.now()) slots?.delete(slot);
      return [...(slots?.values() ?? [])];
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
    tenant: string,
    after: number,
    limit: number,
  ): Promise<{ entries: Entry[]; last: number | undefined }> {
    const sql = `SELECT ${COLUMNS} FROM lorica.orders WHERE tenant = $1 AND serial > $2 ORDER BY serial LIMIT $3`;
    const rows = await this.database.query<Row>(sql, tenant, after, limit);
    return { entries: rows.flatMap((row) => this.#entryIn(row) ?? []), last: rows[limit - 1]?.serial };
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

  #take(row: Row): void {
    this.serial = row.serial;
    const entry = this.#entryIn(row);
    if (!entry) {
      this.onNote(
        `order ${row.serial} in the database was not stored by an overseer with these keys, and is ignored`,
      );
      return;
    }
    const machine = `${row.tenant} ${wardenOf(entry.order.statement.target)}`;
    const slots = this.#inForce.get(machine) ?? new Map();
    slots.set(slotOf(entry.order), {
      ...entry,
      untilMs: performance.now() + (row.left_ms ?? Number.POSITIVE_INFINITY),
    });
    this.#inForce.set(machine, slots);
    this.#news.emit(machine);
  }

  #entryIn({ serial, tenant, body, text, tag }: Row): Entry | undefined {
    if (tag !== this.secrets.tagOf(serial, tenant, body, text)) return undefined;
    return { order: { ...JSON.parse(body), serial }, text: JSON.parse(text ?? "null") };
  }
}
