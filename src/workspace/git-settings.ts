import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { errorCode, LoricaError } from "../errors.js";
import { withHuskyScripts } from "./git-triggers.js";
import { readSmallFile, toRaw, toText } from "./raw.js";

const PASSED_IN = ["user.name", "user.email", "init.defaultbranch", "core.autocrlf", "pull.rebase"];
const PATIENCE_MS = 10_000;

export interface GitSettings {
  /** Values of `core.hooksPath`, and the folders that they come to in the work trees that were asked about. */
  readonly hookPaths: readonly string[];
  readonly hookFolders: readonly string[];
  readonly configFiles: readonly string[];
  /** A config with the user's name and address, and nothing that holds or fetches a credential. */
  readonly identity: string;
  /** The user's own ignore rules, without which a clean repository would look dirty. */
  readonly ignored: string;
}

interface Setting {
  readonly file: string | undefined;
  readonly key: string;
  readonly value: string;
}

/** Asks git itself, which knows its conditional includes. `git` must be a program that no agent could write. */
function listSettings(git: string, folder: string): Setting[] {
  let listing: string;
  try {
    const args = ["config", "--list", "--show-origin", "--includes", "--null"];
    listing = execFileSync(git, args, { cwd: folder, encoding: "utf8", timeout: PATIENCE_MS, stdio: "pipe" });
  } catch (error) {
    const cause = errorCode(error) ?? String((error as { stderr: string }).stderr).split("\n")[0];
    throw new LoricaError(
      "GIT_CONFIG_UNREADABLE",
      `git cannot read its settings here, so its hooks cannot be protected (${cause})`,
      "mend what `git config --list` reports in this folder",
    );
  }
  return Array.from(
    listing.matchAll(/([^\0]*)\0([^\0\n]*)\n?([^\0]*)\0/g),
    ([, origin = "", key = "", value = ""]) => ({
      file: origin.startsWith("file:") ? origin.slice("file:".length) : undefined,
      key,
      value,
    }),
  );
}

/** The user's git settings. Each root is the top of a work tree or outside any; the first gives the identity. */
export function readGitSettings(
  git: string | undefined,
  [first, ...others]: readonly [string, ...string[]],
  userHome: string,
): GitSettings {
  const main = settingsAt(git, first, userHome);
  const all = [main, ...others.map((root) => settingsAt(git, root, userHome))];
  return {
    ...main,
    hookPaths: all.flatMap(({ hookPaths }) => hookPaths),
    hookFolders: all.flatMap(({ hookFolders }) => hookFolders),
    configFiles: [...new Set(all.flatMap(({ configFiles }) => configFiles))],
  };
}

function settingsAt(git: string | undefined, root: string, userHome: string): GitSettings {
  const settings = git ? listSettings(git, root) : [];
  const lastValue = (key: string): string | undefined =>
    settings.findLast((setting) => setting.key === key)?.value;
  const pathFrom = (folder: string, value: string): string =>
    value.startsWith("~/") ? join(userHome, value.slice(2)) : resolve(root, folder, value);

  const userFolder = join(process.env.XDG_CONFIG_HOME || join(userHome, ".config"), "git");
  const included = settings
    .filter(({ key }) => /^include(if\..*)?\.path$/.test(key))
    .map(({ file = ".", value }) => pathFrom(dirname(file), value));
  const standard = ["/etc/gitconfig", join(userHome, ".gitconfig"), join(userFolder, "config")];
  const read = settings.flatMap(({ file }) => (file ? resolve(root, file) : []));

  const hooksPath = lastValue("core.hookspath");
  const hooks = hooksPath && existsSync(join(root, ".git")) ? [pathFrom(".", hooksPath)] : [];
  // The repository's own config could name any file, and this one is shown to the agent.
  const usersIgnore = settings.findLast(
    ({ key, file }) => key === "core.excludesfile" && standard.includes(file ?? ""),
  );

  return {
    identity: PASSED_IN.flatMap((key) => configEntry(key, lastValue(key))).join(""),
    ignored: toText(
      readSmallFile(toRaw(pathFrom(".", usersIgnore?.value ?? join(userFolder, "ignore")))) ?? "",
    ).replaceAll("\0", ""),
    hookPaths: hooksPath ? [hooksPath.startsWith("~/") ? pathFrom(".", hooksPath) : hooksPath] : [],
    hookFolders: hooks.flatMap(withHuskyScripts),
    configFiles: [...standard, ...read, ...included],
  };
}

function configEntry(key: string, value: string | undefined): string[] {
  if (value === undefined) return [];
  const [section, name] = key.split(".");
  return [`[${section}]\n\t${name} = "${value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"\n`];
}
