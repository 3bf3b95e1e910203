// Finds the files that hold secrets, as part of a walk that reads every folder anyway. Only a file with a
// likely name is opened.
import { constants, type Stats, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { errorCode } from "../../base/errors.js";
import { decodePath, entryAt, isPermittedInside } from "../../base/paths.js";
import { secretsIn } from "./masking.js";
import { bytesOf, type RawPath, readSmallFile, realPathOf, toRaw } from "./raw.js";
import { runGit } from "./run-git.js";
import { holdsNoSecretFiles, mayBeSecretFile, type SecretFormat, secretFormatOf } from "./secret-files.js";
import { workTreeAbove } from "./tracked.js";
import { childOf, type Folder } from "./walk.js";

/** A file of these formats is hidden whole if it cannot be read. For the others, the name alone says too little. */
const SURELY_SECRET: readonly SecretFormat[] = ["settings", "netrc", "pgpass", "keystore"];

export interface SecretFile {
  /** A real path. */
  readonly path: string;
  readonly format: SecretFormat;
  readonly status: Stats;
  readonly folderInode: number;
  /** Undefined if the file is too large to search, or its mode forbids reading. */
  readonly content: string | undefined;
  readonly secrets: readonly string[];
  /** If the file would not be found under its own name, the symbolic links that gave it away. */
  readonly links: readonly string[];
}

export class SecretSearch {
  readonly files = new Map<string, SecretFile>();
  /** The files that people put secrets in, whether or not they have any now. Some may not exist. */
  readonly likely = new Set<string>();
  /** The links that lead through a folder whose mode forbids it. */
  readonly blockedLinks: RawPath[] = [];
  /** By folder, the values in its example files, such as `.env.example`. */
  readonly #examples = new Map<string, Set<string>>();

  /** `isWanted` is asked about each real path before it is read. */
  constructor(private readonly isWanted: (path: string) => boolean) {}

  note({ path: folder, entries }: Folder): void {
    if (holdsNoSecretFiles(folder)) return;
    for (const entry of entries) {
      if (entry.isDirectory() || !mayBeSecretFile(entry.name)) continue;
      const path = childOf(folder, entry.name);
      const format = secretFormatOf(path);
      if (format && entry.isSymbolicLink()) this.followLink(path);
      else if (format) this.add(textOf(path), format);
    }
  }

  /**
   * A link that an agent adds uncovers nothing. If its target has no telling name, the link's name says how it is
   * read. So one with an example's name does not count, and a file that links give different formats is hidden whole.
   */
  followLink(link: RawPath): void {
    const real = realPathOf("/", link);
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

  add(path: string, format: SecretFormat): void {
    const status = this.files.has(path) || !this.isWanted(path) ? undefined : entryAt(path);
    if (!status?.isFile() || !isPermittedInside(status, constants.R_OK)) return;
    const content = readSmallFile(toRaw(path));
    const secrets = secretsIn(content ?? "", format);
    if (format === "settings") this.likely.add(path);
    if (format === "template") {
      this.expectIn(dirname(path));
      const known = this.#examples.get(dirname(path)) ?? new Set();
      for (const value of secretsIn(content ?? "", "settings"))
        if (!secrets.includes(value)) known.add(value);
      this.#examples.set(dirname(path), known);
    }
    const isUnsearched = content === undefined && SURELY_SECRET.includes(format);
    if (secrets.length === 0 && !isUnsearched) return;
    const folderInode = entryAt(dirname(path))?.ino ?? 0;
    this.files.set(path, { path, format, status, folderInode, content, secrets, links: [] });
  }

  expectIn(folder: string): void {
    for (const name of [".env", ".env.local"])
      if (this.isWanted(join(folder, name))) this.likely.add(join(folder, name));
  }

  /** Whether an example file beside `path` shows this value anyway. */
  isExample(path: string, value: string): boolean {
    return this.#examples.get(dirname(path))?.has(value) ?? false;
  }

  /** A visitor for a further walk, which adds the other names of the files that have hard links. Nothing if none has. */
  hardLinkFinder(): ((folder: Folder) => void) | undefined {
    const identityOf = (status: Stats | undefined): string => `${status?.dev}:${status?.ino}`;
    const linked = new Map(
      [...this.files.values()].flatMap((file) =>
        file.status.nlink > 1 ? [[identityOf(file.status), file]] : [],
      ),
    );
    if (linked.size === 0) return undefined;
    return ({ path: folder, entries }) => {
      for (const entry of entries.filter((each) => each.isFile())) {
        const path = childOf(folder, entry.name);
        const file = linked.get(identityOf(entryAt(bytesOf(path))));
        if (file) this.add(textOf(path), file.format);
      }
    };
  }
}

/**
 * By path, the secrets that git's index has for these files. Being tracked is not enough to count as disclosed:
 * people keep real values in a tracked file without committing them, and an agent can add a masked file itself.
 */
export function trackedSecrets(
  git: string | undefined,
  files: readonly SecretFile[],
): Map<string, Set<string>> {
  const byWorkTree = new Map<string, SecretFile[]>();
  for (const file of files.filter(({ path, format }) => format !== "git" && !/[\r\n]/.test(path))) {
    const workTree = workTreeAbove(file.path);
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
      // Git may have changed the line ends of a key as it checked the file out.
      const plain = (value: string): string => value.replaceAll("\r", "");
      const stored = new Set(secretsIn(output.slice(start, at - 1), format).map(plain));
      tracked.set(path, new Set(secrets.filter((value) => stored.has(plain(value)))));
    }
  }
  return tracked;
}

function isBlocked(link: RawPath): boolean {
  try {
    statSync(bytesOf(link));
    return false;
  } catch (error) {
    return errorCode(error) === "EACCES";
  }
}

function textOf(path: RawPath): string {
  return decodePath(bytesOf(path));
}
