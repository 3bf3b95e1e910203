// An answer often shares no word with its question: "Since May" follows "How long have you had the dog?". So a turn
// is scored by its own words and meaning, then by its neighbours', its session's, its speaker and its date.
import { isInScope } from "../scope.js";
import type { Corpus } from "./corpus.js";
import { asksWhen, periodIn } from "./dates.js";
import type { Embedder } from "./embedder.js";
import { admit, type Filter } from "./filter.js";
import { termsOf } from "./terms.js";

const WEIGHTS = {
  /** BM25's k1 and b. */
  saturation: 0.6,
  lengthPenalty: 0.4,
  /** Added, for each unit of likeness. */
  meaning: 0.9,
  /** Shares of a turn's score that go to its neighbours, and to turns that have one of its names. */
  afterQuestion: 0.7,
  afterStatement: 0.2,
  beforeReply: 0.3,
  twoAway: 0.2,
  secondHop: 0.3,
  /** Shares of the session's best score, and of the query's words in it. */
  session: 0.25,
  sessionWords: 0.1,
  /** Factors. */
  otherSpeaker: 0.7,
  inPeriod: 2,
  tellsWhen: 1.4,
  substance: 0.1,
};
const QUERY_TERMS_MAX = 64;
const SHORTLIST = 200;
const HOP_FROM = 3;
const HOP_ENTITY_TURNS_MAX = 200;

export interface Ranked {
  readonly turn: number;
  readonly score: number;
}

export function newest(corpus: Corpus, filter: Filter): Ranked[] {
  return best(Float32Array.from(admit(corpus, filter)), filter.limit).map((turn) => ({ turn, score: 0 }));
}

/** The best first, and of equals the newest. */
export async function rank(
  corpus: Corpus,
  query: string,
  embedder: Embedder | undefined,
  filter: Filter,
): Promise<Ranked[]> {
  const admitted = admit(corpus, filter);
  const all = [...new Set(termsOf(query))];
  const { turnsWith, speakersWith } = vocabularyOf(corpus, filter.scope);
  const speakers = new Set(all.flatMap(speakersWith));
  // People say each other's names all the time, and seldom their own.
  const topical = all.filter((term) => speakersWith(term).length === 0);
  const terms = rarestOf((topical.some((term) => turnsWith(term).length > 0) ? topical : all).map(turnsWith));

  const { own, threads } = matchWords(corpus, terms);
  if (embedder)
    addMeaning(
      corpus,
      own,
      await embedder.embedQuery(query),
      filter.history || corpus.superseded.length === 0
        ? admitted
        : admit(corpus, { ...filter, history: true }),
    );
  passOnToSuccessors(corpus, own);
  const scores = inContext(corpus, own, threads, admitted);
  weighCircumstances(corpus, scores, query, speakers);
  addSecondHop(corpus, scores, new Set(all), admitted);
  return best(scores, filter.limit)
    .map((turn) => ({ turn, score: 1 - 1 / (1 + (scores[turn] as number)) }))
    .filter(({ score }) => score >= filter.minScore);
}

