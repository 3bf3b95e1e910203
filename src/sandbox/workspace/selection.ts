// The PATH arguments of `diff`, `undo` and `apply`.
import { basename, dirname, join, resolve } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { ancestors, isWithin, tracePath } from "../../base/paths.js";
import { type RawPath, resolveRawPath, toRaw } from "./raw-paths.js";

interface PathChange {
  readonly path: RawPath;
}

/** Some paths, with everything below them. Without any paths, it selects everything. There are no globs. */
export class PathSelection {
  /** The absolute paths. An argument that leads through a link has two: as it is written, and as it resolves. */
  readonly paths: readonly RawPath[];
  readonly #written: readonly RawPath[];
  readonly #arguments: ReadonlyMap<string, readonly RawPath[]>;

  constructor(args: readonly string[] = [], cwd = ".") {
    if (args.includes("")) throw new LoricaError("USAGE", "a path is empty", "use . for the current folder");
    this.#arguments = new Map(args.map((argument) => [argument, resolveArgument(argument, cwd)]));
    this.#written = args.map((argument) => toRaw(resolve(tracePath(cwd).real, argument)));
    this.paths = [...new Set([...this.#arguments.values()].flat())];
  }

  get isEverything(): boolean {
    return this.paths.length === 0;
  }

  includes(path: RawPath): boolean {
    return this.isEverything || this.paths.some((selected) => isWithin(path, selected));
  }

  /** True if `folder` is selected with everything in it. */
  includesAll(folder: RawPath): boolean {
    return this.includes(folder);
  }

  /**
   * The paths as the user wrote them. A link within `top` is not followed, because an agent may have made it, and so
   * could choose what the user seems to name.
   */
  namedIn(top: RawPath): RawPath[] {
    return this.#written.map((path) => {
      const steps = [path, ...ancestors(path)].reverse();
      const entry = steps.find((step) => resolveRawPath("/", step) === top);
      return entry === undefined ? path : top + path.slice(entry.length);
    });
  }

  /** True if `path` is selected, or contains something that is. */
  overlaps(path: RawPath): boolean {
    return this.includes(path) || this.paths.some((selected) => isWithin(selected, path));
  }

  /**
   * Returns the selected changes. Throws if an argument matches none, unless it overlaps a path in `unlisted`,
   * whose changes are not known one by one. `source` is like "run 1a2b3c4d".
   */
  filter<Change extends PathChange>(
    changes: readonly Change[],
    source: string,
    unlisted: readonly RawPath[] = [],
  ): Change[] {
    const matches = (selected: RawPath): boolean =>
      changes.some(({ path }) => isWithin(path, selected)) ||
      unlisted.some((path) => isWithin(path, selected) || isWithin(selected, path));
    for (const [argument, paths] of this.#arguments)
      if (!paths.some(matches))
        throw new LoricaError(
          "USAGE",
          `${source} changed nothing at ${argument}`,
          "paths are relative to the current folder, and are not globs; `lorica diff --stat` lists the changes",
        );
    return changes.filter(({ path }) => this.includes(path));
  }

  /** Returns the changes to folders above the selected paths. A selected file may need them to exist. */
  above<Change extends PathChange>(changes: readonly Change[]): Change[] {
    const folders = new Set(this.paths.flatMap(ancestors));
    return changes.filter(({ path }) => folders.has(path) && !this.includes(path));
  }
}

/**
 * A link in the last place names the link itself, unless a slash follows it. The path is also kept as it is
 * written, because the run may have replaced one of its folders with a link.
 */
function resolveArgument(argument: string, cwd: string): RawPath[] {
  const whole = argument.startsWith("/") ? argument : `${tracePath(cwd).real}/${argument}`;
  const written = join(whole, ".").replace(/(?<=.)\/$/, "");
  const isFollowed = /\/\.{0,2}$/.test(whole);
  try {
    const real = isFollowed ? tracePath(whole).real : join(tracePath(dirname(whole)).real, basename(whole));
    return (whole.split("/").includes("..") ? [real] : [written, real]).map(toRaw);
  } catch {
    return [toRaw(written)]; // It leads into a loop of links, which the run may have made.
  }
}
