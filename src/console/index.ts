export { createConsole } from "./app.js";
export type { Desk } from "./desk.js";
export { FleetDesk } from "./fleet-desk.js";
export { LocalDesk } from "./local/desk.js";
export { serveConsole } from "./loopback.js";
export type * from "./model.js";
