import type { HookInterpreter } from "../../../warden/hooks/model.js";

/** Loads the interpreter at the first hook event, since most runs have none. */
export const interpretHook: HookInterpreter = async (...call) =>
  (await import("./interpret.js")).interpret(...call);
