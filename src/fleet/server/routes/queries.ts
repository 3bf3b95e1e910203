import { z } from "zod";
import { LoricaError } from "../../../base/errors.js";
import { filterOf, type LedgerQuery } from "../../../ledger/ledger.js";
import { readPage, readSequences } from "../../../ledger/postgres/chains.js";
import { canonicalize, type Json } from "../../../record/capsule/canonical.js";
import { parseJson } from "../../../record/capsule/parse.js";
import { parseCapsuleUri, resolveFragment } from "../../../record/capsule/uri.js";
import type { ChainDetail, ChainSummary } from "../../member/reports.js";
import { requireChain } from "../chains.js";
import { type Caller, type Parts, READERS, type Route, route } from "../route.js";
import {
  CHAIN,
  CHAIN_SUMMARY,
  COUNT,
  COUNT_IN_URL,
  hex,
  LIMIT,
  NAME_CURSOR,
  pageOf,
  RECORD,
} from "../shapes.js";

const POLICIES_PER_PAGE = 100;
const WORD = z.string().max(2000).optional();
const MOMENT = WORD.describe("A time with its zone, such as 2026-05-01T09:30:00Z. It is included.");

const SEQUENCES_MAX = 300_000;
const SELECTION = z.strictObject({
  chain: CHAIN,
  after: COUNT_IN_URL.optional().describe("Go on past this sequence, in the order asked for."),
  order: z.enum(["oldest", "newest"]).default("oldest"),
  limit: LIMIT,
  ...{
    session: WORD,
    domain: WORD,
    type: WORD,
    status: WORD,
    parent: WORD,
    id: WORD,
    hash: WORD,
    since: MOMENT,
    until: MOMENT,
  },
});

