import type { RawEntry } from "../../record/proof/entry.js";
import type { Flaw } from "../../record/proof/faults.js";
import type { AnchoredCheckpoint } from "../anchors/queue.js";

/**
 * Some consecutive records from a source. It has its own file so that the sources do not import source.ts.
 */
export interface Batch {
  readonly entries: RawEntry[];
  /** From 0 to 1, if the source knows its size. */
  readonly progress?: number;
  /** The checkpoints that the source itself stores. They come with the first batch. */
  readonly checkpoints?: AnchoredCheckpoint[] | undefined;
  /** A flaw in the source that does not belong to any one record. */
  readonly flaw?: Flaw;
}
