import { tryLstat } from "../../base/paths.js";
import { type RawPath, rawToBytes, resolveRawPath, toRaw } from "../workspace/raw-paths.js";
import { walk } from "../workspace/walk.js";
import type { Draft, DraftState } from "./draft.js";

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
function identifyFolder(path: RawPath): string | undefined {
  const status = tryLstat(rawToBytes(path));
  return status?.isDirectory() ? `${status.ino} ${status.birthtimeMs}` : undefined;
}

/** Finds each layer's mount point in the copy. The copy is searched only if one has moved. */
export function locateLayers(draft: Draft): LocatedLayer[] {
  const { layers, copyId } = draft.state;
  const isAt = (copy: RawPath): boolean => resolveRawPath("/", copy) === copy && !!identifyFolder(copy);
  const lastSeen = layers.map(({ lastPath }) =>
    lastPath && isAt(draft.copyOf(lastPath)) ? draft.copyOf(lastPath) : undefined,
  );
  const found = new Map(lastSeen.flatMap((copy) => (copy ? [[identifyFolder(copy), copy]] : [])));
  // If the draft was restored from a backup, every folder has a new identity.
  const isRestored = copyId !== identifyCopy(draft);
  if (!isRestored && layers.some(({ lastPath, mountPoint }) => lastPath && !found.has(mountPoint)))
    walk(
      { roots: [`${draft.folder}/files`], excluded: [] },
      ({ path }) => found.set(identifyFolder(path), path),
      () => {},
    );
  return layers.map(({ path, mountPoint }, index) => {
    const copy = isRestored ? lastSeen[index] : found.get(mountPoint);
    const folder = draft.layerFolder(index);
    return { lower: path, upper: toRaw(`${folder}/upper`), folder, path: copy && draft.originalOf(copy) };
  });
}

/** Returns what the draft's state must say for `locateLayers` to find these layers again. */
export function noteLayers(
  draft: Draft,
  layers: readonly Pick<LocatedLayer, "lower" | "path">[],
  roots?: readonly string[],
): Pick<DraftState, "layers" | "copyId"> {
  return {
    copyId: identifyCopy(draft),
    layers: layers.map(({ lower, path }) => ({
      path: lower,
      lastPath: path,
      mountPoint: (path && identifyFolder(draft.copyOf(path, roots))) ?? "",
    })),
  };
}

function identifyCopy({ folder }: Draft): string {
  return identifyFolder(toRaw(`${folder}/files`)) ?? "";
}
