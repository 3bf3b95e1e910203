export {
  type ArgumentCheck,
  compileArgumentCheck,
  compileValidator,
  type Draft,
  describeFault,
  draftOf,
  idleKeysOf,
  type Validator,
} from "./argument-schemas.js";
export type { ArgumentSchema } from "./cedar-schemas.js";
export { type Glob, globOf, literalsAmong } from "./denied-paths.js";
export { documentOf, isSection } from "./document.js";
export { filterEnvironment, keptFromAgent } from "./environment.js";
export {
  addHost,
  allowsAddress,
  allowsName,
  formatHostRule,
  hostOfLocation,
  parseHostRule,
} from "./hosts.js";
export { type Limit, Limits } from "./limits.js";
export { keepDenials, loadConstitution, loadImposed, privilegedKeys } from "./load.js";
export type {
  Budgets,
  Constitution,
  ContainmentPolicy,
  CredentialPolicy,
  HostRule,
  PolicyFlags,
  Price,
  ServerPolicy,
} from "./model.js";
export { isModelKind, PROFILE_ROUTE, TOOL_NAME } from "./model.js";
export { matchesAny } from "./patterns.js";
export { FILE_BYTES_MAX as POLICY_BYTES_MAX, readSource as readPolicyFile } from "./read.js";
export { defaultConstitution } from "./settings.js";
export { compileStandingDenial } from "./standing-denials.js";
export { keepPolicy, noteWritable, readKeptPolicy, wasWritable } from "./store.js";
export { crossesNetworkInClear, millisecondsIn, parseDuration, parseSize, parseUpstream } from "./values.js";
export {
  type Call,
  compileToolPolicy,
  type Facts,
  FORGET_TOOL,
  type Judge,
  MEMORY_TOOL,
  READING_TOOLS,
  type Verdict,
} from "./verdict.js";

/** What writes, trusts and describes constitutions. Loaded on demand, since no run should wait for it. */
export function loadAuthoring(): Promise<typeof import("./authoring.js")> {
  return import("./authoring.js");
}
export type { Needs, Reach } from "./narrow.js";
export type { UsersRegistry } from "./propose.js";
export { noteNewRemotes } from "./remotes.js";
