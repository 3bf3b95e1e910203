import type { TLSSocket } from "node:tls";
import type { HttpBindings } from "@hono/node-server";
import type { Hono } from "hono";
import { resultOf } from "../../fleet/member/client.js";
import type { Line } from "../../fleet/member/steering.js";
import { identify } from "../../fleet/server/callers.js";
import { type Parts, READERS } from "../../fleet/server/route.js";
import { idOf } from "../../policy/orders/names.js";
import { createConsole } from "./app.js";
import { FleetDesk } from "./fleet-desk.js";

/** The console asks the API within this process, over the browser's own connection. So it can do nothing that its caller cannot. */
export function mountConsole(api: Hono<{ Bindings: HttpBindings }>, { secrets }: Parts): void {
  const page = createConsole({
    scheme: "https",
    deskFor(env) {
      const caller = identify(env.incoming.socket as TLSSocket, { roles: READERS }, secrets.domain);
      const line: Line = {
        id: idOf(caller),
        home: secrets.home,
        async call(method, path, { body } = {}) {
          const text = body === undefined ? null : JSON.stringify(body);
          const headers = { "content-length": String(Buffer.byteLength(text ?? "")) };
          const response = await api.request(path, { method, headers, body: text }, env);
          return resultOf({ status: response.status, text: await response.text() });
        },
      };
      return new FleetDesk(line);
    },
  });
  api.get("/", (exchange) => exchange.redirect("/console/"));
  api.get("/console", (exchange) => exchange.redirect("/console/"));
  api.mount("/console", page.fetch, { optionHandler: ({ env }) => [env] });
}
