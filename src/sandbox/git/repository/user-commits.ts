// Decides which commits count as the user's, since a protected file may take any version from those. An agent
// could commit in one run and check that commit out in the next. So at the end of each run, the commits that
// it left refs pointing to are recorded under LORICA_HOME/repositories, and later runs exclude them.
import { hash } from "node:crypto";
import { join } from "node:path";
import { writeDurably } from "../../../base/files.js";
import { tryLstat } from "../../../base/paths.js";
import { readStored, type StoredFormat, stringifyWithChecksum } from "../../../base/stored.js";
import { runGit } from "./run-git.js";
import type { UserRepository } from "./user-history.js";

const DISPLACED_MAX = 1000;
/**
 * The refs that count: the HEAD of each worktree, local branches, the stash, and the main branches of
 * `origin`. Other remote branches and tags do not, because any fetch can bring in one that an agent or a
 * stranger pushed.
 */
const OWN_REFS = [
  ...["--exclude=refs/*", "--all", "--branches", "refs/stash"],
  ...["main", "master", "develop", "trunk"].map((name) => `refs/remotes/origin/${name}`),
];
/** These also count, if they existed before the first run in the repository. */
const FETCHED_REFS = ["--remotes", "--tags"];

interface Provenance {
  /** The commits that runs left refs pointing to, or `unknown` if the refs could not be listed. */
  readonly left: readonly string[] | "unknown";
  /**
   * The user's commits that no counted ref points to any more, for example because a run moved the branch.
   */
  readonly displaced: readonly string[];
}

const FORMAT: StoredFormat<Provenance> = {
  version: 1,
  hasChecksum: true,
  code: "REPOSITORY_NOTE_UNREADABLE",
  remedy: "remove it; every commit in that repository then counts as yours",
};

function notePath(home: string, gitFolder: string): string {
  return join(home, "repositories", `${hash("sha256", gitFolder)}.json`);
}

function listTips(git: string | undefined, workTree: string, refs: readonly string[]): string[] | undefined {
  const listing =
    git && runGit(git, workTree, ["rev-list", "--no-walk=unsorted", "--ignore-missing", ...refs, "--"]);
  return listing ? (listing.toString().match(/\w+/g) ?? []) : undefined;
}

/**
 * Returns the repository with the user's commits as its `tips`. `live` returns the repositories of the runs
 * in progress. If one of those is the same, its tips are reused, because its agent may be committing right
 * now.
 */
export function readUserRepository(
  home: string,
  git: string | undefined,
  { workTree, gitFolder }: Omit<UserRepository, "tips">,
  live: () => readonly UserRepository[],
): UserRepository {
  const path = notePath(home, gitFolder);
  const refs = tryLstat(path) ? OWN_REFS : [...OWN_REFS, ...FETCHED_REFS];
  // The order of the next steps matters: a run that ends meanwhile is either still live or has written its
  // file.
  const current = listTips(git, workTree, refs) ?? [];
  const shared = live().find((other) => other.gitFolder === gitFolder);
  if (shared) return { workTree, gitFolder, tips: shared.tips };
  const { left = [], displaced = [] } = readStored(path, FORMAT) ?? {};
  const leftByRuns = new Set(left === "unknown" ? current : left);
  return {
    workTree,
    gitFolder,
    tips: [...new Set([...current.filter((id) => !leftByRuns.has(id)), ...displaced])],
  };
}

/**
 * Records the commits that a run left behind. Call it after the run has ended, before its marker is removed.
 */
export function recordCommitsLeft(
  home: string,
  git: string | undefined,
  { workTree, gitFolder, tips }: UserRepository,
): void {
  if (!tryLstat(gitFolder)) return;
  const current = listTips(git, workTree, OWN_REFS);
  const [users, remaining] = [new Set(tips), new Set(current)];
  const note: Provenance = {
    left: current?.filter((id) => !users.has(id)) ?? "unknown",
    displaced: tips.filter((id) => !remaining.has(id)).slice(0, DISPLACED_MAX),
  };
  const path = notePath(home, gitFolder);
  const { left, displaced } = readStored(path, FORMAT) ?? {};
  if (JSON.stringify(note) !== JSON.stringify({ left, displaced }))
    writeDurably(path, stringifyWithChecksum(FORMAT, { gitFolder, ...note }));
}
