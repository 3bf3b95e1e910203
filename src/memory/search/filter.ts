import { invalidMemoryError, parseTimeMs } from "../capture.js";
import { requireDid } from "../custody/did.js";
import type { SearchOptions } from "../model.js";
import { isInScope } from "../scope.js";
import type { Corpus } from "./corpus.js";

const HITS_MAX = 1000;

/** Validated search options, with their defaults filled in. */
export interface SearchFilter
  extends Pick<SearchOptions, "session" | "scope" | "from" | "role" | "name" | "history"> {
  readonly sinceMs: number;
  readonly untilMs: number;
  readonly limit: number;
  readonly minScore: number;
}

export function parseSearchFilter({
  limit = 10,
  minScore = 0,
  since,
  until,
  from,
  ...fields
}: SearchOptions): SearchFilter {
  if (!Number.isInteger(limit) || limit < 0 || limit > HITS_MAX)
    throw invalidMemoryError(`the limit must be a whole number from 0 to ${HITS_MAX}`);
  if (!(minScore >= 0 && minScore <= 1)) throw invalidMemoryError("the minimum score must be from 0 to 1");
  const sinceMs = since === undefined ? Number.NEGATIVE_INFINITY : parseTimeMs(since, "`since`");
  const untilMs = until === undefined ? Number.POSITIVE_INFINITY : parseTimeMs(until, "`until`");
  return {
    ...fields,
    from: from === undefined ? from : requireDid(from, "`from`"),
    limit,
    minScore,
    sinceMs,
    untilMs,
  };
}

/** Returns a mask with one byte for each turn, which is 1 if the turn passes the filter. */
export function buildFilterMask(
  corpus: Corpus,
  { session, scope, from, role, name, history, sinceMs, untilMs }: SearchFilter,
): Uint8Array {
  const { turns } = corpus;
  const admitted = new Uint8Array(corpus.size).fill(1);
  const keep = <Value>(field: readonly Value[], passes: (value: Value) => boolean): void => {
    for (let turn = 0; turn < field.length; turn++) if (!passes(field[turn] as Value)) admitted[turn] = 0;
  };
  const speaker = corpus.names.get(name ?? "");
  if (name !== undefined) keep(turns.speaker, (each) => each === speaker);
  if (role !== undefined) keep(turns.role, (each) => each === role);
  if (session !== undefined) keep(turns.entry, (each) => each.session === session);
  if (scope !== undefined) keep(turns.entry, (each) => isInScope(each.session, scope));
  if (from !== undefined) keep(turns.entry, (each) => each.sender === from);
  if (Number.isFinite(sinceMs) || Number.isFinite(untilMs))
    keep(turns.timeMs, (each) => each >= sinceMs && each <= untilMs);
  for (const entry of history ? [] : corpus.superseded)
    for (let turn = entry.firstTurn; turns.entry[turn] === entry; turn++) admitted[turn] = 0;
  return admitted;
}
