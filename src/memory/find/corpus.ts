import type { Analysis, Turn } from "./analysis.js";
import { termsOf } from "./terms.js";
import { Vectors } from "./vectors.js";

export interface Entry {
  readonly position: number;
  readonly cid: string;
  readonly session: string | undefined;
  readonly sender: string | undefined;
  readonly firstTurn: number;
  /** The newest memory that replaces it. */
  successor: Entry | undefined;
}

export interface IndexedTurn extends Omit<Turn, "terms"> {
  readonly entry: Entry;
  /** In terms. */
  readonly length: number;
  /** The number of its session. A memory with none is a session of its own. */
  readonly thread: number;
  /** Its neighbours in that session, or -1. */
  readonly previous: number;
  next: number;
}

/** The index, in memory. Turns are numbered in the order in which they were added. */
export class Corpus {
  readonly turns: IndexedTurn[] = [];
  /** For each term its turns, in order, a turn once for each time that it has the term. */
  readonly postings = new Map<string, number[]>();
  readonly vectors = new Vectors();
  /** For each term of a speaker's name, those names. */
  readonly speakers = new Map<string, Set<string>>();
  readonly superseded: Entry[] = [];
  threads = 0;
  totalLength = 0;
  readonly #names = new Set<string>();
  readonly #entries = new Map<string, Entry>();
  readonly #lastOfSession = new Map<string | undefined, number>();

  get size(): number {
    return this.turns.length;
  }

  add({ position, cid, session, sender, supersedes, turns, vectors }: Analysis): void {
    const entry: Entry = { position, cid, session, sender, firstTurn: this.size, successor: undefined };
    this.#entries.set(cid, entry);
    for (const older of supersedes.map((each) => this.#entries.get(each)))
      if (older) {
        if (!older.successor) this.superseded.push(older);
        older.successor = entry;
      }

    let previous = this.#lastOfSession.get(session) ?? -1;
    const thread = previous < 0 ? this.threads++ : (this.turns[previous] as IndexedTurn).thread;
    const width = vectors.length / turns.length;
    for (const [index, { role, name, timeMs, asks, tellsWhen, terms, entities }] of turns.entries()) {
      const number = this.size;
      if (previous >= 0) (this.turns[previous] as IndexedTurn).next = number;
      this.turns.push({
        role,
        name,
        timeMs,
        asks,
        tellsWhen,
        entities,
        entry,
        length: terms.length,
        thread,
        previous,
        next: -1,
      });
      for (const term of terms)
        if (this.postings.get(term)?.push(number) === undefined) this.postings.set(term, [number]);
      if (width > 0) this.vectors.add(vectors.subarray(index * width, (index + 1) * width));
      if (!this.#names.has(name)) this.#addSpeaker(name);
      this.totalLength += terms.length;
      previous = number;
    }
    if (session !== undefined) this.#lastOfSession.set(session, previous);
  }

  placeOf(turn: number): { position: number; cid: string; index: number } {
    const { position, cid, firstTurn } = (this.turns[turn] as IndexedTurn).entry;
    return { position, cid, index: turn - firstTurn };
  }

  #addSpeaker(name: string): void {
    this.#names.add(name);
    // One character of a Chinese name is also part of many words.
    for (const term of termsOf(name).filter((each) => each.length > 1))
      this.speakers.set(term, (this.speakers.get(term) ?? new Set<string>()).add(name));
  }
}
