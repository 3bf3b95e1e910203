export type { Change } from "./changes.js";
export { filesAt, makeFolder } from "./file-state.js";
export { type ConfigSetting, formatSetting, lineDigests, readConfig, settingsIn } from "./git-config.js";
export { objectIdFor } from "./git-history.js";
export { hasHistory, readWorkTree, storedObjects, type WorkTree } from "./git-holdings.js";
export {
  type GitSetting,
  type GitSettings,
  pathInSetting,
  readGitSettings,
  userGitFolder,
} from "./git-settings.js";
export { withConfigured, withHuskyScripts } from "./git-triggers.js";
export { unsafeLines } from "./harmless-settings.js";
export { keptPathOf, type MaskedFile, type MaskOrder, MaskSettler, takeAway } from "./masked-files.js";
export { hasPlaceholder, Masker, secretsIn } from "./masking.js";
export {
  applyPrivateCopies,
  discardCopies,
  keepCopies,
  makePrivateCopy,
  type PrivateCopy,
} from "./private-copies.js";
export { isInBaseline, type Quarantined } from "./quarantine.js";
export {
  bytesOf,
  holdingFolder,
  holdingFolderInside,
  O_PATH,
  type RawPath,
  readFileInside,
  readSmallFile,
  realPathOf,
  toRaw,
  toText,
} from "./raw.js";
export { gitFileOfWorktree, gitFolderOfWorkTree, isWorktreeFolder, targetOfGitFile } from "./repository.js";
export { runGit } from "./run-git.js";
export { holdsNoSecretFiles, type SecretFormat, secretFormatOf } from "./secret-files.js";
export { type SecretFile, SecretSearch, trackedSecrets } from "./secret-search.js";
export { isDistinctive } from "./secret-spans.js";
export type { StartupNames } from "./startup-triggers.js";
export { type Survey, survey } from "./survey.js";
export { type SweepOrder, sweep } from "./sweep.js";
export { setSkipped, type TrackedFile, trackedFiles, untrackedFiles, workTreeAbove } from "./tracked.js";
export { UserHistory, type UserRepository } from "./user-history.js";
export { type Area, childOf, type Folder, walk } from "./walk.js";
export { OriginalsReader, type WatchedPath } from "./watched.js";
