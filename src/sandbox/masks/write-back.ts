// Carries a run's changes over from its masked copies to the real files, after all of its processes have
// ended.
//
// No secret is lost: a real file changes only if it keeps every secret, and one that cannot stay in the
// workspace is moved to the quarantine. No edit is lost either: one that cannot be applied is saved in the
// quarantine too. Both cases are reported to the user.
import {
  chmodSync,
  constants,
  existsSync,
  fchmodSync,
  fstatSync,
  fsyncSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  unlinkSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode, errorMessage } from "../../base/errors.js";
import { makePrivateFolder, syncFolder, withFile, writeDurably } from "../../base/files.js";
import { decodePath, isWithin, tryLstat } from "../../base/paths.js";
import type { Quarantined } from "../../record/events.js";
import { readFileState, writeFileState } from "../workspace/file-state.js";
import { createQuarantineName } from "../workspace/quarantine.js";
import { rawToBytes, readSmallFile, resolveRawPath, toRaw, withRealFolder } from "../workspace/raw-paths.js";
import { type WalkArea, walk } from "../workspace/walk.js";
import type { Masker, UnmaskFault } from "./masker.js";
import { type SecretFormat, secretFormatOf } from "./secret-files.js";

/** One masked file. This is a stored format. */
export interface MaskedFile {
  /** The path of the real file when the run began. */
  readonly path: string;
  readonly format: SecretFormat;
  /** The masked copy that is mounted over it. `COPY.shown` holds the content that the run was last given. */
  readonly copy: string;
  /** True if the run may neither remove nor rename the file. */
  readonly isFixed: boolean;
  /** True if the run sees an empty file, because its secrets cannot be separated from the rest. */
  readonly isBlank?: boolean;
  /** True if the file was masked after the run began, in which case git was not told to overlook it. */
  readonly isLate?: boolean;
  /** Whether the user's git ignored it when it was masked. */
  readonly isIgnored?: boolean;
  /** The copy's initial mode. */
  readonly mode: number;
  /** The inode of the file's folder, for finding the file again if the folder is moved. */
  readonly folderInode: number;
}

/** The masked files of one run. It is stored in the sweep plan. */
export interface MaskManifest {
  /** The folder that holds the masked copies. */
  readonly folder: string;
  /** The quarantine folder for this run's removed files and rejected edits. */
  readonly keptIn: string;
  /** Grows if someone outside the sandbox adds a secret to another file during the run. */
  readonly items: MaskedFile[];
  /** The parts of the project that the run can read but not write. */
  readonly readOnlyRoots: readonly string[];
  /** The real paths at and below which the policy masks nothing. */
  readonly revealed: readonly string[];
}

export interface WriteBackContext {
  readonly masker: Masker;
  readonly area: WalkArea;
  /** Maps a copy to the path that the run renamed its file to. Undefined if the run's warden died. */
  readonly renamed?: ReadonlyMap<string, string> | undefined;
  /** True if another run in progress would see a file that appears at `path`. */
  isWatchedByOthers(path: string): boolean;
  /** Replaces a file's content but keeps its inode, because other runs may have their masks mounted on it. */
  rewrite(file: number, content: Buffer): void;
}

type Fault = UnmaskFault | "changed-outside";

const FAULT_REASONS: Readonly<Record<Fault, string>> = {
  "changed-outside": "an edit to a file that was also changed outside the run, so that change stays",
  "drops-secret": "an edit that would have removed a secret, so the file is unchanged",
  "exposes-secret": "an edit that would have left a secret unmasked, so the file is unchanged",
  "foreign-placeholder":
    "an edit with a placeholder that stands for none of the file's secrets, so the file is unchanged",
};

/** Returns where the quarantine keeps a removed real file, or an edit that could not be applied. */
export function quarantinePathOf(
  { keptIn }: MaskManifest,
  { copy, path }: MaskedFile,
  kind: "real" | "edited",
): string {
  return join(keptIn, `${basename(copy)}-${kind}`, basename(path).replace(/\p{Cs}/gu, "_"));
}

/**
 * Moves the real file at `path` to `kept` in the quarantine. It is durably written there before it is
 * unlinked.
 */
