// Ranks turns for a query. An answer often shares no word with its question: "Since May" follows "How long
// have you had the dog?". So a turn is scored first by its own words and meaning, and then by its neighbours,
// session, speaker and date.
import { isInScope } from "../scope.js";
import type { Corpus } from "./corpus.js";
import { asksWhen, findPeriod } from "./dates.js";
import type { Embedder } from "./embedder.js";
import { buildFilterMask, type SearchFilter } from "./filter.js";
import { extractTerms } from "./terms.js";

const WEIGHTS = {
  /** BM25's k1 and b. */
  saturation: 0.6,
  lengthPenalty: 0.4,
  /** Multiplies the cosine similarity, which is then added to the lexical score. */
  meaning: 0.9,
  /**
   * The fractions of a turn's score that go to its neighbours, and to turns that mention one of the same
   * names.
   */
  afterQuestion: 0.7,
  afterStatement: 0.2,
  beforeReply: 0.3,
  twoAway: 0.2,
  secondHop: 0.3,
  /** Bonuses for the best score in a turn's session, and for how much of the query that session contains. */
  session: 0.25,
  sessionWords: 0.1,
  /** Multipliers. `substance` sets how much longer turns are favoured. */
  otherSpeaker: 0.7,
  inPeriod: 2,
  mentionsTime: 1.4,
  substance: 0.1,
};
const QUERY_TERMS_MAX = 64;
const SHORTLIST = 200;
const HOP_FROM = 3;
const HOP_ENTITY_TURNS_MAX = 200;

export interface RankedTurn {
  readonly turn: number;
  readonly score: number;
}

/** Returns the newest turns that pass the filter. Recall uses it when there is no query. */
export function newestTurns(corpus: Corpus, filter: SearchFilter): RankedTurn[] {
  return topTurns(Float32Array.from(buildFilterMask(corpus, filter)), filter.limit).map((turn) => ({
    turn,
    score: 0,
  }));
}

/** Returns the best matches first. Among equal scores, the newest comes first. */
export async function rankTurns(
  corpus: Corpus,
  query: string,
  embedder: Embedder | undefined,
  filter: SearchFilter,
): Promise<RankedTurn[]> {
  const mask = buildFilterMask(corpus, filter);
  const all = [...new Set(extractTerms(query))];
  const { turnsWith, speakersWith } = scopedLookups(corpus, filter.scope);
  const speakers = new Set(all.flatMap(speakersWith));
  // Match speakers' names against the speaker and not the text: people mostly say other people's names.
  const topical = all.filter((term) => speakersWith(term).length === 0);
  const terms = rarestOf((topical.some((term) => turnsWith(term).length > 0) ? topical : all).map(turnsWith));

  const { own, threads } = matchWords(corpus, terms);
  if (embedder)
    addSemanticScores(
      corpus,
      own,
      await embedder.embedQuery(query),
      filter.history || corpus.superseded.length === 0
        ? mask
        : buildFilterMask(corpus, { ...filter, history: true }),
    );
  scoreSuccessors(corpus, own);
  const scores = addContextScores(corpus, own, threads, mask);
  applyMultipliers(corpus, scores, query, speakers);
  addSecondHop(corpus, scores, new Set(all), mask);
  return topTurns(scores, filter.limit)
    .map((turn) => ({ turn, score: 1 - 1 / (1 + (scores[turn] as number)) }))
    .filter(({ score }) => score >= filter.minScore);
}

/**
 * Returns lookups of the turns and speakers that have a term. They cover only `scope`, because otherwise a
 * score could confirm a guess about another person's words.
 */
function scopedLookups(
  { turns, postings, speakers }: Corpus,
  scope: string | undefined,
): Record<"turnsWith" | "speakersWith", (term: string) => readonly number[]> {
  const namedBy = (term: string): number[] => [...(speakers.get(term) ?? [])];
  if (scope === undefined) return { turnsWith: (term) => postings.of(term), speakersWith: namedBy };
  const isVisible = (turn: number): boolean => isInScope(turns.entry[turn]?.session, scope);
  const visibleSpeakers = new Set(turns.speaker.filter((_, turn) => isVisible(turn)));
  return {
    turnsWith: (term) => postings.of(term).filter(isVisible),
    speakersWith: (term) => namedBy(term).filter((speaker) => visibleSpeakers.has(speaker)),
  };
}

function rarestOf(all: readonly (readonly number[])[]): (readonly number[])[] {
  const lists = all.filter((list) => list.length > 0);
  return lists.sort((a, b) => a.length - b.length).slice(0, QUERY_TERMS_MAX);
}

function inverseFrequency(among: number, having: number): number {
  return Math.log(1 + (Math.max(among - having, 0) + 0.5) / (having + 0.5));
}

/**
 * Computes BM25 for each turn, and the weight of the query terms in each session. Both are relative to the
 * query's total weight.
 */
function matchWords(
  corpus: Corpus,
  lists: readonly (readonly number[])[],
): { own: Float32Array; threads: Float32Array } {
  const { turns, size } = corpus;
  const [own, threads] = [new Float32Array(size), new Float32Array(corpus.threads)];
  const countedFor = new Int8Array(corpus.threads).fill(-1);
  const whole = lists.reduce((sum, list) => sum + inverseFrequency(size, list.length), 0);
  const meanLength = corpus.totalLength / size;
  const { saturation, lengthPenalty } = WEIGHTS;
  for (const [index, list] of lists.entries()) {
    const weight = inverseFrequency(size, list.length) / whole;
    for (let at = 0, times = 1; at < list.length; at += times) {
      const number = list[at] as number;
      for (times = 1; list[at + times] === number; ) times++;
      const length = turns.length[number] as number;
      const thread = turns.thread[number] as number;
      const lengthNorm = saturation * (1 - lengthPenalty + (lengthPenalty * length) / meanLength);
      (own[number] as number) += (weight * times * (saturation + 1)) / (times + lengthNorm);
      if (countedFor[thread] !== index) (threads[thread] as number) += weight;
      countedFor[thread] = index;
    }
  }
  return { own, threads };
}

