// A record's time is its writer's word, so times need not rise. The earliest and latest of each span of records
// say where a search by time can start and stop, which no index on time could do for a page in the chain's order.
import type { Filter, Range } from "../store.js";
import type { Query } from "./database.js";
import { cellOf } from "./tables.js";

const SPAN = 1024;
const SUMMARY = `SELECT sequence / ${SPAN} AS span, min(time) AS earliest, max(time) AS latest FROM lorica.records WHERE chain = $1`;

/** Where the summaries end. It is asked apart, since the planner would take it for a third of the chain and scan all. */
async function summarisedUpTo(query: Query, chain: number): Promise<number> {
  const [{ spans } = {}] = await query(
    "SELECT coalesce(max(span) + 1, 0) AS spans FROM lorica.spans WHERE chain = $1",
    chain,
  );
  return spans * SPAN;
}

/** Summarises the spans that a chain has filled. One that is missed now is made with the next. */
export async function closeSpans(query: Query, chain: number, oldSize: number, size: number): Promise<void> {
  const filled = size - (size % SPAN);
  if (filled <= oldSize) return;
  await query(
    `INSERT INTO lorica.spans SELECT $1::bigint, * FROM (${SUMMARY} AND sequence >= $2 AND sequence < $3 GROUP BY 1) s ON CONFLICT DO NOTHING`,
    chain,
    await summarisedUpTo(query, chain),
    filled,
  );
}

/** The part of a range outside which no record has a time that fits. */
export async function narrowByTime(
  query: Query,
  chain: number,
  { since, until }: Filter,
  range: Range,
): Promise<Range> {
  if (since === undefined && until === undefined) return range;
  const [{ first = null, last = null } = {}] = await query<{ first?: number | null; last?: number | null }>(
    `SELECT min(span) AS first, max(span) AS last
     FROM (SELECT span, earliest, latest FROM lorica.spans WHERE chain = $1 UNION ALL ${SUMMARY} AND sequence >= $4 AND sequence < $5 GROUP BY 1) s
     WHERE latest >= coalesce($2, latest) AND earliest <= coalesce($3, earliest)`,
    chain,
    cellOf(since),
    cellOf(until),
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

export async function areSpansTrue(query: Query, chain: number): Promise<boolean> {
  const kept = "SELECT span, earliest, latest FROM lorica.spans WHERE chain = $1";
  const real = `${SUMMARY} AND sequence < (SELECT (max(span) + 1) * ${SPAN} FROM lorica.spans WHERE chain = $1) GROUP BY 1`;
  return (
    (await query(`((${kept}) EXCEPT (${real})) UNION ALL ((${real}) EXCEPT (${kept})) LIMIT 1`, chain))
      .length === 0
  );
}
