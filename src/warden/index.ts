export { checkSandbox } from "./checkup.js";
export { isRunning } from "./marks.js";
export { isGitInternal } from "./recorder.js";
export { type Closing, entryOf, type Happening, type Opening, RUN_DOMAIN, type RunEvent } from "./records.js";
export { recoverAbandonedRuns } from "./recovery.js";
export { type RunReport, runConfined } from "./run.js";
