import { constants, existsSync, readlinkSync, type Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { ancestors, entriesIn, hasAccess, tryLstat } from "../../base/paths.js";
import type { DestructionTracker } from "../../policy/containment/destruction.js";
import { readWorkTree, type WorkTree } from "../../sandbox/git/repository/contents.js";
import { computeObjectId } from "../../sandbox/git/repository/verified-history.js";
import { rawToBytes, readSmallFile, toRaw, withRealFolder } from "../../sandbox/workspace/raw-paths.js";
import type { Survey } from "../../sandbox/workspace/survey.js";

/**
 * The time limit for the walk, during which the agent waits. Files not reached are assumed to match git's
 * index.
 */
const DURATION_MS_MAX = 5000;
/** The time limit for all repositories together, because an agent can make git hang in each of them. */
const GIT_MS_MAX = 30_000;
const TURN_MS = 20;
/** The tolerance for comparing two file times, which are both floating-point milliseconds. */
const SAME_TIME_MS = 0.002;

/**
 * Remembers what the writable folders held before the agent changed much, as the git object id of each file.
 */
export class FileInventory {
  /** The work trees, by the folder in which each was read. */
  readonly #workTrees = new Map<string, WorkTree>();
  readonly #ignored = new Set<string>();
  /**
   * Only the files that differ from their index entry, or have none. `undefined` means that the content is
   * unknown.
   */
  readonly #objectIds = new Map<string, string | undefined>();
  readonly #unreadable = new Set<string>();

  constructor(
    private readonly git: string | undefined,
    private readonly watched: Pick<DestructionTracker, "matters" | "folderMatters">,
    private readonly hasSnapshot: boolean,
  ) {}

  /** Walks `roots`, leaving out git's own folders. It yields to the event loop regularly. */
  async take(roots: readonly string[], survey: Pick<Survey, "gitFolders" | "gitFiles">): Promise<void> {
    const gitFolders = new Set(survey.gitFolders);
    const folders = new Set(roots.filter((root) => !gitFolders.has(root)));
    const nested = [...gitFolders, ...survey.gitFiles]
      .filter((path) => basename(path) === ".git")
      .map(dirname);
    const gitDeadlineMs = performance.now() + GIT_MS_MAX;
    // Read outer repositories first, because they may ignore the inner ones.
    for (const top of [...new Set([...folders, ...nested])].sort((a, b) => a.length - b.length)) {
      if (folders.has(top) || (this.watched.folderMatters(top) && !this.#isIgnored(top)))
        await this.#readWorkTree(top, gitDeadlineMs);
    }

    const deadlineMs = performance.now() + DURATION_MS_MAX;
    let turnBeganMs = performance.now();
    for (const folder of folders) {
      const workTree = this.#findWorkTree(join(folder, ".git"));
      for (const entry of entriesIn(folder)) {
        const path = join(folder, entry.name);
        if (this.#ignored.has(path) || gitFolders.has(path)) continue;
        if (entry.isDirectory()) {
          if (this.watched.folderMatters(path)) folders.add(path);
        } else if (this.watched.matters(path)) this.#examine(path, workTree);
        if (performance.now() - turnBeganMs < TURN_MS) continue;
        await nextTurn();
        turnBeganMs = performance.now();
        if (turnBeganMs > deadlineMs) return;
      }
    }
  }

  /** True if losing the file does not matter, because git ignores it or the run's snapshot has it. */
  isDispensable(path: string): boolean {
    return (this.hasSnapshot && !this.#unreadable.has(path)) || this.#isIgnored(path);
  }

  /** Returns the git object id of the file's original content, if that is known. */
  objectIdOf(path: string): string | undefined {
    return this.#objectIds.has(path)
      ? this.#objectIds.get(path)
      : this.#findWorkTree(path)?.index.get(path)?.objectId;
  }

  /** True if the file that was at `path`, and is now at `at`, still has its original content. */
  isIntact(path: string, at: string): boolean {
    const objectId = this.objectIdOf(path);
    const status = objectId === undefined ? undefined : tryLstat(at);
    return status !== undefined && hashFile(at, status, this.#findWorkTree(path)) === objectId;
  }

  /**
   * Finds the repository that may have a copy of the file. The run may have created it after the inventory
   * was taken.
   */
  gitFolderOf(path: string): string | undefined {
    return (
      this.#findWorkTree(path)?.gitFolder ??
      ancestors(path)
        .map((folder) => join(folder, ".git"))
        .find(existsSync)
    );
  }

  #isIgnored(path: string): boolean {
    return [path, ...ancestors(path)].some((step) => this.#ignored.has(step));
  }

  async #readWorkTree(folder: string, deadlineMs: number): Promise<void> {
    const workTree = this.git && (await readWorkTree(this.git, folder, deadlineMs));
    if (!workTree) return;
    this.#workTrees.set(folder, workTree);
    for (const path of workTree.ignored) this.#ignored.add(path);
  }

  #findWorkTree(path: string): WorkTree | undefined {
    return ancestors(path)
      .map((folder) => this.#workTrees.get(folder))
      .find(Boolean);
  }

  #examine(path: string, workTree: WorkTree | undefined): void {
    if (this.hasSnapshot) {
      if (isCopyable(path)) return;
      this.#unreadable.add(path);
    }
    const status = tryLstat(path);
    const known = workTree?.index.get(path);
    if (!status) return;
    const hasKnownSize = known?.size === status.size % 2 ** 32; // The index keeps only the low half.
    if (hasKnownSize && Math.abs(known.modifiedMs - status.mtimeMs) < SAME_TIME_MS) return;
    const objectId = hashFile(path, status, workTree);
    // A tracked file that is too large to read here, and has kept its size, was most likely only copied or
    // touched.
    if (objectId !== undefined || !hasKnownSize) this.#objectIds.set(path, objectId);
  }
}

/** True if a snapshot can hold the file. It holds links and readable files, but not sockets or pipes. */
function isCopyable(path: string): boolean {
  const status = tryLstat(path);
  if (!status?.isFile()) return status?.isSymbolicLink() ?? true;
  return hasAccess(path, constants.R_OK);
}

/** Computes the git blob id of a link or a small file. */
function hashFile(path: string, status: Stats, workTree: WorkTree | undefined): string | undefined {
  const content = readContent(path, status);
  return content === undefined
    ? undefined
    : computeObjectId("blob", rawToBytes(content), workTree?.hashName ?? "sha1");
}

/**
 * Reads a small file or a link's target. It follows no links, which could lead outside the sandbox or to an
 * endless file.
 */
function readContent(path: string, status: Stats): string | undefined {
  try {
    return withRealFolder(toRaw(dirname(path)), (held) => {
      const name = basename(path);
      if (status.isSymbolicLink()) return readlinkSync(join(held, name), "latin1");
      return status.isFile() ? readSmallFile(join(held, toRaw(name))) : undefined;
    });
  } catch {
    return undefined; // It is behind a link, or was replaced just now.
  }
}
