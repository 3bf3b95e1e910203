import type { RawEntry } from "../../record/proof/entry.js";
import type { Flaw } from "../../record/proof/faults.js";
import type { Anchored } from "../anchors/queue.js";

export interface Batch {
  readonly entries: RawEntry[];
  /** From 0 to 1, if the source knows its size. */
  readonly progress?: number;
  /** The checkpoints that the source itself keeps. They come with the first batch. */
  readonly checkpoints?: Anchored[] | undefined;
  /** A fault of the source that belongs to no one record. */
  readonly flaw?: Flaw;
}
