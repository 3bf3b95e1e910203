// Formats the changes in a run's snapshot as unified diffs.
import { isUtf8 } from "node:buffer";
import { structuredPatch } from "diff";
import { printable } from "../../base/display.js";
import type { EntryChange, SnapshotEntry } from "../../sandbox/snapshot/entries.js";
import type { SnapshotObjects } from "../../sandbox/snapshot/objects.js";
import { toText } from "../../sandbox/workspace/raw-paths.js";
import type { RunSnapshot } from "./snapshot.js";

const DIFF_TIMEOUT_MS = 2000;
const TEXT_BYTES_MAX = 2 << 20;

type FileState = EntryChange["before"];

/** Returns the lines of a unified diff, without its header. Undefined if the comparison takes too long. */
export function diffHunks(before: string, after: string): string[] | undefined {
  const range = (start: number, lines: number): string => `${lines === 0 ? start - 1 : start},${lines}`;
  return structuredPatch("", "", before, after, "", "", {
    context: 3,
    timeout: DIFF_TIMEOUT_MS,
  })?.hunks.flatMap((hunk) => [
    `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
    ...hunk.lines,
  ]);
}

/** Like `diffHunks`, but also undefined if either side is not text. */
export function diffTexts(before: Buffer, after: Buffer): string[] | undefined {
  const isText = [before, after].every((bytes) => isUtf8(bytes) && !bytes.includes(0));
  return isText ? diffHunks(before.toString(), after.toString()) : undefined;
}

/** Returns undefined if the file is larger than `bytesMax`, or if its content was not stored. */
export function readContent(
  { hash, size }: SnapshotEntry,
  objects: SnapshotObjects,
  bytesMax: number,
): Buffer | undefined {
  return hash && size <= bytesMax && objects.has(hash, size) ? objects.read(hash) : undefined;
}

/** Escapes what a terminal would act on in a line of a patch, apart from tabs and its line ending. */
export function escapeControls(line: string): string {
  const [, text = "", end = ""] = /^(.*?)(\r?)$/s.exec(line) ?? [];
  return text.split("\t").map(printable).join("\t") + end;
}

export function changeVerb({ before, after }: EntryChange): string {
  return !before ? "added" : !after ? "removed" : "modified";
}

export function formatFileMode({ mode }: NonNullable<FileState>): string {
  return mode.toString(8).padStart(3, "0");
}

/** Returns a line that says what changed, followed by a unified diff if the file is text. */
export function formatPatch(
  change: EntryChange,
  name: string,
  { objects }: Pick<RunSnapshot, "objects">,
): string[] {
  const { before, after } = change;
  const describe = (entry: FileState): string =>
    entry
      ? `${entry.kind} ${entry.kind === "link" ? `to ${toText(entry.target ?? "")}` : formatFileMode(entry)}`
      : "";
  const sides = [...new Set([before, after].filter(Boolean).map(describe))];
  const header = `${changeVerb(change)} ${name} (${sides.join(" → ")})`;
  if (
    ![before, after].some((entry) => entry?.kind === "file") ||
    (before?.hash && before.hash === after?.hash)
  )
    return [header];

  const [old, now] = [before, after].map((entry) =>
    entry?.kind === "file" ? readContent(entry, objects, TEXT_BYTES_MAX) : Buffer.alloc(0),
  );
  const hunks = old && now && diffTexts(old, now);
  if (!hunks)
    return [
      header,
      `  binary, too large to show, or not stored: ${before?.size ?? 0} bytes → ${after?.size ?? 0}`,
    ];
  const side = (entry: FileState, prefix: string): string =>
    entry?.kind === "file" ? `${prefix}/${name}` : "/dev/null";
  return hunks.length === 0
    ? [header]
    : [header, `--- ${side(before, "a")}`, `+++ ${side(after, "b")}`, ...hunks];
}
