// Decides which commits a run made itself. Lorica signs for these, so a commit in doubt is left out.
//
// Ids, trees and dates are read from objects that were checked against their ids. Reflogs and dates are the
// agent's to write, so they only ever narrow the candidates. The caller must choose the candidates from
// evidence that the agent does not control.
import type { RecordedCommit } from "../../../record/events.js";
import { type GitOptions, runGit } from "./run-git.js";
import { parseCommit, readVerifiedObjects } from "./verified-history.js";

const TIME_BUDGET_MS = 20_000;
const REFLOG_ENTRIES_MAX = 50_000;

/** The reflog messages of commands that copy or change an existing commit. */
const REWRITING =
  /^(?:commit \((?:amend|cherry-pick|rebase)\)|cherry-pick|am|(?:rebase|pull)\b.*? \((?:pick|reword|edit|squash|fixup|continue)\)): /;
/** The reflog messages of commands that make a commit from nothing but the index or a merge. */
const CREATING = /^(?:(?:commit(?: \((?:initial|merge)\))?|revert):|(?:merge|pull)\b.*: Merge made by )/;

/** Whether a commit is new work, or a changed copy of another commit. */
export type CommitOrigin = "created" | "rewritten";

export interface CommitSearch {
  /** An executable that no agent could write. */
  readonly git: string;
  /** The git folder, which may be bare. Its refs, reflogs and objects are read. */
  readonly gitFolder: string;
  /** Objects that came into being through this run. Ids that are missing or are not commits are ignored. */
  readonly candidates: readonly string[];
  /** Objects that the run wrote, but may only have copied. They are never listed, only counted as uncertain. */
  readonly doubtful?: readonly string[] | undefined;
  /** When the run started and ended, in milliseconds since 1970. */
  readonly startMs: number;
  readonly endMs: number;
  /** What the kernel's observer saw. It is used for a commit whose reflog is gone. */
  readonly observed?: ReadonlyMap<string, CommitOrigin> | undefined;
  /** The commits of earlier runs on the same draft. This run may amend or rebase them as its own. */
  readonly madeEarlier?: readonly string[] | undefined;
  /** Further variables for git. */
  readonly variables?: GitOptions["variables"];
}

export interface CommitsMade {
  /** Oldest first. */
  readonly commits: readonly RecordedCommit[];
  /** How many other candidates a branch, tag or HEAD leads to, not counting those of `madeEarlier`. */
  readonly uncertain: number;
  /** True if git failed or ran out of time, so that commits may be missing without being counted. */
  readonly isIncomplete: boolean;
}

interface Candidate extends RecordedCommit {
  /** The author's name, address and date, which amending, rebasing and cherry-picking all keep. */
  readonly author: string;
  readonly subject: string;
  readonly authoredMs: number;
  readonly committedMs: number;
}

interface ReflogEntry {
  readonly origin: CommitOrigin;
  /** The commit that the ref pointed to before. */
  readonly previous?: string | undefined;
}

/**
 * Returns the candidates that the run made, and that a branch, tag or HEAD still leads to. A commit counts if
 * it was committed during the run, and either
 * - it was also authored during the run, by `commit`, `merge` or `revert`, or
 * - it is an amended, rebased or cherry-picked form of a commit that counts.
 *
 * So a commit that was fetched or found does not count, and neither does a copy of someone else's.
 */
