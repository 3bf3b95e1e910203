// Inspects and resolves file paths, including ones that an agent controls and ones that are not UTF-8.
import { isUtf8 } from "node:buffer";
import {
  accessSync,
  type Dirent,
  existsSync,
  lstatSync,
  readdirSync,
  readlinkSync,
  type Stats,
} from "node:fs";
import { dirname, isAbsolute, join, parse, resolve, sep } from "node:path";
import { errorCode, LoricaError } from "./errors.js";

const LINKS_MAX = 40; // The kernel's own limit.
const PATH_BYTES_MAX = 4096;
const AGENT_STEPS_MAX = 128;

/** Stands for one byte of a name that is not UTF-8, as in Python's surrogateescape. */
const ESCAPED_BYTE = /([\udc80-\udcff])/u;
const ESCAPED_BYTE_BASE = 0xdc00;

/** Converts a path's bytes to a string. `encodePath` returns the same bytes, even if they are not UTF-8. */
export function decodePath(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  let text = "";
  for (let at = 0; at < bytes.length; ) {
    const length = [1, 2, 3, 4].find((count) => isUtf8(bytes.subarray(at, at + count)));
    text += length
      ? bytes.toString("utf8", at, at + length)
      : String.fromCharCode(ESCAPED_BYTE_BASE + bytes.readUInt8(at));
    at += length ?? 1;
  }
  return text;
}

export function encodePath(path: string): Buffer {
  if (!ESCAPED_BYTE.test(path)) return Buffer.from(path);
  const parts = path.split(ESCAPED_BYTE);
  return Buffer.concat(
    parts.map((part, index) =>
      index % 2 ? Buffer.of(part.charCodeAt(0) - ESCAPED_BYTE_BASE) : Buffer.from(part),
    ),
  );
}

/** True if `path` is `folder` or is inside it. Both must be absolute and normalized. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** The folders above `path`, nearest first. */
export function ancestors(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [parent, ...ancestors(parent)];
}

/** The outermost `node_modules` folder that contains `path`. */
export function outermostModules(path: string): string | undefined {
  return /^.*?\/node_modules(?=\/)/.exec(path)?.[0];
}

/** True if `path` is inside a package that npm or pip installed. */
export function isInInstalledPackage(path: string): boolean {
  return /\/(?:node_modules|site-packages)\//.test(path);
}

/** `lstat`, but returns undefined if nothing is at `path` or this user cannot reach it. */
export function tryLstat(path: string | Buffer): Stats | undefined {
  try {
    const exact = typeof path === "string" && ESCAPED_BYTE.test(path) ? encodePath(path) : path;
    return lstatSync(exact, { throwIfNoEntry: false });
  } catch (error) {
    if (["ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"].includes(errorCode(error) ?? "")) return undefined;
    throw error;
  }
}

/** True if both paths exist and are the same inode. Symlinks are not followed. */
export function isSameFile(first: string, second: string): boolean {
  const [a, b] = [tryLstat(first), tryLstat(second)];
  return a !== undefined && a.ino === b?.ino && a.dev === b.dev;
}

/** True if this process has `access` (`R_OK`, `W_OK` or `X_OK`) to `path`, following symlinks. */
export function hasAccess(path: string | Buffer, access: number): boolean {
  try {
    accessSync(path, access);
    return true;
  } catch {
    return false;
  }
}

/**
 * False if the warden has `access` (`R_OK`, `W_OK` or `X_OK`) only through root's capabilities, which the
 * agent lacks. A file that the agent's user owns always counts as permitted, because the agent can change its
 * mode.
 */
export function isPermittedInSandbox(
  { uid, gid, mode }: Pick<Stats, "uid" | "gid" | "mode">,
  access: number,
): boolean {
  if (process.getuid?.() !== 0 || uid === 0) return true;
  return ((gid === process.getgid?.() ? mode >> 3 : mode) & access) !== 0;
}

