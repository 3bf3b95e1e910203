export interface Message {
  readonly role: string;
  readonly content: string;
  /** The caller's own. Default: the message's place in its memory, from 0. */
  readonly id?: string | undefined;
  readonly name?: string | undefined;
  /** Text without a zone is read as UTC, and a number as milliseconds. Default: now. */
  readonly time?: Date | string | number | undefined;
}

export interface NewMemory {
  /** Messages of one session are each other's neighbours, across memories too. */
  readonly session?: string | undefined;
  readonly messages: readonly Message[];
  /** Earlier memories that this one replaces. Search then passes over them, unless asked for `history`. */
  readonly supersedes?: string | readonly string[] | undefined;
  /** When it is forgotten by itself. */
  readonly expires?: Date | string | number | undefined;
}

export interface StoredMessage {
  readonly id: string;
  readonly role: string;
  readonly name?: string;
  readonly time: string;
  readonly content: string;
}

export type Kind = "messages" | "profile" | "grant" | "core" | "rules" | "pair";

/** What a block holds, encrypted. */
export interface Content {
  readonly kind: Kind;
}

/** The vault that shared a memory, and the memory's CID there. */
export interface Provenance {
  readonly id: string;
  readonly cid: string;
}

export interface Conversation extends Content {
  readonly kind: "messages";
  readonly from?: Provenance;
  readonly session?: string;
  readonly supersedes: readonly string[];
  readonly messages: readonly StoredMessage[];
}

export interface StoredMemory extends Omit<Conversation, "kind"> {
  readonly cid: string;
  readonly expires?: string;
}

export interface SearchOptions {
  /** Default: 10. */
  readonly limit?: number | undefined;
  /** From 0 to 1. */
  readonly minScore?: number | undefined;
  readonly session?: string | undefined;
  /** Only sessions named `scope:SCOPE/…`. With "", only those that are in no scope. */
  readonly scope?: string | undefined;
  readonly role?: string | undefined;
  readonly name?: string | undefined;
  /** Bounds on a message's time, both included. */
  readonly since?: Date | string | number | undefined;
  readonly until?: Date | string | number | undefined;
  /** Only what that vault shared: its DID, or its wallet's address. */
  readonly from?: string | undefined;
  /** Also what has been superseded. */
  readonly history?: boolean | undefined;
}

export interface Hit extends StoredMessage {
  readonly cid: string;
  readonly session?: string;
  /** Set if another vault shared it. Its text is then a stranger's. */
  readonly from?: Provenance;
  /** From 0 to 1. */
  readonly score: number;
}

/** CIDs, or all that fits every field given. `before` is about when a memory was added. */
export type ForgetTarget =
  | string
  | readonly string[]
  | { readonly session?: string | undefined; readonly before?: Date | string | number | undefined };
