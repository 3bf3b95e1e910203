import type { TLSSocket } from "node:tls";
import type { HttpBindings } from "@hono/node-server";
import type { Hono } from "hono";
import { parseOverseerResult } from "../../fleet/member/client.js";
import type { OverseerApi } from "../../fleet/member/operator-api.js";
import { identifyCaller } from "../../fleet/server/callers.js";
import { type OverseerServices, READERS } from "../../fleet/server/route.js";
import { memberId } from "../../policy/orders/names.js";
import { createConsole } from "./app.js";
import { FleetBackend } from "./fleet-backend.js";

/**
 * Serves the console from the overseer, at `/console/`. The console can do nothing that its caller cannot: it
 * calls the overseer's API in process with the browser's own TLS connection, so every call is authorized
 * against the browser's client certificate.
 */
export function mountConsole(api: Hono<{ Bindings: HttpBindings }>, { secrets }: OverseerServices): void {
  const page = createConsole({
    scheme: "https",
    backendFor(env) {
      const caller = identifyCaller(env.incoming.socket as TLSSocket, { roles: READERS }, secrets.domain);
      const client: OverseerApi = {
        id: memberId(caller),
        home: secrets.home,
        async call(method, path, { body } = {}) {
          const text = body === undefined ? null : JSON.stringify(body);
          const headers = { "content-length": String(Buffer.byteLength(text ?? "")) };
          const response = await api.request(path, { method, headers, body: text }, env);
          return parseOverseerResult({ status: response.status, text: await response.text() });
        },
      };
      return new FleetBackend(client);
    },
  });
  api.get("/", (context) => context.redirect("/console/"));
  api.get("/console", (context) => context.redirect("/console/"));
  api.mount("/console", page.fetch, { optionHandler: ({ env }) => [env] });
}
