import { invalid, millisecondsOf } from "../capture.js";
import { requireDid } from "../custody/did.js";
import type { SearchOptions } from "../model.js";
import type { Corpus, IndexedTurn } from "./corpus.js";

const HITS_MAX = 1000;

export interface Filter extends Pick<SearchOptions, "session" | "from" | "role" | "name" | "history"> {
  readonly sinceMs: number;
  readonly untilMs: number;
  readonly limit: number;
  readonly minScore: number;
}

export function filterOf({ limit = 10, minScore = 0, since, until, from, ...fields }: SearchOptions): Filter {
  if (!Number.isInteger(limit) || limit < 0 || limit > HITS_MAX)
    throw invalid(`the limit must be a whole number from 0 to ${HITS_MAX}`);
  if (!(minScore >= 0 && minScore <= 1)) throw invalid("the minimum score must be from 0 to 1");
  const sinceMs = since === undefined ? Number.NEGATIVE_INFINITY : millisecondsOf(since, "`since`");
  const untilMs = until === undefined ? Number.POSITIVE_INFINITY : millisecondsOf(until, "`until`");
  return {
    ...fields,
    from: from === undefined ? from : requireDid(from, "`from`"),
    limit,
    minScore,
    sinceMs,
    untilMs,
  };
}

/** For each turn, 1 if it passes. */
export function admit(
  { turns }: Corpus,
  { session, from, role, name, history, sinceMs, untilMs }: Filter,
): Uint8Array {
  const admitted = new Uint8Array(turns.length);
  for (let number = 0; number < turns.length; number++) {
    const turn = turns[number] as IndexedTurn;
    const isWhose = (role === undefined || turn.role === role) && (name === undefined || turn.name === name);
    const isWhere =
      (session === undefined || turn.entry.session === session) && (history || !turn.entry.successor);
    const isFrom = from === undefined || turn.entry.sender === from;
    admitted[number] =
      isWhose && isFrom && isWhere && turn.timeMs >= sinceMs && turn.timeMs <= untilMs ? 1 : 0;
  }
  return admitted;
}