function addSemanticScores(
  { vectors }: Corpus,
  own: Float32Array,
  asked: Float32Array,
  mask: Uint8Array,
): void {
  const { query, unrelated } = vectors.removeBackground(asked);
  for (const turn of new Set([...vectors.candidates(query, mask), ...topTurns(own, SHORTLIST)]))
    (own[turn] as number) += WEIGHTS.meaning * Math.max(0, vectors.cosine(turn, query) - unrelated);
}

/**
 * Gives a memory the score of the one that it supersedes. "I moved to Contoso" answers the same question as
 * "I work at Northwind", although it shares no word with that question.
 */
function scoreSuccessors({ turns, superseded }: Corpus, own: Float32Array): void {
  for (const entry of superseded.toSorted((a, b) => a.position - b.position)) {
    const successorTurn = entry.successor?.firstTurn ?? 0;
    for (let turn = entry.firstTurn; turns.entry[turn] === entry; turn++)
      own[successorTurn] = Math.max(own[successorTurn] as number, own[turn] as number);
  }
}

/** Spreads each turn's score to its neighbours, adds the session bonuses, and zeroes the filtered-out turns. */
function addContextScores(
  { turns }: Corpus,
  own: Float32Array,
  threadWords: Float32Array,
  mask: Uint8Array,
): Float32Array {
  const scores = new Float32Array(own.length);
  const threadBest = new Float32Array(threadWords.length);
  const give = (to: number, amount: number): void => {
    if (to >= 0) (scores[to] as number) += amount;
  };
  for (let number = 0; number < own.length; number++) {
    const score = own[number] as number;
    if (score === 0) continue;
    const previous = turns.previous[number] as number;
    const next = turns.next[number] as number;
    const thread = turns.thread[number] as number;
    give(number, score);
    give(next, score * (turns.isQuestion[number] ? WEIGHTS.afterQuestion : WEIGHTS.afterStatement));
    give(previous, score * WEIGHTS.beforeReply);
    if (next >= 0) give(turns.next[next] as number, score * WEIGHTS.twoAway);
    if (previous >= 0) give(turns.previous[previous] as number, score * WEIGHTS.twoAway);
    threadBest[thread] = Math.max(threadBest[thread] as number, score);
  }
  for (let number = 0; number < scores.length; number++) {
    if (scores[number] === 0) continue;
    const thread = turns.thread[number] as number;
    const bonus =
      WEIGHTS.session * (threadBest[thread] as number) +
      WEIGHTS.sessionWords * (threadWords[thread] as number);
    scores[number] = mask[number] ? (scores[number] as number) + bonus : 0;
  }
  return scores;
}

function applyMultipliers(
  corpus: Corpus,
  scores: Float32Array,
  query: string,
  speakers: ReadonlySet<number>,
): void {
  const [period, wantsTime] = [findPeriod(query), asksWhen(query)];
  const meanLength = corpus.totalLength / corpus.size || 1;
  const { speaker, timeMs, mentionsTime, length } = corpus.turns;
  const bySpeaker = new Float64Array(corpus.names.size).fill(speakers.size > 0 ? WEIGHTS.otherSpeaker : 1);
  for (const named of speakers) bySpeaker[named] = 1;
  for (let number = 0; number < scores.length; number++) {
    if (scores[number] === 0) continue;
    const when = timeMs[number] as number;
    let factor = 1 + WEIGHTS.substance * (Math.min((length[number] as number) / meanLength, 2) - 1);
    factor *= bySpeaker[speaker[number] as number] as number;
    if (period && when >= period.fromMs && when < period.toMs) factor *= WEIGHTS.inPeriod;
    if (wantsTime && mentionsTime[number]) factor *= WEIGHTS.mentionsTime;
    (scores[number] as number) *= factor;
  }
}

/**
 * Boosts turns that share a name with a top hit. "Where is my employer based?" finds "I work at Contoso",
 * which leads to "Contoso is in Oslo".
 */
function addSecondHop(
  { turns, postings, speakers }: Corpus,
  scores: Float32Array,
  asked: ReadonlySet<string>,
  mask: Uint8Array,
): void {
  const gains = new Map<number, number>();
  for (const from of topTurns(scores, HOP_FROM)) {
    for (const entity of turns.entities[from] ?? []) {
      const others = postings.of(entity);
      if (asked.has(entity) || speakers.has(entity) || others.length > HOP_ENTITY_TURNS_MAX) continue;
      const gain = (WEIGHTS.secondHop * (scores[from] as number) * 2) / Math.max(others.length, 2);
      for (const turn of others)
        if (turn !== from && mask[turn]) gains.set(turn, Math.max(gains.get(turn) ?? 0, gain));
    }
  }
  for (const [turn, gain] of gains) (scores[turn] as number) += gain;
}

/** Returns the turns with the highest positive scores, best first. */
function topTurns(scores: Float32Array, limit: number): number[] {
  const chosen: number[] = [];
  const keepBest = (): number => {
    chosen.sort((a, b) => (scores[b] as number) - (scores[a] as number) || b - a).splice(limit);
    return scores[chosen.at(-1) ?? 0] as number;
  };
  for (let turn = scores.length - 1, floor = 0; turn >= 0 && limit > 0; turn--) {
    if ((scores[turn] as number) > floor && chosen.push(turn) >= 2 * limit) floor = keepBest();
  }
  keepBest();
  return chosen;
}
