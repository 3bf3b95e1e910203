import { type Dirent, opendirSync, readdirSync } from "node:fs";
import { type RawPath, rawToBytes } from "./raw-paths.js";

/** On the usual file systems, a folder of this size has some ten thousand entries. */
const LARGE_FOLDER_BYTES = 256 << 10;

export type FolderEntry = Pick<Dirent, "name" | "isFile" | "isDirectory" | "isSymbolicLink">;

/**
 * Lists a folder in the order of the names. `size` is the folder's own size. A large folder is read in pieces,
 * because `readdir` needs about 270 bytes for each entry at once, and an agent decides how many there are.
 */
export function listFolder(path: RawPath, size: number): FolderEntry[] {
  if (size < LARGE_FOLDER_BYTES)
    return readdirSync(rawToBytes(path), { withFileTypes: true, encoding: "latin1" });
  const folder = opendirSync(rawToBytes(path), { encoding: "latin1", bufferSize: 1024 });
  try {
    const entries: FolderEntry[] = [];
    for (let entry = folder.readSync(); entry; entry = folder.readSync())
      entries.push(entry.isFile() ? new CompactEntry(entry.name, "file") : entry);
    return entries.sort((a, b) => (a.name < b.name ? -1 : 1));
  } finally {
    folder.closeSync();
  }
}

/** A smaller form of an entry. */
export class CompactEntry implements FolderEntry {
  constructor(
    readonly name: string,
    private readonly kind: "file" | "folder",
  ) {}

  isFile(): boolean {
    return this.kind === "file";
  }

  isDirectory(): boolean {
    return this.kind === "folder";
  }

  isSymbolicLink(): boolean {
    return false;
  }
}
