import type { IndexedTurn, MemoryAnalysis } from "./analysis.js";
import { Postings } from "./postings.js";
import type { Segment } from "./segment.js";
import { extractTerms } from "./terms.js";
import { Vectors } from "./vectors.js";

export interface IndexedMemory {
  readonly position: number;
  readonly cid: string;
  readonly session: string | undefined;
  readonly sender: string | undefined;
  readonly firstTurn: number;
  /** The newest memory that supersedes this one. */
  successor: IndexedMemory | undefined;
}

/**
 * One array for each field, indexed by turn number. A search scans whole arrays, which would be slower with
 * objects.
 */
class Turns {
  readonly entry: IndexedMemory[] = [];
  readonly role: string[] = [];
  /** The speaker's number in `Corpus.names`. */
  readonly speaker: number[] = [];
  readonly timeMs: number[] = [];
  readonly isQuestion: boolean[] = [];
  readonly mentionsTime: boolean[] = [];
  readonly entities: (readonly string[])[] = [];
  /** The number of terms. */
  readonly length: number[] = [];
  /** The number of the turn's session. A memory without a session counts as a session of its own. */
  readonly thread: number[] = [];
  /** The numbers of the adjacent turns in that session, or -1. */
  readonly previous: number[] = [];
  readonly next: number[] = [];
}

/** The decrypted search index, held in RAM. Turns are numbered in the order in which they were added. */
export class Corpus {
  readonly turns = new Turns();
  readonly postings = new Postings();
  readonly vectors = new Vectors();
  /** Maps each term in a speaker's name to the numbers of the speakers that have it. */
  readonly speakers = new Map<string, Set<number>>();
  readonly names = new Map<string, number>();
  readonly superseded: IndexedMemory[] = [];
  threads = 0;
  totalLength = 0;
  readonly #entries = new Map<string, IndexedMemory>();
  readonly #lastOfSession = new Map<string | undefined, number>();

  get size(): number {
    return this.turns.entry.length;
  }

  add({ position, cid, session, sender, supersedes, turns, vectors }: MemoryAnalysis): void {
    const entry: IndexedMemory = {
      position,
      cid,
      session,
      sender,
      firstTurn: this.size,
      successor: undefined,
    };
    this.#entries.set(cid, entry);
    for (const older of supersedes.map((each) => this.#entries.get(each)))
      if (older) {
        if (!older.successor) this.superseded.push(older);
        older.successor = entry;
      }

    let previous = this.#lastOfSession.get(session) ?? -1;
    const thread = previous < 0 ? this.threads++ : (this.turns.thread[previous] as number);
    const width = vectors.length / turns.length;
    for (const [index, turn] of turns.entries()) {
      previous = this.#addTurn(turn, entry, thread, previous);
      if (width > 0) this.vectors.add(vectors.subarray(index * width, (index + 1) * width));
    }
    if (session !== undefined) this.#lastOfSession.set(session, previous);
  }

  addSegment({ analyses, postings }: Segment): void {
    this.postings.addPacked(postings, this.size);
    for (const analysis of analyses) this.add(analysis);
  }

  locate(turn: number): { position: number; cid: string; index: number } {
    const { position, cid, firstTurn } = this.turns.entry[turn] as IndexedMemory;
    return { position, cid, index: turn - firstTurn };
  }

  #addTurn(turn: IndexedTurn, entry: IndexedMemory, thread: number, previous: number): number {
    const { turns, postings, size: number } = this;
    if (previous >= 0) turns.next[previous] = number;
    turns.entry.push(entry);
    turns.role.push(turn.role);
    turns.speaker.push(this.names.get(turn.name) ?? this.#addSpeaker(turn.name));
    turns.timeMs.push(turn.timeMs);
    turns.isQuestion.push(turn.isQuestion);
    turns.mentionsTime.push(turn.mentionsTime);
    turns.entities.push(turn.entities);
    turns.length.push(turn.length);
    turns.thread.push(thread);
    turns.previous.push(previous);
    turns.next.push(-1);
    for (const term of turn.terms) postings.add(term, number);
    this.totalLength += turn.length;
    return number;
  }

  #addSpeaker(name: string): number {
    const number = this.names.size;
    this.names.set(name, number);
    // Skip single characters, because one character of a Chinese name also occurs in many ordinary words.
    for (const term of extractTerms(name).filter((each) => each.length > 1))
      this.speakers.set(term, (this.speakers.get(term) ?? new Set<number>()).add(number));
    return number;
  }
}
