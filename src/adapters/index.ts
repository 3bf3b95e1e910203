import type { HookInterpreter } from "../warden/index.js";

export { fitProfile, INSTALLERS } from "./hosts.js";
export { CODING_AGENTS, codingAgentNamedBy, isCodingAgent, unknownHost } from "./names.js";

/** Loaded at the first call, since most runs have no hooks. */
export const interpretHook: HookInterpreter = async (...call) =>
  (await import("./hooks/interpret.js")).interpret(...call);

export { failedHook, readHookInput } from "./hooks/failure.js";
export { relayHook } from "./hooks/relay.js";

/** The OpenTelemetry exporter. It loads on demand, so that no other command waits for it. */
export function loadOtel(): Promise<typeof import("./otel/index.js")> {
  return import("./otel/index.js");
}
