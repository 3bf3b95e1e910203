export { HostLine, type HostOptions, toolNameOf } from "./host-line.js";
export * from "./protocol.js";
export type { Permitted } from "./uplink.js";
export { refusalError } from "./warden.js";
