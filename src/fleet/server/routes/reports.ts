// Routes for agents' self-reported status, and for the held calls that are waiting for an operator.
import { z } from "zod";
import { LoricaError } from "../../../base/errors.js";
import { saltedHash } from "../../../ledger/side-store.js";
import { decrypt, encrypt } from "../../../memory/cipher.js";
import { decodeAs } from "../../../record/decode.js";
import type { HeldCall } from "../../../warden/gate/approvals.js";
import { REPORT_LIMITS, WAITING_BYTES_MAX } from "../../member/api-types.js";
import { requireChain, requireOwnChain } from "../chains.js";
import { type OverseerServices, type Route, route } from "../route.js";
import { CHAIN, EMPTY_RESPONSE, hex, ID, LIMIT, NAME_CURSOR, pageSchema, REPORT } from "../schemas.js";

const CALLS_PER_WARDEN_MAX = 256;
const WAIT_MS_MAX = 30 * 86_400_000;
const SALT_CHARACTERS = 32;

export const REPORT_ROUTES: Route[] = [
  route({
    method: "PUT",
    path: "/v1/chains/{chain}/report",
    isUrgent: true,
    summary:
      "Report the agent's status and which of its calls are still waiting. The text of its other calls is deleted",
    roles: ["warden"],
    input: z.strictObject({ chain: CHAIN }),
    body: z.strictObject({ report: REPORT, waiting: z.array(ID).max(REPORT_LIMITS.calls) }),
    answer: EMPTY_RESPONSE,
    async handle({ caller, input, body: { report, waiting } }, services) {
      const { id } = await requireOwnChain(caller, input.chain, services);
      await services.database.query(
        `WITH settled AS (DELETE FROM lorica.waiting WHERE chain = $1 AND id <> ALL($3))
         INSERT INTO lorica.reports VALUES ($1, $2) ON CONFLICT (chain) DO UPDATE SET report = $2`,
        id,
        JSON.stringify(report),
        waiting,
      );
      return {};
    },
  }),
  route({
    method: "PUT",
    path: "/v1/chains/{chain}/waiting/{call}",
    summary: "Submit a held call for approval. Its record must have been uploaded",
    roles: ["warden"],
    input: z.strictObject({ chain: CHAIN, call: ID }),
    body: z
      .string()
      .describe("The salt, then the text, whose hash is in the record. Empty if they cannot be shown."),
    bodyBytesMax: WAITING_BYTES_MAX,
    answer: EMPTY_RESPONSE,
    async handle({ caller, input, body }, services) {
      const { query } = services.database;
      const { id } = await requireOwnChain(caller, input.chain, services);
      const sql = `SELECT record FROM lorica.records WHERE chain = $1 AND id = $2 AND octet_length(record) < ${WAITING_BYTES_MAX}`;
      const held = parseHeldCall((await query(sql, id, input.call))[0]?.record);
      const [salt, text] = [body.slice(0, SALT_CHARACTERS), body.slice(SALT_CHARACTERS)];
      if (body && (!hex(16).safeParse(salt).success || saltedHash(salt, text) !== held.text))
        throw new LoricaError("REQUEST_INVALID", "the text is not the one that the record names");
      const stored = await query(
        `INSERT INTO lorica.waiting SELECT $1, $2, $3, $4 WHERE ${CALLS_PER_WARDEN_MAX} > (
           SELECT count(*) FROM lorica.waiting w JOIN lorica.chains c ON c.id = w.chain WHERE c.tenant = $5 AND c.warden = $6)
         ON CONFLICT (chain, id) DO UPDATE SET text = $4 RETURNING 1`,
        id,
        input.call,
        new Date(Math.max(0, Math.min(held.expiresMs, Date.now() + WAIT_MS_MAX))),
        body ? encrypt(textKey(services), Buffer.from(body), `${id} ${input.call}`).toString("base64") : null,
        caller.tenant,
        caller.name,
      );
      if (stored.length === 0)
        throw new LoricaError(
          "LIMIT_REACHED",
          `at most ${CALLS_PER_WARDEN_MAX} calls of one machine can wait here`,
        );
      return {};
    },
  }),
  route({
    method: "GET",
    path: "/v1/chains/{chain}/waiting/{call}",
    summary: "The private text of a waiting call",
    roles: ["operator"],
    input: z.strictObject({ chain: CHAIN, call: ID }),
    answer: z.object({ salt: hex(16).nullable(), text: z.string().nullable() }),
    async handle({ caller, input }, services) {
      const { id } = await requireChain(caller, input.chain, services);
      const [row] = await services.database.query(
        "SELECT text FROM lorica.waiting WHERE chain = $1 AND id = $2",
        id,
        input.call,
      );
      const stored = decrypt(
        textKey(services),
        Buffer.from(row?.text ?? "", "base64"),
        `${id} ${input.call}`,
      )?.toString();
      return {
        salt: stored?.slice(0, SALT_CHARACTERS) ?? null,
        text: stored?.slice(SALT_CHARACTERS) ?? null,
      };
    },
  }),
  route({
    method: "GET",
    path: "/v1/approvals",
    summary: "The calls that are waiting for an operator",
    roles: ["operator"],
    input: z.strictObject({ after: NAME_CURSOR, limit: LIMIT }),
    answer: pageSchema(z.object({ chain: z.string(), id: ID })),
    async handle({ caller, input: { after = "", limit } }, { database }) {
      const items = await database.query(
        `SELECT c.name AS chain, w.id FROM lorica.waiting w JOIN lorica.chains c ON c.id = w.chain
         WHERE c.tenant = $1 AND w.expires > now() AND (c.name, w.id) > (split_part($2, '/', 1), split_part($2, '/', 2))
         ORDER BY c.name, w.id LIMIT $3`,
        caller.tenant,
        after,
        limit,
      );
      const last = items[limit - 1];
      return { items, next: last ? `${last.chain}/${last.id}` : null };
    },
  }),
];

/**
 * The key that encrypts a waiting call's text. The database's log and backups keep the text long after the
 * call is answered.
 */
function textKey({ secrets }: OverseerServices): Buffer {
  return Buffer.from(secrets.tagOf("key for waiting calls"), "hex");
}

function parseHeldCall(json: string | undefined): HeldCall {
  try {
    const held = decodeAs(JSON.parse(json ?? ""), "gate/held");
    if (held) return held;
  } catch {
    // There is no such record, or it is malformed.
  }
  throw new LoricaError("NOT_FOUND", "the chain holds no such held call");
}
