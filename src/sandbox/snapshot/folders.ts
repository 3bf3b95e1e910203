// Folder operations for restoring files in a tree that an agent may have locked or filled with links.
import { execFileSync } from "node:child_process";
import { chmodSync, constants, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { AS_SYSTEM_PROGRAM } from "../../base/installation.js";
import { hasAccess } from "../../base/paths.js";
import { type RawPath, rawToBytes, withRealFolder } from "../workspace/raw-paths.js";
import { withOpenFolder } from "./entries.js";

/** Temporarily gives the owner full access to folders. `close` sets their final modes. */
export class UnlockedFolders {
  readonly #modes = new Map<RawPath, number>();

  /** The mode that `close` will give this folder, if it will set one. */
  modeOf(path: RawPath): number | undefined {
    return this.#modes.get(path);
  }

  open(path: RawPath, finalMode?: number): void {
    withRealFolder(path, (held) => {
      const { mode, uid } = statSync(held);
      const isLocked = (mode & 0o700) !== 0o700 && uid === process.getuid?.();
      if (isLocked) chmodSync(held, mode | 0o700);
      if (isLocked || finalMode !== undefined) this.#modes.set(path, finalMode ?? mode & 0o7777);
    });
  }

  /**
   * Calls `act` with a path that goes through a descriptor of the parent folder, so that no link can redirect
   * it.
   */
  at(path: RawPath, act: (entry: Buffer, folder: RawPath) => void): void {
    this.open(dirname(path));
    withRealFolder(dirname(path), (folder) => act(rawToBytes(`${folder}/${basename(path)}`), folder));
  }

  close(): void {
    for (const [path, mode] of [...this.#modes].sort(([a], [b]) => b.length - a.length)) {
      withOpenFolder(path, (held) => chmodSync(held, mode));
    }
  }
}

/**
 * Flushes each file system that contains one of these folders, skipping folders that are missing or
 * unreadable. This is much faster than an fsync for each file. Node has no binding for syncfs, so it runs
 * `sync -f`.
 */
export function flushFileSystems(folders: Iterable<string>): void {
  const byDevice = new Map<number, string>();
  for (const folder of new Set(folders))
    if (hasAccess(folder, constants.R_OK)) byDevice.set(statSync(folder).dev, folder);
  if (byDevice.size > 0) execFileSync("sync", ["-f", ...byDevice.values()], AS_SYSTEM_PROGRAM);
}
