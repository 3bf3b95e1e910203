import { z } from "zod";
import { idOf } from "../../../policy/orders/names.js";
import type { Credentials } from "../credentials.js";
import { describeRoutes } from "../openapi.js";
import { ANYONE, READERS, type Route, route } from "../route.js";
import { hex } from "../shapes.js";

/** Adds the routes that tell of the overseer itself. */
export function withServiceRoutes(others: readonly Route[], credentials: Credentials): Route[] {
  const routes: Route[] = [
    route({
      method: "GET",
      path: "/healthz",
      isUrgent: true,
      summary: "Whether this overseer can reach its database, and knows the orders",
      roles: ANYONE,
      isBeforeAttestation: true,
      answer: z.object({ status: z.literal("ok"), caller: z.string() }),
      async handle({ caller }, { book }) {
        book.requireFresh();
        return { status: "ok", caller: idOf(caller) };
      },
    }),
    route({
      method: "GET",
      path: "/metrics",
      summary: "This process's counts, for Prometheus",
      roles: READERS,
      answer: z.string(),
      handle: async (_, { metrics, grantor }) =>
        metrics.render({
          wardens_listening: ["Wardens that wait here for a lease.", grantor.listening],
          certificate_expiry_seconds: [
            "When the overseer's certificate runs out, since 1970.",
            credentials.untilMs / 1000,
          ],
          resident_bytes: ["The memory that this process holds.", process.memoryUsage.rss()],
        }),
    }),
    route({
      method: "GET",
      path: "/openapi.json",
      summary: "This description",
      roles: ANYONE,
      answer: z.looseObject({ openapi: z.string() }),
      handle: async (_, { secrets }) => describeRoutes(routes, secrets.urls),
    }),
    route({
      method: "GET",
      path: "/v1/keys",
      isUrgent: true,
      summary:
        "The public keys that sign leases and cosign checkpoints, and the signed changes that led to them",
      roles: ANYONE,
      isBeforeAttestation: true,
      answer: z.object({
        lease: z.object({ ed25519: hex(32), ml_dsa_65: z.string() }),
        witness: z.string(),
        changes: z.array(
          z.object({ text: z.string(), signatures: z.object({ ed25519: hex(64), ml_dsa_65: z.string() }) }),
        ),
      }),
      async handle(_, { secrets }) {
        const published = { ...secrets.publicKeys, changes: secrets.changes };
        await credentials.refresh(); // The caller will trust the new root alone from now on.
        return published;
      },
    }),
    ...others,
  ];
  return routes;
}
