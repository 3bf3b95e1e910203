// Layers are mounts, so the kernel would refuse some renames and removals that work in the real project: of a
// layer's own folder, into or out of a layer, and of a folder that an overlay has not copied. The warden does these.
//
// It works through the sandbox's own mounts and follows no link, so it can reach only what the agent can.
import { randomUUID } from "node:crypto";
import {
  chmodSync,
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  lutimesSync,
  mkdirSync,
  openSync,
  readdirSync,
  readlinkSync,
  readSync,
  renameSync,
  rmdirSync,
  type Stats,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { constants as system } from "node:os";
import { basename, dirname } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { errorCode } from "../../base/errors.js";
import { isPermittedInSandbox, isWithin, tryLstat } from "../../base/paths.js";
import type { FileView } from "../boundary/view.js";
import type { ChangeDecision, GuardedChange } from "../launcher/observation.js";
import { appendSparsely } from "../snapshot/objects.js";
import { O_PATH, type RawPath, rawToBytes, toRaw, withSandboxFolder } from "../workspace/raw-paths.js";

const RENAME_NOREPLACE = 1;
const ENTRIES_PER_TURN = 200;
const PIECE_BYTES = 4 << 20;
/** Each level of a tree that is being copied needs two descriptors. */
const DEPTH_MAX = 200;

export class DraftMoves {
  #entries = 0;

  /** `root` is the host path of the sandbox's root. `fixed` are paths that no move may affect. */
  constructor(
    private readonly root: string,
    private readonly view: FileView,
    private readonly fixed: readonly string[],
  ) {}

  /** Makes the change if it is within the draft, and returns the answer. Otherwise it returns undefined. */
  async decide({ change, mode: flags }: GuardedChange): Promise<ChangeDecision | undefined> {
    const paths = change.kind === "move" ? [change.path, change.to] : [change.path];
    const isFree = (path: string): boolean =>
      this.view.isDrafted(dirname(path)) &&
      this.view.isDrafted(path) &&
      !path.includes("\ufffd") && // The observer cannot report a name that is not UTF-8.
      !this.fixed.some((each) => isWithin(each, path));
    if (
      !paths.every(isFree) ||
      (change.kind === "move" ? flags > RENAME_NOREPLACE : change.kind !== "remove")
    )
      return undefined;
    if (change.kind === "move" && isWithin(change.to, change.path)) {
      if (change.to !== change.path) return "EINVAL";
      return flags === RENAME_NOREPLACE ? "EEXIST" : "done";
    }
    const held: number[] = [];
    try {
      const [from = "", to] = paths.map((path) => {
        held.push(withSandboxFolder(this.root, dirname(path), (folder) => openSync(folder, O_PATH)));
        return `/proc/self/fd/${held.at(-1)}/${toRaw(basename(path))}`;
      });
      if (!held.every((folder) => isPermittedInSandbox(fstatSync(folder), constants.W_OK))) return "EACCES";
      if (to === undefined && !tryLstat(rawToBytes(from))?.isDirectory()) return undefined;
      if (to === undefined) await removeEmptyFolder(from);
      else if (flags === RENAME_NOREPLACE && tryLstat(rawToBytes(to))) return "EEXIST";
      else await this.#move(from, to);
      return "done";
    } catch (error) {
      const code = errorCode(error) ?? "";
      return code in system.errno ? (code as ChangeDecision) : "proceed";
    } finally {
      for (const descriptor of held) closeSync(descriptor);
    }
  }

  async #move(from: RawPath, to: RawPath): Promise<void> {
    if (tryLstat(rawToBytes(to))?.isDirectory()) await requireEmpty(to);
    try {
      // Outside the sandbox's mount namespace, a mount point can be renamed. Its mount follows it.
      return renameSync(rawToBytes(from), rawToBytes(to));
    } catch (error) {
      if (errorCode(error) !== "EXDEV") throw error;
    }
    const temporary = `${dirname(to)}/.lorica-${randomUUID()}`;
    try {
      await this.#copy(from, temporary, 0);
      renameSync(rawToBytes(temporary), rawToBytes(to));
    } catch (error) {
      if (tryLstat(temporary)) await this.#remove(temporary);
      throw error;
    }
    await this.#remove(from);
  }

  async #copy(from: RawPath, to: RawPath, depth: number): Promise<void> {
    await this.#pause();
    await withEntry(from, async (source, status) => {
      const isCopyable = status.isDirectory() || status.isFile() || status.isSymbolicLink();
      if (!isCopyable || depth > DEPTH_MAX || !isPermittedInSandbox(status, constants.R_OK))
        throw Object.assign(new Error("it cannot be copied"), { code: "EXDEV" });
      if (status.isSymbolicLink()) symlinkSync(readlinkSync(rawToBytes(from), "buffer"), rawToBytes(to));
      else if (status.isFile()) await this.#copyFile(source, to, status.size);
      else mkdirSync(rawToBytes(to), 0o700);
      if (!status.isSymbolicLink())
        await withEntry(to, async (target, made) => {
          if (made.isSymbolicLink()) return;
          if (status.isDirectory())
            for (const name of readdirSync(source, "latin1"))
              await this.#copy(`${source}/${name}`, `${target}/${name}`, depth + 1);
          chmodSync(target, status.mode & 0o777);
        });
      lutimesSync(rawToBytes(to), status.atimeMs / 1000, status.mtimeMs / 1000);
    });
  }

  /** Copies piece by piece and keeps holes, because the agent chooses the size. */
  async #copyFile(from: RawPath, to: RawPath, bytes: number): Promise<void> {
    const descriptors: number[] = [];
    try {
      descriptors.push(openSync(from, "r"), openSync(rawToBytes(to), "wx", 0o600));
      const [source, target] = descriptors as [number, number];
      const piece = Buffer.allocUnsafe(Math.min(bytes, PIECE_BYTES));
      for (let done = 0, got = 1; done < bytes && got > 0; done += got) {
        if (done > 0) await this.#pause(ENTRIES_PER_TURN);
        got = readSync(source, piece, 0, piece.length, done);
        appendSparsely(target, piece.subarray(0, got), done);
      }
    } finally {
      for (const descriptor of descriptors) closeSync(descriptor);
    }
  }

  async #remove(path: RawPath): Promise<void> {
    await this.#pause();
    if (!lstatSync(rawToBytes(path)).isDirectory()) return unlinkSync(rawToBytes(path));
    await withEntry(path, async (folder, status) => {
      if (!status.isDirectory()) return;
      if ((status.mode & 0o700) !== 0o700) chmodSync(folder, 0o700);
      for (const name of readdirSync(folder, "latin1")) await this.#remove(`${folder}/${name}`);
    });
    rmdirSync(rawToBytes(path));
  }

  /** Lets the warden send its heartbeats during a long copy. Throws once the sandbox is gone. */
  async #pause(entries = 1): Promise<void> {
    this.#entries += entries;
    if (this.#entries < ENTRIES_PER_TURN) return;
    this.#entries = 0;
    await nextTurn();
    lstatSync(`${this.root}/`);
  }
}

/** Calls `use` with a path that keeps leading to the entry at `path`, whatever replaces it. */
async function withEntry(path: RawPath, use: (held: RawPath, status: Stats) => Promise<void>): Promise<void> {
  const descriptor = openSync(rawToBytes(path), O_PATH | constants.O_NOFOLLOW);
  try {
    await use(`/proc/self/fd/${descriptor}`, fstatSync(descriptor));
  } finally {
    closeSync(descriptor);
  }
}

/** The kernel would check only the mount point, which is always empty, and not the layer on it. */
function requireEmpty(path: RawPath): Promise<void> {
  return withEntry(path, async (folder, status) => {
    if (status.isDirectory() && readdirSync(folder).length > 0)
      throw Object.assign(new Error("the folder is not empty"), { code: "ENOTEMPTY" });
  });
}

async function removeEmptyFolder(path: RawPath): Promise<void> {
  await requireEmpty(path);
  rmdirSync(rawToBytes(path));
}