export const QUERY_ROUTES: Route[] = [
  route({
    method: "GET",
    path: "/v1/chains",
    summary: "The tenant's chains, by name",
    roles: READERS,
    input: z.strictObject({ after: NAME_CURSOR, limit: LIMIT }),
    answer: pageOf(CHAIN_SUMMARY),
    async handle({ caller, input: { after = "", limit } }, parts) {
      const items = await summaries(
        parts,
        "c.name > $2 ORDER BY c.name LIMIT $3",
        caller.tenant,
        after,
        limit,
      );
      return { items, next: items[limit - 1]?.name ?? null };
    },
  }),
  route({
    method: "GET",
    path: "/v1/chains/{chain}",
    summary: "One chain, with its key and its newest cosigned checkpoint",
    roles: READERS,
    input: z.strictObject({ chain: CHAIN }),
    answer: CHAIN_SUMMARY.extend({ key: hex(32).nullable(), checkpoint: z.string().nullable() }),
    async handle({ caller, input }, parts): Promise<ChainDetail> {
      const { id, statements, checkpoint } = await requireChain(caller, input.chain, parts);
      const [summary] = await summaries(parts, "c.id = $2", caller.tenant, id);
      const [first] = statements;
      return {
        ...(summary as ChainSummary),
        ...(first && { origin: first.origin }),
        key: statements.at(-1)?.ed25519 ?? null,
        checkpoint,
      };
    },
  }),
  route({
    method: "GET",
    path: "/v1/chains/{chain}/records",
    summary: "The records that fit every filter, each on a line of its own. A page ends early past 4 MiB",
    roles: READERS,
    input: SELECTION,
    answer: pageOf(RECORD),
    async handle({ caller, input }, parts) {
      const { rows, isLast } = await readPage(...(await selected(caller, input, parts)));
      return `{"items":[${rows.map(({ json }) => `\n${json}`)}\n],"next":${isLast ? null : `"${rows.at(-1)?.sequence}"`}}`;
    },
  }),
  route({
    method: "GET",
    path: "/v1/chains/{chain}/sequences",
    summary: `The sequences alone of the records that fit, up to ${SEQUENCES_MAX}`,
    roles: READERS,
    input: SELECTION.omit({ limit: true }),
    answer: z.object({ items: z.array(COUNT) }),
    handle: async ({ caller, input }, parts) => ({
      items: await readSequences(...(await selected(caller, { ...input, limit: SEQUENCES_MAX }, parts))),
    }),
  }),
  route({
    method: "GET",
    path: "/v1/chains/{chain}/policies",
    summary: "The texts of the policies that the chain's records name",
    roles: READERS,
    input: z.strictObject({ chain: CHAIN, after: NAME_CURSOR }),
    answer: pageOf(z.object({ hash: hex(32), text: z.string() })),
    async handle({ caller, input: { chain, after = "" } }, parts) {
      const { id } = await requireChain(caller, chain, parts);
      const sql = `SELECT hash, text FROM lorica.policies WHERE chain = $1 AND hash > $2 ORDER BY hash LIMIT ${POLICIES_PER_PAGE}`;
      const items = (await parts.database.query(sql, id, after)).map(({ hash, text }) => ({
        hash,
        text: JSON.parse(text),
      }));
      return { items, next: items[POLICIES_PER_PAGE - 1]?.hash ?? null };
    },
  }),
  route({
    method: "GET",
    path: "/v1/resolve",
    summary: "The record that a capsule:// URI names, and as `value` the part that its fragment does",
    roles: READERS,
    input: z.strictObject({ uri: z.string().max(2000) }),
    answer: z.object({ chain: z.string(), record: RECORD, value: z.unknown() }),
    async handle({ caller, input }, { database }) {
      const { chain, id, hash_value: hash, sequence, fragment } = parseCapsuleUri(input.uri);
      const [column, wanted] =
        id === null ? (hash === null ? ["sequence", sequence] : ["hash", hash]) : ["id", id];
      // On its own machine, an agent's chain goes by the agent's name alone.
      const [found, other] = await database.query(
        `SELECT c.name, r.record FROM lorica.chains c JOIN lorica.records r ON r.chain = c.id
         WHERE c.tenant = $1 AND r.${column} = $2 AND ($3::text IS NULL OR c.name = $3 OR c.name = c.warden || '.' || $3)
         ORDER BY c.name = $3 DESC, c.name LIMIT 2`,
        caller.tenant,
        wanted,
        chain,
      );
      if (found && other && found.name !== chain)
        throw new LoricaError(
          "RECORD_AMBIGUOUS",
          `both ${found.name} and ${other.name} have such a record`,
          "name the chain in the URI",
        );
      const value = found && resolveFragment(parseJson(found.record), fragment);
      if (!found || value === undefined)
        throw new LoricaError(
          "NOT_FOUND",
          found ? "that record has no such part" : "there is no such record",
        );
      return `{"chain":${JSON.stringify(found.name)},"record":${found.record},"value":${canonicalize(value as Json)}}`;
    },
  }),
];

async function selected(
  caller: Caller,
  { chain, after, order, limit, ...wanted }: z.infer<typeof SELECTION>,
  parts: Parts,
): Promise<Parameters<typeof readSequences>> {
  const { id, size } = await requireChain(caller, chain, parts);
  const newestFirst = order === "newest";
  const bounds = newestFirst ? { after: -1, before: after ?? size } : { after: after ?? -1, before: size };
  return [parts.database.query, id, filterOf(wanted as LedgerQuery), { ...bounds, newestFirst, size: limit }];
}

async function summaries(
  { database }: Parts,
  condition: string,
  tenant: string,
  ...values: unknown[]
): Promise<ChainSummary[]> {
  const rows = await database.query<Omit<ChainSummary, "report"> & { report: string | null }>(
    `SELECT c.name, c.warden, c.origin, c.size, c.head, r.report, r.alarm, m.seen FROM lorica.chains c
       LEFT JOIN lorica.reports r ON r.chain = c.id
       LEFT JOIN lorica.members m ON (m.tenant, m.role, m.name) = (c.tenant, 'warden', c.warden)
     WHERE c.tenant = $1 AND ${condition}`,
    tenant,
    ...values,
  );
  return rows.map((row) => ({
    ...row,
    report: JSON.parse(row.report ?? "null"),
    alarm: JSON.parse(row.alarm ?? "null"),
  }));
}
