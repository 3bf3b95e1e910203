import { LoricaError } from "../../base/errors.js";
import { workspaceRoot } from "../../base/home.js";
import { ancestors, isWithin, tracePath, tryLstat } from "../../base/paths.js";
import { isTpmDevice } from "../../ledger/tpm/locations.js";
import { literalDeniedPaths } from "../../policy/constitution/denied-paths.js";
import type { Constitution } from "../../policy/constitution/model.js";
import { wasWritable } from "../../policy/constitution/store.js";
import { gitFolderOfWorkTree } from "../git/repository/layout.js";
import { containsHomeOrXdgFolder, homeFolders } from "./homes.js";
import { SCRATCH_FOLDERS, SYSTEM_FOLDERS } from "./system.js";
import { KERNEL_FOLDERS } from "./view.js";

/**
 * The host paths that a run may read and write. The constructor refuses a path that an agent could have
 * redirected with a link in an earlier run, and paths that would defeat the sandbox, such as /proc, a TPM or
 * a socket.
 */
export class Grants {
  readonly read: string[];
  readonly write: string[];
  /** The paths that the policy allows but that do not exist. */
  readonly missing: string[];
  /** The top of the repository that the workspace is in, or else the workspace. */
  readonly workTree: string | undefined;
  /** True if the workspace is a subfolder of that repository, and the rest of it is shown read-only. */
  readonly showsRepository: boolean;
  readonly #writableNow: string[];
  readonly #writableBefore = new Map<string, boolean>();

  constructor(
    private readonly home: string,
    /** Undefined for an MCP server. */
    workspace: string | undefined,
    files: Constitution["files"],
  ) {
    const exists = (path: string): boolean => tryLstat(tracePath(path).real) !== undefined;
    const workTree = workspace && workspaceRoot(workspace);
    const gitFolder = workTree && gitFolderOfWorkTree(workTree);
    const isSubfolder = !!gitFolder && workTree !== workspace && !isWithin(workspace, gitFolder);
    this.workTree = workTree;
    this.showsRepository = isSubfolder && files.repository !== false && isProject(workTree, gitFolder);
    const hasGit = workTree === workspace || this.showsRepository;
    this.read = [(this.showsRepository && workTree) || [], files.read.filter(exists)].flat();
    this.write = [workspace ?? [], (hasGit && gitFolder) || [], files.write.filter(exists)].flat();
    this.#writableNow = this.write.map((path) => tracePath(path).real);
    this.missing = [...files.read, ...files.write].filter(
      (path) => !exists(path) && !this.#isWritableNow(path),
    );

    if (workspace && !files.write.some((path) => tracePath(path).real === workspace))
      refuseHomeAsWorkspace(workspace);
    for (const path of [...this.read, ...this.write]) this.#check(path);
    if (!workspace) return;
    const hidden = [home, ...literalDeniedPaths(files.deny)].find((path) =>
      isWithin(workspace, tracePath(path).real),
    );
    if (hidden) {
      throw new LoricaError(
        "WORKSPACE_REFUSED",
        `the current folder is in ${hidden}, which is hidden from the agent`,
        "run from another folder",
      );
    }
  }

  /** True if an agent can write to `path` in this run, or could in an earlier one. */
  isExposed(path: string): boolean {
    if (this.#isWritableNow(path)) return true;
    const known = this.#writableBefore.get(path) ?? wasWritable(this.home, path);
    this.#writableBefore.set(path, known);
    return known;
  }

  /**
   * True if no suspect link leads to `path`. This is more lenient than the check of a grant: version managers
   * are full of links, and must keep working after a run that could write to the home folder.
   */
  isSafeToolchain(path: string): boolean {
    return !this.#findSuspectLink(
      path,
      (link, common) => !this.#isWritableNow(link) && this.isExposed(common),
    );
  }

  /** True if a path named in the user's settings can be shown without exposing many unrelated files. */
  isSafeToShow(path: string): boolean {
    const { real } = tracePath(path);
    const entry = tryLstat(real);
    return !!(entry?.isFile() || entry?.isDirectory()) && !isShared(real) && this.isSafeToolchain(path);
  }

  /**
   * Finds a link on the way to `path` that an agent could have made, and that leads out of the writable
   * folders.
   */
  #findSuspectLink(path: string, isExcused?: (link: string, common: string) => boolean): string | undefined {
    const { real, links } = tracePath(path);
    return links
      .map((link) => link.path)
      .find((link) => {
        const common = ancestors(link).find((folder) => isWithin(real, folder)) ?? "/";
        return this.isExposed(link) && !this.#isWritableNow(common) && !isExcused?.(link, common);
      });
  }

  #isWritableNow(path: string): boolean {
    return this.#writableNow.some((folder) => isWithin(path, folder));
  }

  #check(path: string): void {
    const { real } = tracePath(path);
    const link = this.#findSuspectLink(path);
    if (link) {
      throw new LoricaError(
        "PATH_REFUSED",
        `${path} leads to ${real} through ${link}, a link that an agent could have made`,
        "if you mean that place, allow it by its real path",
      );
    }
    if ((KERNEL_FOLDERS.includes(real) && real !== "/sys") || isWithin(real, "/proc")) {
      throw new LoricaError(
        "PATH_REFUSED",
        `the sandbox has its own ${real}`,
        "allow one device or folder under /dev or /run instead",
      );
    }
    if (isTpmDevice(real)) {
      throw new LoricaError(
        "PATH_REFUSED",
        `${path} is a TPM, which can unseal keys and attest to this machine's identity`,
        "an agent that needs a TPM can run swtpm inside its sandbox",
      );
    }
    if (tryLstat(real)?.isSocket()) {
      throw new LoricaError(
        "PATH_REFUSED",
        `${path} is a Unix socket, and the host's sockets cannot be allowed`,
        "offer the service on a loopback port, and allow that with --allow-host 127.0.0.1:PORT",
      );
    }
  }
}

/** True if a folder contains the files of many programs or projects, as a home folder does. */
function isShared(folder: string): boolean {
  const places = [...homeFolders(), ...SCRATCH_FOLDERS, ...SYSTEM_FOLDERS, ...KERNEL_FOLDERS];
  return containsHomeOrXdgFolder(folder) || places.some((place) => isWithin(place, folder));
}

/**
 * False for a repository of dotfiles or system settings, and for one that another user put above the
 * workspace.
 */
function isProject(workTree: string, gitFolder: string): boolean {
  return !isShared(workTree) && tryLstat(gitFolder)?.uid === process.getuid?.();
}

function refuseHomeAsWorkspace(workspace: string): void {
  const homes = homeFolders();
  if (!homes.some((home) => isWithin(home, workspace))) return;
  throw new LoricaError(
    "WORKSPACE_REFUSED",
    `the current folder, ${workspace}, ${homes.includes(workspace) ? "is" : "holds"} your home folder, with all its keys and settings`,
    "run from a project's folder, or ask for this one by name: --allow-write .",
  );
}
