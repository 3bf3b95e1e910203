import type { HookInterpreter } from "../warden/index.js";

export { fitProfile, INSTALLERS } from "./hosts.js";
export { CODING_AGENTS, codingAgentNamedBy, isCodingAgent, unknownHost } from "./names.js";

/** Loaded at the first call, since most runs have no hooks. */
export const interpretHook: HookInterpreter = async (...call) =>
  (await import("./hooks/interpret.js")).interpret(...call);

export { failedHook, readHookInput } from "./hooks/failure.js";
