// Read-only routes through which operators and auditors query their tenant's chains.
import { z } from "zod";
import { LoricaError } from "../../../base/errors.js";
import { type LedgerQuery, toColumnFilter } from "../../../ledger/ledger.js";
import { readPage, readSequences } from "../../../ledger/postgres/chains.js";
import { canonicalize, type Json } from "../../../record/capsule/canonical.js";
import { parseJson } from "../../../record/capsule/parse.js";
import { parseCapsuleUri, resolveFragment } from "../../../record/capsule/uri.js";
import type { ChainDetail, ChainSummary } from "../../member/api-types.js";
import { requireChain } from "../chains.js";
import { type Caller, type OverseerServices, READERS, type Route, route } from "../route.js";
import {
  CHAIN,
  CHAIN_SUMMARY,
  COUNT_IN_URL,
  hex,
  LIMIT,
  NAME_CURSOR,
  NON_NEGATIVE_INTEGER,
  pageSchema,
  RECORD,
} from "../schemas.js";

const POLICIES_PER_PAGE = 100;
const FILTER_VALUE = z.string().max(2000).optional();
const FILTER_TIME = FILTER_VALUE.describe(
  "A time with its zone, such as 2026-05-01T09:30:00Z. The bound is inclusive.",
);

const SEQUENCES_MAX = 300_000;
const SELECTION = z.strictObject({
  chain: CHAIN,
  after: COUNT_IN_URL.optional().describe("Continue after this sequence number, in the requested order."),
  order: z.enum(["oldest", "newest"]).default("oldest"),
  limit: LIMIT,
  ...{
    session: FILTER_VALUE,
    domain: FILTER_VALUE,
    type: FILTER_VALUE,
    status: FILTER_VALUE,
    parent: FILTER_VALUE,
    id: FILTER_VALUE,
    hash: FILTER_VALUE,
    since: FILTER_TIME,
    until: FILTER_TIME,
  },
});

export const QUERY_ROUTES: Route[] = [
  route({
    method: "GET",
    path: "/v1/chains",
    summary: "The tenant's chains, by name",
    roles: READERS,
    input: z.strictObject({ after: NAME_CURSOR, limit: LIMIT }),
    answer: pageSchema(CHAIN_SUMMARY),
    async handle({ caller, input: { after = "", limit } }, services) {
      const items = await readSummaries(
        services,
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
    async handle({ caller, input }, services): Promise<ChainDetail> {
      const { id, statements, checkpoint } = await requireChain(caller, input.chain, services);
      const [summary] = await readSummaries(services, "c.id = $2", caller.tenant, id);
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
    summary: "The records that match every filter, one on each line. A page ends early once it exceeds 4 MiB",
    roles: READERS,
    input: SELECTION,
    answer: pageSchema(RECORD),
    async handle({ caller, input }, services) {
      const { rows, isLast } = await readPage(...(await selectionArguments(caller, input, services)));
      return `{"items":[${rows.map(({ json }) => `\n${json}`)}\n],"next":${isLast ? null : `"${rows.at(-1)?.sequence}"`}}`;
    },
  }),
  route({
    method: "GET",
    path: "/v1/chains/{chain}/sequences",
    summary: `Only the sequence numbers of the matching records, up to ${SEQUENCES_MAX}`,
    roles: READERS,
    input: SELECTION.omit({ limit: true }),
    answer: z.object({ items: z.array(NON_NEGATIVE_INTEGER) }),
    handle: async ({ caller, input }, services) => ({
      items: await readSequences(
        ...(await selectionArguments(caller, { ...input, limit: SEQUENCES_MAX }, services)),
      ),
    }),
  }),
  route({
    method: "GET",
    path: "/v1/chains/{chain}/policies",
    summary: "The texts of the policies that the chain's records name",
    roles: READERS,
    input: z.strictObject({ chain: CHAIN, after: NAME_CURSOR }),
    answer: pageSchema(z.object({ hash: hex(32), text: z.string() })),
    async handle({ caller, input: { chain, after = "" } }, services) {
      const { id } = await requireChain(caller, chain, services);
      const sql = `SELECT hash, text FROM lorica.policies WHERE chain = $1 AND hash > $2 ORDER BY hash LIMIT ${POLICIES_PER_PAGE}`;
      const items = (await services.database.query(sql, id, after)).map(({ hash, text }) => ({
        hash,
        text: JSON.parse(text),
      }));
      return { items, next: items[POLICIES_PER_PAGE - 1]?.hash ?? null };
    },
  }),
  route({
    method: "GET",
    path: "/v1/resolve",
    summary: "The record that a capsule:// URI names, with the part that its fragment selects as `value`",
    roles: READERS,
    input: z.strictObject({ uri: z.string().max(2000) }),
    answer: z.object({ chain: z.string(), record: RECORD, value: z.unknown() }),
    async handle({ caller, input }, { database }) {
      const { chain, id, hash_value: hash, sequence, fragment } = parseCapsuleUri(input.uri);
      const [column, wanted] =
        id === null ? (hash === null ? ["sequence", sequence] : ["hash", hash]) : ["id", id];
      // A URI made on the agent's own machine has only the agent's name, without the warden's.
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

async function selectionArguments(
  caller: Caller,
  { chain, after, order, limit, ...wanted }: z.infer<typeof SELECTION>,
  services: OverseerServices,
): Promise<Parameters<typeof readSequences>> {
  const { id, size } = await requireChain(caller, chain, services);
  const newestFirst = order === "newest";
  const bounds = newestFirst ? { after: -1, before: after ?? size } : { after: after ?? -1, before: size };
  return [
    services.database.query,
    id,
    toColumnFilter(wanted as LedgerQuery),
    { ...bounds, newestFirst, size: limit },
  ];
}

async function readSummaries(
  { database }: OverseerServices,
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
