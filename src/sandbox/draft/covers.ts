// Keeps secrets and hidden paths out of a draft's layers, and out of a draft that is continued under stricter rules.
// The copy needs nothing more: it is made without them.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { AS_SYSTEM_PROGRAM } from "../../base/installation.js";
import { ancestors, isWithin, tryLstat } from "../../base/paths.js";
import { findOpaqueFolders } from "../launcher/subcommands.js";
import type { RunMasks } from "../masks/plan.js";
import { readSnapshotEntry, type SnapshotEntry } from "../snapshot/entries.js";
import {
  fromRaw,
  type RawPath,
  rawToBytes,
  readFileAsAgent,
  toRaw,
  toText,
  withRealFolder,
} from "../workspace/raw-paths.js";
import type { Draft, DraftState } from "./draft.js";
import type { LocatedLayer } from "./layers.js";

/**
 * Covers what the agent must not see in the layers, and returns what the draft's state must now say. Throws if the
 * draft already holds something that this run may not see. No agent may be using the draft.
 */
export function coverSecrets(
  draft: Draft,
  layers: readonly LocatedLayer[],
  hidden: readonly RawPath[],
  masks: RunMasks,
): Pick<DraftState, "covers" | "masked" | "hidden" | "revealed"> {
  const { state } = draft;
  const covers = new Covers(layers);
  const exposed = [
    ...hidden.filter(
      (path) =>
        (!state.hidden.includes(path) && (tryLstat(fromRaw(draft.copyOf(path))) || covers.hasCopy(path))) ||
        covers.isMerged(path),
    ),
    ...masks.drafted
      .map(({ path }) => toRaw(path))
      .filter((path) => state.revealed.some((each) => isWithin(path, each))),
  ];
  if (exposed.length > 0)
    throw new LoricaError(
      "PATH_REFUSED",
      `this run may not see ${toText(exposed[0] as RawPath)}, but draft ${draft.name} already has a copy of it`,
      "continue the draft with the options that it was made with, or apply it and start a new one",
    );

  // Sorting puts a folder before anything in it, whose cover would otherwise keep the folder visible.
  for (const path of hidden.toSorted()) if (tryLstat(rawToBytes(path))) covers.add(path, undefined);
  const masked = masks.drafted.filter(({ path, shown }) => covers.add(toRaw(path), shown));
  // Someone may put a secret into one of these during the run, so the draft keeps it as it is now.
  for (const path of masks.likelyInDraft.map(toRaw)) {
    const status = tryLstat(rawToBytes(path));
    const content = status?.isFile() && covers.isInLayer(path) ? readRegularFile(path) : undefined;
    if (!status || content !== undefined) covers.add(path, content);
  }
  const revealed = masks.revealsSecrets ? masks.manifest.revealed.map(toRaw) : [];
  return {
    covers: [...state.covers, ...covers.added],
    masked: [...state.masked, ...masked.map(({ path, format }) => [toRaw(path), format] as const)],
    hidden: [...new Set([...state.hidden, ...hidden])],
    revealed: [...new Set([...state.revealed, ...revealed])],
  };
}

/** Follows no link, because an earlier run or the repository's author may have put one there. */
function readRegularFile(path: RawPath): string | undefined {
  try {
    return withRealFolder(dirname(path), (folder) => readFileAsAgent(`${folder}/${toText(basename(path))}`));
  } catch {
    return undefined;
  }
}

/** The entries that Lorica puts into the upper parts of layers. */
class Covers {
  readonly added: [RawPath, SnapshotEntry][] = [];

  constructor(private readonly layers: readonly LocatedLayer[]) {}

  isInLayer(path: RawPath): boolean {
    return this.#layerOf(path) !== undefined;
  }

  /** True if the upper part has a file or a folder at `path`. */
  hasCopy(path: RawPath): boolean {
    return this.#readUpper(path)?.isCharacterDevice() === false;
  }

  /** True if the upper part has a folder at `path` through which the user's folder shows. */
  isMerged(path: RawPath): boolean {
    if (!this.#readUpper(path)?.isDirectory() || !tryLstat(rawToBytes(path))?.isDirectory()) return false;
    return findOpaqueFolders(this.#stepsTo(path).map(({ upper }) => upper)).size === 0;
  }

  /**
   * Shows `content` at `path`, or nothing at all. Returns false if the path is in no layer, or if the upper part
   * already covers it.
   */
  add(path: RawPath, content: string | undefined): boolean {
    const steps = this.#stepsTo(path);
    const last = steps.pop();
    if (!last) return false;
    for (const { lower, upper } of steps) {
      const status = tryLstat(rawToBytes(upper));
      if (status && !status.isDirectory()) return false;
      if (status) continue;
      mkdirSync(rawToBytes(upper), { recursive: true, mode: 0o700 });
      chmodSync(rawToBytes(upper), permissionsOf(lower) | 0o700);
    }
    if (tryLstat(rawToBytes(last.upper))) return false;
    if (content === undefined) makeWhiteout(last.upper);
    else
      writeFileSync(rawToBytes(last.upper), content, {
        encoding: "latin1",
        flag: "wx",
        mode: permissionsOf(path),
      });
    this.added.push([path, readSnapshotEntry(last.upper) as SnapshotEntry]);
    return true;
  }

  #layerOf(path: RawPath): LocatedLayer | undefined {
    return this.layers.find(({ lower }) => path !== lower && isWithin(path, lower));
  }

  /** The layer's top, the folders below it, and `path`, each with its place in the upper part. */
  #stepsTo(path: RawPath): { lower: RawPath; upper: RawPath }[] {
    const layer = this.#layerOf(path);
    if (!layer) return [];
    const steps = [path, ...ancestors(path)].filter((step) => isWithin(step, layer.lower)).reverse();
    return steps.map((lower) => ({ lower, upper: layer.upper + lower.slice(layer.lower.length) }));
  }

  #readUpper(path: RawPath): ReturnType<typeof tryLstat> {
    const found = this.#stepsTo(path).map(({ upper }) => tryLstat(rawToBytes(upper)));
    return found.slice(0, -1).every((status) => status?.isDirectory()) ? found.at(-1) : undefined;
  }
}

function permissionsOf(path: RawPath): number {
  return (tryLstat(rawToBytes(path))?.mode ?? 0o700) & 0o777;
}

/** A whiteout is the device 0:0, which any user may create. Node cannot, and cannot pass a name that is not UTF-8. */
function makeWhiteout(path: RawPath): void {
  execFileSync("xargs", ["-0", "-I", "{}", "mknod", "--", "{}", "c", "0", "0"], {
    ...AS_SYSTEM_PROGRAM,
    stdio: "pipe",
    input: rawToBytes(path),
  });
}
