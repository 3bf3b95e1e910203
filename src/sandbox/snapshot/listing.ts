// How a listing of folder trees is stored. Each folder's entries are one object, called a part, and pages list
// the parts. Both are content-addressed, so an unchanged folder costs no write. A page also has a digest of each
// part's file statuses, so an unchanged folder is recognised without reading its part.
import { hash } from "node:crypto";
import { errorCode } from "../../base/errors.js";
import { damagedFileError } from "../../base/stored.js";
import type { RawPath } from "../workspace/raw-paths.js";
import type { SnapshotEntry } from "./entries.js";
import type { SnapshotObjects } from "./objects.js";

/** A folder with more entries is stored in several parts, which bounds the memory that one part needs. */
export const PART_ENTRIES_MAX = 4096;
const STATUS_BYTES = 40;
const SCRATCH = Buffer.allocUnsafe(1 << 16);
const PARTS_PER_PAGE = 256;
const DAMAGE = {
  code: "SNAPSHOT_UNREADABLE",
  remedy: "remove the snapshots folder; earlier runs can then no longer be undone, nor drafts applied",
} as const;

/** A stored listing of folder trees. A small JSON value. */
export interface Capture {
  readonly area: { readonly roots: readonly string[]; readonly excluded: readonly string[] };
  readonly pages: readonly string[];
}

export type NamedEntry = [name: string, entry: SnapshotEntry];

/** A page's line about one part. `digest` is empty if a file's content is missing, so that it is tried again. */
export type PartReference = [folder: RawPath, digest: string, id: string];

type Row = [
  name: string,
  kind: SnapshotEntry["kind"],
  mode: number,
  user: number,
  group: number,
  size: number,
  inode: number,
  changedMs: number,
  targetOrLinks?: RawPath | number,
];

/** Encodes everything about the entries but their hashes. */
export function encodeStatuses(entries: readonly NamedEntry[]): string {
  return JSON.stringify(
    entries.map(([name, { kind, mode, owner, size, inode, changedMs, target, links }]) => {
      const row: Row = [name, kind, mode, owner[0], owner[1], size, inode, changedMs];
      if (target ?? links) row.push(target ?? links);
      return row;
    }),
  );
}

export function decodeStatuses(statuses: string, hashes: readonly (string | null)[] = []): NamedEntry[] {
  const rows: Row[] = JSON.parse(statuses);
  return rows.map(([name, kind, mode, user, group, size, inode, changedMs, more], index) => {
    const entry: { -readonly [Key in keyof SnapshotEntry]: SnapshotEntry[Key] } = {
      kind,
      mode,
      owner: [user, group],
      size,
      inode,
      changedMs,
    };
    if (typeof more === "string") entry.target = more;
    else if (more) entry.links = more;
    if (hashes[index]) entry.hash = hashes[index];
    return [name, entry];
  });
}

/** Digests everything about the entries but their hashes. It is much faster than encoding them. */
export function digestOf(folder: RawPath, entries: readonly NamedEntry[]): string {
  let text = folder;
  for (const [name, { kind, target = "" }] of entries) text += `\0${name}\0${kind}${target}`;
  const size = entries.length * STATUS_BYTES + text.length;
  const bytes = size <= SCRATCH.length ? SCRATCH : Buffer.allocUnsafe(size);
  let at = 0;
  for (const [, { mode, owner, size, inode, changedMs, links = 1 }] of entries) {
    at = bytes.writeUInt32LE(owner[1], bytes.writeUInt32LE(owner[0], at));
    at = bytes.writeUInt32LE(links, bytes.writeUInt32LE(mode, at));
    at = bytes.writeDoubleLE(changedMs, bytes.writeDoubleLE(inode, bytes.writeDoubleLE(size, at)));
  }
  bytes.write(text, at, "latin1");
  return hash("sha256", bytes.subarray(0, size), "base64url");
}

/** Reads and writes the parts and pages of listings. Whatever it reads is checked against its hash. */
export class Listings {
  /** One run asks for the same capture's pages up to three times. */
  #lastRead: { pages: string; folders: ReadonlyMap<RawPath, readonly PartReference[]> } | undefined;

  constructor(private readonly objects: SnapshotObjects) {}

  writePart(folder: RawPath, entries: readonly NamedEntry[]): PartReference {
    const statuses = encodeStatuses(entries);
    const hashes = JSON.stringify(entries.map(([, entry]) => entry.hash));
    const isComplete = entries.every(([, entry]) => entry.kind !== "file" || entry.hash);
    const id = this.objects.addBytes(Buffer.from(`${statuses}\n${hashes}\n`));
    return [folder, isComplete ? digestOf(folder, entries) : "", id];
  }

  readPart(id: string): NamedEntry[] {
    const [statuses = "", hashes = ""] = this.#read(id).split("\n");
    return decodeStatuses(statuses, JSON.parse(hashes));
  }

  /** The hashes of the files in a part. */
  readHashes(id: string): (string | null)[] {
    return JSON.parse(this.#read(id).split("\n")[1] ?? "");
  }

  /** A folder's name decides whether a page ends after it, so that a new folder changes only one page. */
  writePages(parts: PartReference[]): string[] {
    parts.sort(([a], [b]) => (a < b ? -1 : Number(a > b)));
    const pages: string[] = [];
    let start = 0;
    for (const [index, [folder]] of parts.entries()) {
      if (index < parts.length - 1 && scatter(folder) % PARTS_PER_PAGE !== 0) continue;
      pages.push(this.objects.addBytes(Buffer.from(JSON.stringify(parts.slice(start, index + 1)))));
      start = index + 1;
    }
    return pages;
  }

  readPage(id: string): PartReference[] {
    return JSON.parse(this.#read(id));
  }

  /** The caller may change the map. */
  partsByFolder({ pages }: Capture): Map<RawPath, readonly PartReference[]> {
    if (this.#lastRead?.pages !== pages.join()) {
      const folders = new Map<RawPath, readonly PartReference[]>();
      for (const page of pages)
        for (const part of this.readPage(page))
          folders.set(part[0], folders.get(part[0])?.concat([part]) ?? [part]);
      this.#lastRead = { pages: pages.join(), folders };
    }
    return new Map(this.#lastRead.folders);
  }

  #read(id: string): string {
    try {
      const bytes = this.objects.read(id);
      if (hash("sha256", bytes) === id) return bytes.toString();
    } catch (error) {
      if (!["ENOENT", "EACCES", "EISDIR"].includes(errorCode(error) ?? "")) throw error;
    }
    throw damagedFileError(this.objects.path(id), DAMAGE);
  }
}

/** A cheap number that depends on every character of `text`. */
function scatter(text: string): number {
  let sum = 0;
  for (let index = 0; index < text.length; index++)
    sum = Math.imul(sum ^ text.charCodeAt(index), 0x9e3779b1) + (sum >>> 15);
  return sum >>> 12;
}
