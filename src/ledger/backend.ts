import type { Purpose } from "./checkpoints.js";
import type { Unsealed } from "./seal.js";
import type { Filter, Range, Row } from "./store.js";

export type StoredRecord = Pick<Row, "sequence" | "json">;

/** The home of one agent's chain, which assigns its sequences: SQLite or PostgreSQL. */
export interface Backend {
  readonly agent: string;
  size(): Promise<number>;
  rows(filter: Filter, range: Range): AsyncIterable<StoredRecord>;
  /** Resolves, once they are durable, to a row for each record, or undefined for one whose id is taken. */
  append(records: readonly Unsealed[], postQuantum: boolean): Promise<(Row | undefined)[]>;
  checkpoint(purpose: Purpose): Promise<string>;
  close(): void | Promise<void>;
}
