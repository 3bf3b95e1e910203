export { provideCaches } from "./caches.js";
export type { ConnectAttempt, Edge } from "./edge.js";
export { appArmorProfile, describeErrno } from "./failures.js";
export { type Exit, type Observation, Sandbox } from "./launcher.js";
export { Limiter, type LimitMethods, type LimitName, limitMethods } from "./limits.js";
export { readSetting } from "./settings.js";
export { account, hostSockets, SCRATCH_FOLDERS, systemSecrets, systemView } from "./system.js";
export { toolchainPaths } from "./toolchains.js";
export { type FileView, isCrowded, KERNEL_FOLDERS, OWN_FOLDER } from "./view.js";
