export type { Change } from "./changes.js";
export { readGitSettings } from "./git-settings.js";
export type { Quarantined } from "./quarantine.js";
export { bytesOf, holdingFolder, type RawPath, toRaw, toText } from "./raw.js";
export { gitControlPaths, repositoryElsewhere } from "./repository.js";
export type { StartupNames } from "./startup-triggers.js";
export { type Survey, type SweepOrder, survey, sweep } from "./survey.js";
export { trackedAmong } from "./tracked.js";
export { type Area, childOf, walk } from "./walk.js";
