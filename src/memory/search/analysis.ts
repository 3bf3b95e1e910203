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
  /** In terms. */
  readonly length: number;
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
  const turns = messages.map(({ role, name = "", time, content }) => {
    const terms = termsOf(content);
    return {
      role,
      name,
      timeMs: Date.parse(time),
      asks: /[?？؟]/.test(content),
      tellsWhen: tellsWhen(content),
      length: terms.length,
      terms,
      entities: entitiesOf(content),
    };
  });
  return { position, cid, session, sender: from?.id, supersedes, turns, vectors: new Int8Array() };
}

/** What is embedded: each message, and the end of the one that it answers. Never of another memory, which may be forgotten. */
export function passagesOf({ messages }: Conversation): string[] {
  return messages.map(({ name, content }, index) => {
    const answered = messages[index - 1]?.content.slice(-ANSWERED_CHARACTERS);
    return `${name ? `${name}: ` : ""}${content}${answered ? ` (reply to: ${answered})` : ""}`;
  });
}
