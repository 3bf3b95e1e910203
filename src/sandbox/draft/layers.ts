// A layer is an overlay on a large ignored folder. The user's folder is its lower part, which the kernel never
// writes, and the agent's changes go to the upper part in the draft.
import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { ancestors, isWithin, tryLstat } from "../../base/paths.js";
import { readSnapshotEntry, type SnapshotEntry } from "../snapshot/entries.js";
import { fromRaw, type RawPath, rawToBytes, resolveRawPath, toRaw } from "../workspace/raw-paths.js";
import { walk } from "../workspace/walk.js";
import type { Draft } from "./draft.js";

export interface LocatedLayer {
  /** The user's folder. */
  readonly lower: RawPath;
  readonly upper: RawPath;
  /** Holds the upper part. */
  readonly folder: string;
  /** The path that it has in the draft now. Undefined if the agent removed it. */
  readonly path: RawPath | undefined;
}

/** Returns a text that stays the same when a folder is renamed, and that no other folder will ever have. */
export function identifyFolder(path: RawPath): string | undefined {
  const status = tryLstat(rawToBytes(path));
  return status?.isDirectory() ? `${status.ino} ${status.birthtimeMs}` : undefined;
}

/** Finds each layer's mount point in the copy. The copy is searched only if one has moved. */
export function locateLayers(draft: Draft): LocatedLayer[] {
  const { layers, start } = draft.state;
  const found = new Map<string | undefined, RawPath>();
  for (const copy of layers.map(({ path }) => draft.copyOf(path)))
    if (resolveRawPath("/", copy) === copy) found.set(identifyFolder(copy), copy);
  if (layers.some(({ mountPoint }) => !found.has(mountPoint)))
    walk(
      start.area,
      ({ path }) => found.set(identifyFolder(path), path),
      () => {},
    );
  return layers.map(({ path, mountPoint }, index) => {
    const copy = found.get(mountPoint);
    const folder = draft.layerFolder(index);
    return { lower: path, upper: toRaw(`${folder}/upper`), folder, path: copy && draft.originalOf(copy) };
  });
}

/**
 * Puts a file with `content` into the upper part, so that the agent cannot see what the user has at `path`.
 * Returns its entry, or undefined if something in the upper part already covers that path. No agent may be using
 * the layer.
 */
export function coverInLayer(
  { lower, upper }: LocatedLayer,
  path: RawPath,
  content: string,
  mode: number,
): SnapshotEntry | undefined {
  const inUpper = (original: RawPath): Buffer => rawToBytes(upper + original.slice(lower.length));
  for (const folder of ancestors(path)
    .filter((each) => isWithin(each, lower))
    .reverse()) {
    const status = tryLstat(inUpper(folder));
    if (status && !status.isDirectory()) return undefined;
    if (status) continue;
    mkdirSync(inUpper(folder), { recursive: true, mode: 0o700 });
    chmodSync(inUpper(folder), ((tryLstat(fromRaw(folder))?.mode ?? 0o755) & 0o777) | 0o700);
  }
  if (tryLstat(inUpper(path))) return undefined;
  writeFileSync(inUpper(path), content, { encoding: "latin1", flag: "wx", mode });
  return readSnapshotEntry(inUpper(path).toString("latin1"));
}
