import { z } from "zod";
import type { Json } from "../../capsule/index.js";
import { errorCode, errorMessage, LoricaError } from "../../errors.js";
import { BATCH_BYTES_MAX, BATCH_RECORDS_MAX } from "../../fleet/index.js";
import { PRIMITIVES } from "../../keys/index.js";
import { chainNamed, chainWhere, type StoredChain } from "../../ledger/index.js";
import { idOf } from "../../orders/index.js";
import { isAnnouncement } from "../../proof/index.js";
import { type Caller, type Parts, type Route, route } from "../route.js";
import { CHAIN, COUNT, COUNT_IN_URL, hex, NOTHING, POSITION, REPORT, WAITING_CALL } from "../shapes.js";
import { cosignedSize, parseSubmission, requireExtension, SizeConflict } from "../witness.js";

const POLICY_BYTES_MAX = 8 << 20;
const REPORT_BYTES_MAX = 32 << 20;
const CHECKPOINT_BYTES_MAX = 64 << 10;
const WAITING_CALLS_MAX = 16;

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
    bodyBytesMax: 64 << 10,
    answer: POSITION.extend({ cosigned: COUNT }),
    async handle({ caller, input, body }, { replicas }) {
      const first = body as Json;
      requireOwn(caller, input.chain);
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
      const lines = body.trimEnd().split("\n", BATCH_RECORDS_MAX + 1);
      if (lines.length > BATCH_RECORDS_MAX)
        throw new LoricaError("REQUEST_TOO_LARGE", `a batch holds at most ${BATCH_RECORDS_MAX} records`);
      const chain = await ownChain(caller, input.chain, parts);
      const after =
        chain.size === input.from &&
        (await alarmed(caller, chain, parts, () => parts.replicas.receive(chain, lines)));
      if (!after)
        throw new LoricaError(
          "CHAIN_MOVED",
          `the chain does not end at record ${input.from}`,
          "ask how much is held, and send from there",
        );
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
      const { id } = await ownChain(caller, input.chain, parts);
      if (PRIMITIVES.sha3(body) !== input.hash)
        throw new LoricaError("REQUEST_INVALID", "the text has another hash");
      await parts.database.query(
        "INSERT INTO lorica.policies VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        id,
        input.hash,
        JSON.stringify(body),
      );
      return {};
    },
  }),
  route({
    method: "PUT",
    path: "/v1/chains/{chain}/report",
    summary: "Say how the agent stands, and which of its calls wait",
    roles: ["warden"],
    input: z.strictObject({ chain: CHAIN }),
    body: z.strictObject({ report: REPORT, waiting: z.array(WAITING_CALL).max(WAITING_CALLS_MAX) }),
    bodyBytesMax: REPORT_BYTES_MAX,
    answer: NOTHING,
    async handle({ caller, input, body: { report, waiting } }, parts) {
      const { id } = await ownChain(caller, input.chain, parts);
      await parts.database.transaction(async (query) => {
        await query(
          "INSERT INTO lorica.reports VALUES ($1, $2) ON CONFLICT (chain) DO UPDATE SET report = $2",
          id,
          JSON.stringify(report),
        );
        await query("DELETE FROM lorica.waiting WHERE chain = $1", id);
        for (const call of waiting)
          await query(
            "INSERT INTO lorica.waiting VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
            id,
            call.id,
            new Date(call.expires_ms),
            JSON.stringify(call),
          );
      });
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
    bodyBytesMax: CHECKPOINT_BYTES_MAX,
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

function requireOwn({ name }: Caller, chain: string): void {
  if (!chain.startsWith(`${name}.`))
    throw new LoricaError("ROLE_REFUSED", `warden ${name} can send only chains named ${name}.AGENT`);
}

async function ownChain(caller: Caller, name: string, { database }: Parts): Promise<StoredChain> {
  requireOwn(caller, name);
  const chain = await chainNamed(database.query, caller.tenant, name);
  if (chain?.warden === caller.name) return chain;
  throw new LoricaError("NOT_FOUND", `this warden has not named a chain ${name}`);
}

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
    const isFork =
      error instanceof SizeConflict
        ? error.isFork
        : ["RECORD_REJECTED", "CHAIN_FORKED"].includes(errorCode(error) ?? "");
    if (!isFork) throw error;
    const reason =
      error instanceof SizeConflict
        ? `a second checkpoint of ${error.size} records has another root`
        : errorMessage(error);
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
