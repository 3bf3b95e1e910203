// Carries what a run did to its masked copies over to the real files, once nothing of the run is left.
// No secret is lost: a real file changes only if it keeps every secret, and one that cannot stay in the workspace is
// kept in the quarantine. No edit is lost either: one that cannot be applied is kept there too. Both are reported.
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
import { decodePath, entryAt, isWithin } from "../../base/paths.js";
import type { Quarantined } from "../../record/events.js";
import { putState, stateOf } from "./file-state.js";
import type { Masker, UnmaskFault } from "./masking.js";
import { nameAside } from "./quarantine.js";
import { bytesOf, holdingFolder, readSmallFile, realPathOf, toRaw } from "./raw.js";
import { type SecretFormat, secretFormatOf } from "./secret-files.js";
import { type Area, walk } from "./walk.js";

export interface MaskedFile {
  /** The real file, where it was when the run began. */
  readonly path: string;
  readonly format: SecretFormat;
  /** What the sandbox has in its place. `COPY.shown` has the content that the run was last given. */
  readonly copy: string;
  /** Whether the run can neither remove nor rename it. */
  readonly isFixed: boolean;
  /** Whether the run sees it empty, because its secrets cannot be told from the rest. */
  readonly isBlank?: boolean;
  /** Whether it was masked only after the run began. Git has then not been told about it. */
  readonly isLate?: boolean;
  /** Whether the user's git ignored it when it was masked. */
  readonly isIgnored?: boolean;
  /** The mode with which the copy began. */
  readonly mode: number;
  /** For finding the file again if its folder is moved. */
  readonly folderInode: number;
}

export interface MaskOrder {
  /** Holds the copies. */
  readonly folder: string;
  /** The folder in the quarantine for what must be kept. */
  readonly keptIn: string;
  /** It grows if a secret is added from outside during the run. */
  readonly items: MaskedFile[];
  /** What the run sees of the project and cannot write. */
  readonly readOnlyRoots: readonly string[];
  /** The real paths at and below which the policy masks nothing. */
  readonly revealed: readonly string[];
}

export interface SettlingContext {
  readonly masker: Masker;
  readonly area: Area;
  /** By copy, the name that the run gave to a file. Unknown if its warden died. */
  readonly renamed?: ReadonlyMap<string, string> | undefined;
  /** Whether another run is under way that would see a file which appears at `path`. */
  isWatchedByOthers(path: string): boolean;
  /** Replaces a file's content and keeps its inode, on which other runs may have their masks. */
  rewrite(file: number, content: Buffer): void;
}

type Fault = UnmaskFault | "changed-outside";

const FAULTS: Readonly<Record<Fault, string>> = {
  "changed-outside": "an edit to a file that was also changed outside the run, so that change stays",
  "drops-secret": "an edit that would have removed a secret, so the file is unchanged",
  "exposes-secret": "an edit that would have left a secret unmasked, so the file is unchanged",
  "foreign-placeholder":
    "an edit with a placeholder that stands for none of the file's secrets, so the file is unchanged",
};

/** Where the real content of a file is kept once the run has removed it. */
export function keptPathOf(
  { keptIn }: MaskOrder,
  { copy, path }: MaskedFile,
  kind: "real" | "edited",
): string {
  return join(keptIn, `${basename(copy)}-${kind}`, basename(path).replace(/\p{Cs}/gu, "_"));
}

/** Moves the real file at `path` into the quarantine. It is on disk there before it leaves the workspace. */
export function takeAway(path: string, kept: string): void {
  holdingFolder(toRaw(dirname(path)), (folder) => {
    const entry = `${folder}/${toRaw(basename(path))}`;
    const state = stateOf(entry);
    if (!state || state.mode === "link") throw new Error("it is no readable file of at most 1 MiB");
    writeDurably(kept, bytesOf(state.content));
    chmodSync(kept, state.mode | 0o400);
    // The run may have made the folder read-only, so that the file would stay.
    const { mode } = statSync(folder);
    const isLocked = !(mode & 0o200);
    if (isLocked) chmodSync(folder, mode | 0o200);
    unlinkSync(bytesOf(entry));
    if (isLocked) chmodSync(folder, mode);
  });
}

/** Opens the file at a real path, and follows no link on the way. */
function withRealFile<Result>(path: string, access: number, use: (descriptor: number) => Result): Result {
  return holdingFolder(toRaw(dirname(path)), (folder) =>
    withFile(
      bytesOf(`${folder}/${toRaw(basename(path))}`),
      access | constants.O_NOFOLLOW | constants.O_NONBLOCK,
      use,
    ),
  );
}

function isInPlace({ path, folderInode }: MaskedFile): boolean {
  const folder = dirname(path);
  return realPathOf("/", toRaw(folder)) === toRaw(folder) && entryAt(folder)?.ino === folderInode;
}

export class MaskSettler {
  readonly quarantined: Quarantined[] = [];
  /** The files that are as they were before the run again. */
  readonly restored: string[] = [];
  readonly notes: string[] = [];
  /** The removed files that cannot be put back until another run has ended. */
  readonly waiting: MaskedFile[] = [];
  /** Where the real files are now. */
  readonly places = new Map<MaskedFile, string>();
  readonly #foldersByInode = new Map<number, string>();

  constructor(
    private readonly order: MaskOrder,
    private readonly context: SettlingContext,
  ) {}

  /** A file that cannot be settled gets a note, and does not hold up the others. */
  settle(): void {
    const files = this.order.items.filter(({ copy }) => existsSync(copy));
    // Until the walk has finished, folders that the run has locked are open, so none can keep a file from this.
    walk(
      files.every(isInPlace) ? { roots: [], excluded: [] } : this.context.area,
      (folder) => this.#foldersByInode.set(folder.inode, folder.path),
      () => this.#settleEach(files),
    );
  }

