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
  unlinkSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode, errorMessage } from "../errors.js";
import { makePrivateFolder, syncFolder, withFile, writeDurably } from "../files.js";
import { decodePath, entryAt, isWithin } from "../paths.js";
import { putState, stateOf } from "./file-state.js";
import type { Masker, UnmaskFault } from "./masking.js";
import type { Quarantined } from "./quarantine.js";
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
  /** Whether it was masked only after the run began. Git has then not been told about it. */
  readonly isLate?: boolean;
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

const FAULTS: Readonly<Record<UnmaskFault, string>> = {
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
    unlinkSync(bytesOf(entry));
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

export class MaskSettler {
  readonly quarantined: Quarantined[] = [];
  /** The files that are as they were before the run again. */
  readonly restored: string[] = [];
  readonly notes: string[] = [];
  /** The removed files that cannot be put back until another run has ended. */
  readonly waiting: MaskedFile[] = [];
  /** Where the real files are now. */
  readonly places = new Map<MaskedFile, string>();
  #foldersByInode: Map<number, string> | undefined;

  constructor(
    private readonly order: MaskOrder,
    private readonly context: SettlingContext,
  ) {}

  /** Never throws: the sweep must go ahead whatever happens here. */
  settle(): void {
    for (const file of this.order.items.filter(({ copy }) => existsSync(copy))) {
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
    this.places.set(file, path);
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
    const { masker, rewrite } = this.context;
    try {
      return withRealFile(path, constants.O_RDWR, (descriptor) => {
        const real = readSmallFile(`/proc/self/fd/${descriptor}`) ?? "";
        const unedited = masker.unmask({ real, shown, edited: shown }, format);
        if (!("content" in unedited) || unedited.content !== real)
          return "an edit to a file that was also changed outside the run, so that change stays";
        const result = masker.unmask({ real, shown, edited }, format);
        if ("fault" in result) return FAULTS[result.fault];
        rewrite(descriptor, bytesOf(result.content));
        return undefined;
      });
    } catch (error) {
      return `an edit that could not be written (${errorCode(error) ?? errorMessage(error)})`;
    }
  }

  /** The run removed or renamed the file, and may have made it again from its masked copy, as `git stash` does. */
  #settleRemoved(file: MaskedFile, kept: string): void {
    const real = stateOf(toRaw(kept));
    if (!real) throw new Error("its kept copy cannot be read");
    const renamed = this.context.renamed?.get(file.copy);
    const isRenamed =
      renamed && !entryAt(file.path) && entryAt(renamed) && this.#wouldBeMasked(renamed, file);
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
    if (!hasPlace || (entryAt(path) && (!found || found.mode === "link"))) {
      this.quarantined.push({ path, reason: "a file with secrets that the run removed", movedTo: kept });
      return;
    }

    const shown = readSmallFile(toRaw(`${file.copy}.shown`)) ?? "";
    const result =
      found?.content !== real.content &&
      found &&
      this.context.masker.unmask({ real: real.content, shown, edited: found.content }, file.format);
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
    return isInArea && secretFormatOf(path) === format && !revealed.some((each) => isWithin(path, each));
  }

  /** Where the real file is now. */
  #placeOf({ path, folderInode }: MaskedFile): string {
    const isInPlace = realPathOf("/", toRaw(dirname(path))) === toRaw(dirname(path));
    if (isInPlace && entryAt(dirname(path))?.ino === folderInode) return path;
    if (!this.#foldersByInode) {
      const folders = new Map<number, string>();
      walk(
        this.context.area,
        (folder) => folders.set(folder.inode, folder.path),
        () => {},
      );
      this.#foldersByInode = folders;
    }
    const folder = this.#foldersByInode.get(folderInode);
    return folder === undefined ? path : join(decodePath(bytesOf(folder)), basename(path));
  }
}
