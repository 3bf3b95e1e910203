// The JSON files in the snapshots folder, named `NAME.KIND.json`. An object is kept as long as one refers to it.
import { rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { writeDurably } from "../../base/files.js";
import { namesIn } from "../../base/paths.js";
import { readStored, stringifyWithChecksum } from "../../base/stored.js";
import type { FolderMove } from "../workspace/moves.js";
import type { RawPath } from "../workspace/raw-paths.js";
import type { EntryChange, SnapshotEntry } from "./entries.js";
import type { Capture } from "./listing.js";

const FORMAT = {
  version: 2,
  hasChecksum: true,
  code: "SNAPSHOT_UNREADABLE",
  remedy: "remove the file; that run can then no longer be undone",
  // Version 2 only adds fields.
  parse: (text: string) => {
    const content = JSON.parse(text);
    return content.version === 1 ? { ...content, version: 2 } : content;
  },
} as const;

export interface RunChanges {
  readonly changes: readonly EntryChange[];
  /** Changes after this time are not attributed to the run. */
  readonly endedMs: number;
  /** Set if the changes were stored before they were made. Only their content then says which are in place. */
  readonly isPlanned?: true;
  /** The folders that the snapshot covers. */
  readonly folders?: readonly RawPath[];
  /** The paths that the snapshot left out, and in which something has changed since it was taken. */
  readonly uncovered?: Uncovered | undefined;
  /** The folders that were moved during the run. The stored paths are those from before the moves. */
  readonly moves?: readonly FolderMove[];
}

export interface Uncovered {
  readonly paths: readonly RawPath[];
  readonly sinceMs: number;
}

/** What each kind of file contains. */
interface Holders {
  /** The state before a run. Version 1 has `area` and `entries` instead of `capture`. */
  before:
    | { readonly capture: Capture; readonly uncovered?: Uncovered | undefined }
    | { readonly area: Capture["area"]; readonly entries: [RawPath, SnapshotEntry][] };
  after: RunChanges;
  plan: RunChanges;
  pin: { readonly captures: readonly Capture[]; readonly hashes: readonly string[] };
  /** The newest capture of some roots, which makes the next one quick. */
  recent: { readonly capture: Capture };
}

type HolderKind = keyof Holders;
const KINDS: readonly HolderKind[] = ["before", "after", "plan", "pin", "recent"];

export class HolderFiles {
  constructor(readonly folder: string) {}

  path(name: string, kind: HolderKind): string {
    return join(this.folder, `${encodeURIComponent(name)}.${kind}.json`);
  }

  /** The names of the files of one kind, newest first. */
  names(kind: HolderKind): string[] {
    const suffix = `.${kind}.json`;
    return namesIn(this.folder)
      .filter((file) => file.endsWith(suffix))
      .map((file) => decodeURIComponent(file.slice(0, -suffix.length)))
      .map((name) => ({ name, writtenMs: this.writtenMs(name, kind) }))
      .sort((a, b) => b.writtenMs - a.writtenMs)
      .map(({ name }) => name);
  }

  /** Returns 0 if there is no such file. */
  writtenMs(name: string, kind: HolderKind): number {
    return statSync(this.path(name, kind), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  }

  /** Returns undefined if the file is missing, as when another run has just pruned it. */
  read<Kind extends HolderKind>(name: string, kind: Kind): Holders[Kind] | undefined {
    return readStored<Holders[Kind]>(this.path(name, kind), FORMAT);
  }

  /** Writes a file durably. Its time is at least `notBeforeMs`, so that a clock set back keeps the order. */
  write<Kind extends HolderKind>(name: string, kind: Kind, content: Holders[Kind], notBeforeMs = 0): void {
    writeDurably(this.path(name, kind), stringifyWithChecksum(FORMAT, content));
    const later = new Date(notBeforeMs + 2000); // Some file systems store times in steps of two seconds.
    if (this.writtenMs(name, kind) < notBeforeMs) utimesSync(this.path(name, kind), later, later);
  }

  remove(name: string, kind: HolderKind): void {
    rmSync(this.path(name, kind), { force: true });
  }

  /** Everything that the files refer to: captures, and the hashes of file contents. */
  *references(): Generator<Capture | string | undefined> {
    for (const kind of KINDS) {
      for (const name of this.names(kind)) {
        const held = this.read(name, kind);
        if (!held) continue;
        if ("capture" in held) yield held.capture;
        else if ("captures" in held) yield* [...held.captures, ...held.hashes];
        else if ("entries" in held) for (const [, { hash }] of held.entries) yield hash;
        else for (const { before, after } of held.changes) yield* [before?.hash, after?.hash];
      }
    }
  }
}
