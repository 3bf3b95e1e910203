import { createReadStream, statSync } from "node:fs";
import { errorMessage, LoricaError } from "../../base/errors.js";
import { splitChainFile } from "../../record/proof/chain-file.js";
import type { Batch } from "./batch.js";
import { type PostgresSource, readPostgres } from "./postgres.js";
import { readSqlite } from "./sqlite.js";

const CHUNK_BYTES = 96 << 10; // Text of this size is still cheap for V8 to collect.

/** Where to read a chain from: a file (`-` is standard input), a SQLite database, or PostgreSQL. */
export type ChainSource = { readonly file: string } | { readonly database: string } | PostgresSource;

/** Reads a chain's records in order, in batches. It never changes the source. */
export function readChainSource(source: ChainSource): AsyncIterable<Batch> {
  if ("file" in source) return readFile(source.file);
  return "database" in source ? readSqlite(source.database) : readPostgres(source);
}

export function fileError(file: string, cause: unknown): LoricaError {
  const message = `cannot read ${file === "-" ? "standard input" : file}: ${errorMessage(cause)}`;
  return new LoricaError("CHAIN_UNREADABLE", message, cause instanceof LoricaError ? cause.hint : undefined, {
    cause,
  });
}

async function* readFile(file: string): AsyncIterable<Batch> {
  try {
    const size = file === "-" ? 0 : statSync(file).size;
    const stream = file === "-" ? process.stdin : createReadStream(file, { highWaterMark: CHUNK_BYTES });
    for await (const entries of splitChainFile(stream)) {
      yield size > 0 ? { entries, progress: stream.bytesRead / size } : { entries };
    }
  } catch (cause) {
    throw fileError(file, cause);
  }
}
