// Turns stored files into git objects.
import { LoricaError } from "../../../base/errors.js";
import type { SnapshotEntry } from "../../snapshot/entries.js";
import type { SnapshotObjects } from "../../snapshot/objects.js";
import { type RawPath, rawToBytes, toRaw, toText } from "../../workspace/raw-paths.js";
import type { ScratchRepository } from "./scratch.js";

/** Git does not convert line endings in a file this large in practice, because such a file is not text. */
const TEXT_BYTES_MAX = 64 << 20;

/** Stores files and links byte for byte, and returns each one's `MODE ID`. Their content must be in `objects`. */
export function writeBlobs(
  scratch: ScratchRepository,
  objects: SnapshotObjects,
  entries: readonly SnapshotEntry[],
  { isStored } = { isStored: true },
): Map<SnapshotEntry, string> {
  const quote = (path: RawPath): string => `"${path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"\n`;
  const input = entries.map((entry) => quote(storedPath(entry, objects))).join("");
  const ids = scratch.lines(
    ["-c", "core.compression=1", "hash-object", ...(isStored ? ["-w"] : []), "--no-filters", "--stdin-paths"],
    { input },
  );
  return new Map(entries.map((entry, index) => [entry, `${gitMode(entry)} ${ids[index]}`]));
}

/**
 * Like `writeBlobs`, but converts the files as `git add` would under the user's own attributes. Throws if one
 * needs a filter, because that is a program, and may be one that the draft has changed.
 */
export function addFiles(
  scratch: ScratchRepository,
  objects: SnapshotObjects,
  workTree: RawPath,
  files: ReadonlyMap<RawPath, SnapshotEntry>,
): Map<RawPath, string> {
  const input = Array.from(files.keys(), (name) => `${name}\0`).join("");
  const attributes = scratch.run(
    ["check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding"],
    { workTree, input },
  );
  const converted = new Set<RawPath>();
  for (const [, name = "", attribute, value = ""] of attributes.matchAll(/([^\0]*)\0([^\0]*)\0([^\0]*)\0/g)) {
    if (["unspecified", "unset"].includes(value) || files.get(name)?.kind !== "file") continue;
    if (attribute === "filter")
      throw new LoricaError(
        "DRAFT_GIT_FAILED",
        `${toText(name)} is not committed in the draft, and git would need its ${toText(value)} filter to commit it`,
        "apply the draft without --branch, or have the agent commit the file: lorica run --continue-draft",
      );
    converted.add(name);
  }
  const plain = writeBlobs(scratch, objects, [...files.values()]);
  return new Map(
    Array.from(files, ([name, entry]) => {
      const hasReturn =
        entry.kind === "file" &&
        entry.size <= TEXT_BYTES_MAX &&
        objects.read(entry.hash ?? "").includes("\r\n");
      if (!hasReturn && !converted.has(name)) return [name, plain.get(entry) as string];
      const id = scratch
        .run(["hash-object", "-w", `--path=${name}`, "--", storedPath(entry, objects)], { workTree })
        .trim();
      return [name, `${gitMode(entry)} ${id}`];
    }),
  );
}

function gitMode({ kind, mode }: SnapshotEntry): string {
  return kind === "link" ? "120000" : mode & 0o100 ? "100755" : "100644";
}

function storedPath({ kind, target = "", hash = "" }: SnapshotEntry, objects: SnapshotObjects): RawPath {
  return toRaw(objects.path(kind === "link" ? objects.addBytes(rawToBytes(target)) : hash));
}
