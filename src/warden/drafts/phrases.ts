// Puts a draft's commits and branches into words, for the CLI and the console.
import { dirname } from "node:path";
import { count } from "../../base/display.js";
import { isWithin } from "../../base/paths.js";
import { listFirstFew, shortPath } from "../../record/describe/phrases.js";
import type { DraftHistory } from "../../sandbox/draft/git/history.js";
import type { RefUpdate } from "../../sandbox/draft/git/landing.js";

const ID_CHARACTERS = 8;

/** Returns undefined for a remote branch, which only mirrors a fetch or a push. */
export function describeRefUpdate(
  { repository, ref, from, to, commits, isMerged }: RefUpdate,
  workspace: string,
): string | undefined {
  const where = describeRepository(repository, workspace);
  if (ref.startsWith("refs/remotes/")) return undefined;
  if (ref === "HEAD") return `${describeRef(to?.replace(/^ref: /, "") ?? "")} is checked out${where}`;
  if (!to) return `${describeRef(ref)} is deleted${where}`;
  const gained = commits
    ? `, with ${count(commits, "new commit")}${isMerged ? " including a merge with yours" : ""}`
    : "";
  return `${describeRef(ref)} ${from ? "moves to" : "is created at"} ${to.slice(0, ID_CHARACTERS)}${gained}${where}`;
}

/** One thing that a draft did to a repository, with a line for each of the newest commits that it brings. */
export interface HistoryItem {
  readonly text: string;
  readonly commits: readonly string[];
}

export function outlineHistory(
  { repository, refs, onlyCommitted, error }: DraftHistory,
  workspace: string,
): HistoryItem[] {
  const where = describeRepository(repository, workspace);
  const unseen = listFirstFew(onlyCommitted.map((path) => shortPath(path, workspace)));
  const plain = (text: string): HistoryItem[] => [{ text, commits: [] }];
  return [
    ...(error ? plain(`its commits${where} cannot be read: ${error}`) : []),
    ...refs.map(({ ref, how, total, commits }) => ({
      text: `${describeRef(ref)} ${how}${total > 0 ? `, with ${count(total, "new commit")}` : ""}${where}`,
      commits: [
        ...commits.map(({ id, subject }) => `${id.slice(0, ID_CHARACTERS)} ${subject}`),
        ...(total > commits.length ? [`and ${count(total - commits.length, "earlier commit")}`] : []),
      ],
    })),
    ...(onlyCommitted.length > 0
      ? plain(`what is committed or staged differs from the files shown, in ${unseen}`)
      : []),
  ];
}

export function describeHistory(history: DraftHistory, workspace: string): string[] {
  return outlineHistory(history, workspace).flatMap(({ text, commits }) => [
    text,
    ...commits.map((line) => `  ${line}`),
  ]);
}

function describeRef(ref: string): string {
  if (/^[\da-f]+$/.test(ref)) return `commit ${ref.slice(0, ID_CHARACTERS)}`;
  return ref
    .replace(/^refs\/heads\//, "branch ")
    .replace(/^refs\/tags\//, "tag ")
    .replace(/^refs\/stash$/, "the stash");
}

/** Only a repository inside the workspace, such as a submodule, needs naming. */
function describeRepository(gitFolder: string, workspace: string): string {
  return isWithin(dirname(gitFolder), workspace) && dirname(gitFolder) !== workspace
    ? ` in ${shortPath(gitFolder, workspace)}`
    : "";
}
