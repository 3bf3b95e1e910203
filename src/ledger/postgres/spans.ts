// Speeds up queries by time. Writers choose their records' times, so times need not increase, and an index on
// time cannot serve a page in chain order. Instead, the earliest and latest time in each span of 1,024
// records show where a search can start and stop.
import type { ColumnFilter, SequenceRange } from "../store.js";
import type { PostgresQuery } from "./database.js";
import { toColumnValue } from "./tables.js";

const SPAN = 1024;
const SUMMARY = `SELECT sequence / ${SPAN} AS span, min(time) AS earliest, max(time) AS latest FROM lorica.records WHERE chain = $1`;

/**
 * The sequence at which the stored summaries end. As a subquery, the planner would estimate a third of the
 * chain for it and scan everything, so it is queried separately.
 */
async function summarisedUpTo(query: PostgresQuery, chain: number): Promise<number> {
  const [{ spans } = {}] = await query(
    "SELECT coalesce(max(span) + 1, 0) AS spans FROM lorica.spans WHERE chain = $1",
    chain,
  );
  return spans * SPAN;
}

/**
 * Stores a summary for each span that the chain has filled. A span that is missed now is summarized with the
 * next one.
 */
export async function summarizeSpans(
  query: PostgresQuery,
  chain: number,
  oldSize: number,
  size: number,
): Promise<void> {
  const filled = size - (size % SPAN);
  if (filled <= oldSize) return;
  await query(
    `INSERT INTO lorica.spans SELECT $1::bigint, * FROM (${SUMMARY} AND sequence >= $2 AND sequence < $3 GROUP BY 1) s ON CONFLICT DO NOTHING`,
    chain,
    await summarisedUpTo(query, chain),
    filled,
  );
}

/** Narrows a range to the spans that can contain records between `since` and `until`. */
export async function narrowByTime(
  query: PostgresQuery,
  chain: number,
  { since, until }: ColumnFilter,
  range: SequenceRange,
): Promise<SequenceRange> {
  if (since === undefined && until === undefined) return range;
  const [{ first = null, last = null } = {}] = await query<{ first?: number | null; last?: number | null }>(
    `SELECT min(span) AS first, max(span) AS last
     FROM (SELECT span, earliest, latest FROM lorica.spans WHERE chain = $1 UNION ALL ${SUMMARY} AND sequence >= $4 AND sequence < $5 GROUP BY 1) s
     WHERE latest >= coalesce($2, latest) AND earliest <= coalesce($3, earliest)`,
    chain,
    toColumnValue(since),
    toColumnValue(until),
    await summarisedUpTo(query, chain),
    range.before,
  );
  if (first === null || last === null) return { ...range, before: 0 };
  return {
    ...range,
    after: Math.max(range.after, first * SPAN - 1),
    before: Math.min(range.before, (last + 1) * SPAN),
  };
}

/** True if the stored summaries match the records. A wrong one would hide records from queries by time. */
export async function areSpansCorrect(query: PostgresQuery, chain: number): Promise<boolean> {
  const kept = "SELECT span, earliest, latest FROM lorica.spans WHERE chain = $1";
  const real = `${SUMMARY} AND sequence < (SELECT (max(span) + 1) * ${SPAN} FROM lorica.spans WHERE chain = $1) GROUP BY 1`;
  return (
    (await query(`((${kept}) EXCEPT (${real})) UNION ALL ((${real}) EXCEPT (${kept})) LIMIT 1`, chain))
      .length === 0
  );
}
