// The types of memories, searches and results.

export interface Message {
  readonly role: string;
  readonly content: string;
  /** An id chosen by the caller. Default: the message's index in its memory, from 0. */
  readonly id?: string | undefined;
  readonly name?: string | undefined;
  /** Text without a zone is read as UTC, and a number as milliseconds. Default: now. */
  readonly time?: Date | string | number | undefined;
}

export interface NewMemory {
  /** Groups memories. Search treats the messages of one session as one conversation, even across memories. */
  readonly session?: string | undefined;
  readonly messages: readonly Message[];
  /** The CIDs of earlier memories that this one replaces. Search skips those unless `history` is set. */
  readonly supersedes?: string | readonly string[] | undefined;
  /** The time at which the memory is forgotten automatically. */
  readonly expires?: Date | string | number | undefined;
}

export interface StoredMessage {
  readonly id: string;
  readonly role: string;
  readonly name?: string;
  readonly time: string;
  readonly content: string;
}

export type BlockKind = "messages" | "profile" | "grant" | "core" | "rules" | "pair";

/** The plaintext of a block. Each kind extends it. */
export interface BlockContent {
  readonly kind: BlockKind;
}

/** The vault that shared a memory, and the memory's CID there. */
export interface Provenance {
  readonly id: string;
  readonly cid: string;
}

/** The plaintext of a block that holds a memory. */
export interface ConversationContent extends BlockContent {
  readonly kind: "messages";
  readonly from?: Provenance;
  readonly session?: string;
  readonly supersedes: readonly string[];
  readonly messages: readonly StoredMessage[];
}

export interface StoredMemory extends Omit<ConversationContent, "kind"> {
  readonly cid: string;
  readonly expires?: string;
}

export interface SearchOptions {
  /** Default: 10. */
  readonly limit?: number | undefined;
  /** Leaves out hits with a lower score. From 0 to 1. */
  readonly minScore?: number | undefined;
  readonly session?: string | undefined;
  /**
   * Searches only the sessions named `scope:SCOPE/…`. With "", searches only the memories that have no scope.
   */
  readonly scope?: string | undefined;
  readonly role?: string | undefined;
  readonly name?: string | undefined;
  /** Inclusive bounds on a message's time. */
  readonly since?: Date | string | number | undefined;
  readonly until?: Date | string | number | undefined;
  /** Searches only the memories shared by this vault, given as its DID or its wallet address. */
  readonly from?: string | undefined;
  /** Includes memories that have been superseded. */
  readonly history?: boolean | undefined;
}

export interface Hit extends StoredMessage {
  readonly cid: string;
  readonly session?: string;
  /** Set if another vault shared the memory, in which case its text is untrusted. */
  readonly from?: Provenance;
  /** From 0 to 1. */
  readonly score: number;
}

/**
 * Either CIDs, or a filter whose fields must all match. `before` refers to the time when a memory was added.
 */
export type ForgetTarget =
  | string
  | readonly string[]
  | { readonly session?: string | undefined; readonly before?: Date | string | number | undefined };
