import { LoricaError } from "../../base/errors.js";
import type { JsonObject } from "../../record/capsule/canonical.js";
import { parseEntry, type RawEntry } from "../../record/proof/entry.js";
import { newFlaw } from "../../record/proof/faults.js";
import { chainNamed, ownTenant, readPage, type StoredChain } from "../postgres/chains.js";
import { Postgres } from "../postgres/database.js";
import { areSpansCorrect } from "../postgres/spans.js";
import { LEDGER_TABLES, toColumnValue } from "../postgres/tables.js";
import { LOOKUP_COLUMNS } from "../schema.js";
import { lookupOf } from "../store.js";
import type { Batch } from "./batch.js";
import { readReferenceTable } from "./reference-postgres.js";

const BATCH_RECORDS = 128;
const NAMES_SHOWN = 10;

export interface PostgresSource {
  readonly postgres: string;
  readonly tenant?: string | undefined;
  readonly agent?: string | undefined;
}

/** Reads a chain from PostgreSQL: one of Lorica's, or one from the Python reference's table. */
export async function* readPostgres(source: PostgresSource): AsyncIterable<Batch> {
  const database = await Postgres.open(source.postgres, 1);
  try {
    const chain = await chooseChain(database, source);
    yield* chain ? readChain(database, chain) : readReferenceTable(source.postgres, source.tenant);
  } finally {
    await database.close();
  }
}

/**
 * Finds the Lorica chain to read. Returns undefined if the Python reference's table should be read instead.
 * There is no default agent, because a pass for one chain could be mistaken for a pass for all.
 */
async function chooseChain(
  database: Postgres,
  { tenant, agent }: PostgresSource,
): Promise<StoredChain | undefined> {
  const { query } = database;
  const [{ reference } = {}] = await query("SELECT to_regclass('quantumpipes_capsules') AS reference");
  if ((reference && agent === undefined) || (await database.versionOf(LEDGER_TABLES)) === 0) return undefined;
  const whose = tenant ?? (await ownTenant(query));
  const chain = agent === undefined ? undefined : await chainNamed(query, whose, agent);
  if (chain) return chain;
  const others = await query(
    `SELECT name FROM lorica.chains WHERE tenant = $1 ORDER BY name LIMIT ${NAMES_SHOWN}`,
    whose,
  );
  throw new LoricaError(
    "LEDGER_EMPTY",
    agent === undefined
      ? "the database holds a chain for each agent"
      : `tenant ${whose} has no chain ${agent}`,
    others.length > 0
      ? `name one with --agent: ${others.map(({ name }) => name).join(", ")}`
      : "name a tenant with --tenant, and a chain with --agent",
  );
}

async function* readChain(database: Postgres, { id, size, checkpoint }: StoredChain): AsyncIterable<Batch> {
  const range = { after: -1, before: size, newestFirst: false, size: BATCH_RECORDS };
  let checkpoints = checkpoint === null ? [] : [{ note: checkpoint, anchors: [] }];
  for (let isOver = false; !isOver; checkpoints = []) {
    const { rows, isLast } = await readPage<JsonObject>(
      database.query,
      id,
      {},
      range,
      `, hash, ${LOOKUP_COLUMNS.join(", ")}`,
    );
    range.after = rows.at(-1)?.sequence ?? range.after;
    isOver = isLast;
    yield { entries: rows.map(entryOf), checkpoints, progress: (range.after + 1) / size };
  }
  if (range.after + 1 < size)
    yield { entries: [], flaw: newFlaw("tail-cut", `the chain had ${size} records`) };
  if (!(await areSpansCorrect(database.query, id)))
    yield { entries: [], flaw: newFlaw("table", "spans differs from the records' times") };
}

/** Converts a row to an entry. Queries trust the lookup columns, so they must agree with the record. */
function entryOf(row: JsonObject & { json: string }): RawEntry {
  const { record } = parseEntry({ text: row.json });
  const cells = lookupOf(record ?? {}).map(toColumnValue);
  const wrong = record && LOOKUP_COLUMNS.find((column, at) => row[column] !== cells[at]);
  if (wrong) return { flaw: newFlaw("column", `${wrong} differs from the record`) };
  return { text: row.json, copies: { sequence: row.sequence ?? null, hash: row.hash ?? null } };
}
