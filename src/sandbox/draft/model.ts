// The types that the steps of reviewing and applying a draft pass to each other.
import type { EntryChange } from "../snapshot/entries.js";
import type { RawPath } from "../workspace/raw-paths.js";

/**
 * A change that the agent made, under the project's path. `before` is what the draft started from, or what last
 * landed. A file's content may not be stored yet: see `storeContent`.
 */
export interface DraftChange extends EntryChange {
  /** Where `after` is on disk. */
  readonly source: RawPath;
  /**
   * Set in a layer. No earlier version is kept there, so `before` is the project's file as it is now. It is
   * `stale` if the user has changed that since the draft was made.
   */
  readonly layer?: "fresh" | "stale" | undefined;
}

/** Why a change lands only if the user names it. */
export interface Protection {
  readonly reason: string;
  /** Naming this path, or one below it, is enough. Naming a folder above it is not. */
  readonly unit: RawPath;
}

export interface ReviewedChange extends DraftChange {
  /** True if git ignores the path, by the project's rules or the draft's, and does not track it. */
  readonly isIgnored: boolean;
  readonly protection: Protection | undefined;
  /** The git folder that the path is, or is in. */
  readonly gitFolder: RawPath | undefined;
}

/** A change that cannot land. Nothing is written at its path. */
export interface Conflict {
  readonly path: RawPath;
  readonly reason: string;
}
