// Sorts a draft's changes into those that land by default, those that git ignores, and those that need naming.
// `diff`, `apply` and the console all take their facts from here.
import { homedir } from "node:os";
import { basename, dirname } from "node:path";
import { errorCode } from "../../base/errors.js";
import { isWithin, tryLstat } from "../../base/paths.js";
import { type GitSettings, readGitSettings } from "../git/config/user-settings.js";
import { IgnoreRules, ignoreFilesOnDisk } from "../git/ignore-rules.js";
import { byPath, readSnapshotEntry } from "../snapshot/entries.js";
import { isTemporary } from "../snapshot/restore.js";
import { fromRaw, type RawPath, rawToBytes, readSmallFile, toRaw, toText } from "../workspace/raw-paths.js";
import { childPath, FOLDER_PATH_BYTES_MAX, walk } from "../workspace/walk.js";
import { readDraftChanges } from "./changes.js";
import { borrowedObjectsPath } from "./create.js";
import type { Draft } from "./draft.js";
import { GitFolderRules } from "./git/folder-rules.js";
import { DraftRepository } from "./git/repository.js";
import { stateFileOf } from "./git/state-files.js";
import type { DraftChange, ReviewedChange } from "./model.js";
import { ProtectedPaths } from "./protected.js";

/** The user's settings that change the result of a merge, or how a file is stored. */
const KEPT_SETTING =
  /^(?:core\.(?:autocrlf|eol|attributesfile)|merge\.(?:renames|renamelimit|directoryrenames|default)|(?:user|author|committer)\.(?:name|email))$/;

const UNFINISHED_COMMIT = /\.git\/(?:.+\/)?(?:MERGE|CHERRY_PICK|REVERT)_HEAD$/s;

export class DraftReview {
  /** Sorted by path. The state files of `repositories` are not among them. */
  readonly changes: readonly ReviewedChange[];
  /** The user's repositories that are still in the draft. It is empty if git is not installed. */
  readonly repositories: readonly DraftRepository[];
  readonly protectedPaths: ProtectedPaths;
  readonly settings: readonly (readonly [name: string, value: string])[];
  readonly notes: string[] = [];
  /** False if the draft has something that can never land. */
  readonly isComplete: boolean;
  readonly #rules: readonly IgnoreRules[];
  #tracked: Set<RawPath> | undefined;

