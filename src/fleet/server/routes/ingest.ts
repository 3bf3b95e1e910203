import { z } from "zod";
import { errorCode, errorMessage, LoricaError } from "../../../base/errors.js";
import { PRIMITIVES } from "../../../ledger/keys/primitives.js";
import { chainWhere, type StoredChain } from "../../../ledger/postgres/chains.js";
import { idOf } from "../../../policy/orders/names.js";
import type { Json } from "../../../record/capsule/canonical.js";
import { isAnnouncement } from "../../../record/proof/succession.js";
import { BATCH_BYTES_MAX, BATCH_RECORDS_MAX } from "../../member/reports.js";
import { requireOwnChain, requireOwnName } from "../chains.js";
import { type Caller, type Parts, type Route, route } from "../route.js";
import { CHAIN, COUNT, COUNT_IN_URL, hex, NOTHING, POSITION } from "../shapes.js";
import { cosignedSize, parseSubmission, requireExtension, SizeConflict } from "../witness.js";

const POLICY_BYTES_MAX = 4 << 20;
const POLICY_BYTES_PER_CHAIN_MAX = 24 << 20;

export const INGEST_ROUTES: Route[] = [
  route({
    method: "PUT",
    path: "/v1/chains/{chain}",
    summary: "Name a chain by its first key, and learn how much of it is held",
    roles: ["warden"],
    input: z.strictObject({ chain: CHAIN }),
    body: z
      .strictObject({ statement: z.looseObject({}), signatures: z.looseObject({}) })
      .describe("The announcement of the chain's first key."),
    answer: POSITION.extend({ cosigned: COUNT }),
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
    summary: "Add the chain's next records. All are verified and durable before the answer, or none is kept",
    roles: ["warden"],
    input: z.strictObject({
      chain: CHAIN,
      from: COUNT_IN_URL.describe("The first one's sequence, which must be the size that is held."),
    }),
    body: z.string().describe(`Up to ${BATCH_RECORDS_MAX} sealed records, one on each line.`),
    bodyBytesMax: BATCH_BYTES_MAX,
    answer: POSITION,
    async handle({ caller, input, body }, parts) {
      if (/[\r\t]/.test(body))
        throw new LoricaError("REQUEST_INVALID", "a record's line holds no tab and no carriage return");
      const lines = body.trimEnd().split("\n", BATCH_RECORDS_MAX + 1);
      if (lines.length > BATCH_RECORDS_MAX)
        throw new LoricaError("REQUEST_TOO_LARGE", `a batch holds at most ${BATCH_RECORDS_MAX} records`);
      const chain = await requireOwnChain(caller, input.chain, parts);
      const bytes = Buffer.byteLength(body);
      await parts.quota.requireRoom(caller, bytes);
      const after =
        chain.size === input.from &&
        (await alarmed(caller, chain, parts, () => parts.replicas.receive(chain, lines)));
      if (!after)
        throw new LoricaError(
          "CHAIN_MOVED",
          `the chain does not end at record ${input.from}`,
          "ask how much is held, and send from there",
        );
      parts.quota.count(caller, bytes);
      parts.metrics.add("records_total", lines.length);
      return { size: after.size, head: after.head };
    },
  }),
  route({
    method: "PUT",
    path: "/v1/chains/{chain}/policies/{hash}",
    summary: "Keep the text of a policy that the chain's records name",
    roles: ["warden"],
    input: z.strictObject({ chain: CHAIN, hash: hex(32) }),
    body: z.string(),
    bodyBytesMax: POLICY_BYTES_MAX,
    answer: NOTHING,
    async handle({ caller, input, body }, parts) {
      const { id } = await requireOwnChain(caller, input.chain, parts);
      if (PRIMITIVES.sha3(body) !== input.hash)
        throw new LoricaError("REQUEST_INVALID", "the text has another hash");
      const sql = "SELECT FROM lorica.policies WHERE chain = $1 AND hash = $2";
      if ((await parts.database.query(sql, id, input.hash)).length > 0) return {};
      const bytes = Buffer.byteLength(body);
      await parts.quota.requireRoom(caller, bytes);
      // An export must hold them all on one line.
      const kept = await parts.database.query(
        `INSERT INTO lorica.policies SELECT $1, $2, $3 WHERE octet_length($3) +
           (SELECT coalesce(sum(octet_length(text) + 100), 0) FROM lorica.policies WHERE chain = $1 AND hash <> $2) <= ${POLICY_BYTES_PER_CHAIN_MAX}
         ON CONFLICT (chain, hash) DO UPDATE SET hash = $2 RETURNING 1`,
        id,
        input.hash,
        JSON.stringify(body),
      );
      if (kept.length === 0)
        throw new LoricaError(
          "LIMIT_REACHED",
          `a chain's policies take at most ${POLICY_BYTES_PER_CHAIN_MAX} bytes`,
        );
      parts.quota.count(caller, bytes);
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
    async handle({ caller, body }, parts) {
      const { query } = parts.database;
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
      await alarmed(caller, chain, parts, async () => requireExtension(chain, submission));

      const cosignature = parts.secrets.cosign(checkpoint);
      const kept = await query(
        "UPDATE lorica.chains SET checkpoint = $2 WHERE id = $1 AND checkpoint IS NOT DISTINCT FROM $3 RETURNING 1",
        chain.id,
        checkpoint.note + cosignature,
        chain.checkpoint,
      );
      if (kept.length === 0) throw new SizeConflict(cosignedSize((await find()) ?? chain));
      parts.metrics.add("cosignatures_total");
      return cosignature;
    },
  }),
];

/** An honest warden never offers another history, so the first time that one does stays on show. */
async function alarmed<Result>(
  caller: Caller,
  chain: StoredChain,
  parts: Parts,
  check: () => Promise<Result>,
): Promise<Result> {
  try {
    return await check();
  } catch (error) {
    if (!["RECORD_REJECTED", "CHAIN_FORKED"].includes(errorCode(error) ?? "")) throw error;
    const reason = errorMessage(error);
    const alarm = `${new Date().toISOString()}: ${reason}`.slice(0, 500);
    await parts.database.query(
      "INSERT INTO lorica.reports (chain, alarm) VALUES ($1, $2) ON CONFLICT (chain) DO UPDATE SET alarm = coalesce(reports.alarm, $2)",
      chain.id,
      JSON.stringify(alarm),
    );
    parts.metrics.add("alarms_total");
    parts.onNote(`${idOf(caller)} was refused for ${chain.name}: ${reason}`);
    throw error;
  }
}