/** The entries of `folder`. Empty if it is missing, is a file, or cannot be listed by this user. */
export function entriesIn(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/**
 * Like `entriesIn`, but returns only names. Some file systems need an extra call per entry to give its type.
 */
export function namesIn(folder: string): string[] {
  try {
    return existsSync(folder) ? readdirSync(folder) : []; // Checking first is cheaper than an exception.
  } catch {
    return [];
  }
}

/** The paths of the symlinks directly inside `folder`. */
export function linksIn(folder: string): string[] {
  return entriesIn(folder).flatMap((entry) => (entry.isSymbolicLink() ? join(folder, entry.name) : []));
}

/** Returns the path at which this process can inspect what a sandbox has at `path`. */
export type LocatePath = (path: string) => string;

export interface Trace {
  /** The fully resolved path, whether or not anything exists there. */
  readonly real: string;
  /** The symlinks that were followed. Whoever can replace one of them controls where the path leads. */
  readonly links: readonly { readonly path: string; readonly target: string }[];
}

/**
 * Resolves a path that an agent supplied, through symlinks that it may have made. Throws `PATH_REFUSED` if
 * that takes too many steps, or reaches a name that is too long or is not valid text. `locate` says where the
 * agent's version of a path is, if the agent works on a draft.
 */
export function resolveAgentPath(path: string, locate: LocatePath = (same) => same): string {
  let steps = 0;
  return tracePath(path, (next) => {
    const located = locate(next);
    // Beyond PATH_MAX the kernel still follows symlinks, but `lstat` can no longer see them.
    if (
      ++steps > AGENT_STEPS_MAX ||
      Buffer.byteLength(located) >= PATH_BYTES_MAX ||
      /[\0\ufffd\p{Cs}]/u.test(next)
    )
      throw new LoricaError("PATH_REFUSED", "this path is too long, or too winding, to follow");
    return located;
  }).real;
}

/**
 * During `withStableLinks`, maps each inspected path to its symlink target, or to undefined if it is not a
 * link.
 */
let knownLinks: Map<string, string | undefined> | undefined;

/**
 * Runs synchronous `work`, during which each symlink is read only once. This guarantees that a path resolves
 * to the same real path when it is used as when it was checked, even if another run's agent swaps a link in
 * between.
 */
export function withStableLinks<Result>(work: () => Result): Result {
  knownLinks = new Map();
  try {
    return work();
  } finally {
    knownLinks = undefined;
  }
}

/**
 * The target of the symlink at `path`, or undefined if it is not one. The answer is cached during
 * `withStableLinks`.
 */
export function linkTarget(path: string): string | undefined {
  if (knownLinks?.has(path)) return knownLinks.get(path);
  const target = tryLstat(path)?.isSymbolicLink()
    ? decodePath(readlinkSync(encodePath(path), "buffer"))
    : undefined;
  knownLinks?.set(path, target);
  return target;
}

/** Resolves a path as the kernel does, and also returns the symlinks that it followed. */
export function tracePath(path: string, locate?: LocatePath): Trace {
  const links: { path: string; target: string }[] = [];
  const absolute = isAbsolute(path) ? path : resolve(path);
  let real = parse(absolute).root;
  const steps = absolute.slice(real.length).split(sep);
  for (let step = steps.shift(); step !== undefined; step = steps.shift()) {
    const next = join(real, step);
    const target = linkTarget(locate?.(next) ?? next);
    if (target === undefined) {
      real = next;
      continue;
    }
    if (links.length === LINKS_MAX)
      throw new LoricaError(
        "PATH_LOOP",
        `${path} is a loop of symbolic links`,
        "remove one of them, or name another path",
      );
    links.push({ path: next, target });
    const { root } = parse(target);
    real = root || real;
    steps.unshift(...target.slice(root.length).split(sep));
  }
  return { real, links };
}

/**
 * True inside Lorica's sandbox, the only place where this file exists. An environment variable would not
 * work, because MCP clients start their servers with a bare environment.
 */
export function isInSandbox(): boolean {
  return existsSync("/run/lorica/unreadable");
}