  /** Hold a claim on the store, and call `close` afterwards. `git` must be an executable that no agent could write. */
  constructor(
    readonly draft: Draft,
    readonly git: string | undefined,
  ) {
    const { workTree, repositories } = draft.state;
    const user = readGitSettings(git, [workTree], homedir());
    const all = withBorrowedObjects(draft, readDraftChanges(draft));
    this.settings = user.settings.flatMap(({ name, value }) => {
      if (/^merge\..+\.driver$/.test(name)) return [[name, "false"] as const]; // The file then counts as a conflict.
      return KEPT_SETTING.test(name) ? [[name, value] as const] : [];
    });
    const opened = git
      ? repositories.map((each) => new DraftRepository(draft, each, all, git, this.settings))
      : [];
    for (const { gitFolder } of opened.filter(({ isGone }) => isGone))
      this.notes.push(
        `the draft removed or replaced the repository ${toText(gitFolder)}; yours stays as it is`,
      );
    const tooDeep = all.find(
      ({ source, after }) => after?.kind === "folder" && source.length > FOLDER_PATH_BYTES_MAX,
    );
    if (tooDeep)
      this.notes.push(
        `what is in ${toText(tooDeep.path).slice(0, 200)}… is nested too deeply to be compared or applied`,
      );
    this.isComplete = this.notes.length === 0;
    if (all.some(({ path, after }) => after && UNFINISHED_COMMIT.test(path)))
      this.notes.push(
        "the draft is in the middle of a merge, a cherry-pick or a revert, which your next commit would finish",
      );
    this.repositories = opened.filter(({ isGone }) => !isGone);
    this.protectedPaths = new ProtectedPaths(draft, user, all);
    this.#rules = createIgnoreRules(draft, user);

    const gitRules = new GitFolderRules(draft, all, git);
    const isState = (path: RawPath): boolean =>
      git ? opened.some((each) => each.nameOf(path)) : repositories.some((each) => stateFileOf(each, path));
    try {
      this.changes = all.flatMap((change) => (isState(change.path) ? [] : this.#review(change, gitRules)));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** True if the project's rules or the draft's ignore the path, and git tracks it in neither. */
  isIgnored(path: RawPath, isFolder: boolean): boolean {
    if (!this.#rules.some((rules) => rules.ignores(path, isFolder))) return false;
    this.#tracked ??= this.#listTracked();
    return !this.#tracked.has(path);
  }

  close(): void {
    for (const repository of this.repositories) repository.close();
  }

  #review(change: DraftChange, gitRules: GitFolderRules): ReviewedChange | [] {
    const { path, before, after } = change;
    const kinds = [before, after].flatMap((entry) => entry?.kind ?? []);
    const isFolder = kinds.every((kind) => kind === "folder");
    const gitFolder = gitRules.gitFolderOf(path, isFolder);
    const isPointer = !isFolder && basename(path).toLowerCase() === ".git";
    const rule = gitFolder
      ? gitRules.ruleFor(change, gitFolder)
      : isPointer
        ? gitRules.ruleForPointer(change)
        : "lands";
    if (rule === "never" || isTemporary(path)) return [];
    const byName = isFolder ? undefined : this.protectedPaths.of(path, kinds.includes("link"));
    const protection = rule === "lands" ? byName : rule;
    return {
      ...change,
      gitFolder,
      protection,
      isIgnored: this.isIgnored(path, (after ?? before)?.kind === "folder"),
    };
  }

  /** The files in the indexes, before the run and after it, and the folders above them. */
  #listTracked(): Set<RawPath> {
    const tracked = new Set<RawPath>();
    for (const repository of this.repositories)
      for (const checkout of repository.checkouts)
        for (const side of ["base", "theirs"] as const) {
          try {
            if (side === "theirs" && repository.changes.length === 0) continue;
            for (const name of repository[side].index(checkout).keys())
              for (let path = `${checkout.workTree}/${name}`; !tracked.has(path); path = dirname(path))
                tracked.add(path);
          } catch (error) {
            if (errorCode(error) !== "DRAFT_GIT_FAILED") throw error; // It is reported when the commits are read.
          }
        }
    return tracked;
  }
}

function createIgnoreRules(draft: Draft, { settings }: GitSettings): IgnoreRules[] {
  const { workTree, roots } = draft.state;
  const users = ignoreFilesOnDisk(settings);
  const inDraft = (path: RawPath): RawPath =>
    roots.some((root) => isWithin(path, toRaw(root))) ? draft.copyOf(path) : path;
  const drafts = {
    inFolder: (folder: RawPath) => users.inFolder(inDraft(folder)),
    ofWorkTree: (folder: RawPath) =>
      users.ofWorkTree(folder) ?? (tryLstat(rawToBytes(`${inDraft(folder)}/.git`)) && ""),
  };
  return [users, drafts].map((files) => new IgnoreRules(toRaw(workTree), files));
}

/**
 * A repository that the agent cloned or moved reads the user's objects at a path that exists only in the sandbox.
 * In the project it gets copies of them instead, as it would have without a draft.
 */
function withBorrowedObjects(draft: Draft, changes: readonly DraftChange[]): DraftChange[] {
  const paths = new Set(changes.map(({ path }) => path));
  return changes
    .flatMap((change) => {
      if (change.before || change.after?.kind !== "file" || !change.path.endsWith("/objects/info/alternates"))
        return change;
      const content = readSmallFile(change.source);
      const lender = draft.state.repositories.find(
        (_, index) => content === `${borrowedObjectsPath(index)}\n`,
      );
      if (!lender) return change;
      const [from, to] = [`${lender.gitFolder}/objects`, dirname(dirname(change.path))];
      const copies: DraftChange[] = [];
      return walk(
        { roots: [fromRaw(from)], excluded: [fromRaw(`${from}/info`)] },
        (folder) => {
          for (const source of folder.entries.map(({ name }) => childPath(folder.path, name))) {
            const path = to + source.slice(from.length);
            if (!paths.has(path)) copies.push({ path, after: readSnapshotEntry(source), source });
          }
        },
        () => copies,
      );
    })
    .sort(byPath);
}
