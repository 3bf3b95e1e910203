import type { HookInterpreter } from "../../../warden/hooks/desk.js";

/** Loaded at the first call, since most runs have no hooks. */
export const interpretHook: HookInterpreter = async (...call) =>
  (await import("./interpret.js")).interpret(...call);
