// Decides which files in git folders may land. It is an allow-list: a file that is not known to be plain data
// needs naming. A borrowed repository's refs, index and objects do not come here, because they land through git.
import { readdirSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { ancestors, isWithin, tryLstat } from "../../../base/paths.js";
import { findUnsafeLines } from "../../git/config/harmless-settings.js";
import { parseGitConfig } from "../../git/config/parse.js";
import { LEAVES_WORK_TREE } from "../../git/repository/contents.js";
import { looksLikeGitFolder } from "../../git/triggers.js";
import {
  FILE_BYTES_MAX,
  type RawPath,
  rawToBytes,
  readSmallFile,
  resolveRawPath,
  toRaw,
} from "../../workspace/raw-paths.js";
import { storeContent } from "../changes.js";
import type { Draft } from "../draft.js";
import type { DraftChange, Protection } from "../model.js";
import { REASONS } from "../protected.js";
import { isRepositoryGone } from "./repository.js";
import { ScratchRepository } from "./scratch.js";

/** Git's notes to itself. The project's version stays if the user has changed one too. */
export const GIT_MESSAGE =
  /^(?:(?:COMMIT|TAG|NOTES)_EDITMSG|(?:ORIG|FETCH|MERGE|CHERRY_PICK|REVERT|REBASE)_HEAD|MERGE_(?:MSG|MODE)|SQUASH_MSG|AUTO_MERGE|description|info\/refs)$/;
const LEFTOVER = /\.lock$|^(?:gc\.(?:log|pid)|lfs\/(?:tmp|cache|incomplete|logs)(?:\/.*)?)$/s;
const HISTORY =
  /^(?:HEAD|packed-refs|shallow|(?:logs|refs|reftable)\/.+|objects\/(?!info\/(?:http-)?alternates$).+)$/s;
const PART_OF_REPOSITORY = /^(?:modules\/.+|worktrees\/[^/]+)$/s;
const OF_NEW_REPOSITORY = /^(?:info\/exclude|hooks\/[^/]+\.sample)$/;
const LFS_OBJECT = /^lfs\/objects\/\w\w\/\w\w\/(\w{64})$/;
/** With one of these in it, a plain folder must not become a git folder. */
const HAS_EFFECT =
  /^(?:config.*|commondir|hooks|index|info|objects|modules|worktrees|remotes|branches|merge_rr|rebase-.*|sequencer)$/i;

/** `never` is for what is of no use in the project, or would damage it. */
export type GitFileRule = "lands" | "never" | Protection;

export class GitFolderRules {
  readonly #isGitFolder = new Map<RawPath, boolean>();
  /** The git folders of submodules and linked worktrees. */
  readonly #parts = new Set<RawPath>();
  readonly #changed: ReadonlySet<RawPath>;
  readonly #roots: readonly RawPath[];

  constructor(
    private readonly draft: Draft,
    changes: readonly DraftChange[],
    private readonly git: string | undefined,
  ) {
    this.#changed = new Set(changes.flatMap(({ path, after }) => (after ? path.toLowerCase() : [])));
    this.#roots = draft.state.roots.map(toRaw);
  }

  /**
   * Returns the git folder whose rules apply to a path. That is the outermost one around it, or a submodule's or a
   * worktree's within that. The project and the draft count together, so that a git folder cannot be put together
   * from several drafts that each look harmless.
   */
  gitFolderOf(path: RawPath, isFolder: boolean): RawPath | undefined {
    const steps = [...(isFolder ? [path] : []), ...ancestors(path)].filter((step) => this.#isInRoots(step));
    let found: RawPath | undefined;
    for (const folder of steps.reverse().filter((step) => this.#looksLikeGitFolder(step))) {
      const isPart = found && this.#isUsual(found) && PART_OF_REPOSITORY.test(folder.slice(found.length + 1));
      if (found && !isPart) return this.#isUsual(found) ? folder : found;
      if (isPart) this.#parts.add(folder);
      found = folder;
    }
    return found;
  }

  /** The rule for a change in a git folder. */
  ruleFor(change: DraftChange, gitFolder: RawPath): GitFileRule {
    const { path, before, after } = change;
    const name = path.slice(gitFolder.length + 1);
    const around = this.draft.state.repositories.filter((each) => isWithin(path, each.gitFolder));
    const isGone = around.some((each) => isRepositoryGone(this.draft, each));
    if (isGone || LEFTOVER.test(name) || this.#isOthersWorktree(gitFolder)) return "never";
    const isBorrowed = around.some((each) => each.gitFolder === gitFolder);
    if (isBorrowed && name === "objects") return "never";

    // Any folder can be made to look like a bare repository. Its files must not then pass for git's data.
    if (!this.#isUsual(gitFolder))
      return { reason: "it is in what git takes for a bare repository", unit: gitFolder };
    const isNew =
      !looksLikeGitFolder(gitFolder, (entry) => hasEntry(gitFolder, entry)) || !hasEntry(gitFolder, "head");
    if (isNew && after && namesInProject(gitFolder).some((entry) => HAS_EFFECT.test(entry)))
      return { reason: "it would turn a folder of yours into a git repository", unit: gitFolder };
    const isRemovable = !isBorrowed && (!!change.layer || basename(dirname(gitFolder)) === "worktrees");
    const isRemoved = !after && isRemovable && !tryLstat(rawToBytes(this.draft.copyOf(`${gitFolder}/HEAD`)));
    if (isRemoved || [before, after].every((entry) => !entry || entry.kind === "folder")) return "lands";
    if (
      [before, after].every((entry) => !entry || entry.kind === "file") &&
      this.#isPlainData(change, name, isNew, isBorrowed)
    )
      return "lands";
    const isHook = /^hooks(?:\/|$)/.test(name);
    return { reason: isHook ? REASONS.hook : REASONS.config, unit: isHook ? `${gitFolder}/hooks` : path };
  }

  /** The rule for a `.git` that is a file or a link. It may point only to a git folder that these rules cover. */
  ruleForPointer(change: DraftChange): GitFileRule {
    const folder = dirname(change.path);
    const isOwn = this.#roots.includes(folder) && change.before !== undefined;
    const target = this.#resolve(folder, /^gitdir: (.+)\n?$/.exec(this.#read(change) ?? "")?.[1]);
    if (
      !isOwn &&
      (!change.after || (target && this.gitFolderOf(target, true) === target && this.#isUsual(target)))
    )
      return "lands";
    return change.after ? { reason: REASONS.config, unit: change.path } : "never";
  }

  #looksLikeGitFolder(folder: RawPath): boolean {
    const has = (name: string): boolean =>
      this.#changed.has(`${folder}/${name}`.toLowerCase()) || hasEntry(folder, name);
    const answer = this.#isGitFolder.get(folder) ?? looksLikeGitFolder(folder, has);
    this.#isGitFolder.set(folder, answer);
    return answer;
  }

  /** True for a git folder where git itself would put one. `gitFolderOf` must have found it. */
  #isUsual(gitFolder: RawPath): boolean {
    const isOutermost =
      basename(gitFolder) === ".git" && !gitFolder.slice(0, -".git".length).toLowerCase().includes("/.git/");
    return (
      isOutermost ||
      this.#parts.has(gitFolder) ||
      this.draft.state.repositories.some((each) => each.gitFolder === gitFolder)
    );
  }

  #isPlainData(change: DraftChange, name: RawPath, isNew: boolean, isBorrowed: boolean): boolean {
    const gitFolder = change.path.slice(0, -name.length - 1);
    const lfsHash = LFS_OBJECT.exec(name)?.[1];
    if (lfsHash) return storeContent(change, this.draft.snapshots.objects).after?.hash === lfsHash;
    if (GIT_MESSAGE.test(name)) return true;
    if (isBorrowed) return false;
    if (HISTORY.test(name)) return !(/^objects\/(?!info\/)/.test(name) && change.before && change.after);
    if (name === "index") return !change.after || this.#isSafeIndex(change);
    if (!isNew) return false;
    if (OF_NEW_REPOSITORY.test(name)) return true;
    const content = this.#read(change);
    if (content === undefined) return false;
    if (name === "commondir")
      return (
        content === "../..\n" && this.gitFolderOf(dirname(gitFolder), false) === resolve(gitFolder, "../..")
      );
    if (name === "gitdir")
      return this.#resolve(gitFolder, content.replace(/\n$/, ""))?.endsWith("/.git") ?? false;
    const ownsWorkTree = (value: string): boolean => {
      const tree = this.#resolve(gitFolder, value);
      const pointer =
        tree && !this.gitFolderOf(tree, true) && readSmallFile(this.draft.copyOf(`${tree}/.git`));
      return !!pointer && this.#resolve(tree, /^gitdir: (.+)\n?$/.exec(pointer)?.[1]) === gitFolder;
    };
    const rules = { known: new Set<string>(), ownsWorkTree, isReachable: () => false };
    return name === "config" && findUnsafeLines(parseGitConfig(content), rules).length === 0;
  }

  /** Git does not check the paths in an index when it reads one, and would check a file out anywhere. */
  #isSafeIndex(change: DraftChange): boolean {
    const { objects } = this.draft.snapshots;
    const hash = storeContent(change, objects).after?.hash;
    return (["sha1", "sha256"] as const).some((objectFormat) => {
      if (!this.git || !hash) return false;
      const scratch = new ScratchRepository(this.git, `${this.draft.folder}/scratch-${process.pid}`, {
        objectFormat,
        hasReftable: false,
      });
      const listing = scratch.attempt(["ls-files", "-z"], { index: toRaw(objects.path(hash)) });
      scratch.remove();
      return listing !== undefined && !LEAVES_WORK_TREE.test(listing);
    });
  }

  /** True for the state of a linked worktree whose files are not in the draft. */
  #isOthersWorktree(gitFolder: RawPath): boolean {
    const gitFile =
      basename(dirname(gitFolder)) === "worktrees" &&
      readSmallFile(`${gitFolder}/gitdir`)?.replace(/\n$/, "");
    const own = `${toRaw(this.draft.state.workTree)}/.git`;
    return !!gitFile && resolve(gitFolder, gitFile) !== own && !this.#isInRoots(resolve(gitFolder, gitFile));
  }

  /** Resolves a path that a file names. Returns undefined unless it stays in the roots and passes through no link. */
  #resolve(folder: RawPath, named: RawPath | undefined): RawPath | undefined {
    if (
      !named ||
      /[\0\r]/.test(named) ||
      /(?:^|\/)\.\.(?:\/|$)/.test(named.replace(/^(?:\.\.(?:\/|$))+/, ""))
    )
      return undefined;
    const path = resolve(folder, named);
    if (!this.#isInRoots(path)) return undefined;
    const copy = this.draft.copyOf(path);
    const hasLink = [path, ...ancestors(path)].some((step) => tryLstat(rawToBytes(step))?.isSymbolicLink());
    return !hasLink && (resolveRawPath("/", copy) ?? copy) === copy ? path : undefined;
  }

  #read(change: DraftChange): string | undefined {
    const { objects } = this.draft.snapshots;
    const isSmallFile = change.after?.kind === "file" && change.after.size <= FILE_BYTES_MAX;
    const hash = isSmallFile ? storeContent(change, objects).after?.hash : undefined;
    return hash && objects.read(hash).toString("latin1");
  }

  #isInRoots(path: RawPath): boolean {
    return this.#roots.some((root) => isWithin(path, root));
  }
}

function hasEntry(folder: RawPath, name: string): boolean {
  return tryLstat(rawToBytes(`${folder}/${name === "head" ? "HEAD" : name}`)) !== undefined;
}

function namesInProject(folder: RawPath): string[] {
  return tryLstat(rawToBytes(folder))?.isDirectory() ? readdirSync(rawToBytes(folder), "latin1") : [];
}
