// Extracts from a memory everything that the search index needs.
import type { ConversationContent } from "../model.js";
import { mentionsTime } from "./dates.js";
import { extractEntities, extractTerms } from "./terms.js";

const CONTEXT_CHARACTERS = 150;

/** The indexed features of one message. The search code calls an indexed message a turn. */
export interface IndexedTurn {
  readonly role: string;
  readonly name: string;
  readonly timeMs: number;
  /** True if the message contains a question mark. */
  readonly isQuestion: boolean;
  /** True if the message mentions a time, such as "yesterday". */
  readonly mentionsTime: boolean;
  /** The number of terms. */
  readonly length: number;
  readonly terms: readonly string[];
  readonly entities: readonly string[];
}

/** The indexed features of one memory. */
export interface MemoryAnalysis {
  readonly position: number;
  readonly cid: string;
  readonly session: string | undefined;
  /** The DID of the vault that shared the memory, if any. */
  readonly sender: string | undefined;
  readonly supersedes: readonly string[];
  readonly turns: readonly IndexedTurn[];
  /** The turns' embeddings, concatenated, with one byte for each dimension. Empty if there is no model. */
  vectors: Int8Array;
}

export function analyseMemory(
  position: number,
  cid: string,
  { session, from, supersedes, messages }: ConversationContent,
): MemoryAnalysis {
  const turns = messages.map(({ role, name = "", time, content }) => {
    const terms = extractTerms(content);
    return {
      role,
      name,
      timeMs: Date.parse(time),
      isQuestion: /[?？؟]/.test(content),
      mentionsTime: mentionsTime(content),
      length: terms.length,
      terms,
      entities: extractEntities(content),
    };
  });
  return { position, cid, session, sender: from?.id, supersedes, turns, vectors: new Int8Array() };
}

/**
 * Returns the texts to embed: each message, with the end of the message before it. Text from another memory
 * is never included, because that memory may be forgotten.
 */
export function textsToEmbed({ messages }: ConversationContent): string[] {
  return messages.map(({ name, content }, index) => {
    const answered = messages[index - 1]?.content.slice(-CONTEXT_CHARACTERS);
    return `${name ? `${name}: ` : ""}${content}${answered ? ` (reply to: ${answered})` : ""}`;
  });
}
