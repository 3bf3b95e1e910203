// Describes what a draft did to a repository's history, for review.
import { errorCode, errorMessage } from "../../../base/errors.js";
import { type RawPath, toText } from "../../workspace/raw-paths.js";
import type { Checkout } from "../draft.js";
import type { DraftChange } from "../model.js";
import type { DraftRepository } from "./repository.js";
import { Trees } from "./trees.js";

const COMMITS_SHOWN_MAX = 50;
const REFS_DESCRIBED_MAX = 100;

export interface DraftRef {
  /** A full name such as `refs/heads/main`, or `HEAD` for commits that are on no branch. */
  readonly ref: string;
  readonly how: "added" | "advanced" | "rewritten" | "changed" | "removed";
  /** How many commits it has that the repository did not have. */
  readonly total: number;
  /** The newest of those, newest first. */
  readonly commits: readonly { readonly id: string; readonly subject: string }[];
}

export interface DraftHistory {
  readonly repository: string;
  readonly refs: readonly DraftRef[];
  /** The files of which the draft has committed or staged another version than the one in its work tree. */
  readonly onlyCommitted: readonly string[];
  /** Set if git could not read the draft's data. */
  readonly error?: string;
}

/** `shown` has what the draft's work tree has at each changed path. */
export function describeHistory(
  repository: DraftRepository,
  shown: ReadonlyMap<RawPath, DraftChange>,
): DraftHistory {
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
    ].filter(({ from, to }) => from !== to && !to?.startsWith("ref: "));
    const refs = moved.map(({ ref, from, to }, index): DraftRef => {
      // A fetch can bring thousands of refs, and each description starts git.
      const isDescribed = index < REFS_DESCRIBED_MAX;
      const list = (...args: string[]): string[] =>
        to && isDescribed ? base.scratch.lines(["rev-list", ...args, to, "--not", "--all", "--"]) : [];
      const commits = list(`--max-count=${COMMITS_SHOWN_MAX}`, "--format=oneline", "--encoding=UTF-8").map(
        (line) => {
          const [, id = "", subject = ""] = /^(\w+) ?(.*)/s.exec(line) ?? [];
          return { id, subject: toText(subject.slice(0, 200)) };
        },
      );
      const how = !from
        ? "added"
        : !to
          ? "removed"
          : !isDescribed
            ? "changed"
            : work.isAncestor(from, to)
              ? "advanced"
              : "rewritten";
      return { ref: toText(ref), how, total: Number(list("--count")[0] ?? 0), commits };
    });
    const onlyCommitted = checkouts
      .flatMap((checkout) => listUnshown(repository, checkout, shown))
      .map(toText);
    return { repository: name, refs, onlyCommitted };
  } catch (error) {
    if (errorCode(error) !== "DRAFT_GIT_FAILED") throw error;
    return { repository: name, refs: [], onlyCommitted: [], error: errorMessage(error) };
  }
}

/** Compares what the draft committed and staged with its files, because a patch of the files alone could mislead. */
function listUnshown(
  repository: DraftRepository,
  checkout: Checkout,
  shown: ReadonlyMap<RawPath, DraftChange>,
): RawPath[] {
  const { base, theirs, work } = repository;
  const [was, now] = [base, theirs].map((version) => version.head(checkout).id);
  const committed = was === now ? [] : [...new Trees(work).compare(was, now)];
  const [earlier, index] = [base.index(checkout), theirs.index(checkout)];
  const staged = [...new Set([...earlier.keys(), ...index.keys()])]
    .filter((name) => earlier.get(name)?.versions.join() !== index.get(name)?.versions.join())
    .map((name) => [name, index.get(name)?.versions[0]?.slice(0, -" 0".length)] as const);
  const versions = [...committed, ...staged].flatMap(([name, value]) =>
    value?.startsWith("160000") ? [] : { path: `${checkout.workTree}/${name}`, value },
  );
  // A file that the draft did not change is taken from the project.
  const sourceOf = (path: RawPath): RawPath => shown.get(path)?.source ?? path;
  const onDisk = repository.hashFiles(versions.map(({ path }) => sourceOf(path)));
  return [
    ...new Set(versions.flatMap(({ path, value }) => (onDisk.get(sourceOf(path)) === value ? [] : path))),
  ];
}
