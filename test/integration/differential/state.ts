// What a job leaves behind, as a flat table that two runs can be compared by.
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { remoteState } from "./git-server.js";
import type { Exclusion } from "./job.js";
import { type Machine, WORK } from "./machine.js";

export type State = Record<string, string>;

/**
 * Git's databases hold inode numbers, times and packs that depend on thread timing, so git is asked about them.
 * Everything else in a git folder is compared as files: config, hooks, HEAD, reflogs, a rebase in progress.
 */
const GIT_DATABASE = /\.git\/(.*\/)?(index|sharedindex\.\w+|objects|lfs\/(cache|tmp|incomplete))$/;

const GIT_QUERIES: Record<string, string> = {
  refs: "for-each-ref",
  history: "log --all --reflog --format='%H %P %s'",
  status: "--no-optional-locks status --porcelain=v2 --branch --show-stash --untracked-files=all",
  index: "ls-files --stage -v",
  config: "config --local --list",
  integrity: "fsck --no-progress --no-dangling",
};

function content(file: string): string {
  const data = readFileSync(file);
  const isShortText = data.length < 4096 && !data.includes(0);
  return isShortText ? data.toString() : `sha256:${createHash("sha256").update(data).digest("hex")}`;
}

function treeState(work: string, exclusions: Exclusion[]): State {
  const state: State = {};
  function visit(path: string): void {
    const matching = exclusions.filter(({ paths }) => paths.test(path));
    if (GIT_DATABASE.test(path) || matching.some(({ names }) => names)) return;
    const file = join(work, path);
    const stats = lstatSync(file);
    const mode = (stats.mode & 0o7777).toString(8);
    const key = path.replace(/(~quarantined)-[0-9a-f]+/, "$1"); // The suffix is random.
    if (stats.isSymbolicLink()) state[key] = `link to ${readlinkSync(file)}`;
    else if (stats.isFile()) state[key] = `file ${mode} ${matching.length > 0 ? "" : content(file)}`;
    else if (!stats.isDirectory()) state[key] = `special ${stats.mode.toString(8)}`;
    else {
      state[key] = `folder ${mode}`;
      for (const name of readdirSync(file)) visit(join(path, name));
    }
  }
  for (const name of readdirSync(work)) visit(name);
  return state;
}

async function repositoryState(machine: Machine, path: string): Promise<[string, string][]> {
  const script = Object.values(GIT_QUERIES).map((query) => `git ${query}; printf '\\0'`);
  const answers = (await machine.succeed(script.join("\n"), join(WORK, path))).split("\0");
  return Object.keys(GIT_QUERIES).map((name, index) => [`git ${name} of ${path}`, answers[index] ?? ""]);
}

/** The files under the work folder, every repository among them, and the git server. */
export async function readState(
  disk: string,
  machine: Machine,
  exclusions: Exclusion[] = [],
): Promise<State> {
  const tree = treeState(join(disk, WORK), exclusions);
  const repositories = Object.keys(tree)
    .filter((path) => basename(path) === ".git")
    .map((path) => repositoryState(machine, dirname(path)));
  return {
    ...tree,
    ...Object.fromEntries((await Promise.all(repositories)).flat()),
    ...remoteState(join(disk, "remote")),
  };
}

/** The entries of `state` that are missing from `other` or differ there. */
export function differences(state: State, other: State): Record<string, string | undefined> {
  const keys = [...new Set([...Object.keys(state), ...Object.keys(other)])].sort();
  return Object.fromEntries(keys.filter((key) => state[key] !== other[key]).map((key) => [key, state[key]]));
}

/** Leaves out whether each ref is stored loose or packed, which `apply` does not copy. Git lists the refs themselves. */
export function withoutRefStorage(state: State): State {
  return Object.fromEntries(
    Object.entries(state).filter(([key]) => !/\.git\/(.*\/)?(packed-refs|(?<!logs\/)refs\/.*)$/.test(key)),
  );
}
