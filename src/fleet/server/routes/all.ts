import { z } from "zod";
import { memberId } from "../../../policy/orders/names.js";
import type { OverseerCredentials } from "../credentials.js";
import { describeRoutes } from "../openapi.js";
import { ANYONE, READERS, type Route, route } from "../route.js";
import { hex } from "../schemas.js";
import { ENROLMENT_ROUTES } from "./enrolment.js";
import { INGEST_ROUTES } from "./ingest.js";
import { ORDER_ROUTES } from "./orders.js";
import { QUERY_ROUTES } from "./queries.js";
import { REPORT_ROUTES } from "./reports.js";

/**
 * The overseer's whole API: the routes about the overseer itself, followed by those of the other files here.
 */
export function allRoutes(credentials: OverseerCredentials): Route[] {
  const routes: Route[] = [
    route({
      method: "GET",
      path: "/healthz",
      isUrgent: true,
      summary: "Check that this overseer can reach its database and has the current orders",
      roles: ANYONE,
      isBeforeAttestation: true,
      answer: z.object({ status: z.literal("ok"), caller: z.string() }),
      async handle({ caller }, { orderStore }) {
        orderStore.requireFresh();
        return { status: "ok", caller: memberId(caller) };
      },
    }),
    route({
      method: "GET",
      path: "/metrics",
      summary: "This process's metrics, for Prometheus",
      roles: READERS,
      answer: z.string(),
      handle: async (_, { metrics, leaseIssuer }) =>
        metrics.render({
          wardens_listening: [
            "Wardens that are waiting for a lease from this process.",
            leaseIssuer.listening,
          ],
          certificate_expiry_seconds: [
            "When the overseer's certificate expires, in seconds since 1970.",
            credentials.untilMs / 1000,
          ],
          resident_bytes: ["The resident memory of this process.", process.memoryUsage.rss()],
        }),
    }),
    route({
      method: "GET",
      path: "/openapi.json",
      summary: "This OpenAPI description",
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
        // From now on the caller trusts only the new root, so serve a certificate from it.
        await credentials.refresh();
        return published;
      },
    }),
    ...ENROLMENT_ROUTES,
    ...ORDER_ROUTES,
    ...INGEST_ROUTES,
    ...REPORT_ROUTES,
    ...QUERY_ROUTES,
  ];
  return routes;
}
