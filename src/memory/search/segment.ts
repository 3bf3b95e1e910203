import type { IndexedTurn, MemoryAnalysis } from "./analysis.js";
import { type PackedPostings, packPostings } from "./postings.js";

/** The index of a range of memories. Its turns have empty `terms`, because those are in the postings. */
export interface Segment {
  readonly analyses: readonly MemoryAnalysis[];
  readonly postings: PackedPostings;
}

type PackedTurn = [
  role: number,
  name: number,
  timeMs: number,
  flags: number,
  length: number,
  entities: number[],
];
type Packed = [
  position: number,
  cid: string,
  session: string | null,
  sender: string | null,
  supersedes: string[],
  vectorBytes: number,
  turns: PackedTurn[],
];

/**
 * Serialises a segment as one line of JSON followed by all the vectors. Roles and names go in a string table.
 */
export function packSegment(analyses: readonly MemoryAnalysis[]): Buffer {
  const words = new Map<string, number>();
  const numberOf = (word: string): number => words.get(word) ?? words.set(word, words.size).size - 1;
  const packTurn = (turn: IndexedTurn): PackedTurn => [
    numberOf(turn.role),
    numberOf(turn.name),
    turn.timeMs,
    Number(turn.isQuestion) + 2 * Number(turn.mentionsTime),
    turn.length,
    turn.entities.map(numberOf),
  ];
  const packed = analyses.map(
    (each): Packed => [
      each.position,
      each.cid,
      each.session ?? null,
      each.sender ?? null,
      [...each.supersedes],
      each.vectors.length,
      each.turns.map(packTurn),
    ],
  );
  const postings = packPostings(analyses.flatMap(({ turns }) => turns));
  const vectors = analyses.map(
    ({ vectors }) => new Uint8Array(vectors.buffer, vectors.byteOffset, vectors.length),
  );
  return Buffer.concat([
    Buffer.from(`${JSON.stringify([[...words.keys()], packed, postings])}\n`),
    ...vectors,
  ]);
}

export function unpackSegment(bytes: Buffer): Segment {
  let offset = bytes.indexOf("\n") + 1;
  const [words, packed, postings]: [string[], Packed[], PackedPostings] = JSON.parse(
    bytes.toString("utf8", 0, offset),
  );
  const wordOf = (number: number): string => words[number] ?? "";
  const analyses = packed.map(([position, cid, session, sender, supersedes, vectorBytes, turns]) => {
    offset += vectorBytes;
    return {
      position,
      cid,
      session: session ?? undefined,
      sender: sender ?? undefined,
      supersedes,
      turns: turns.map(([role, name, timeMs, flags, length, entities]) => ({
        role: wordOf(role),
        name: wordOf(name),
        timeMs,
        isQuestion: (flags & 1) > 0,
        mentionsTime: (flags & 2) > 0,
        length,
        terms: [],
        entities: entities.map(wordOf),
      })),
      vectors: new Int8Array(bytes.buffer, bytes.byteOffset + offset - vectorBytes, vectorBytes),
    };
  });
  return { analyses, postings };
}
