import type { CheckpointPurpose } from "./checkpoints.js";
import type { Unsealed } from "./seal.js";
import type { ColumnFilter, RecordRow, SequenceRange } from "./store.js";

export type StoredRecord = Pick<RecordRow, "sequence" | "json">;

/** The database that stores one agent's chain and assigns its sequence numbers: SQLite or PostgreSQL. */
export interface Backend {
  readonly agent: string;
  size(): Promise<number>;
  rows(filter: ColumnFilter, range: SequenceRange): AsyncIterable<StoredRecord>;
  /**
   * Seals and stores records. Once they are durable, resolves to a row for each, or undefined for a duplicate
   * id.
   */
  append(records: readonly Unsealed[], postQuantum: boolean): Promise<(RecordRow | undefined)[]>;
  /** Resolves to the text of a signed checkpoint of the whole chain. */
  checkpoint(purpose: CheckpointPurpose): Promise<string>;
  close(): void | Promise<void>;
}
