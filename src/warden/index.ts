export { type Acceptance, runCheck } from "./acceptance.js";
export {
  beginAlone,
  type Client,
  ENDING_SIGNALS,
  type LoneRun,
  serveGatewayAlone,
  serveUplinkAlone,
  settingHere,
} from "./alone.js";
export type { Setting } from "./boundary.js";
export { checkEbpf, checkSandbox } from "./checkup.js";
export type { RunReport } from "./confinement.js";
export { Claims, refusal } from "./doors/claims.js";
export { LoneDesk } from "./hooks/alone.js";
export type { HookAnswer, HookDesk, HookedCall, HookInterpreter, HookPlace } from "./hooks/desk.js";
export { COMMAND } from "./installation.js";
export type { Setback } from "./lessons/chronicler.js";
export type { Briefing, Mind } from "./lessons/mind.js";
export { orderLevel, standingIn } from "./level/standing.js";
export { agentWritingIn, isRunning, liveRuns, runningAgents } from "./marks.js";
export { needsOf, pathsChangedBy } from "./needs.js";
export type { Oversight } from "./oversight.js";
export {
  budgetShareOf,
  commandOf,
  describeLiveRuns,
  type LiveRun,
  type Overview,
  overviewOf,
} from "./overview.js";
export type { HostProfile } from "./profile/model.js";
export { isGitInternal } from "./recorder.js";
export { openings, recordIdFrom, runsStartedBy } from "./records.js";
export { recoverAbandonedRuns } from "./recovery.js";
export { runConfined } from "./run.js";
export { LOOP_HOST, TASK_KINDS, TASKS_SESSION, taskRecord } from "./tasks.js";

/** What reads and keeps an agent's rules. It loads on demand, since no run should wait for it. */
export async function loadLessons(): Promise<
  typeof import("./lessons/chronicler.js") & typeof import("./lessons/mind.js")
> {
  return { ...(await import("./lessons/chronicler.js")), ...(await import("./lessons/mind.js")) };
}
export { matchesNothing } from "./denied.js";
export type { Grant } from "./path-grants.js";
export { AGENT_EXTENSIONS, AGENT_SETTINGS, AGENT_STARTUP } from "./profile/startup.js";
export { Conversations } from "./retention/conversations.js";
export type { HostFile } from "./retention/host-files.js";
export { type RunSpan, UNRECORDED_MS } from "./retention/notes.js";
export { usersRegistries } from "./tools.js";
export { exposureOf, leadsThroughExposed, shebangOf } from "./unconfined.js";
