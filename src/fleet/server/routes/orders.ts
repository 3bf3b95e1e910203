// Routes through which operators give orders, and wardens receive them in leases.
import { z } from "zod";
import { LoricaError } from "../../../base/errors.js";
import { NODE_PRIMITIVES } from "../../../ledger/keys/primitives.js";
import { EVERYONE, type FleetMember, memberId, wardenOf } from "../../../policy/orders/names.js";
import { hasValidOrderSignature, type SignedOrder } from "../../../policy/orders/orders.js";
import { requireChain } from "../chains.js";
import { type Caller, type OverseerServices, READERS, type Route, route } from "../route.js";
import {
  CONSTITUTION_TEXT,
  COUNT_IN_URL,
  hex,
  LIMIT,
  NON_NEGATIVE_INTEGER,
  pageSchema,
  SIGNED_ORDER,
} from "../schemas.js";

export const ORDER_ROUTES: Route[] = [
  route({
    method: "POST",
    path: "/v1/orders",
    isUrgent: true,
    summary:
      "Hold or release agents, answer a held call, publish a constitution, or set a TPM's expected measurements",
    roles: ["operator"],
    body: z.strictObject({
      order: SIGNED_ORDER,
      text: CONSTITUTION_TEXT.optional().describe("The constitution's text, if the order publishes one."),
    }),
    bodyBytesMax: 512 << 10,
    answer: z.object({ serial: NON_NEGATIVE_INTEGER }),
    async handle({ caller, body }, services) {
      const [order, text] = [body.order as SignedOrder, body.text ?? null];
      const { statement } = order;
      requireValidOrder(caller, order, text);
      await requireTargetExists(caller, order, services);
      const bytes = Buffer.byteLength(JSON.stringify(body));
      // A full quota must not block a freeze.
      if (statement.act !== "hold") await services.quota.requireRoom(caller, bytes);
      const serial = await services.orderStore.add(caller.tenant, order, text);
      services.quota.count(caller, bytes);
      return { serial };
    },
  }),
  route({
    method: "GET",
    path: "/v1/orders",
    summary: "Every order that the tenant's operators have given, oldest first, at most 50 on a page",
    roles: READERS,
    input: z.strictObject({ after: COUNT_IN_URL.optional(), limit: LIMIT }),
    answer: pageSchema(SIGNED_ORDER.extend({ serial: NON_NEGATIVE_INTEGER, text: z.string().nullable() })),
    async handle({ caller, input: { after = 0, limit } }, { orderStore, database }) {
      const { entries, last } = await orderStore.history(database, caller.tenant, after, limit);
      return {
        items: entries.map(({ order, text }) => ({ ...order, text })),
        next: last === undefined ? null : String(last),
      };
    },
  }),
  route({
    method: "GET",
    path: "/v1/holds",
    isUrgent: true,
    summary: "The holds that are in force",
    roles: READERS,
    answer: z.object({ items: z.array(SIGNED_ORDER.extend({ serial: NON_NEGATIVE_INTEGER })) }),
    async handle({ caller }, { orderStore }) {
      await orderStore.catchUp();
      return { items: orderStore.holdsOf(caller.tenant) };
    },
  }),
  route({
    method: "POST",
    path: "/v1/lease",
    isUrgent: true,
    summary:
      "Get a lease with the orders in force. With `known`, the response waits for a later order, or for a third of the lease's duration",
    roles: ["warden"],
    body: z.strictObject({
      nonce: hex(32),
      known: NON_NEGATIVE_INTEGER.optional(),
      key_exchange: z
        .string()
        .regex(/^[\w-]{1,40}$/)
        .optional(),
    }),
    answer: z.object({
      text: z.string(),
      index: NON_NEGATIVE_INTEGER,
      size: NON_NEGATIVE_INTEGER,
      proof: z.array(hex(32)),
      signatures: z.object({ ed25519: hex(64), ml_dsa_65: z.string() }),
    }),
    async handle({ caller, body, disconnected }, { members, orderStore, leaseIssuer }) {
      if (body.known === undefined) await orderStore.catchUp();
      await members.noteSeen(caller, body.known, body.key_exchange);
      return leaseIssuer.grant(caller, body.nonce, body.known, disconnected);
    },
  }),
  route({
    method: "GET",
    path: "/v1/constitutions/{hash}",
    isUrgent: true,
    summary: "The text of a constitution that is in force on this warden's machine",
    roles: ["warden"],
    input: z.strictObject({ hash: hex(32) }),
    answer: z.object({ text: z.string() }),
    async handle({ caller, input }, { orderStore }) {
      const entry = orderStore
        .entriesFor(caller)
        .find(
          ({ order: { statement } }) => statement.act === "constitution" && statement.hash === input.hash,
        );
      if (!entry) throw new LoricaError("NOT_FOUND", "no such constitution is in force on this machine");
      return { text: entry.text };
    },
  }),
];

/**
 * Throws unless the caller signed the order, `text` matches its hash, and its kind of target suits its
 * action.
 */
export function requireValidOrder(caller: FleetMember, order: SignedOrder, text: string | null): void {
  const { statement } = order;
  const { act, target } = statement;
  if (statement.who !== memberId(caller) || !hasValidOrderSignature(order))
    throw invalid("the order is not signed by this operator");
  const signedHash = statement.act === "constitution" ? statement.hash : null;
  if (signedHash !== (text === null ? null : NODE_PRIMITIVES.sha3(text)))
    throw invalid("the text is not the one that the order names");
  const isAgent = target.includes(".");
  if (act === "expect" && (isAgent || target === EVERYONE))
    throw invalid("TPM measurements must target a single warden");
  if (!isAgent && (act === "answer" || "release_within" in statement))
    throw invalid("that order must target a single agent");
}

/**
 * Without this check, an order to a mistyped name would appear to succeed while the real agent kept running.
 */
async function requireTargetExists(
  caller: Caller,
  { statement }: SignedOrder,
  services: OverseerServices,
): Promise<void> {
  const { act, target } = statement;
  if (target === EVERYONE || act === "expect") return;
  if (!(await services.members.table.read({ ...caller, role: "warden", name: wardenOf(target) })))
    throw new LoricaError(
      "NOT_FOUND",
      `there is no warden ${wardenOf(target)}`,
      "an agent is named WARDEN.AGENT; lorica fleet status lists them",
    );
  // A constitution may be published before its agent's first run.
  if (target.includes(".") && act !== "constitution") await requireChain(caller, target, services);
}

function invalid(message: string): LoricaError {
  return new LoricaError("REQUEST_INVALID", message);
}
