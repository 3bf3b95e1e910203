// Finds the files that contain secrets, during a walk that lists every folder anyway. Only files whose names
// suggest secrets are opened.
import { constants, type Stats, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { errorCode } from "../../base/errors.js";
import { decodePath, isPermittedInSandbox, tryLstat } from "../../base/paths.js";
import { runGit } from "../git/repository/run-git.js";
import { findWorkTree } from "../git/repository/tracked.js";
import { type RawPath, rawToBytes, readSmallFile, resolveRawPath, toRaw } from "../workspace/raw-paths.js";
import { childPath, type WalkedFolder } from "../workspace/walk.js";
import { findFileSecrets } from "./masker.js";
import { holdsNoSecretFiles, mayBeSecretFile, type SecretFormat, secretFormatOf } from "./secret-files.js";

/**
 * A file in one of these formats is hidden entirely if it cannot be searched. For the other formats, the name
 * alone is too weak a sign of a secret.
 */
const HIDDEN_IF_UNSEARCHED: readonly SecretFormat[] = ["settings", "netrc", "pgpass", "keystore"];

export interface SecretFile {
  /** A real path. */
  readonly path: string;
  readonly format: SecretFormat;
  readonly status: Stats;
  readonly folderInode: number;
  /** Undefined if the file is too large to search, or its mode forbids reading. */
  readonly content: string | undefined;
  readonly secrets: readonly string[];
  /** If the file's own name does not suggest secrets, the symbolic links to it whose names do. */
  readonly links: readonly string[];
}

export class SecretSearch {
  readonly files = new Map<string, SecretFile>();
  /**
   * The files in which people usually put secrets, whether or not they contain any now. Some may not exist.
   */
  readonly likely = new Set<string>();
  /** The links that could not be resolved, because the mode of a folder on the way forbids it. */
  readonly blockedLinks: RawPath[] = [];
  /** For each folder, the values in its example files, such as `.env.example`. */
  readonly #examples = new Map<string, Set<string>>();

  /** A real path is read only if `isWanted` returns true for it. */
  constructor(private readonly isWanted: (path: string) => boolean) {}

  note({ path: folder, entries }: WalkedFolder): void {
    if (holdsNoSecretFiles(folder)) return;
    for (const entry of entries) {
      if (entry.isDirectory() || !mayBeSecretFile(entry.name)) continue;
      const path = childPath(folder, entry.name);
      const format = secretFormatOf(path);
      if (format && entry.isSymbolicLink()) this.followLink(path);
      else if (format) this.add(textOf(path), format);
    }
  }

  /**
   * Searches the target of a link. If the target's name has no format, the link's name supplies one.
   *
   * An agent cannot unmask anything by adding a link. It could try to pick a format that finds fewer secrets,
   * so the name of an example file supplies no format, and a file whose links disagree on the format is
   * hidden entirely.
   */
  followLink(link: RawPath): void {
    const real = resolveRawPath("/", link);
    if (real === undefined) {
      if (isBlocked(link)) this.blockedLinks.push(link);
      return;
    }
    const [path, ownFormat, format] = [textOf(real), secretFormatOf(real), secretFormatOf(link)];
    if (ownFormat) this.add(path, ownFormat);
    else if (format && format !== "template") {
      this.add(path, format);
      const file = this.files.get(path);
      if (!file) return;
      const content = file.format === format ? file.content : undefined;
      this.files.set(path, { ...file, content, links: [...file.links, textOf(link)] });
    }
  }

  /**
   * Searches the file at a real path, and adds it to `files` if it has secrets or must be hidden entirely.
   */
  add(path: string, format: SecretFormat): void {
    const status = this.files.has(path) || !this.isWanted(path) ? undefined : tryLstat(path);
    if (!status?.isFile() || !isPermittedInSandbox(status, constants.R_OK)) return;
    const content = readSmallFile(toRaw(path));
    const secrets = findFileSecrets(content ?? "", format);
    if (format === "settings") this.likely.add(path);
    if (format === "template") {
      this.expectEnvFilesIn(dirname(path));
      const known = this.#examples.get(dirname(path)) ?? new Set();
      for (const value of findFileSecrets(content ?? "", "settings"))
        if (!secrets.includes(value)) known.add(value);
      this.#examples.set(dirname(path), known);
    }
    const isUnsearched = content === undefined && HIDDEN_IF_UNSEARCHED.includes(format);
    if (secrets.length === 0 && !isUnsearched) return;
    const folderInode = tryLstat(dirname(path))?.ino ?? 0;
    this.files.set(path, { path, format, status, folderInode, content, secrets, links: [] });
  }

  /** Adds the `.env` files that someone may create in `folder` to `likely`. */
  expectEnvFilesIn(folder: string): void {
    for (const name of [".env", ".env.local"])
      if (this.isWanted(join(folder, name))) this.likely.add(join(folder, name));
  }

  /** True if an example file in the same folder as `path` shows this value anyway. */
  isExample(path: string, value: string): boolean {
    return this.#examples.get(dirname(path))?.has(value) ?? false;
  }

  /**
   * Returns a visitor for a second walk, which adds the other names of files that have hard links. Returns
   * undefined if no file has any.
   */
  hardLinkFinder(): ((folder: WalkedFolder) => void) | undefined {
    const identityOf = (status: Stats | undefined): string => `${status?.dev}:${status?.ino}`;
    const linked = new Map(
      [...this.files.values()].flatMap((file) =>
        file.status.nlink > 1 ? [[identityOf(file.status), file]] : [],
      ),
    );
    if (linked.size === 0) return undefined;
    return ({ path: folder, entries }) => {
      for (const entry of entries.filter((each) => each.isFile())) {
        const path = childPath(folder, entry.name);
        const file = linked.get(identityOf(tryLstat(rawToBytes(path))));
        if (file) this.add(textOf(path), file.format);
      }
    };
  }
}

/**
 * For each file, returns those of its secrets that are also in its version in git's index, where the agent
 * can read them. A file being tracked is not enough: people keep uncommitted real values in tracked files,
 * and an agent could add a masked file to the index itself.
 */
export function findTrackedSecrets(
  git: string | undefined,
  files: readonly SecretFile[],
): Map<string, Set<string>> {
  const byWorkTree = new Map<string, SecretFile[]>();
  for (const file of files.filter(({ path, format }) => format !== "git" && !/[\r\n]/.test(path))) {
    const workTree = findWorkTree(file.path);
    if (workTree) byWorkTree.set(workTree, [...(byWorkTree.get(workTree) ?? []), file]);
  }
  const tracked = new Map<string, Set<string>>();
  for (const [workTree, group] of git ? byWorkTree : []) {
    const input = group.map(({ path }) => `:0:${path.slice(workTree.length + 1)}\n`).join("");
    const output =
      runGit(git as string, workTree, ["cat-file", "--batch"], { input })?.toString("latin1") ?? "";
    let at = 0;
    for (const { path, format, secrets } of group) {
      const start = output.indexOf("\n", at) + 1;
      const size = /^[\da-f]+ \w+ (\d+)\n$/.exec(output.slice(at, start))?.[1];
      at = size === undefined ? start : start + Number(size) + 1;
      if (size === undefined) continue;
      // Git may have converted the line endings of a key when it checked the file out.
      const withoutCr = (value: string): string => value.replaceAll("\r", "");
      const stored = new Set(findFileSecrets(output.slice(start, at - 1), format).map(withoutCr));
      tracked.set(path, new Set(secrets.filter((value) => stored.has(withoutCr(value)))));
    }
  }
  return tracked;
}

function isBlocked(link: RawPath): boolean {
  try {
    statSync(rawToBytes(link));
    return false;
  } catch (error) {
    return errorCode(error) === "EACCES";
  }
}

function textOf(path: RawPath): string {
  return decodePath(rawToBytes(path));
}
