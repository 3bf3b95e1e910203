// Adapts git's index to a draft's copy. An index caches each file's inode and times. Without this step, git would
// read every file again, and its plumbing commands would report all of them as modified.
import { createHash } from "node:crypto";
import { type BigIntStats, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { ancestors, isWithin, tryLstat } from "../../../base/paths.js";
import { type RawPath, rawToBytes } from "../../workspace/raw-paths.js";
import type { BorrowedRepository, Draft } from "../draft.js";
import { readRepositoryFormat, ScratchRepository } from "./scratch.js";

const STATUS_BYTES = 40;
const HAS_EXTENDED_FLAGS = 0x4000;
const BILLION = 1_000_000_000n;

export interface CopiedFile {
  readonly original: BigIntStats;
  readonly copy: BigIntStats;
}

interface CopyFacts {
  readonly git: string | undefined;
  readonly copied: ReadonlyMap<RawPath, CopiedFile>;
  /** The hidden and masked paths. Git must not take them for changes. */
  readonly skipped: readonly RawPath[];
  copyOf(path: RawPath): RawPath;
}

/** Rewrites the copy's index of each checkout, and returns their paths. */
export function prepareIndexes(
  draft: Draft,
  { gitFolder, checkouts }: BorrowedRepository,
  facts: CopyFacts,
): RawPath[] {
  return checkouts.flatMap(({ workTree, prefix }) => {
    const path = facts.copyOf(`${gitFolder}/${prefix}index`);
    const status = tryLstat(rawToBytes(path));
    if (!status?.isFile()) return [];
    const index = readFileSync(rawToBytes(path));
    const { objectFormat } = readRepositoryFormat(gitFolder);
    if (updateStatuses(index, objectFormat, (name) => facts.copied.get(`${workTree}/${name}`)))
      writeFileSync(rawToBytes(path), index);

    const skipped = new Set(
      facts.skipped.filter((each) => isWithin(each, workTree) && tryLstat(rawToBytes(each))),
    );
    if (facts.git && skipped.size > 0) {
      const scratch = new ScratchRepository(facts.git, `${draft.folder}/scratch`, gitFolder);
      const options = { index: path };
      const names = scratch.attempt(["ls-files", "-z"], options)?.split("\0") ?? [];
      const marked = names.filter((name) =>
        [`${workTree}/${name}`, ...ancestors(`${workTree}/${name}`)].some((step) => skipped.has(step)),
      );
      if (marked.length > 0)
        scratch.run(["update-index", "--skip-worktree", "-z", "--stdin"], {
          ...options,
          input: marked.map((name) => `${name}\0`).join(""),
        });
      scratch.remove();
    }
    // Git distrusts the entries that are no older than the index itself, and must go on doing so.
    utimesSync(rawToBytes(path), status.atimeMs / 1000, status.mtimeMs / 1000);
    return path;
  });
}

/**
 * Gives each entry that matched the original file the status of its copy. Returns false if the index is in a
 * form that it does not know. Git then only takes longer once.
 */
function updateStatuses(
  index: Buffer,
  hashName: string,
  find: (name: RawPath) => CopiedFile | undefined,
): boolean {
  const idBytes = hashName === "sha256" ? 32 : 20;
  const version = index.length >= 12 && index.toString("latin1", 0, 4) === "DIRC" ? index.readUInt32BE(4) : 0;
  if (version < 2 || version > 4) return false;
  let name = "";
  for (let left = index.readUInt32BE(8), start = 12; left > 0; left--) {
    let at = start + STATUS_BYTES + idBytes;
    if (at + 4 > index.length) return false;
    at += index.readUInt16BE(at) & HAS_EXTENDED_FLAGS ? 4 : 2;
    let kept = 0;
    if (version === 4) {
      // The name is given as the number of bytes to drop from the previous name, and the bytes to add.
      let dropped = -1;
      for (let byte = 0x80; byte & 0x80; dropped = (dropped + 1) * 0x80 + (byte & 0x7f))
        byte = index[at++] ?? 0;
      kept = name.length - dropped;
    }
    const end = index.indexOf(0, at);
    if (end < 0) return false;
    name = name.slice(0, kept) + index.toString("latin1", at, end);
    const file = find(name);
    if (file && matchesStatus(index, start, file.original))
      for (const [offset, value] of statusFields(file.copy)) index.writeUInt32BE(value, start + offset);
    start = version === 4 ? end + 1 : start + ((end - start + 8) & ~7);
  }
  createHash(hashName)
    .update(index.subarray(0, -idBytes))
    .digest()
    .copy(index, index.length - idBytes);
  return true;
}

function matchesStatus(index: Buffer, start: number, status: BigIntStats): boolean {
  return statusFields(status).every(([offset, value]) => index.readUInt32BE(start + offset) === value);
}

/** An entry's cached fields, with their offsets. Git does not compare the device, and the mode is its own. */
function statusFields({
  ctimeNs,
  mtimeNs,
  ino,
  uid,
  gid,
  size,
}: BigIntStats): [offset: number, value: number][] {
  const low = (value: bigint): number => Number(BigInt.asUintN(32, value));
  return [
    [0, low(ctimeNs / BILLION)],
    [4, low(ctimeNs % BILLION)],
    [8, low(mtimeNs / BILLION)],
    [12, low(mtimeNs % BILLION)],
    [20, low(ino)],
    [28, low(uid)],
    [32, low(gid)],
    [36, low(size)],
  ];
}
