// What a snapshot leaves out when it cannot hold everything: the largest files and folders that git ignores.
import { homedir } from "node:os";
import { workspaceRoot } from "../../base/home.js";
import { ancestors, decodePath, isWithin, tracePath, tryLstat } from "../../base/paths.js";
import { readGitSettings } from "../git/config/user-settings.js";
import { IgnoreRules, ignoreFilesOnDisk } from "../git/ignore-rules.js";
import { listTrackedFiles } from "../git/repository/tracked.js";
import { type RawPath, rawToBytes, toRaw } from "../workspace/raw-paths.js";
import { childPath, type WalkArea, walk } from "../workspace/walk.js";
import { weighFile } from "./scan.js";
import { CAPTURE_MAX } from "./store.js";

/** Leaving out less than this would not help a disk that is short of room. */
const WORTH_LEAVING_BYTES = 1 << 20;

interface Size {
  entries: number;
  bytes: number;
}

/**
 * Returns the fewest ignored paths to leave out, so that the rest is within `CAPTURE_MAX`, and ignored files take
 * at most half of the room that the others leave. Nothing that git tracks is left out.
 */
export function chooseUncovered(area: WalkArea, git: string | undefined, freeBytes: number): RawPath[] {
  const isIgnored = createIgnoreTest(area.roots, git);
  const holdsTracked = new Set<RawPath>();
  for (;;) {
    const { required, ignored } = measure(
      area,
      (path, isFolder) => !holdsTracked.has(path) && isIgnored(path, isFolder),
    );
    const chosen = chooseLargest(required, ignored, freeBytes);
    const known = holdsTracked.size;
    for (const file of listTrackedFiles(git, chosen.map(toPath)).keys())
      for (const path of [file, ...ancestors(file)]) holdsTracked.add(toRaw(path));
    if (holdsTracked.size === known) return chosen;
  }
}

/** Returns `area` without the uncovered paths. */
export function leaveOut({ roots, excluded }: WalkArea, uncovered: readonly RawPath[]): WalkArea {
  return { roots, excluded: [...excluded, ...uncovered.map(toPath)] };
}

/** True if `path` is gone, or if anything at or below it has changed since `sinceMs`. */
export function hasChangedSince(path: RawPath, sinceMs: number): boolean {
  const isNewer = (each: RawPath): boolean =>
    (tryLstat(rawToBytes(each))?.ctimeMs ?? Number.POSITIVE_INFINITY) > sinceMs;
  let hasChanged = isNewer(path);
  return walk(
    { roots: [toPath(path)], excluded: [], skipFolder: () => hasChanged },
    (folder) => {
      hasChanged ||= folder.entries.some(({ name }) => isNewer(childPath(folder.path, name)));
    },
    () => hasChanged,
  );
}

/** True if the file at `path` existed before `sinceMs`, under whatever name. */
export function isOlderThan(path: RawPath, sinceMs: number): boolean {
  const status = tryLstat(rawToBytes(path));
  if (!status) return false;
  // Where a file system has no birth times, Node reports zero or the ctime.
  const hasBirth = status.birthtimeMs > 0 && status.birthtimeMs !== status.ctimeMs;
  return (hasBirth ? status.birthtimeMs : status.mtimeMs) < sinceMs;
}

function toPath(path: RawPath): string {
  return decodePath(rawToBytes(path));
}

function createIgnoreTest(roots: readonly string[], git: string | undefined): IgnoreRules["ignores"] {
  const userHome = tracePath(homedir()).real;
  const folders = roots.filter((root) => tryLstat(root)?.isDirectory()).sort();
  const rulesByRoot = folders.map((root) => {
    const top = workspaceRoot(root);
    const files = ignoreFilesOnDisk(readGitSettings(git, [top], userHome).settings);
    const rules = new IgnoreRules(toRaw(top), files);
    // A root that an outer repository ignores is still a project, with rules of its own.
    return [
      toRaw(root),
      rules.ignores(toRaw(root), true) ? new IgnoreRules(toRaw(root), files) : rules,
    ] as const;
  });
  return (path, isFolder) =>
    rulesByRoot.findLast(([root]) => isWithin(path, root))?.[1].ignores(path, isFolder) ?? false;
}

/** Measures each outermost ignored path, and all the rest together. */
function measure(
  area: WalkArea,
  isIgnored: IgnoreRules["ignores"],
): { required: Size; ignored: Map<RawPath, Size> } {
  const required = { entries: 0, bytes: 0 };
  const ignored = new Map<RawPath, Size>();
  const excluded = new Set(area.excluded.map(toRaw));
  const countsTowards = new Map<RawPath, Size>();
  // Once a part is too large on its own, its exact size does not matter.
  const skipFolder = (folder: RawPath): boolean => {
    const { entries, bytes } = countsTowards.get(folder) ?? required;
    return entries > CAPTURE_MAX.entries || bytes > CAPTURE_MAX.bytes;
  };
  return walk(
    { ...area, skipFolder },
    (folder) => {
      const outer = countsTowards.get(folder.path);
      countsTowards.delete(folder.path);
      for (const entry of folder.entries) {
        const path = childPath(folder.path, entry.name);
        if (excluded.has(path)) continue;
        if (!outer && isIgnored(path, entry.isDirectory())) ignored.set(path, { entries: 0, bytes: 0 });
        const size = outer ?? ignored.get(path) ?? required;
        size.entries++;
        if (entry.isFile()) size.bytes += weighFile(path);
        else if (entry.isDirectory() && size !== required) countsTowards.set(path, size);
      }
    },
    () => ({ required, ignored }),
  );
}

function chooseLargest(required: Size, ignored: ReadonlyMap<RawPath, Size>, freeBytes: number): RawPath[] {
  const chosen = new Set<RawPath>();
  const trim = (unit: keyof Size, budget: number, sizeMin = 0): void => {
    const remaining = [...ignored].filter(([path]) => !chosen.has(path));
    let total = remaining.reduce((sum, [, size]) => sum + size[unit], 0);
    for (const [path, size] of remaining.sort(([, a], [, b]) => b[unit] - a[unit])) {
      if (total <= budget || size[unit] < sizeMin) return;
      chosen.add(path);
      total -= size[unit];
    }
  };
  trim("bytes", CAPTURE_MAX.bytes - required.bytes);
  trim("entries", CAPTURE_MAX.entries - required.entries);
  trim("bytes", (freeBytes - required.bytes) / 2, WORTH_LEAVING_BYTES);
  return [...chosen];
}
