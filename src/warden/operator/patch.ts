// Formats the changes in a run's snapshot as unified diffs.
import { isUtf8 } from "node:buffer";
import { structuredPatch } from "diff";
import type { EntryChange } from "../../sandbox/snapshot/entries.js";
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

export function changeVerb({ before, after }: EntryChange): string {
  return !before ? "added" : !after ? "removed" : "modified";
}

export function formatFileMode({ mode }: NonNullable<FileState>): string {
  return mode.toString(8).padStart(3, "0");
}

/** Returns a line that says what changed, followed by a unified diff if the file is text. */
export function formatPatch(change: EntryChange, name: string, { objects }: RunSnapshot): string[] {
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

  const [old, now] = [before, after].map((entry) => {
    if (entry?.kind !== "file") return "";
    const bytes = entry.hash && entry.size <= TEXT_BYTES_MAX ? objects.read(entry.hash) : undefined;
    return bytes && isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
  });
  const hunks = old === undefined || now === undefined ? undefined : diffHunks(old, now);
  if (!hunks)
    return [header, `  binary, or too large to show: ${before?.size ?? 0} bytes → ${after?.size ?? 0}`];
  const side = (entry: FileState, prefix: string): string =>
    entry?.kind === "file" ? `${prefix}/${name}` : "/dev/null";
  return hunks.length === 0
    ? [header]
    : [header, `--- ${side(before, "a")}`, `+++ ${side(after, "b")}`, ...hunks];
}
