export { filterEnvironment } from "./environment.js";
export { allowsAddress, allowsName, formatHostRule, hostAndPort } from "./hosts.js";
export { loadConstitution } from "./load.js";
export type { Constitution, HostRule, PolicyFlags } from "./model.js";
export { keepPolicy, noteWritable, readKeptPolicy, wasWritable } from "./store.js";
export { millisecondsIn } from "./values.js";

/** What writes, trusts and describes constitutions. Loaded on demand, since no run should wait for it. */
export function loadAuthoring(): Promise<typeof import("./authoring.js")> {
  return import("./authoring.js");
}
