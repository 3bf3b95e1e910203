import type { Conversation } from "../model.js";
import { tellsWhen } from "./dates.js";
import { entitiesOf, termsOf } from "./terms.js";

const ANSWERED_CHARACTERS = 150;

/** What the index knows of one message. */
export interface Turn {
  readonly role: string;
  readonly name: string;
  readonly timeMs: number;
  readonly asks: boolean;
  readonly tellsWhen: boolean;
  readonly terms: readonly string[];
  readonly entities: readonly string[];
}

export interface Analysis {
  readonly position: number;
  readonly cid: string;
  readonly session: string | undefined;
  /** The DID of the vault that shared it. */
  readonly sender: string | undefined;
  readonly supersedes: readonly string[];
  readonly turns: readonly Turn[];
  /** One after another, a byte for each dimension. Empty without a model. */
  vectors: Int8Array;
}

export function analyse(
  position: number,
  cid: string,
  { session, from, supersedes, messages }: Conversation,
): Analysis {
  const turns = messages.map(({ role, name = "", time, content }) => ({
    role,
    name,
    timeMs: Date.parse(time),
    asks: /[?？؟]/.test(content),
    tellsWhen: tellsWhen(content),
    terms: termsOf(content),
    entities: entitiesOf(content),
  }));
  return { position, cid, session, sender: from?.id, supersedes, turns, vectors: new Int8Array() };
}

/** What is embedded: each message, and the end of the one that it answers. Never of another memory, which may be forgotten. */
export function passagesOf({ messages }: Conversation): string[] {
  return messages.map(({ name, content }, index) => {
    const answered = messages[index - 1]?.content.slice(-ANSWERED_CHARACTERS);
    return `${name ? `${name}: ` : ""}${content}${answered ? ` (reply to: ${answered})` : ""}`;
  });
}

type PackedTurn = [
  role: number,
  name: number,
  timeMs: number,
  flags: number,
  terms: number[],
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

/** A line of JSON, in which each word stands once, then all the vectors. */
export function packSegment(analyses: readonly Analysis[]): Buffer {
  const words = new Map<string, number>();
  const numberOf = (word: string): number => words.get(word) ?? words.set(word, words.size).size - 1;
  const packTurn = (turn: Turn): PackedTurn => [
    numberOf(turn.role),
    numberOf(turn.name),
    turn.timeMs,
    Number(turn.asks) + 2 * Number(turn.tellsWhen),
    turn.terms.map(numberOf),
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
  const vectors = analyses.map(
    ({ vectors }) => new Uint8Array(vectors.buffer, vectors.byteOffset, vectors.length),
  );
  return Buffer.concat([Buffer.from(`${JSON.stringify([[...words.keys()], packed])}\n`), ...vectors]);
}

export function unpackSegment(bytes: Buffer): Analysis[] {
  let offset = bytes.indexOf("\n") + 1;
  const [words, packed]: [string[], Packed[]] = JSON.parse(bytes.toString("utf8", 0, offset));
  const wordOf = (number: number): string => words[number] ?? "";
  return packed.map(([position, cid, session, sender, supersedes, vectorBytes, turns]) => {
    offset += vectorBytes;
    return {
      position,
      cid,
      session: session ?? undefined,
      sender: sender ?? undefined,
      supersedes,
      turns: turns.map(([role, name, timeMs, flags, terms, entities]) => ({
        role: wordOf(role),
        name: wordOf(name),
        timeMs,
        asks: (flags & 1) > 0,
        tellsWhen: (flags & 2) > 0,
        terms: terms.map(wordOf),
        entities: entities.map(wordOf),
      })),
      vectors: new Int8Array(bytes.buffer, bytes.byteOffset + offset - vectorBytes, vectorBytes),
    };
  });
}
