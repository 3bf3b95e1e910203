export { HostLine, type HostOptions, toolNameOf } from "./host-line.js";
export * from "./protocol.js";
export type { Permitted } from "./uplink.js";
export { carryOut, refusalError } from "./warden.js";
