// Describes what a draft did to a repository's history, for review.
import { errorCode, errorMessage } from "../../../base/errors.js";
import { type RawPath, toText } from "../../workspace/raw-paths.js";
import type { DraftRepository } from "./repository.js";
import { Trees } from "./trees.js";

const COMMITS_SHOWN_MAX = 50;

export interface DraftRef {
  /** A full name such as `refs/heads/main`, or `HEAD` for commits that are on no branch. */
  readonly ref: string;
  readonly how: "added" | "advanced" | "rewritten" | "removed";
  /** How many commits it has that the repository did not have. */
  readonly total: number;
  /** The newest of those, newest first. */
  readonly commits: readonly { readonly id: string; readonly subject: string }[];
}

export interface DraftHistory {
  readonly repository: string;
  readonly refs: readonly DraftRef[];
  /** The files that the checked-out commits change, but that are not among the draft's changed files. */
  readonly onlyCommitted: readonly string[];
  /** Set if git could not read the draft's data. */
  readonly error?: string;
}

/** `changed` are the paths of the draft's changed files. */
export function describeHistory(repository: DraftRepository, changed: ReadonlySet<RawPath>): DraftHistory {
  const name = toText(repository.gitFolder);
  try {
    const { base, theirs, work, checkouts } = repository;
    const heads = checkouts.map((checkout) => ({
      checkout,
      was: base.head(checkout),
      now: theirs.head(checkout),
    }));
    const moved = [
      ...Array.from(new Set([...base.refs.keys(), ...theirs.refs.keys()]), (ref) => ({
        ref,
        from: base.refs.get(ref),
        to: theirs.refs.get(ref),
      })),
      ...heads.flatMap(({ was, now }) => (now.branch ? [] : { ref: "HEAD", from: was.id, to: now.id })),
    ].filter(
      ({ ref, from, to }) => from !== to && !ref.startsWith("refs/remotes/") && !to?.startsWith("ref: "),
    );
    const refs = moved.map(({ ref, from, to }): DraftRef => {
      const list = (...args: string[]): string[] =>
        to ? base.scratch.lines(["rev-list", ...args, to, "--not", "--all", "--"]) : [];
      const commits = list(`--max-count=${COMMITS_SHOWN_MAX}`, "--format=oneline", "--encoding=UTF-8").map(
        (line) => {
          const [, id = "", subject = ""] = /^(\w+) ?(.*)/s.exec(line) ?? [];
          return { id, subject: toText(subject.slice(0, 200)) };
        },
      );
      const how = !from ? "added" : !to ? "removed" : work.isAncestor(from, to) ? "advanced" : "rewritten";
      return { ref: toText(ref), how, total: Number(list("--count")[0] ?? 0), commits };
    });
    const onlyCommitted = heads.flatMap(({ checkout, was, now }) =>
      Array.from(was.id === now.id ? [] : new Trees(work).compare(was.id, now.id))
        .flatMap(([file, value]) => (value?.startsWith("160000") ? [] : `${checkout.workTree}/${file}`))
        .flatMap((path) => (changed.has(path) ? [] : toText(path))),
    );
    return { repository: name, refs, onlyCommitted };
  } catch (error) {
    if (errorCode(error) !== "DRAFT_GIT_FAILED") throw error;
    return { repository: name, refs: [], onlyCommitted: [], error: errorMessage(error) };
  }
}
