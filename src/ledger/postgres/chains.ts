// Queries on chains and their records. They serve both chains written directly to PostgreSQL and replicas of
// wardens' chains.

import type { ChainProgress } from "../../record/proof/chain.js";
import { MerkleFrontier } from "../../record/proof/merkle.js";
import type { KeyStatement } from "../../record/proof/succession.js";
import type { StoredRecord } from "../backend.js";
import { NODE_PRIMITIVES } from "../keys/primitives.js";
import { LOOKUP_COLUMNS } from "../schema.js";
import { CONDITIONS, type ColumnFilter, type RecordRow, type SequenceRange } from "../store.js";
import { namedStatement, type PostgresQuery } from "./database.js";
import { narrowByTime, summarizeSpans } from "./spans.js";
import { toColumnValue } from "./tables.js";

const PAGE_BYTES_MAX = 4 << 20;

export interface StoredChain extends ChainProgress {
  readonly id: number;
  readonly name: string;
  /**
   * For a replica, the machine that writes the chain. Null for a chain that is written directly to this
   * database.
   */
  readonly warden: string | null;
  /** For a replica, the first key that the warden registered, before it sent any record. */
  readonly firstKey: KeyStatement | null;
  readonly peaks: readonly string[];
  /** The newest checkpoint. For a replica, it is cosigned. */
  readonly checkpoint: string | null;
}

/** Finds a chain by an SQL `condition`, whose parameters are numbered from $1. */
export async function chainWhere(
  query: PostgresQuery,
  condition: string,
  ...values: unknown[]
): Promise<StoredChain | undefined> {
  const [row] = await query<
    Omit<StoredChain, "firstKey" | "statements"> & { keys: string; first_key: string | null }
  >(
    namedStatement(`SELECT id, name, warden, first_key, size, head, peaks, keys, checkpoint,
       foreign_epoch AS "foreignEpoch", post_quantum AS "usesPostQuantum" FROM lorica.chains WHERE ${condition}`),
    ...values,
  );
  if (!row) return undefined;
  const { keys, first_key: firstKey, ...chain } = row;
  return { ...chain, statements: JSON.parse(keys), firstKey: JSON.parse(firstKey ?? "null") };
}

export function chainNamed(
  query: PostgresQuery,
  tenant: string,
  name: string,
): Promise<StoredChain | undefined> {
  return chainWhere(query, "tenant = $1 AND name = $2", tenant, name);
}

/**
 * The default tenant: the database user's name, or `default` for a user that row security does not apply to.
 */
export async function ownTenant(query: PostgresQuery): Promise<string> {
  const sql =
    "SELECT CASE WHEN row_security_active('lorica.chains') THEN current_user ELSE 'default' END AS tenant";
  return (await query(sql))[0]?.tenant;
}

export function treeSoFar({ size, peaks }: StoredChain): MerkleFrontier {
  return new MerkleFrontier(NODE_PRIMITIVES.sha256, size, peaks);
}

/**
 * Appends records in one statement. Returns false, and changes nothing, if another writer has appended
 * meanwhile.
 */
export async function appendRows(
  query: PostgresQuery,
  chain: StoredChain,
  rows: readonly RecordRow[],
  after: ChainProgress,
): Promise<boolean> {
  const tree = treeSoFar(chain);
  for (const { hash } of rows) tree.add(hash);
  const cells = LOOKUP_COLUMNS.map((_, column) => rows.map(({ lookup }) => toColumnValue(lookup[column])));
  const keys = after.statements.length > chain.statements.length ? JSON.stringify(after.statements) : null;
  // The records are sent as one string, because in an array each of their quotes would be escaped.
  const moved = await query(
    namedStatement(`WITH moved AS (
       UPDATE lorica.chains SET size = $3, head = $4, peaks = $5, foreign_epoch = $6, post_quantum = $7, keys = coalesce($8, keys)
       WHERE id = $1 AND size = $2 RETURNING id),
     added AS (
       INSERT INTO lorica.records (chain, sequence, record, hash, ${LOOKUP_COLUMNS.join(", ")})
       SELECT moved.id, $2 + place - 1, record, hash, ${LOOKUP_COLUMNS.map((column) => `batch.${column}`).join(", ")}
       FROM moved, unnest(string_to_array($9, E'\\n'), $10::text[], ${cells.map((_, at) => `$${at + 11}::text[]`).join(", ")})
         WITH ORDINALITY AS batch (record, hash, ${LOOKUP_COLUMNS.join(", ")}, place))
     SELECT FROM moved`),
    chain.id,
    chain.size,
    after.size,
    after.head,
    tree.peaks,
    after.foreignEpoch,
    after.usesPostQuantum,
    keys,
    rows.map(({ json }) => json).join("\n"),
    rows.map(({ hash }) => hash),
    ...cells,
  );
  if (moved.length > 0) await summarizeSpans(query, chain.id, chain.size, after.size);
  return moved.length > 0;
}

/** Reads one page of matching records, and says whether it is the last. Large records end a page early. */
export async function readPage<More extends object = object>(
  query: PostgresQuery,
  chain: number,
  filter: ColumnFilter,
  range: SequenceRange,
  moreColumns = "",
): Promise<{ rows: (StoredRecord & More)[]; isLast: boolean }> {
  const { from, order, values } = await selectionOf(query, chain, filter, range);
  const found = await query<StoredRecord & More & { fits: boolean }>(
    `SELECT sequence, fits, CASE WHEN fits THEN record END AS json ${moreColumns} FROM (
       SELECT *, sum(octet_length(record)) OVER (${order}) - octet_length(record) < ${PAGE_BYTES_MAX} AS fits FROM (
         SELECT * FROM ${from}) page) weighed ${order}`,
    ...values,
  );
  const rows = found.filter(({ fits }) => fits);
  return { rows, isLast: rows.length === found.length && found.length < range.size };
}

export async function readSequences(
  query: PostgresQuery,
  chain: number,
  filter: ColumnFilter,
  range: SequenceRange,
): Promise<number[]> {
  const { from, order, values } = await selectionOf(query, chain, filter, range);
  return (
    (
      await query(
        `SELECT json_agg(sequence ${order}) AS found FROM (SELECT sequence FROM ${from}) page`,
        ...values,
      )
    )[0]?.found ?? []
  );
}

async function selectionOf(
  query: PostgresQuery,
  chain: number,
  filter: ColumnFilter,
  range: SequenceRange,
): Promise<{ from: string; order: string; values: unknown[] }> {
  const { after, before, newestFirst, size } = await narrowByTime(query, chain, filter, range);
  const values: unknown[] = [chain, after, before, size];
  const conditions = Object.entries(CONDITIONS).flatMap(([name, test]) => {
    const value = filter[name as keyof ColumnFilter];
    if (value === undefined) return [];
    return `AND ${test.replace("?", () => `$${values.push(name === "sequence" ? value : toColumnValue(String(value)))}`)}`;
  });
  const order = `ORDER BY sequence ${newestFirst ? "DESC" : "ASC"}`;
  const from = `lorica.records WHERE chain = $1 AND sequence > $2 AND sequence < $3 ${conditions.join(" ")} ${order} LIMIT $4`;
  return { from, order, values };
}
