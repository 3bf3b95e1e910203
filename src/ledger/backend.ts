import type { Purpose } from "./checkpoints.js";
import type { Unsealed } from "./seal.js";
import type { Filter, Range, Row } from "./store.js";

export type StoredRecord = Pick<Row, "sequence" | "json">;

/** The database that stores one agent's chain and assigns its sequence numbers: SQLite or PostgreSQL. */
export interface Backend {
  readonly agent: string;
  size(): Promise<number>;
  rows(filter: Filter, range: Range): AsyncIterable<StoredRecord>;
  /**
   * Seals and stores records. Once they are durable, resolves to a row for each, or undefined for a duplicate
   * id.
   */
  append(records: readonly Unsealed[], postQuantum: boolean): Promise<(Row | undefined)[]>;
  checkpoint(purpose: Purpose): Promise<string>;
  close(): void | Promise<void>;
}
