// Reads commits from the repository around a folder, for a command that the user runs there.
import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { runGit } from "./run-git.js";
import { type Commit, parseCommit, readVerifiedObjects } from "./verified-history.js";

const RANGE_COMMITS_MAX = 10_000;
/** The commit graph is a cache that can disagree with the commits, and so hide some of them from a range. */
const WITHOUT_CACHE = ["-c", "core.commitGraph=false"];

/** Replace refs and grafts never change what it reports about a commit. */
export class RepositoryReader {
  /** The git folder that all the repository's worktrees share. */
  readonly gitFolder: string;

  /** `git` must be an executable that no agent could write. Throws if `folder` is in no repository. */
  constructor(
    private readonly git: string,
    private readonly folder: string,
  ) {
    const common = this.require(["rev-parse", "--git-common-dir"]).toString().replace(/\n$/, "");
    this.gitFolder = realpathSync(resolve(folder, common));
  }

  /** Runs git by the rules of `runGit`, and throws its complaint if it fails. */
  require(args: readonly string[], input?: string): Buffer {
    let reason = "it took too long";
    const onFailure = (text: string): void => {
      reason = text.replace(/^(?:fatal|error|warning): /, "");
    };
    const output = runGit(this.git, this.folder, args, { input, onFailure });
    if (output) return output;
    const [cause, ...rest] = reason.slice(0, 1000).split("\n");
    throw new LoricaError(
      "REPOSITORY_FAILED",
      `git ${args[0]} failed: ${cause}`,
      rest.join("\n") || undefined,
    );
  }

  /** The lines that git prints, or undefined if it fails. */
  lines(args: readonly string[]): string[] | undefined {
    const output = runGit(this.git, this.folder, args);
    return output && (output.toString().match(/.+/g) ?? []);
  }

  /** The id of the commit that `revision` names, if it names one. */
  resolve(revision: string): string | undefined {
    if (revision.startsWith("-")) return undefined;
    const verify = (name: string): string | undefined =>
      this.lines(["rev-parse", "--verify", "--quiet", name])?.[0]?.match(/^[0-9a-f]+$/)?.[0];
    // A suffix would become part of the pattern in a revision such as `:/text`, so this takes two steps.
    const object = verify(revision);
    return object && verify(`${object}^{commit}`);
  }

  /** Those of `ids` that the repository has as commits, and whose content hashes to their id. */
  readCommits(ids: readonly string[]): Map<string, Commit> {
    const objects = readVerifiedObjects(this.git, this.folder, "commit", ids);
    return new Map(
      [...objects].flatMap(([id, object]) => {
        const commit = parseCommit(object);
        return commit ? [[id, commit]] : [];
      }),
    );
  }

  /** The commit that `revision` names, or every commit of a range, newest first. Never empty. */
  select(revision: string): Map<string, Commit> {
    this.#refuseAmbiguous(revision);
    const single = this.resolve(revision);
    const listed = single ? [single] : this.#listRange(revision);
    const ids = listed.map((line) => line.replace(/ .*/, ""));
    const commits = this.readCommits(ids);
    const damaged = ids.find((id) => !commits.has(id));
    if (damaged) throw new LoricaError("REPOSITORY_FAILED", `commit ${damaged} is damaged`, "run git fsck");
    if (single) return commits;

    // Git stops at the edge of a shallow clone without saying so.
    const excluded = new Set(this.lines(["rev-parse", revision, "--"]));
    const cut = ids.find((id, index) =>
      commits
        .get(id)
        ?.parents.some(
          (parent) => !listed[index]?.includes(parent) && !commits.has(parent) && !excluded.has(`^${parent}`),
        ),
    );
    if (cut)
      throw new LoricaError(
        "REVISION_INVALID",
        `the range ${revision} may have more commits, because git's history ends at ${cut}`,
        "in a shallow clone, run: git fetch --unshallow",
      );
    return commits;
  }

  /** The objects that git shows with other content than their own. */
  listReplaced(): Set<string> {
    const names = this.require(["for-each-ref", "--format=%(refname:lstrip=-1)", "refs/replace/"]);
    return new Set(names.toString().toLowerCase().match(/.+/g));
  }

  /** Git prefers a tag to a branch of the same name, and anyone who can push a tag could thus shorten a range. */
  #refuseAmbiguous(revision: string): void {
    const names = revision.split(/\.{2,3}/).map((end) => end.replace(/(?:[~^:]|@\{).*/s, "") || "HEAD");
    const refs = this.lines(["for-each-ref", "--format=%(refname)"]) ?? [];
    for (const name of names) {
      const spellings = ["refs/", "refs/tags/", "refs/heads/", "refs/remotes/"].map(
        (prefix) => prefix + name,
      );
      const matches = refs.filter(
        (ref) => spellings.includes(ref) || [name, `refs/remotes/${name}/HEAD`].includes(ref),
      );
      const isAlsoOther = name === "HEAD" || /^[0-9a-f]{7,39}$/.test(name);
      if (matches.length > (isAlsoOther ? 0 : 1))
        throw new LoricaError(
          "REVISION_INVALID",
          `${name} is ambiguous, because there is ${matches.join(" and ")}`,
          "give a full ref name or a full commit id",
        );
    }
  }

  /** Returns a line for each commit: its id, and the parents that git followed. */
  #listRange(range: string): string[] {
    const lines =
      /^[^-].*(?:\.\.|\^[!-])|^\.\./.test(range) &&
      this.lines([
        ...WITHOUT_CACHE,
        "rev-list",
        "--parents",
        `--max-count=${RANGE_COMMITS_MAX + 1}`,
        range,
        "--",
      ]);
    if (!lines)
      throw new LoricaError(
        "REVISION_INVALID",
        `${JSON.stringify(range)} names no commit or range in this repository`,
        "a shallow or single-branch clone has to fetch it first",
      );
    if (lines.length === 0) throw new LoricaError("REVISION_INVALID", `the range ${range} has no commits`);
    if (lines.length > RANGE_COMMITS_MAX)
      throw new LoricaError("REVISION_INVALID", `the range ${range} has over ${RANGE_COMMITS_MAX} commits`);
    return lines;
  }
}
