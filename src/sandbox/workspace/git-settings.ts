import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { errorCode, LoricaError } from "../../base/errors.js";
import { withHuskyScripts } from "./git-triggers.js";

const TIMEOUT_MS = 10_000;

export interface GitSetting {
  /** `system`, `global`, `local`, `worktree` or `command`. An included file has the scope of its includer. */
  readonly scope: string;
  readonly file: string | undefined;
  readonly name: string;
  readonly value: string;
}

export interface GitSettings {
  /** The first folder that was asked about, and what applies there, in git's order. */
  readonly root: string;
  readonly settings: readonly GitSetting[];
  /** Values of `core.hooksPath`, and the folders that they come to in the work trees that were asked about. */
  readonly hookPaths: readonly string[];
  readonly hookFolders: readonly string[];
  readonly configFiles: readonly string[];
}

/** Asks git itself, which knows its conditional includes. `git` must be a program that no agent could write. */
function listSettings(git: string, folder: string): GitSetting[] {
  let listing: string;
  try {
    const args = ["config", "--list", "--show-scope", "--show-origin", "--includes", "--null"];
    listing = execFileSync(git, args, { cwd: folder, encoding: "utf8", timeout: TIMEOUT_MS, stdio: "pipe" });
  } catch (error) {
    const cause = errorCode(error) ?? String((error as { stderr: string }).stderr).split("\n")[0];
    throw new LoricaError(
      "GIT_CONFIG_UNREADABLE",
      `git cannot read its settings here, so its hooks cannot be protected (${cause})`,
      "fix what `git config --list --show-scope` reports in this folder; Lorica needs git 2.26 or later",
    );
  }
  return Array.from(
    listing.matchAll(/([^\0]*)\0([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g),
    ([, scope = "", origin = "", name = "", value = "true"]) => ({
      scope,
      file: origin.startsWith("file:") ? resolve(folder, origin.slice("file:".length)) : undefined,
      name,
      value,
    }),
  );
}

/** The user's git settings. Each root is the top of a work tree, or outside any. */
export function readGitSettings(
  git: string | undefined,
  [first, ...others]: readonly [string, ...string[]],
  userHome: string,
): GitSettings {
  const main = settingsAt(git, first, userHome);
  const all = [main, ...others.map((root) => settingsAt(git, root, userHome))];
  return {
    root: first,
    settings: main.settings,
    hookPaths: all.flatMap(({ hookPaths }) => hookPaths),
    hookFolders: all.flatMap(({ hookFolders }) => hookFolders),
    configFiles: [...new Set(all.flatMap(({ configFiles }) => configFiles))],
  };
}

/** Where git looks for the user's `config`, `ignore` and `attributes`. */
export function userGitFolder(userHome: string): string {
  return join(process.env.XDG_CONFIG_HOME || join(userHome, ".config"), "git");
}

/** The path that a setting's value names, where a relative one starts at `folder`. */
export function pathInSetting(value: string, folder: string, userHome: string): string {
  return value.startsWith("~/") ? join(userHome, value.slice(2)) : resolve(folder, value);
}

function settingsAt(git: string | undefined, root: string, userHome: string): GitSettings {
  const settings = git ? listSettings(git, root) : [];
  const included = settings
    .filter(({ name }) => /^include(if\..*)?\.path$/.test(name))
    .map(({ file, value }) => pathInSetting(value, file ? dirname(file) : root, userHome));
  const standard = ["/etc/gitconfig", join(userHome, ".gitconfig"), join(userGitFolder(userHome), "config")];

  // Every value counts, since the agent may remove the one that overrides the others.
  const hookPaths = settings
    .filter(({ name, value }) => name === "core.hookspath" && value !== "" && value !== "/dev/null")
    .map(({ value }) => (value.startsWith("~/") ? pathInSetting(value, root, userHome) : value));
  const hookFolders = existsSync(join(root, ".git")) ? hookPaths.map((path) => resolve(root, path)) : [];
  return {
    root,
    settings,
    hookPaths,
    hookFolders: hookFolders.flatMap(withHuskyScripts),
    configFiles: [...standard, ...settings.flatMap(({ file }) => file ?? []), ...included],
  };
}
