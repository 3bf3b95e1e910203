// A draft has placeholders where the project has secrets. An edit to such a file lands with the secrets put back.

import { readFileSync } from "node:fs";
import type { Masker, UnmaskFault } from "../masks/masker.js";
import { type SnapshotEntry, withContent } from "../snapshot/entries.js";
import { FILE_BYTES_MAX, type RawPath, rawToBytes } from "../workspace/raw-paths.js";
import { readLanded } from "./changes.js";
import type { Draft } from "./draft.js";
import type { ReviewedChange } from "./model.js";

const FAULTS: Readonly<Record<UnmaskFault, string>> = {
  "drops-secret": "the draft's version lacks one of your secrets",
  "exposes-secret": "the draft's version would leave one of your secrets unmasked",
  "foreign-placeholder": "the draft's version has a placeholder that stands for none of the file's secrets",
};

/**
 * Returns the changes with real secrets on both sides. A change that cannot keep them safe goes to `conflicts`
 * instead. With `mayDrop`, a secret may be removed, but still not exposed.
 */
export function unmaskChanges(
  draft: Draft,
  changes: readonly ReviewedChange[],
  { masker, mayDrop }: { masker(): Masker; mayDrop: boolean },
  conflicts: Map<RawPath, string>,
): ReviewedChange[] {
  const { objects, store } = draft.snapshots;
  const formats = new Map(draft.state.masked);
  if (!changes.some(({ path }) => formats.has(path))) return [...changes];
  const originals = new Map([...store.entries(draft.state.base)].filter(([path]) => formats.has(path)));
  const landed = readLanded(draft);
  const covers = new Map(draft.state.covers);
  const read = (entry: SnapshotEntry | undefined): string | undefined =>
    entry?.hash && entry.size <= FILE_BYTES_MAX ? objects.read(entry.hash).toString("latin1") : undefined;
  const withText = (entry: SnapshotEntry, text: string): SnapshotEntry => ({
    ...entry,
    size: text.length,
    inode: 0,
    hash: objects.addBytes(rawToBytes(text)),
  });

  return changes.flatMap((change) => {
    const { path, before, after } = change;
    const format = formats.get(path);
    if (!format || before?.kind !== "file") return change;
    // In a layer, the project's own file is the base.
    const original = covers.has(path) && !landed.has(path) ? before : originals.get(path);
    const real = read(original) ?? withContent(path, (file) => readFileSync(file, "latin1")) ?? "";
    const shown = original === before ? masker().mask(real, format) : (read(before) ?? "");
    const unmask = (edited: string, isLenient: boolean) =>
      masker().unmask({ real, shown, edited }, format, isLenient);
    const earlier = landed.has(path) ? unmask(shown, true) : { content: real };
    const base =
      "content" in earlier && (landed.has(path) || !original) ? withText(before, earlier.content) : original;
    const edited = read(after);
    // A file that was shown empty, because its secrets could not be told from the rest, cannot be edited.
    const result =
      edited === undefined || shown === "" ? { fault: "drops-secret" as const } : unmask(edited, mayDrop);
    if ("content" in result)
      return { ...change, before: base, after: after && withText(after, result.content) };
    if (result.fault === "drops-secret" && mayDrop) return { ...change, before: base };
    conflicts.set(path, FAULTS[result.fault]);
    return [];
  });
}