  #settleEach(files: readonly MaskedFile[]): void {
    for (const file of files)
      if (!existsSync(keptPathOf(this.order, file, "real"))) this.places.set(file, this.#placeOf(file));
    for (const file of files) {
      const kept = keptPathOf(this.order, file, "real");
      try {
        if (existsSync(kept)) this.#settleRemoved(file, kept);
        else this.#settleCopy(file);
      } catch (error) {
        const fate = existsSync(kept) ? `; the real file is kept as ${kept}` : "";
        this.notes.push(
          `the run's change to ${file.path} could not be applied (${errorMessage(error)})${fate}`,
        );
      }
    }
  }

  #settleCopy(file: MaskedFile): void {
    const path = this.#placeOf(file);
    const mode = (entryAt(file.copy)?.mode ?? 0) & 0o777;
    // The run may make a file with secrets more private, and never less.
    if (file.mode & ~mode & 0o077)
      withRealFile(path, constants.O_RDONLY, (real) =>
        fchmodSync(real, fstatSync(real).mode & (mode | 0o700)),
      );
    chmodSync(file.copy, 0o600);
    const [shown = "", edited] = [`${file.copy}.shown`, file.copy].map((each) => readSmallFile(toRaw(each)));
    const refusal = edited === shown ? undefined : this.#applyEdit(file, path, shown, edited);
    if (refusal) {
      const movedTo = keptPathOf(this.order, file, "edited");
      makePrivateFolder(dirname(movedTo));
      renameSync(file.copy, movedTo);
      this.quarantined.push({ path, reason: refusal, movedTo });
    }
    if (path !== file.path && entryAt(path) && !this.#wouldBeMasked(path, file)) {
      const movedTo = keptPathOf(this.order, file, "real");
      takeAway(path, movedTo);
      this.quarantined.push({
        path,
        reason: "a file with secrets, moved to where it would not be masked",
        movedTo,
      });
    }
  }

  /** Returns why not, if the edit cannot be applied. */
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
        if ("fault" in result) return FAULTS[result.fault];
        this.context.rewrite(descriptor, bytesOf(result.content));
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
    const unedited = masker.unmask({ real, shown, edited: shown }, format);
    if (!("content" in unedited) || unedited.content !== real) return { fault: "changed-outside" };
    return masker.unmask({ real, shown, edited }, format);
  }

  /** The run removed or renamed the file, and may have made it again from its masked copy, as `git stash` does. */
  #settleRemoved(file: MaskedFile, kept: string): void {
    const real = stateOf(toRaw(kept));
    if (!real) throw new Error("its kept copy cannot be read");
    const renamed = this.context.renamed?.get(file.copy);
    // Another masked file is never taken for the run's version of this one, and so replaced.
    const taken = new Set(this.places.values());
    const isRenamed =
      renamed &&
      !taken.has(renamed) &&
      !entryAt(file.path) &&
      entryAt(renamed) &&
      this.#wouldBeMasked(renamed, file);
    const path = isRenamed ? renamed : file.path;
    if (this.context.isWatchedByOthers(path)) {
      this.waiting.push(file);
      this.notes.push(
        `${file.path} is kept as ${kept} until the other runs in its folder have ended, and then put back`,
      );
      return;
    }
    const hasPlace =
      realPathOf("/", toRaw(dirname(path))) === toRaw(dirname(path)) && entryAt(dirname(path))?.isDirectory();
    const found = stateOf(toRaw(path));
    if (!hasPlace || taken.has(path) || (entryAt(path) && (!found || found.mode === "link"))) {
      this.quarantined.push({ path, reason: "a file with secrets that the run removed", movedTo: kept });
      return;
    }

    const shown = readSmallFile(toRaw(`${file.copy}.shown`)) ?? "";
    const result =
      found?.content !== real.content &&
      found &&
      this.#merge(real.content, shown, found.content, file.format);
    if (found && result && "fault" in result) {
      const movedTo = keptPathOf(this.order, file, "edited");
      writeDurably(movedTo, bytesOf(found.content));
      this.quarantined.push({ path, reason: FAULTS[result.fault], movedTo });
    }
    const content = result && "content" in result ? result.content : real.content;
    putState(toRaw(path), { mode: real.mode, content });
    withRealFile(path, constants.O_RDONLY, fsyncSync);
    this.places.set(file, path);
    syncFolder(dirname(path));
    if (content === real.content && path === file.path) this.restored.push(path);
    if (!found) this.notes.push(`${path} holds secrets, so it was put back after being removed`);
    rmSync(dirname(kept), { recursive: true });
    if (readdirSync(this.order.keptIn).length === 0) rmdirSync(this.order.keptIn);
  }

  #wouldBeMasked(path: string, { format }: MaskedFile): boolean {
    const { revealed } = this.order;
    const isInArea = this.context.area.roots.some((root) => isWithin(path, root));
    // The sweep that follows may set the file aside, under a shortened name.
    const names = [path, join(dirname(path), nameAside(toRaw(path)))];
    const keepsFormat = names.every((each) => secretFormatOf(each) === format);
    return isInArea && keepsFormat && !revealed.some((each) => isWithin(path, each));
  }

  /** Where the real file is now. */
  #placeOf(file: MaskedFile): string {
    const folder = isInPlace(file) ? undefined : this.#foldersByInode.get(file.folderInode);
    return folder === undefined ? file.path : join(decodePath(bytesOf(folder)), basename(file.path));
  }
}
