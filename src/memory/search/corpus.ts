import type { Analysis, Turn } from "./analysis.js";
import { Postings } from "./postings.js";
import type { Segment } from "./segment.js";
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

/** A list for each field, by turn number. A search walks them whole, which objects would make slow. */
class Turns {
  readonly entry: Entry[] = [];
  readonly role: string[] = [];
  /** The number of the speaker's name. */
  readonly speaker: number[] = [];
  readonly timeMs: number[] = [];
  readonly asks: boolean[] = [];
  readonly tellsWhen: boolean[] = [];
  readonly entities: (readonly string[])[] = [];
  /** In terms. */
  readonly length: number[] = [];
  /** The number of its session. A memory with none is a session of its own. */
  readonly thread: number[] = [];
  /** Its neighbours in that session, or -1. */
  readonly previous: number[] = [];
  readonly next: number[] = [];
}

/** The index, in memory. Turns are numbered in the order in which they were added. */
export class Corpus {
  readonly turns = new Turns();
  readonly postings = new Postings();
  readonly vectors = new Vectors();
  /** For each term of a speaker's name, the numbers of those names. */
  readonly speakers = new Map<string, Set<number>>();
  readonly names = new Map<string, number>();
  readonly superseded: Entry[] = [];
  threads = 0;
  totalLength = 0;
  readonly #entries = new Map<string, Entry>();
  readonly #lastOfSession = new Map<string | undefined, number>();

  get size(): number {
    return this.turns.entry.length;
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

  placeOf(turn: number): { position: number; cid: string; index: number } {
    const { position, cid, firstTurn } = this.turns.entry[turn] as Entry;
    return { position, cid, index: turn - firstTurn };
  }

  #addTurn(turn: Turn, entry: Entry, thread: number, previous: number): number {
    const { turns, postings, size: number } = this;
    if (previous >= 0) turns.next[previous] = number;
    turns.entry.push(entry);
    turns.role.push(turn.role);
    turns.speaker.push(this.names.get(turn.name) ?? this.#addSpeaker(turn.name));
    turns.timeMs.push(turn.timeMs);
    turns.asks.push(turn.asks);
    turns.tellsWhen.push(turn.tellsWhen);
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
    // One character of a Chinese name is also part of many words.
    for (const term of termsOf(name).filter((each) => each.length > 1))
      this.speakers.set(term, (this.speakers.get(term) ?? new Set<number>()).add(number));
    return number;
  }
}