/** The turns and the speakers that have a term. Only those in `scope`, or a score would confirm a guess at another person's words. */
function vocabularyOf(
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

function rarity(among: number, having: number): number {
  return Math.log(1 + (Math.max(among - having, 0) + 0.5) / (having + 0.5));
}

/** BM25 for each turn, and which of the terms each session has, both as a share of the query's whole weight. */
function matchWords(
  corpus: Corpus,
  lists: readonly (readonly number[])[],
): { own: Float32Array; threads: Float32Array } {
  const { turns, size } = corpus;
  const [own, threads] = [new Float32Array(size), new Float32Array(corpus.threads)];
  const countedFor = new Int8Array(corpus.threads).fill(-1);
  const whole = lists.reduce((sum, list) => sum + rarity(size, list.length), 0);
  const usualLength = corpus.totalLength / size;
  const { saturation, lengthPenalty } = WEIGHTS;
  for (const [index, list] of lists.entries()) {
    const weight = rarity(size, list.length) / whole;
    for (let at = 0, times = 1; at < list.length; at += times) {
      const number = list[at] as number;
      for (times = 1; list[at + times] === number; ) times++;
      const length = turns.length[number] as number;
      const thread = turns.thread[number] as number;
      const dilution = saturation * (1 - lengthPenalty + (lengthPenalty * length) / usualLength);
      (own[number] as number) += (weight * times * (saturation + 1)) / (times + dilution);
      if (countedFor[thread] !== index) (threads[thread] as number) += weight;
      countedFor[thread] = index;
    }
  }
  return { own, threads };
}

function addMeaning({ vectors }: Corpus, own: Float32Array, asked: Float32Array, admitted: Uint8Array): void {
  const { query, unrelated } = vectors.sharpen(asked);
  for (const turn of new Set([...vectors.candidates(query, admitted), ...best(own, SHORTLIST)]))
    (own[turn] as number) += WEIGHTS.meaning * Math.max(0, vectors.cosine(turn, query) - unrelated);
}

/** "I moved to Contoso" answers what "I work at Northwind" did, and shares no word with the question. */
function passOnToSuccessors({ turns, superseded }: Corpus, own: Float32Array): void {
  for (const entry of superseded.toSorted((a, b) => a.position - b.position)) {
    const heir = entry.successor?.firstTurn ?? 0;
    for (let turn = entry.firstTurn; turns.entry[turn] === entry; turn++)
      own[heir] = Math.max(own[heir] as number, own[turn] as number);
  }
}

function inContext(
  { turns }: Corpus,
  own: Float32Array,
  threadWords: Float32Array,
  admitted: Uint8Array,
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
    give(next, score * (turns.asks[number] ? WEIGHTS.afterQuestion : WEIGHTS.afterStatement));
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
    scores[number] = admitted[number] ? (scores[number] as number) + bonus : 0;
  }
  return scores;
}

function weighCircumstances(
  corpus: Corpus,
  scores: Float32Array,
  query: string,
  speakers: ReadonlySet<number>,
): void {
  const [period, wantsTime] = [periodIn(query), asksWhen(query)];
  const usualLength = corpus.totalLength / corpus.size || 1;
  const { speaker, timeMs, tellsWhen, length } = corpus.turns;
  const bySpeaker = new Float64Array(corpus.names.size).fill(speakers.size > 0 ? WEIGHTS.otherSpeaker : 1);
  for (const named of speakers) bySpeaker[named] = 1;
  for (let number = 0; number < scores.length; number++) {
    if (scores[number] === 0) continue;
    const when = timeMs[number] as number;
    let factor = 1 + WEIGHTS.substance * (Math.min((length[number] as number) / usualLength, 2) - 1);
    factor *= bySpeaker[speaker[number] as number] as number;
    if (period && when >= period.fromMs && when < period.toMs) factor *= WEIGHTS.inPeriod;
    if (wantsTime && tellsWhen[number]) factor *= WEIGHTS.tellsWhen;
    (scores[number] as number) *= factor;
  }
}

/** "Where is my employer based?" finds "I work at Contoso", whose name leads on to "Contoso is in Oslo". */
function addSecondHop(
  { turns, postings, speakers }: Corpus,
  scores: Float32Array,
  asked: ReadonlySet<string>,
  admitted: Uint8Array,
): void {
  const gains = new Map<number, number>();
  for (const from of best(scores, HOP_FROM)) {
    for (const entity of turns.entities[from] ?? []) {
      const others = postings.of(entity);
      if (asked.has(entity) || speakers.has(entity) || others.length > HOP_ENTITY_TURNS_MAX) continue;
      const gain = (WEIGHTS.secondHop * (scores[from] as number) * 2) / Math.max(others.length, 2);
      for (const turn of others)
        if (turn !== from && admitted[turn]) gains.set(turn, Math.max(gains.get(turn) ?? 0, gain));
    }
  }
  for (const [turn, gain] of gains) (scores[turn] as number) += gain;
}

/** The turns with the highest scores above zero. */
function best(scores: Float32Array, limit: number): number[] {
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
