// Routes through which a warden uploads its chains and policies, and has checkpoints cosigned.
import { z } from "zod";
import { errorCode, errorMessage, LoricaError } from "../../../base/errors.js";
import { NODE_PRIMITIVES } from "../../../ledger/keys/primitives.js";
import { chainWhere, type StoredChain } from "../../../ledger/postgres/chains.js";
import { memberId } from "../../../policy/orders/names.js";
import type { Json } from "../../../record/capsule/canonical.js";
import { isAnnouncement } from "../../../record/proof/succession.js";
import { BATCH_BYTES_MAX, BATCH_RECORDS_MAX } from "../../member/api-types.js";
import { requireOwnChain, requireOwnName } from "../chains.js";
import { type Caller, type OverseerServices, type Route, route } from "../route.js";
import { CHAIN, COUNT_IN_URL, EMPTY_RESPONSE, hex, NON_NEGATIVE_INTEGER, POSITION } from "../schemas.js";
import { cosignedSize, parseSubmission, requireExtension, SizeConflict } from "../witness.js";

const POLICY_BYTES_MAX = 4 << 20;
const POLICY_BYTES_PER_CHAIN_MAX = 24 << 20;

export const INGEST_ROUTES: Route[] = [
  route({
    method: "PUT",
    path: "/v1/chains/{chain}",
    summary: "Register a chain with its first key, and get the number of its records that are stored",
    roles: ["warden"],
    input: z.strictObject({ chain: CHAIN }),
    body: z
      .strictObject({ statement: z.looseObject({}), signatures: z.looseObject({}) })
      .describe("The announcement of the chain's first key."),
    answer: POSITION.extend({ cosigned: NON_NEGATIVE_INTEGER }),
    async handle({ caller, input, body }, { replicas }) {
      const first = body as Json;
      requireOwnName(caller, input.chain);
      if (!isAnnouncement(first))
        throw new LoricaError("REQUEST_INVALID", "the body is not the announcement of a key");
      const chain = await replicas.register(caller.tenant, caller.name, input.chain, first);
      return { size: chain.size, head: chain.head, cosigned: cosignedSize(chain) };
    },
  }),
  route({
    method: "POST",
    path: "/v1/chains/{chain}/records",
    summary:
      "Append the chain's next records. Either all are verified and durable before the response, or none is stored",
    roles: ["warden"],
    input: z.strictObject({
      chain: CHAIN,
      from: COUNT_IN_URL.describe(
        "The first record's sequence number, which must equal the number of stored records.",
      ),
    }),
    body: z.string().describe(`Up to ${BATCH_RECORDS_MAX} sealed records, one on each line.`),
    bodyBytesMax: BATCH_BYTES_MAX,
    answer: POSITION,
    async handle({ caller, input, body }, services) {
      if (/[\r\t]/.test(body))
        throw new LoricaError(
          "REQUEST_INVALID",
          "a record's line must not contain a tab or a carriage return",
        );
      const lines = body.trimEnd().split("\n", BATCH_RECORDS_MAX + 1);
      if (lines.length > BATCH_RECORDS_MAX)
        throw new LoricaError("REQUEST_TOO_LARGE", `a batch holds at most ${BATCH_RECORDS_MAX} records`);
      const chain = await requireOwnChain(caller, input.chain, services);
      const bytes = Buffer.byteLength(body);
      await services.quota.requireRoom(caller, bytes);
      const after =
        chain.size === input.from &&
        (await withForkAlarm(caller, chain, services, () => services.replicas.receive(chain, lines)));
      if (!after)
        throw new LoricaError(
          "CHAIN_MOVED",
          `the chain does not end at record ${input.from}`,
          "ask how many records are stored, and send from there",
        );
      services.quota.count(caller, bytes);
      services.metrics.add("records_total", lines.length);
      return { size: after.size, head: after.head };
    },
  }),
  route({
    method: "PUT",
    path: "/v1/chains/{chain}/policies/{hash}",
    summary: "Store the text of a policy that the chain's records refer to",
    roles: ["warden"],
    input: z.strictObject({ chain: CHAIN, hash: hex(32) }),
    body: z.string(),
    bodyBytesMax: POLICY_BYTES_MAX,
    answer: EMPTY_RESPONSE,
    async handle({ caller, input, body }, services) {
      const { id } = await requireOwnChain(caller, input.chain, services);
      if (NODE_PRIMITIVES.sha3(body) !== input.hash)
        throw new LoricaError("REQUEST_INVALID", "the text does not match the hash");
      const sql = "SELECT FROM lorica.policies WHERE chain = $1 AND hash = $2";
      if ((await services.database.query(sql, id, input.hash)).length > 0) return {};
      const bytes = Buffer.byteLength(body);
      await services.quota.requireRoom(caller, bytes);
      // The total is limited because an exported bundle must fit all of a chain's policies on one line.
      const stored = await services.database.query(
        `INSERT INTO lorica.policies SELECT $1, $2, $3 WHERE octet_length($3) +
           (SELECT coalesce(sum(octet_length(text) + 100), 0) FROM lorica.policies WHERE chain = $1 AND hash <> $2) <= ${POLICY_BYTES_PER_CHAIN_MAX}
         ON CONFLICT (chain, hash) DO UPDATE SET hash = $2 RETURNING 1`,
        id,
        input.hash,
        JSON.stringify(body),
      );
      if (stored.length === 0)
        throw new LoricaError(
          "LIMIT_REACHED",
          `a chain's policies take at most ${POLICY_BYTES_PER_CHAIN_MAX} bytes`,
        );
      services.quota.count(caller, bytes);
      return {};
    },
  }),
  route({
    method: "POST",
    path: "/add-checkpoint",
    summary:
      "Cosign a checkpoint, as in c2sp.org/tlog-witness. A 409 gives the size last cosigned, as text/x.tlog.size",
    roles: ["warden"],
    body: z.string(),
    answer: z.string(),
    async handle({ caller, body }, services) {
      const { query } = services.database;
      const submission = parseSubmission(body);
      const { checkpoint } = submission;
      const find = (): Promise<StoredChain | undefined> =>
        chainWhere(
          query,
          "origin = $1 AND tenant = $2 AND warden = $3",
          checkpoint.origin,
          caller.tenant,
          caller.name,
        );
      const chain = await find();
      if (!chain) throw new LoricaError("NOT_FOUND", "this warden has no chain of that origin");
      await withForkAlarm(caller, chain, services, async () => requireExtension(chain, submission));

      const cosignature = services.secrets.cosign(checkpoint);
      const stored = await query(
        "UPDATE lorica.chains SET checkpoint = $2 WHERE id = $1 AND checkpoint IS NOT DISTINCT FROM $3 RETURNING 1",
        chain.id,
        checkpoint.note + cosignature,
        chain.checkpoint,
      );
      if (stored.length === 0) throw new SizeConflict(cosignedSize((await find()) ?? chain));
      services.metrics.add("cosignatures_total");
      return cosignature;
    },
  }),
];

/**
 * Runs `check`, and raises an alarm on the chain if it finds a conflicting history. An honest warden never
 * offers one, so the first alarm is stored permanently.
 */
async function withForkAlarm<Result>(
  caller: Caller,
  chain: StoredChain,
  services: OverseerServices,
  check: () => Promise<Result>,
): Promise<Result> {
  try {
    return await check();
  } catch (error) {
    if (!["RECORD_REJECTED", "CHAIN_FORKED"].includes(errorCode(error) ?? "")) throw error;
    const reason = errorMessage(error);
    const alarm = `${new Date().toISOString()}: ${reason}`.slice(0, 500);
    await services.database.query(
      "INSERT INTO lorica.reports (chain, alarm) VALUES ($1, $2) ON CONFLICT (chain) DO UPDATE SET alarm = coalesce(reports.alarm, $2)",
      chain.id,
      JSON.stringify(alarm),
    );
    services.metrics.add("alarms_total");
    services.onNote(`${memberId(caller)} was refused for ${chain.name}: ${reason}`);
    throw error;
  }
}
