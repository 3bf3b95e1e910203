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

/** A path as text, from which `encodePath` gives the same bytes back even if they are not UTF-8. */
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

/** Whether `path` is `folder` or lies under it. Both must be absolute and normal. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** The folders above `path`, nearest first. */
export function ancestors(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [parent, ...ancestors(parent)];
}

/** The outermost `node_modules` that `path` lies in. */
export function outermostModules(path: string): string | undefined {
  return /^.*?\/node_modules(?=\/)/.exec(path)?.[0];
}

/** Whether `path` lies in a package that npm or pip has installed. */
export function isInInstalledPackage(path: string): boolean {
  return /\/(?:node_modules|site-packages)\//.test(path);
}

/** What is at `path`, without following a last link; undefined if this user can reach nothing there. */
export function entryAt(path: string | Buffer): Stats | undefined {
  try {
    const exact = typeof path === "string" && ESCAPED_BYTE.test(path) ? encodePath(path) : path;
    return lstatSync(exact, { throwIfNoEntry: false });
  } catch (error) {
    if (["ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"].includes(errorCode(error) ?? "")) return undefined;
    throw error;
  }
}

/** Whether both exist and are one file. Links are not followed. */
export function isSameFile(first: string, second: string): boolean {
  const [a, b] = [entryAt(first), entryAt(second)];
  return a !== undefined && a.ino === b?.ino && a.dev === b.dev;
}

/** Whether this process has this access (`R_OK`, `W_OK` or `X_OK`) to what `path` leads to. */
export function hasAccess(path: string | Buffer, access: number): boolean {
  try {
    accessSync(path, access);
    return true;
  } catch {
    return false;
  }
}

/**
 * False if the warden has this access (`R_OK`, `W_OK` or `X_OK`) only through root's capabilities, which the
 * agent lacks. The agent can change the mode of whatever its user owns.
 */
export function isPermittedInside({ uid, gid, mode }: Stats, access: number): boolean {
  if (process.getuid?.() !== 0 || uid === 0) return true;
  return ((gid === process.getgid?.() ? mode >> 3 : mode) & access) !== 0;
}

/** The entries of `folder`; none if it is missing, a file, or not this user's to list. */
export function entriesIn(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The same without the entries' types, for which some file systems need a look at each entry. */
export function namesIn(folder: string): string[] {
  try {
    return existsSync(folder) ? readdirSync(folder) : []; // Asking first is cheaper than an error.
  } catch {
    return [];
  }
}

export function linksIn(folder: string): string[] {
  return entriesIn(folder).flatMap((entry) => (entry.isSymbolicLink() ? join(folder, entry.name) : []));
}

export interface Trace {
  /** Where the path ends up, whether or not anything is there. */
  readonly real: string;
  /** The symbolic links on the way. Whoever can replace one decides where the path leads. */
  readonly links: readonly { readonly path: string; readonly target: string }[];
}

/** The real path of one that an agent names, through links that it may have made. Throws if that is far or costly. */
export function traceAgentsPath(path: string): string {
  let steps = 0;
  return tracePath(path, (next) => {
    // Past that length the kernel still follows links, and `lstat` no longer sees them.
    if (
      ++steps > AGENT_STEPS_MAX ||
      Buffer.byteLength(next) >= PATH_BYTES_MAX ||
      /[\0\ufffd\p{Cs}]/u.test(next)
    )
      throw new LoricaError("PATH_REFUSED", "this path is too long, or too winding, to follow");
  }).real;
}

/** While set, where each path that was looked at leads if it is a link. */
let knownLinks: Map<string, string | undefined> | undefined;

/**
 * Runs synchronous `work`, during which `tracePath` looks at each link only once. So a path that has been checked
 * still leads to the same real path when it is used, even if another run's agent swaps a link in between.
 */
export function withStableLinks<Result>(work: () => Result): Result {
  knownLinks = new Map();
  try {
    return work();
  } finally {
    knownLinks = undefined;
  }
}

/** What the link at a real path says, if one is there. Within `withStableLinks` the first answer stands. */
export function linkTarget(path: string): string | undefined {
  if (knownLinks?.has(path)) return knownLinks.get(path);
  const target = entryAt(path)?.isSymbolicLink()
    ? decodePath(readlinkSync(encodePath(path), "buffer"))
    : undefined;
  knownLinks?.set(path, target);
  return target;
}

/** Resolves a path as the kernel does, and also tells how it got there. */
export function tracePath(path: string, onStep?: (next: string) => void): Trace {
  const links: { path: string; target: string }[] = [];
  const absolute = isAbsolute(path) ? path : resolve(path);
  let real = parse(absolute).root;
  const steps = absolute.slice(real.length).split(sep);
  for (let step = steps.shift(); step !== undefined; step = steps.shift()) {
    const next = join(real, step);
    onStep?.(next);
    const target = linkTarget(next);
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

/** Only a sandbox has this file. MCP clients give their servers a bare environment, so no variable could tell. */
export function isInSandbox(): boolean {
  return existsSync("/run/lorica/unreadable");
}
