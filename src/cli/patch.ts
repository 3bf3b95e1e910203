import { structuredPatch } from "diff";

const PATIENCE_MS = 2000;

/** The lines of a unified diff below its header. Nothing, if the texts differ too much to compare in time. */
export function hunksBetween(before: string, after: string): string[] | undefined {
  const range = (start: number, lines: number): string => `${lines === 0 ? start - 1 : start},${lines}`;
  return structuredPatch("", "", before, after, "", "", { context: 3, timeout: PATIENCE_MS })?.hunks.flatMap(
    (hunk) => [
      `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
      ...hunk.lines,
    ],
  );
}