export function listCommitsMade(search: CommitSearch): CommitsMade {
  const { git, gitFolder, startMs, endMs, observed, madeEarlier = [], doubtful = [] } = search;
  const options = {
    deadlineMs: performance.now() + TIME_BUDGET_MS,
    variables: { ...search.variables, GIT_DIR: gitFolder },
  };
  let isIncomplete = false;
  const readLines = (args: readonly string[], ids: readonly string[] = []): string[] => {
    const input = ids.map((id) => `${id}\n`).join("");
    const output = runGit(git, gitFolder, args, { ...options, input });
    isIncomplete ||= !output;
    return output?.toString("latin1").split("\n") ?? [];
  };

  const earlier = new Set(madeEarlier);
  const ids = readLines(
    ["cat-file", "--batch-check=%(objecttype) %(objectname)"],
    [...new Set([...madeEarlier, ...search.candidates, ...doubtful])],
  ).flatMap((line) => /^commit (\w+)$/.exec(line)?.[1] ?? []);
  if (ids.every((id) => earlier.has(id))) return { commits: [], uncertain: 0, isIncomplete };
  const objects = readVerifiedObjects(git, gitFolder, "commit", ids, options);
  const all = [...objects].flatMap(([id, object]) => parseCandidate(id, object) ?? []);

  const reflog = parseReflogs(
    readLines([
      ...["log", "--walk-reflogs", "--all", `--max-count=${REFLOG_ENTRIES_MAX}`, "--format=%H %gD %gs"],
      ...["--no-show-signature", "--no-notes", "--no-patch", "--encoding=UTF-8", "--"],
    ]),
  );
  const originOf = (id: string): CommitOrigin | undefined => reflog.get(id)?.origin ?? observed?.get(id);
  // Git's dates are in whole seconds.
  const isDuringRun = (ms: number): boolean => ms > startMs - 1000 && ms <= endMs;
  const candidates = new Set(search.candidates);
  const recent = all.filter(({ id, committedMs }) => candidates.has(id) && isDuringRun(committedMs));
  const own = addRewritten(
    [
      ...all.filter(({ id }) => earlier.has(id)),
      ...recent.filter(({ id, authoredMs }) => originOf(id) === "created" && isDuringRun(authoredMs)),
    ],
    recent.filter(({ id }) => originOf(id) === "rewritten"),
    reflog,
  );

  const unreachable = new Set(
    readLines(
      ["rev-list", "--stdin", "--not", "--exclude=refs/stash", "--exclude=refs/notes/*", "--all", "--"],
      ids,
    ),
  );
  const isKept = (id: string): boolean => !unreachable.has(id) && !earlier.has(id);
  const commits = all
    .filter(({ id }) => own.has(id) && isKept(id))
    .sort((a, b) => a.committedMs - b.committedMs)
    .map(({ id, tree }) => ({ id, tree }));
  return { commits, uncertain: ids.filter(isKept).length - commits.length, isIncomplete };
}

/** Returns the ids of `created`, and of the commits in `rewritten` that descend from them by rewriting. */
function addRewritten(
  created: readonly Candidate[],
  rewritten: readonly Candidate[],
  reflog: ReadonlyMap<string, ReflogEntry>,
): Set<string> {
  // A rewritten commit keeps its author. It also either keeps its subject, or replaces the ref's last commit.
  const bySource = new Map<string, Candidate[]>();
  for (const commit of rewritten)
    for (const key of [`subject ${commit.subject}`, `id ${reflog.get(commit.id)?.previous}`]) {
      const copies = bySource.get(`${commit.author}\n${key}`) ?? [];
      copies.push(commit);
      bySource.set(`${commit.author}\n${key}`, copies);
    }
  const own = new Set(created);
  for (const { id, author, subject } of own)
    for (const key of [`${author}\nsubject ${subject}`, `${author}\nid ${id}`]) {
      for (const copy of bySource.get(key) ?? []) own.add(copy);
      bySource.delete(key);
    }
  return new Set(Array.from(own, ({ id }) => id));
}

function parseCandidate(id: string, object: Buffer): Candidate | undefined {
  const text = object.toString("latin1");
  const [, author, authored, committed] =
    /^tree \w+\n(?:parent \w+\n)*author ([^\n]* (\d+) [+-]\d+)\ncommitter [^\n]* (\d+) [+-]\d+\n/.exec(
      text,
    ) ?? [];
  const tree = parseCommit(object)?.tree ?? "";
  if (!author || tree.length !== id.length || !/^[0-9a-f]+$/.test(tree)) return undefined;
  const subject = /\n\n([^\n]*)/.exec(text)?.[1] ?? "";
  return {
    id,
    tree,
    author,
    subject,
    authoredMs: Number(authored) * 1000,
    committedMs: Number(committed) * 1000,
  };
}

/** Returns how the reflogs say that each commit was made. Each line is an id, `REF@{N}` and a message. */
function parseReflogs(lines: readonly string[]): Map<string, ReflogEntry> {
  const entries = new Map<string, ReflogEntry>();
  const newest = new Map<string, string>();
  for (const line of lines.toReversed()) {
    const [, id, ref = "", message = ""] = /^(\w+) ([^ ]+)@\{\d+\} (.*)/s.exec(line) ?? [];
    if (!id) continue;
    const origin = REWRITING.test(message) ? "rewritten" : CREATING.test(message) ? "created" : undefined;
    if (origin && !entries.has(id)) entries.set(id, { origin, previous: newest.get(ref) });
    newest.set(ref, id);
  }
  return entries;
}
