// The `lorica/client` entry point.

export type { ProposedAction, Refused } from "./protocol.js";
export type { Permitted } from "./uplink.js";
export { connectWarden, type Warden, type WardenOptions } from "./warden.js";
