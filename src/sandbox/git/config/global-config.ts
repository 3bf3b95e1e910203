// Builds the sandbox's global git config: the user's own, without the settings that contain or fetch a
// credential, or that work only outside the sandbox. The file is private to the run, so any program that it
// names runs inside the sandbox.
import { join } from "node:path";
import { readRealFile } from "../../../base/files.js";
import { tracePath } from "../../../base/paths.js";
import { containsSecret, isSecretName } from "../../../base/secrets.js";
import type { Grants } from "../../boundary/grants.js";
import { type FileView, OWN_FOLDER } from "../../boundary/view.js";
import { formatSetting } from "./parse.js";
import { type GitSetting, pathInSetting, userGitFolder } from "./user-settings.js";

const FOLDER = `${OWN_FOLDER}/git`;

const SECTIONS =
  `add advice alias am apply author blame branch checkout clean color column commit committer core diff
  feature fetch filter format gc grep help i18n index init interactive lfs log merge notes pack pager pretty protocol pull
  push rebase rerere safe sequence stash status submodule tag transfer versionsort worktree`.split(/\s+/);
const COPIED_SETTINGS = new RegExp(
  `^(?:(?:${SECTIONS.join("|")})\\.|(?:${[
    /user\.(?:name|email|useconfigonly)/,
    /remote\.(?:pushdefault|.*\.(?:prune|prunetags|tagopt|fetch))/,
    /http\.(?:.*\.)?(?:version|postbuffer|lowspeedlimit|lowspeedtime|sslverify|sslcainfo|sslcapath)/,
    /url\..*\.(?:push)?insteadof/,
  ]
    .map(({ source }) => source)
    .join("|")})$)`,
);
const EXCLUDED_SETTINGS = new RegExp(
  `^(?:${[
    /core\.(?:askpass|sshcommand|gitproxy|fsmonitor)/, // These need the user's keys, network or daemons.
    /(?:commit|tag|push)\.gpgsign|tag\.forcesignannotated/, // The signing keys are not in the sandbox.
    /init\.templatedir/, // Its hooks would be quarantined in every new repository.
    /checkout\.workers/, // Only a checkout by a single process can be rolled back.
    /lfs\.(?:storage|customtransfer\..*|.*standalonetransferagent)/,
  ]
    .map(({ source }) => source)
    .join("|")})$`,
);
/**
 * Maps each setting that names a small file to the name of its copy, also its default name under ~/.config/git.
 */
const COPIED_FILES: Readonly<Record<string, string>> = {
  "core.excludesfile": "ignore",
  "core.attributesfile": "attributes",
  "commit.template": "message",
};
/**
 * Turned off, because the end of a run kills background processes, and a killed `git gc` leaves its lock in
 * the user's repository.
 */
const FOREGROUND_MAINTENANCE = ["gc.autoDetach", "maintenance.autoDetach"];
/** The settings that name a path which is not copied, and so must be readable in the sandbox. */
const NEEDS_READING = /^(?:core\.hookspath|http\.(?:.*\.)?sslca(?:info|path))$/;

export interface GlobalConfigParts {
  readonly settings: readonly GitSetting[];
  readonly userHome: string;
  readonly runConfigs: ReadonlyMap<string, string>;
  /** Extra config text to append, and extra patterns for the ignore file. */
  readonly extraConfig: string;
  readonly ignored: readonly string[];
}

function isCopied({ name, value }: GitSetting): boolean {
  if (
    !COPIED_SETTINGS.test(name) ||
    EXCLUDED_SETTINGS.test(name) ||
    containsSecret(name) ||
    containsSecret(value)
  )
    return false;
  // The sandbox has no ssh keys, so drop rules that rewrite an HTTP URL to ssh.
  if (name.startsWith("url.")) return /^url\.(?:https?:|\/)/.test(name) || !/^https?:/.test(value);
  return /^(?:alias|color|pager|pretty)\./.test(name) || !isSecretName(name.replace(/.*\./, ""));
}

/**
 * Assigns each git folder a config file in the sandbox, for settings that apply to it only during the run.
 */
export function assignRunConfigs(gitFolders: readonly string[]): Map<string, string> {
  return new Map(gitFolders.map((folder, index) => [folder, `${FOLDER}/repository-${index}`]));
}

/**
 * Returns the paths in the user's global settings that git must be able to read. Grant them before hiding
 * anything.
 */
export function pathsInGlobalConfig(settings: readonly GitSetting[], userHome: string): string[] {
  return settings
    .filter(({ scope, name, value }) => scope === "global" && NEEDS_READING.test(name) && /^~?\//.test(value))
    .map(({ value }) => pathInSetting(value, "/", userHome));
}

/**
 * Adds the config to the view, and returns the environment variables that git needs to find it. Call it after
 * everything has been hidden.
 */
export function provideGlobalConfig(
  view: FileView,
  grants: Grants,
  { settings, userHome, runConfigs, extraConfig, ignored }: GlobalConfigParts,
): Record<string, string> {
  const isWanted = ({ scope, file }: GitSetting): boolean => {
    const real = file && tracePath(file).real;
    if (!real || view.isHiddenByRule(real)) return false;
    // A repository's config may include a file of the user's that the sandbox does not show.
    return scope === "global" || (scope === "local" && !view.shows(real));
  };
  const copied = settings.filter((setting) => isCopied(setting) && isWanted(setting));
  const lines = copied
    .filter(({ name }) => !(name in COPIED_FILES))
    .map(({ name, value }) => formatSetting(name, value));
  lines.push(...FOREGROUND_MAINTENANCE.map((name) => formatSetting(name, "false")));

  for (const [name, copy] of Object.entries(COPIED_FILES)) {
    // Use only the global value. The file is shown to the agent, and a repository's config could name any
    // file.
    const given = copied.findLast((setting) => setting.scope === "global" && setting.name === name)?.value;
    if (given !== undefined && !/^~?\//.test(given)) {
      lines.push(formatSetting(name, given));
      continue;
    }
    const path =
      given === undefined ? join(userGitFolder(userHome), copy) : pathInSetting(given, "/", userHome);
    const isAllowed = grants.isSafeToolchain(path) && !view.isHiddenByRule(tracePath(path).real);
    const userContent = isAllowed ? contentOf(path) : "";
    const content =
      copy === "ignore" && ignored.length > 0 ? [userContent, ...ignored, ""].join("\n") : userContent;
    if (content === "") continue;
    view.place({ kind: "file", path: `${FOLDER}/${copy}`, argument: content }, "private");
    lines.push(formatSetting(name, `${FOLDER}/${copy}`));
  }

  for (const [folder, config] of runConfigs) {
    const pattern = folder.replace(/[\\*?[\n]/g, "?");
    for (const each of [pattern, `${pattern}/worktrees/`])
      lines.push(formatSetting(`includeIf.gitdir:${each}.path`, config));
  }

  const usual = join(userHome, ".gitconfig");
  const path = view.accessTo(usual) === "private" && view.isVacant(usual) ? usual : `${FOLDER}/config`;
  view.placeScratch(FOLDER);
  view.place({ kind: "file", path, argument: lines.join("") + extraConfig }, "private");
  return path === usual ? {} : { GIT_CONFIG_GLOBAL: path };
}

/** Returns an empty string if the file is unreadable, since git would ignore it too. */
function contentOf(path: string): string {
  try {
    return readRealFile(tracePath(path).real).toString().replaceAll("\0", "");
  } catch {
    return "";
  }
}