export function moveToQuarantine(path: string, kept: string): void {
  withRealFolder(toRaw(dirname(path)), (folder) => {
    const entry = `${folder}/${toRaw(basename(path))}`;
    const state = readFileState(entry);
    if (!state || state.mode === "link") throw new Error("it is no readable file of at most 1 MiB");
    writeDurably(kept, rawToBytes(state.content));
    chmodSync(kept, state.mode | 0o400);
    // The run may have made the folder read-only to prevent the removal.
    const { mode } = statSync(folder);
    const isLocked = !(mode & 0o200);
    if (isLocked) chmodSync(folder, mode | 0o200);
    unlinkSync(rawToBytes(entry));
    if (isLocked) chmodSync(folder, mode);
  });
}

/** Opens the file at a real path without following any links. */
function withRealFile<Result>(path: string, access: number, use: (descriptor: number) => Result): Result {
  return withRealFolder(toRaw(dirname(path)), (folder) =>
    withFile(
      rawToBytes(`${folder}/${toRaw(basename(path))}`),
      access | constants.O_NOFOLLOW | constants.O_NONBLOCK,
      use,
    ),
  );
}

function isInPlace({ path, folderInode }: MaskedFile): boolean {
  const folder = dirname(path);
  return resolveRawPath("/", toRaw(folder)) === toRaw(folder) && tryLstat(folder)?.ino === folderInode;
}

/** Writes one run's changes back to the real files, and collects the results in its public fields. */
export class MaskWriteBack {
  readonly quarantined: Quarantined[] = [];
  /** The files that were restored to their state before the run. */
  readonly restored: string[] = [];
  readonly notes: string[] = [];
  /** The removed files that cannot be restored until another run has ended. */
  readonly waiting: MaskedFile[] = [];
  /** The current path of each real file. */
  readonly places = new Map<MaskedFile, string>();
  readonly #foldersByInode = new Map<number, string>();

  constructor(
    private readonly manifest: MaskManifest,
    private readonly context: WriteBackContext,
  ) {}

  /** Processes every masked file. A failure adds a note, and does not stop the other files. */
  run(): void {
    const files = this.manifest.items.filter(({ copy }) => existsSync(copy));
    // The walk finds folders that were moved. The files are processed in its `finish` step, while folders are
    // unlocked, so that the run cannot shield a file with chmod.
    walk(
      files.every(isInPlace) ? { roots: [], excluded: [] } : this.context.area,
      (folder) => this.#foldersByInode.set(folder.inode, folder.path),
      () => this.#applyAll(files),
    );
  }

  #applyAll(files: readonly MaskedFile[]): void {
    for (const file of files)
      if (!existsSync(quarantinePathOf(this.manifest, file, "real")))
        this.places.set(file, this.#currentPath(file));
    for (const file of files) {
      const kept = quarantinePathOf(this.manifest, file, "real");
      try {
        if (existsSync(kept)) this.#restoreRemoved(file, kept);
        else this.#applyCopy(file);
      } catch (error) {
        const whereKept = existsSync(kept) ? `; the real file is kept as ${kept}` : "";
        this.notes.push(
          `the run's change to ${file.path} could not be applied (${errorMessage(error)})${whereKept}`,
        );
      }
    }
  }

