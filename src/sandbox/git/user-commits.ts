// A protected file may follow a commit that the user already had. An agent could commit in one run and check
// that commit out in the next, so each run's end notes which commits it left, and later runs leave those out.
import { hash } from "node:crypto";
import { join } from "node:path";
import { writeDurably } from "../../base/files.js";
import { entryAt } from "../../base/paths.js";
import { checkedJson, readStored, type StoredFormat } from "../../base/stored.js";
import { runGit } from "../workspace/run-git.js";
import type { UserRepository } from "../workspace/user-history.js";

const DISPLACED_MAX = 1000;
/**
 * The HEAD of each worktree, the branches, the stash and the main branches of `origin`. Other remote branches and
 * tags are left out, since any fetch can bring one that an agent or a stranger has pushed.
 */
const OWN_REFS = [
  ...["--exclude=refs/*", "--all", "--branches", "refs/stash"],
  ...["main", "master", "develop", "trunk"].map((name) => `refs/remotes/origin/${name}`),
];
/** These count too if they were there before the first run in a repository. */
const FETCHED_REFS = ["--remotes", "--tags"];

interface Provenance {
  /** The commits that runs left refs pointing to. `unknown` if the refs could not be listed. */
  readonly left: readonly string[] | "unknown";
  /** The user's commits that no such ref points to, as when a run has moved it. */
  readonly displaced: readonly string[];
}

const FORMAT: StoredFormat<Provenance> = {
  version: 1,
  hasChecksum: true,
  code: "REPOSITORY_NOTE_UNREADABLE",
  cure: "remove it; every commit in that repository then counts as yours",
};

function notePath(home: string, gitFolder: string): string {
  return join(home, "repositories", `${hash("sha256", gitFolder)}.json`);
}

function listTips(git: string | undefined, workTree: string, refs: readonly string[]): string[] | undefined {
  const listing =
    git && runGit(git, workTree, ["rev-list", "--no-walk=unsorted", "--ignore-missing", ...refs, "--"]);
  return listing ? (listing.toString().match(/\w+/g) ?? []) : undefined;
}

/** `live` gives the repositories of the runs under way, whose agents may be committing right now. */
export function userRepository(
  home: string,
  git: string | undefined,
  { workTree, gitFolder }: Omit<UserRepository, "tips">,
  live: () => readonly UserRepository[],
): UserRepository {
  const path = notePath(home, gitFolder);
  const refs = entryAt(path) ? OWN_REFS : [...OWN_REFS, ...FETCHED_REFS];
  // In this order, a run that ends meanwhile is either still live or has written its note.
  const current = listTips(git, workTree, refs) ?? [];
  const shared = live().find((other) => other.gitFolder === gitFolder);
  if (shared) return { workTree, gitFolder, tips: shared.tips };
  const { left = [], displaced = [] } = readStored(path, FORMAT) ?? {};
  const agents = new Set(left === "unknown" ? current : left);
  return {
    workTree,
    gitFolder,
    tips: [...new Set([...current.filter((id) => !agents.has(id)), ...displaced])],
  };
}

/** Call it when a run has ended, before its mark is removed. */
export function noteCommitsLeft(
  home: string,
  git: string | undefined,
  { workTree, gitFolder, tips }: UserRepository,
): void {
  if (!entryAt(gitFolder)) return;
  const current = listTips(git, workTree, OWN_REFS);
  const [users, remaining] = [new Set(tips), new Set(current)];
  const note: Provenance = {
    left: current?.filter((id) => !users.has(id)) ?? "unknown",
    displaced: tips.filter((id) => !remaining.has(id)).slice(0, DISPLACED_MAX),
  };
  const path = notePath(home, gitFolder);
  const { left, displaced } = readStored(path, FORMAT) ?? {};
  if (JSON.stringify(note) !== JSON.stringify({ left, displaced }))
    writeDurably(path, checkedJson(FORMAT, { gitFolder, ...note }));
}
