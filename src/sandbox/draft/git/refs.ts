// Decides where each ref goes when a draft lands. No commit of the user's becomes unreachable, except from a
// branch that the agent rewrote, whose log still has it.
import { runGit } from "../../git/repository/run-git.js";
import { fromRaw, toText } from "../../workspace/raw-paths.js";
import type { DraftRepository } from "./repository.js";
import type { GitVersion } from "./version.js";

const LOG_LINE = /^[\da-f]{40,64} ([\da-f]{40,64}) [^\0\t<>]* <[^\0\t<>]*> \d+ [+-]\d{4}(?:\t[^\0]*)?$/;
const LANDS = /^refs\/(?:heads|tags|remotes|notes)\//;

/** The refs to change. A value is an id or `ref: NAME`, or undefined to delete the ref. */
export type RefTargets = Map<string, string | undefined>;

export function shortRef(ref: string): string {
  return toText(ref.replace(/^refs\/(?:heads|tags|remotes)\//, ""));
}

/** The branches that any of the user's work trees has checked out. */
export function listCheckedOut({ git, gitFolder }: DraftRepository): Set<string> {
  const args = [
    "--git-dir=.",
    "--work-tree=.",
    "for-each-ref",
    "--format=%(if)%(worktreepath)%(then)%(refname)%(end)",
    "refs/heads",
  ];
  return new Set(runGit(git, fromRaw(gitFolder), args)?.toString("latin1").split("\n").filter(Boolean));
}

/**
 * Adds the refs that are not yet in `targets`. A branch that cannot be moved, because it has diverged or is in
 * `pinned`, lands beside it with `suffix` in its name. Returns notes for the user.
 */
export function planRefs(
  repository: DraftRepository,
  targets: RefTargets,
  pinned: ReadonlySet<string>,
  suffix: string,
): string[] {
  const { base, ours, theirs, work } = repository;
  const notes: string[] = [];
  const deleted: string[] = [];
  for (const ref of new Set([...base.refs.keys(), ...theirs.refs.keys()])) {
    const [was, users, drafts] = [base, ours, theirs].map(({ refs }) => refs.get(ref));
    const log = `logs/${ref}`;
    const hasLogged = base.files.get(log)?.hash !== theirs.files.get(log)?.hash && ref !== "refs/stash";
    if (!targets.has(ref) && drafts && drafts === users && hasLogged) targets.set(ref, users);
    if (targets.has(ref) || drafts === was || drafts === users) continue;
    const isRemote = ref.startsWith("refs/remotes/");
    if (ref === "refs/stash") {
      // The user's stashes all stay, even those that the agent popped or dropped.
      const newest = work.format.hasReftable
        ? drafts
        : lastIdOf(newLogLines(base, theirs, "logs/refs/stash"));
      if (newest) targets.set(ref, newest);
    } else if (
      !LANDS.test(ref) ||
      (drafts?.startsWith("ref: ") && !(isRemote && drafts.startsWith("ref: refs/remotes/")))
    )
      notes.push(`${toText(ref)} stays as it is: only branches, tags, notes and stashes land`);
    else if (users && ref.startsWith("refs/tags/") && !drafts)
      notes.push(`the draft deleted the tag ${shortRef(ref)}, which stays`);
    else if (!drafts) {
      if (users === was && !pinned.has(ref)) deleted.push(ref);
      else notes.push(`the draft deleted ${shortRef(ref)}, but you are using it, so it stays`);
    } else if (!pinned.has(ref) && mayMove(repository, ref, was, users, drafts)) targets.set(ref, drafts);
    else if (!isRemote && !(users && !ref.startsWith("refs/tags/") && work.isAncestor(drafts, users))) {
      const beside = `${ref}-${suffix}`;
      const earlier = ours.refs.get(beside);
      const name =
        !earlier || (!pinned.has(beside) && work.isAncestor(earlier, drafts))
          ? beside
          : `${beside}-${drafts.slice(0, 7)}`;
      targets.set(name, drafts);
      notes.push(`your ${shortRef(ref)} stays as it is, and the draft's is now ${shortRef(name)}`);
    }
  }

  const remaining = [...new Map([...ours.refs, ...targets])].flatMap(([ref, id]) =>
    id && /^refs\/(?:heads|tags)\//.test(ref) && !id.startsWith("ref: ") && !deleted.includes(ref)
      ? `^${id}\n`
      : [],
  );
  for (const ref of deleted) {
    const input = `${ours.refs.get(ref)}\n${remaining.join("")}`;
    if (
      ref.startsWith("refs/remotes/") ||
      work.attempt(["rev-list", "--max-count=1", "--stdin"], { input }) === ""
    )
      targets.set(ref, undefined);
    else notes.push(`the draft deleted ${shortRef(ref)}, but no other branch has its commits, so it stays`);
  }
  return notes;
}

/** A tag never moves, and notes only move forward. Anything else may also be rewritten, if the user has not moved it. */
function mayMove(
  { work }: DraftRepository,
  ref: string,
  was: string | undefined,
  users: string | undefined,
  drafts: string,
): boolean {
  if (!users) return was === undefined;
  if (ref.startsWith("refs/tags/")) return false;
  return (users === was && !ref.startsWith("refs/notes/")) || work.isAncestor(users, drafts);
}

/** The entries that the agent added to a ref's log, if they are well formed. */
export function newLogLines(base: GitVersion, theirs: GitVersion, name: string): string[] {
  // The same entry can be made twice within a second, so each known one accounts for only one line.
  const known = new Map<string, number>();
  for (const line of base.log(name)) known.set(line, (known.get(line) ?? 0) + 1);
  const isNew = (line: string): boolean => (known.set(line, (known.get(line) ?? 0) - 1).get(line) ?? 0) < 0;
  const added = theirs.log(name).filter((line) => isNew(line) && LOG_LINE.test(line));
  const idsOf = (line: string): string[] => line.split(" ", 2).filter((id) => /[^0]/.test(id));
  const existing = theirs.scratch.existing(added.flatMap(idsOf));
  return added.filter((line) => idsOf(line).every((id) => existing.has(id)));
}

export function lastIdOf(log: readonly string[]): string | undefined {
  return log.at(-1)?.split(" ", 2)[1];
}
