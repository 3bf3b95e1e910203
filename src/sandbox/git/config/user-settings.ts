// Reads the user's effective git settings before a run, to learn which hook folders and config files to
// protect.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { errorCode, LoricaError } from "../../../base/errors.js";
import { withHuskyScripts } from "../triggers.js";

const TIMEOUT_MS = 10_000;

export interface GitSetting {
  /** `system`, `global`, `local`, `worktree` or `command`. An included file inherits its includer's scope. */
  readonly scope: string;
  readonly file: string | undefined;
  readonly name: string;
  readonly value: string;
}

export interface GitSettings {
  /**
   * The first of the folders passed to `readGitSettings`, and the settings that apply there, in git's order.
   */
  readonly root: string;
  readonly settings: readonly GitSetting[];
  /** The values of `core.hooksPath`, and the folders that they resolve to, for all of those folders. */
  readonly hookPaths: readonly string[];
  readonly hookFolders: readonly string[];
  readonly configFiles: readonly string[];
}

/**
 * Asks git itself, so that conditional includes are resolved. `git` must be an executable that no agent could
 * write.
 */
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

/** Reads the user's git settings in each folder. Each must be the root of a work tree, or outside any. */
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

/** Resolves a setting's value as a path. A relative path starts at `folder`. */
export function pathInSetting(value: string, folder: string, userHome: string): string {
  return value.startsWith("~/") ? join(userHome, value.slice(2)) : resolve(folder, value);
}

function settingsAt(git: string | undefined, root: string, userHome: string): GitSettings {
  const settings = git ? listSettings(git, root) : [];
  const included = settings
    .filter(({ name }) => /^include(if\..*)?\.path$/.test(name))
    .map(({ file, value }) => pathInSetting(value, file ? dirname(file) : root, userHome));
  const standard = ["/etc/gitconfig", join(userHome, ".gitconfig"), join(userGitFolder(userHome), "config")];

  // Collect every value, and not only the last, because the agent may remove the one that overrides the
  // others.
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
