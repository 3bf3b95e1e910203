// The API's types and size limits, which members and the overseer share.

export const BATCH_RECORDS_MAX = 1000;
export const BATCH_BYTES_MAX = 16 << 20;
/** The largest text of one waiting call that a machine may upload. */
export const WAITING_BYTES_MAX = 512 << 10;
/** The most runs and waiting calls in one status report, and the longest text in it. */
export const REPORT_LIMITS = { runs: 20, characters: 300, calls: 32 } as const;

/** How many of a chain's records the overseer has, and the hash of the last one. */
export interface ChainPosition {
  readonly size: number;
  readonly head: string | null;
}

/** An agent's status, as reported by its machine. Unlike the records, the overseer cannot verify it. */
export interface AgentReport {
  readonly level: number;
  readonly cause: string;
  readonly runs: readonly { readonly id: string; readonly command: string; readonly confined: boolean }[];
  /** The largest fraction of a budget that any run has used, rounded down to a multiple of 0.05. */
  readonly budget: number | null;
  /** Why the agent's records cannot be sent, if they cannot. */
  readonly trouble: string | null;
}

/** A tool call that is waiting for an operator's approval. */
export interface WaitingCall {
  readonly chain: string;
  readonly id: string;
}

/**
 * The private text whose salted hash is in a held call's record. Null if it was erased or is too large to
 * send.
 */
export interface WaitingText {
  readonly salt: string | null;
  readonly text: string | null;
}

export interface ChainSummary extends ChainPosition {
  readonly name: string;
  readonly warden: string | null;
  /** The chain's permanent identity, a did:key. */
  readonly origin: string | null;
  readonly report: AgentReport | null;
  /** When the agent's machine last asked for a lease. */
  readonly seen: string | null;
  /** The time and reason of the first refusal of a conflicting history from the agent's machine. */
  readonly alarm: string | null;
}

export interface ChainDetail extends ChainSummary {
  /** The chain's current Ed25519 public key. */
  readonly key: string | null;
  readonly checkpoint: string | null;
}

export interface MemberSummary {
  readonly role: string;
  readonly name: string;
  readonly removed: boolean;
  readonly seen: string | null;
  readonly in_touch: boolean;
  /** The serial of the newest order that the member has received. */
  readonly serial: number;
  readonly key_exchange: string | null;
  /** When the member last proved its state with a TPM quote. */
  readonly attested: string | null;
  /** The bytes that count against the member's quota. */
  readonly stored_bytes: number;
}

/** `next` is what to pass as `after` for the following page. */
export interface ApiPage<Item> {
  readonly items: readonly Item[];
  readonly next: string | null;
}
