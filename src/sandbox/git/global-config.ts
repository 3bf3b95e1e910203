// The global git config that the sandbox gets: the user's own, without what holds or fetches a credential and
// what works only outside. It is a private file, and a setting that runs a program runs it in the sandbox.
import { join } from "node:path";
import { readRealFile } from "../../base/files.js";
import { tracePath } from "../../base/paths.js";
import { containsSecret, isSecretName } from "../../base/secrets.js";
import type { Grants } from "../boundary/grants.js";
import { type FileView, OWN_FOLDER } from "../boundary/view.js";
import { formatSetting } from "../workspace/git-config.js";
import { type GitSetting, pathInSetting, userGitFolder } from "../workspace/git-settings.js";

const FOLDER = `${OWN_FOLDER}/git`;

const SECTIONS =
  `add advice alias am apply author blame branch checkout clean color column commit committer core diff
  feature fetch filter format gc grep help i18n index init interactive lfs log merge notes pack pager pretty protocol pull
  push rebase rerere safe sequence stash status submodule tag transfer versionsort worktree`.split(/\s+/);
const PASSED = new RegExp(
  `^(?:(?:${SECTIONS.join("|")})\\.|(?:${[
    /user\.(?:name|email|useconfigonly)/,
    /remote\.(?:pushdefault|.*\.(?:prune|prunetags|tagopt|fetch))/,
    /http\.(?:.*\.)?(?:version|postbuffer|lowspeedlimit|lowspeedtime|sslverify|sslcainfo|sslcapath)/,
    /url\..*\.(?:push)?insteadof/,
  ]
    .map(({ source }) => source)
    .join("|")})$)`,
);
const LEFT_OUT = new RegExp(
  `^(?:${[
    /core\.(?:askpass|sshcommand|gitproxy|fsmonitor)/, // They need the user's keys, network or daemons.
    /(?:commit|tag|push)\.gpgsign|tag\.forcesignannotated/, // The keys stay outside.
    /init\.templatedir/, // Its hooks would be quarantined in every new repository.
    /checkout\.workers/, // Only a checkout by a single process can be rolled back.
    /lfs\.(?:storage|customtransfer\..*|.*standalonetransferagent)/,
  ]
    .map(({ source }) => source)
    .join("|")})$`,
);
/** The settings that name a small file to read, with the name of its copy, which is also git's default name. */
const COPIED_FILES: Readonly<Record<string, string>> = {
  "core.excludesfile": "ignore",
  "core.attributesfile": "attributes",
  "commit.template": "message",
};
/** The end of a run kills whatever is left, and a killed `git gc` leaves its lock in the user's repository. */
const FOREGROUND_MAINTENANCE = ["gc.autoDetach", "maintenance.autoDetach"];
/** The settings that name something to use in place. */
const NEEDS_READING = /^(?:core\.hookspath|http\.(?:.*\.)?sslca(?:info|path))$/;

export interface GlobalConfigParts {
  readonly settings: readonly GitSetting[];
  readonly userHome: string;
  readonly runConfigs: ReadonlyMap<string, string>;
  /** More lines of config, and more patterns to ignore. */
  readonly extraConfig: string;
  readonly ignored: readonly string[];
}

function isPassed({ name, value }: GitSetting): boolean {
  if (!PASSED.test(name) || LEFT_OUT.test(name) || containsSecret(name) || containsSecret(value))
    return false;
  // The sandbox has no ssh keys, so a URL that would be rewritten to ssh is better left as it is.
  if (name.startsWith("url.")) return /^url\.(?:https?:|\/)/.test(name) || !/^https?:/.test(value);
  return /^(?:alias|color|pager|pretty)\./.test(name) || !isSecretName(name.replace(/.*\./, ""));
}

/** Where the settings go that apply to each repository only during the run. */
export function runConfigsFor(gitFolders: readonly string[]): Map<string, string> {
  return new Map(gitFolders.map((folder, index) => [folder, `${FOLDER}/repository-${index}`]));
}

/** What the user's global settings name, and git must be able to read. Grant it before anything is hidden. */
export function pathsInGlobalConfig(settings: readonly GitSetting[], userHome: string): string[] {
  return settings
    .filter(({ scope, name, value }) => scope === "global" && NEEDS_READING.test(name) && /^~?\//.test(value))
    .map(({ value }) => pathInSetting(value, "/", userHome));
}

/** Places the config. Returns the variables that git needs to find it. Call it once everything is hidden. */
export function provideGlobalConfig(
  view: FileView,
  grants: Grants,
  { settings, userHome, runConfigs, extraConfig, ignored }: GlobalConfigParts,
): Record<string, string> {
  const isWanted = ({ scope, file }: GitSetting): boolean => {
    const real = file && tracePath(file).real;
    if (!real || view.isBarred(real)) return false;
    // A repository's config may include a file of the user's that the sandbox does not show.
    return scope === "global" || (scope === "local" && !view.shows(real));
  };
  const passed = settings.filter((setting) => isPassed(setting) && isWanted(setting));
  const lines = passed
    .filter(({ name }) => !(name in COPIED_FILES))
    .map(({ name, value }) => formatSetting(name, value));
  lines.push(...FOREGROUND_MAINTENANCE.map((name) => formatSetting(name, "false")));

  for (const [name, copy] of Object.entries(COPIED_FILES)) {
    // Only the global config counts: a repository's could name any file, and this one is shown to the agent.
    const given = passed.findLast((setting) => setting.scope === "global" && setting.name === name)?.value;
    if (given !== undefined && !/^~?\//.test(given)) {
      lines.push(formatSetting(name, given));
      continue;
    }
    const path =
      given === undefined ? join(userGitFolder(userHome), copy) : pathInSetting(given, "/", userHome);
    const isAllowed = grants.isSafeToolchain(path) && !view.isBarred(tracePath(path).real);
    const own = isAllowed ? contentOf(path) : "";
    const content = copy === "ignore" && ignored.length > 0 ? [own, ...ignored, ""].join("\n") : own;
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

/** Git does without a file that it cannot read. */
function contentOf(path: string): string {
  try {
    return readRealFile(tracePath(path).real).toString().replaceAll("\0", "");
  } catch {
    return "";
  }
}
