export type { ProposedAction, Refused } from "./protocol.js";
export { connectWarden, type Permitted, type Warden, type WardenOptions } from "./warden.js";
