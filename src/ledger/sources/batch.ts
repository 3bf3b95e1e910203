import type { RawEntry } from "../../proof/index.js";

export interface Batch {
  readonly entries: RawEntry[];
  /** From 0 to 1, if the source knows its size. */
  readonly progress?: number;
  /** The newest checkpoint that the source itself keeps. It comes with the first batch. */
  readonly checkpoint?: string | undefined;
  /** A fault of the source that belongs to no one record. */
  readonly flaw?: string;
}
