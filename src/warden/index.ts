export { type Client, ENDING_SIGNALS, serveGatewayAlone, serveUplinkAlone } from "./alone.js";
export type { Setting } from "./boundary.js";
export { checkSandbox } from "./checkup.js";
export type { RunReport } from "./confinement.js";
export { LoneDesk } from "./hooks/alone.js";
export type { HookAnswer, HookDesk, HookedCall, HookInterpreter, HookPlace } from "./hooks/desk.js";
export { COMMAND } from "./installation.js";
export { CONTAINMENT_DOMAIN, levelName, orderLevel, REPORT_DOMAIN } from "./level/standing.js";
export { agentWritingIn, isRunning, liveRuns } from "./marks.js";
export { needsOf, pathsChangedBy } from "./needs.js";
export { describeLiveRuns, type LiveRun, type Overview, overviewOf } from "./overview.js";
export type { HostProfile } from "./profile/model.js";
export { isGitInternal } from "./recorder.js";
export {
  type Closing,
  entryOf,
  type Happening,
  type Opening,
  openings,
  RUN_DOMAIN,
  type RunEvent,
} from "./records.js";
export { recoverAbandonedRuns } from "./recovery.js";
export { runConfined } from "./run.js";
