// Decides which files are masked in a run. For each, a copy with placeholders in place of the secrets is
// mounted over the real file. Nothing in the sandbox can then read or write the real file, even if its folder
// is moved.
import { randomUUID } from "node:crypto";
import { chmodSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { formatThousands } from "../../base/display.js";
import { LoricaError } from "../../base/errors.js";
import { makePrivateFolder, withDiskFullError } from "../../base/files.js";
import { agentFolder, workspaceRoot } from "../../base/home.js";
import { isWithin, tracePath, tryLstat } from "../../base/paths.js";
import type { Grants } from "../boundary/grants.js";
import { containsHomeOrXdgFolder } from "../boundary/homes.js";
import type { RunSpec } from "../boundary/model.js";
import type { FileView } from "../boundary/view.js";
import { listUntrackedFiles } from "../git/repository/tracked.js";
import { copiesFolder } from "../workspace/cleanup.js";
import { toText } from "../workspace/raw-paths.js";
import type { Survey } from "../workspace/survey.js";
import { type WalkedFolder, walk } from "../workspace/walk.js";
import { holdsNoSecretFiles, secretFormatOf } from "./secret-files.js";
import { findTrackedSecrets, type SecretFile, SecretSearch } from "./secret-search.js";
import { isDistinctive } from "./secret-spans.js";
import { MaskStore } from "./store.js";
import type { MaskedFile, MaskManifest } from "./write-back.js";

/** Each masked file needs a mount. */
const FILES_MAX = 1000;
/** How many unmasked files are watched for new secrets. Each is polled four times a second. */
const LIKELY_FILES_MAX = 200;
const NAMED_MAX = 20;

/** A masked file in a folder that a draft stands in for. It needs no mount, because the draft gets `shown`. */
export interface DraftedMask extends Pick<SecretFile, "path" | "format" | "links"> {
  readonly shown: string;
}

export interface RunMasks {
  readonly manifest: MaskManifest;
  readonly drafted: readonly DraftedMask[];
  /** Like `likely`, for the files that a draft stands in for. */
  readonly likelyInDraft: readonly string[];
  readonly store: MaskStore;
  /** True if the agent already has this secret of this file, so that masking it would only break things. */
  isKnown(path: string, value: string): boolean;
  /** The unmasked files to watch, because someone may add a secret to them during the run. */
  readonly likely: readonly string[];
  /**
   * Creates the masked copy of a `likely` file and adds it to the manifest. Returns undefined if the file has
   * no secret to mask.
   */
  maskLate(path: string): { file: MaskedFile; note: string } | undefined;
  /** The masked values, which must also be redacted from records. */
  readonly secrets: readonly string[];
  /** True if the policy lets the agent read a file with secrets unmasked. */
  readonly revealsSecrets: boolean;
  readonly notes: readonly string[];
}

/**
 * Finds and masks the files with secrets. Create it after all paths have been granted and hidden, call
 * `visit` for each writable folder, and then call `apply`.
 */
export class MaskPlan {
  readonly #search: SecretSearch;
  /** The parts of the project, and the other repositories, that the sandbox can read but not write. */
  readonly #readOnlyRoots: string[];
  readonly #revealed: string[];

  constructor(
    private readonly view: FileView,
    private readonly spec: RunSpec,
    grants: Grants,
    /** Read-only folders that Lorica shows by itself, such as the user's skills and plugins. */
    carried: readonly string[] = [],
  ) {
    const project = grants.workTree ?? workspaceRoot(spec.workspace);
    const shown = view.shows(project) ? [project] : view.visible.filter((path) => isWithin(path, project));
    const isReadOnly = (path: string): boolean => !view.writable.some((root) => isWithin(path, root));
    // Another repository is granted for its code, so it is masked. Any other folder may have been granted for
    // the very key that it contains, so it is not.
    const repositories = grants.read
      .map((path) => tracePath(path).real)
      .filter((path) => isReadOnly(path) && !isWithin(path, project) && !isWithin(project, path))
      .filter((path) => !containsHomeOrXdgFolder(path) && tryLstat(join(path, ".git")));
    this.#readOnlyRoots = [
      ...new Set([
        ...shown.filter(isReadOnly),
        ...repositories,
        ...view.drafted,
        ...carried.filter(isReadOnly),
      ]),
    ];
    const roots = [...view.writable, ...this.#readOnlyRoots];
    this.#search = new SecretSearch((path) => view.shows(path) && roots.some((root) => isWithin(path, root)));
    this.#revealed = findRevealedPaths(spec, grants).filter((path) => !repositories.includes(path));
  }

  visit(folder: WalkedFolder): void {
    this.#search.note(folder);
  }

  /** Finishes the search, writes the masked copies, and adds their mounts to the view. */
  apply(git: string | undefined, survey: Survey): RunMasks {
    const { home, agent, workspace } = this.spec;
    const store = new MaskStore(home, agent);
    const found = this.#finishSearch(survey);
    const files = found.filter(({ path }) => !this.#isRevealed(path));
    const tracked = findTrackedSecrets(git, files);
    // A committed secret is known in every file, because builds copy test keys into folders that git ignores.
    const committed = new Set([...tracked.values()].flatMap((values) => [...values]));
    const isKnown = (path: string, value: string): boolean =>
      committed.has(value) || this.#search.isExample(path, value) || store.isOwn(path, value);
    const needsMask = ({ path, content, secrets }: SecretFile): boolean =>
      content === undefined || secrets.some((value) => !isKnown(path, value));
    const masked = files.filter(needsMask);
    if (masked.length > FILES_MAX)
      throw new LoricaError(
        "PATH_REFUSED",
        `more than ${formatThousands(FILES_MAX)} files hold secrets to mask, such as ${masked.at(-1)?.path}`,
        "show a folder of them with --allow-read FOLDER, or hide it with --deny-path FOLDER",
      );

    const id = randomUUID();
    const folder = join(copiesFolder(home), id);
    const items: MaskedFile[] = [];
    const ignoredAmong = (secretFiles: readonly SecretFile[]): Set<string> =>
      listUntrackedFiles(
        git,
        secretFiles.flatMap(({ path, format }) => (format === "git" ? [] : path)),
        "ignored",
      );
    const mounted = masked.filter(({ path }) => !this.view.isDrafted(path));
    const ignored = ignoredAmong(mounted);
    const show = ({ path, content = "", format }: SecretFile): string =>
      store.masker.mask(content, format, (value) => isKnown(path, value));
    const mask = (file: SecretFile, isLate: boolean): MaskedFile => {
      const isIgnored = (isLate ? ignoredAmong([file]) : ignored).has(file.path);
      const item = { ...this.#mask(file, join(folder, String(items.length)), show(file)), isLate, isIgnored };
      items.push(item);
      return item;
    };
    for (const file of mounted) mask(file, false);
    const maskedNote = (secretFiles: readonly SecretFile[]): string =>
      `secrets are masked in ${listFileNames(secretFiles, workspace)} (${this.#howToShow()})`;
    const inGit = files.filter(({ path }) => tracked.get(path)?.size);
    this.#search.expectEnvFilesIn(workspace);
    const likely = [...this.#search.likely]
      .filter((path) => !this.#isRevealed(path) && !masked.some((file) => file.path === path))
      .sort((a, b) => a.length - b.length)
      .slice(0, LIKELY_FILES_MAX);
    return {
      manifest: {
        folder,
        keptIn: join(agentFolder(home, agent), "quarantine", id),
        items,
        readOnlyRoots: this.#readOnlyRoots,
        revealed: this.#revealed,
      },
      store,
      isKnown,
      drafted: masked
        .filter((file) => !mounted.includes(file))
        .map((file) => ({ path: file.path, format: file.format, links: file.links, shown: show(file) })),
      likely: likely.filter((path) => !this.view.isDrafted(path)),
      likelyInDraft: likely.filter((path) => this.view.isDrafted(path)),
      maskLate: (path) => {
        this.#search.files.delete(path);
        this.#search.add(path, "settings");
        const file = this.#search.files.get(path);
        return file && needsMask(file) ? { file: mask(file, true), note: maskedNote([file]) } : undefined;
      },
      secrets: masked.flatMap(({ path, secrets }) =>
        secrets.filter((value) => isDistinctive(value) && !isKnown(path, value)).map(toText),
      ),
      revealsSecrets: files.length < found.length,
      notes: [
        masked.length > 0 ? maskedNote(masked) : [],
        inGit.length > 0
          ? `git tracks secrets in ${listFileNames(inGit, workspace)}, so they cannot be hidden from the agent`
          : [],
      ].flat(),
    };
  }

  #isRevealed(path: string): boolean {
    return this.#revealed.some((each) => isWithin(path, each));
  }

  #howToShow(): string {
    return this.spec.server
      ? "list a file under the server's `read` to show it"
      : "--allow-read FILE shows a real one";
  }

  #finishSearch({ sweepPlan: plan, gitFolders, tooDeep }: Survey): SecretFile[] {
    const { roots, excluded } = plan.area;
    const search = this.#search;
    const readOnly = { roots: this.#readOnlyRoots, excluded: [...excluded, ...roots] };
    walk(
      { ...readOnly, skipFolder: holdsNoSecretFiles },
      (folder) => search.note(folder),
      () => {},
    );
    // A git folder can have any name, as with `git init --separate-git-dir`.
    const drafted = this.view.drafted.filter((root) => tryLstat(join(root, "HEAD")));
    for (const folder of [...gitFolders.filter((each) => roots.includes(each)), ...drafted])
      search.add(join(folder, "config"), "git");
    // An earlier run could have made the folder of a link's target unreadable. Retry in the `finish` step of
    // a walk, when such folders are unlocked.
    const blocked = search.blockedLinks.splice(0);
    if (blocked.length > 0)
      walk(
        plan.area,
        () => {},
        () => {
          for (const link of blocked) search.followLink(link);
        },
      );
    const noteHardLinks = search.hardLinkFinder();
    if (noteHardLinks) walk({ roots: [...roots, ...this.#readOnlyRoots], excluded }, noteHardLinks, () => {});
    // Folders that are too deep to search are hidden, because an earlier run could have moved a masked file
    // there.
    if (tooDeep.length > FILES_MAX)
      throw new LoricaError(
        "PATH_REFUSED",
        `more than ${formatThousands(FILES_MAX)} folders are nested too deeply to be searched for secrets, such as ${tooDeep[0]}`,
        "remove them, or hide a folder above them with --deny-path FOLDER",
      );
    for (const path of tooDeep) this.view.place({ kind: "empty", path }, "hidden");
    return [...search.files.values()].sort((a, b) => a.path.length - b.path.length);
  }

  #mask(
    { path, format, status, folderInode, content, links }: SecretFile,
    copy: string,
    shown: string,
  ): MaskedFile {
    withDiskFullError(copy, () => {
      makePrivateFolder(dirname(copy));
      for (const file of [copy, `${copy}.shown`]) writeFileSync(file, shown, "latin1");
      chmodSync(copy, status.mode & 0o777);
      utimesSync(copy, status.atime, status.mtime);
    });
    // The next run could find such a file only under its present name or through its links, so none of them
    // may be moved.
    const isFixed = content === undefined || status.nlink > 1 || secretFormatOf(path) !== format;
    if (isFixed) for (const name of [path, ...links]) this.view.pin(name);
    this.view.mask(path, tracePath(copy).real, content !== undefined);
    return {
      path,
      format,
      copy,
      isFixed,
      isBlank: content === undefined,
      mode: status.mode & 0o777,
      folderInode,
    };
  }
}

/**
 * Returns the real paths at and below which nothing is masked: each file that the policy grants by name, and
 * each folder that it explicitly grants for reading, unless that contains the workspace. A grant through a
 * link that an agent could have created reveals nothing.
 */
function findRevealedPaths({ constitution, workspace, server }: RunSpec, grants: Grants): string[] {
  const { read, write } = constitution.files;
  return [...read, ...write].flatMap((path) => {
    const { real, links } = tracePath(path);
    if (links.some((link) => grants.isExposed(link.path))) return [];
    if (tryLstat(real)?.isFile()) return real;
    return !server && read.includes(path) && !isWithin(workspace, real) ? real : [];
  });
}

/**
 * Lists the files for a note. It names more than `listFirstFew` would, so that the user can pick one to
 * allow.
 */
function listFileNames(files: readonly SecretFile[], workspace: string): string {
  const names = files
    .slice(0, NAMED_MAX)
    .map(({ path }) => (isWithin(path, workspace) ? relative(workspace, path) : path));
  const rest = files.length > NAMED_MAX ? ` and ${files.length - NAMED_MAX} more` : "";
  return names.join(", ") + rest;
}