  #applyCopy(file: MaskedFile): void {
    const path = this.#currentPath(file);
    const mode = (tryLstat(file.copy)?.mode ?? 0) & 0o777;
    // The run may tighten the permissions of a file with secrets, but never loosen them.
    if (file.mode & ~mode & 0o077)
      withRealFile(path, constants.O_RDONLY, (real) =>
        fchmodSync(real, fstatSync(real).mode & (mode | 0o700)),
      );
    chmodSync(file.copy, 0o600);
    const [shown = "", edited] = [`${file.copy}.shown`, file.copy].map((each) => readSmallFile(toRaw(each)));
    const refusal = edited === shown ? undefined : this.#applyEdit(file, path, shown, edited);
    if (refusal) {
      const movedTo = quarantinePathOf(this.manifest, file, "edited");
      makePrivateFolder(dirname(movedTo));
      renameSync(file.copy, movedTo);
      this.quarantined.push({ path, reason: refusal, movedTo });
    }
    if (path !== file.path && tryLstat(path) && !this.#wouldBeMasked(path, file)) {
      const movedTo = quarantinePathOf(this.manifest, file, "real");
      moveToQuarantine(path, movedTo);
      this.quarantined.push({
        path,
        reason: "a file with secrets, moved to where it would not be masked",
        movedTo,
      });
    }
  }

  /** Writes the edit, with the secrets put back, to the real file. Returns the reason if it cannot. */
  #applyEdit(
    { format }: MaskedFile,
    path: string,
    shown: string,
    edited: string | undefined,
  ): string | undefined {
    if (edited === undefined) return "an edit of over 1 MiB, so the file is unchanged";
    try {
      return withRealFile(path, constants.O_RDWR, (descriptor) => {
        const real = readSmallFile(`/proc/self/fd/${descriptor}`) ?? "";
        const result = this.#merge(real, shown, edited, format);
        if ("fault" in result) return FAULT_REASONS[result.fault];
        this.context.rewrite(descriptor, rawToBytes(result.content));
        return undefined;
      });
    } catch (error) {
      return `an edit that could not be written (${errorCode(error) ?? errorMessage(error)})`;
    }
  }

  #merge(
    real: string,
    shown: string,
    edited: string,
    format: SecretFormat,
  ): { content: string } | { fault: Fault } {
    const { masker } = this.context;
    // If unmasking the unedited copy does not reproduce the real file, that file has changed in the meantime.
    const unedited = masker.unmask({ real, shown, edited: shown }, format);
    if (!("content" in unedited) || unedited.content !== real) return { fault: "changed-outside" };
    return masker.unmask({ real, shown, edited }, format);
  }

  /**
   * Handles a file that the run removed or renamed. The run may also have recreated it from the masked
   * content, as `git stash` does.
   */
  #restoreRemoved(file: MaskedFile, kept: string): void {
    const real = readFileState(toRaw(kept));
    if (!real) throw new Error("its kept copy cannot be read");
    const renamed = this.context.renamed?.get(file.copy);
    // Another masked file must never be mistaken for the run's version of this one, which would overwrite it.
    const taken = new Set(this.places.values());
    const isRenamed =
      renamed &&
      !taken.has(renamed) &&
      !tryLstat(file.path) &&
      tryLstat(renamed) &&
      this.#wouldBeMasked(renamed, file);
    const path = isRenamed ? renamed : file.path;
    if (this.context.isWatchedByOthers(path)) {
      this.waiting.push(file);
      this.notes.push(
        `${file.path} is kept as ${kept} until the other runs in its folder have ended, and then put back`,
      );
      return;
    }
    const hasFolder =
      resolveRawPath("/", toRaw(dirname(path))) === toRaw(dirname(path)) &&
      tryLstat(dirname(path))?.isDirectory();
    const found = readFileState(toRaw(path));
    if (!hasFolder || taken.has(path) || (tryLstat(path) && (!found || found.mode === "link"))) {
      this.quarantined.push({ path, reason: "a file with secrets that the run removed", movedTo: kept });
      return;
    }

    const shown = readSmallFile(toRaw(`${file.copy}.shown`)) ?? "";
    const result =
      found?.content !== real.content &&
      found &&
      this.#merge(real.content, shown, found.content, file.format);
    if (found && result && "fault" in result) {
      const movedTo = quarantinePathOf(this.manifest, file, "edited");
      writeDurably(movedTo, rawToBytes(found.content));
      this.quarantined.push({ path, reason: FAULT_REASONS[result.fault], movedTo });
    }
    const content = result && "content" in result ? result.content : real.content;
    writeFileState(toRaw(path), { mode: real.mode, content });
    withRealFile(path, constants.O_RDONLY, fsyncSync);
    this.places.set(file, path);
    syncFolder(dirname(path));
    if (content === real.content && path === file.path) this.restored.push(path);
    if (!found) this.notes.push(`${path} holds secrets, so it was put back after being removed`);
    rmSync(dirname(kept), { recursive: true });
    if (readdirSync(this.manifest.keptIn).length === 0) rmdirSync(this.manifest.keptIn);
  }

  #wouldBeMasked(path: string, { format }: MaskedFile): boolean {
    const { revealed } = this.manifest;
    const isInArea = this.context.area.roots.some((root) => isWithin(path, root));
    // The sweep that follows may quarantine the file under a shortened name, which must be masked too.
    const names = [path, join(dirname(path), createQuarantineName(toRaw(path)))];
    const keepsFormat = names.every((each) => secretFormatOf(each) === format);
    return isInArea && keepsFormat && !revealed.some((each) => isWithin(path, each));
  }

  /** Returns the current path of the real file, whose folder may have been moved. */
  #currentPath(file: MaskedFile): string {
    const folder = isInPlace(file) ? undefined : this.#foldersByInode.get(file.folderInode);
    return folder === undefined ? file.path : join(decodePath(rawToBytes(folder)), basename(file.path));
  }
}
