export { Access, type Place, placeOf } from "./access.js";
export { type Door, Egress } from "./egress.js";
export type { NetworkEvent, NetworkRecord } from "./events.js";
export { LeakScanner } from "./leaks.js";
export { type Login, localUrlOf, PLACEHOLDER, type Route, readSecret, routesOf } from "./routes/route.js";
export type { RouteCall, RouteServer } from "./routes/server.js";
export type { Usage } from "./routes/usage.js";

/** What serves credential routes. It loads on demand, since most runs have none. */
export function loadRouteServer(): Promise<typeof import("./routes/server.js")> {
  return import("./routes/server.js");
}
