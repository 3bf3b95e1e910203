import { lstatSync, readdirSync, readlinkSync, type Stats } from "node:fs";
import { dirname, isAbsolute, join, parse, resolve, sep } from "node:path";
import { errorCode, LoricaError } from "./errors.js";

const LINKS_MAX = 40; // The kernel's own limit.
const PATH_BYTES_MAX = 4096;
const AGENT_STEPS_MAX = 128;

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

/** What is at `path`, without following a last link; undefined if this user can reach nothing there. */
export function entryAt(path: string | Buffer): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (["ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"].includes(errorCode(error) ?? "")) return undefined;
    throw error;
  }
}

/** The symbolic links in `folder`; none if it is missing, a file, or not this user's to list. */
export function linksIn(folder: string): string[] {
  try {
    const entries = readdirSync(folder, { withFileTypes: true });
    return entries.filter((entry) => entry.isSymbolicLink()).map((entry) => join(folder, entry.name));
  } catch {
    return [];
  }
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
    if (++steps > AGENT_STEPS_MAX || Buffer.byteLength(next) >= PATH_BYTES_MAX || /[\0\ufffd]/.test(next))
      throw new LoricaError("PATH_REFUSED", "this path is too long, or too winding, to follow");
  }).real;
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
    if (!entryAt(next)?.isSymbolicLink()) {
      real = next;
      continue;
    }
    if (links.length === LINKS_MAX)
      throw new LoricaError(
        "PATH_LOOP",
        `${path} is a loop of symbolic links`,
        "remove one of them, or name another path",
      );
    const target = readlinkSync(next);
    links.push({ path: next, target });
    const { root } = parse(target);
    real = root || real;
    steps.unshift(...target.slice(root.length).split(sep));
  }
  return { real, links };
}
