import type { Client } from "pg";
import { errorCode, errorMessage, LoricaError } from "../../base/errors.js";
import type { JsonObject } from "../../record/capsule/canonical.js";
import { SEAL_KEYS } from "../../record/capsule/model.js";
import { RECORD_CHARACTERS_MAX } from "../../record/proof/chain-file.js";
import type { RawEntry } from "../../record/proof/entry.js";
import { newFlaw } from "../../record/proof/faults.js";
import { clientClass } from "../postgres/client.js";
import { postgresUrl } from "../postgres/database.js";
import type { Batch } from "./batch.js";

const TABLE = "quantumpipes_capsules";
const COPIES = ["sequence", "id", "type", "previous_hash", "session_id", "domain"];
const BATCH_RECORDS = 128;
const INLINE_BYTES_MAX = 32 << 10; // A larger record is fetched alone, so that a batch stays small.
const CONNECT_MS_MAX = 15_000;
const TENANTS_SHOWN = 10;

type Row = JsonObject & { readonly place: string; readonly data: string | null };

/**
 * Reads one chain from the Python reference's table, in a single snapshot. The tenant `""` selects rows that
 * have none.
 */
export async function* readReferenceTable(url: string, tenant: string | undefined): AsyncIterable<Batch> {
  let client: Client | undefined;
  try {
    client = await connect(url);
    await client.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    const chain = await chooseChain(client, tenant);
    const columns = [...SEAL_KEYS, ...COPIES].join(", ");
    await client.query(
      `DECLARE chain NO SCROLL CURSOR FOR
       SELECT ctid::text AS place, CASE WHEN octet_length(data) <= ${INLINE_BYTES_MAX} THEN data END AS data, ${columns}
       FROM ${TABLE} WHERE coalesce(tenant_id, '') = $1 ORDER BY sequence, id`,
      [chain.tenant],
    );
    for (let done = 0; done < chain.records; ) {
      const { rows } = await client.query<Row>(`FETCH ${BATCH_RECORDS} FROM chain`);
      if (rows.length === 0) throw new Error("the table has fewer rows than it counted");
      let entries: RawEntry[] = [];
      for (const row of rows) {
        entries.push(entryOf(row, row.data ?? (await fetchAlone(client, row.place))));
        if (++done < chain.records && row.data !== null && row !== rows.at(-1)) continue;
        yield { entries, progress: done / chain.records };
        entries = [];
      }
    }
  } catch (cause) {
    if (cause instanceof LoricaError) throw cause;
    // The URL stays out of the message, since it may hold a password.
    const reason =
      errorCode(cause) === "42P01" ? `it has no table ${TABLE}` : errorMessage(cause) || errorCode(cause);
    throw new LoricaError("LEDGER_STORAGE", `cannot read the PostgreSQL database: ${reason}`);
  } finally {
    await client?.end();
  }
}

async function connect(url: string): Promise<Client> {
  const client = new (clientClass(await import("pg"), postgresUrl(url)))({
    connectionTimeoutMillis: CONNECT_MS_MAX,
    application_name: "lorica",
  });
  await client.connect();
  return client;
}

/**
 * Picks the tenant's chain. With several there is no default, because a pass for one could be mistaken for a
 * pass for all.
 */
async function chooseChain(
  client: Client,
  wanted: string | undefined,
): Promise<{ tenant: string; records: number }> {
  const { rows } = await client.query<{ tenant: string; records: number }>(
    `SELECT coalesce(tenant_id, '') AS tenant, count(*)::float8 AS records FROM ${TABLE}
     GROUP BY 1 ORDER BY coalesce(tenant_id, '') = $1 DESC, 1 LIMIT ${TENANTS_SHOWN + 1}`,
    [wanted ?? ""],
  );
  const [first = { tenant: wanted ?? "", records: 0 }] = rows;
  if (wanted === undefined ? rows.length <= 1 : first.tenant === wanted) return first;
  const names = rows.map(({ tenant }, at) => (at < TENANTS_SHOWN ? JSON.stringify(tenant) : "and more"));
  const problem =
    wanted === undefined ? "holds the chains of several tenants" : `has no tenant ${JSON.stringify(wanted)}`;
  throw new LoricaError(
    "TENANT_NEEDED",
    `the table ${problem}`,
    `name one with --tenant: ${names.join(", ")}`,
  );
}

async function fetchAlone(client: Client, place: string): Promise<string | undefined> {
  const sql = `SELECT data FROM ${TABLE} WHERE ctid = $1::tid AND octet_length(data) <= ${RECORD_CHARACTERS_MAX}`;
  return (await client.query<{ data: string }>(sql, [place])).rows[0]?.data;
}

function entryOf(row: Row, text: string | undefined): RawEntry {
  if (text === undefined) return { flaw: newFlaw("malformed", "its data is missing or too large to read") };
  const pick = (names: readonly string[]): JsonObject =>
    Object.fromEntries(names.map((name) => [name, row[name] ?? null]));
  return { text, seal: pick(SEAL_KEYS), copies: pick(COPIES) };
}
