// What the overseer tells of chains and members, and what a warden tells it.

export const BATCH_RECORDS_MAX = 1000;
export const BATCH_BYTES_MAX = 16 << 20;
export const WAITING_BYTES_MAX = 512 << 10;
export const REPORTED = { runs: 20, characters: 300, calls: 32 } as const;

/** How much of a chain the overseer holds. */
export interface Position {
  readonly size: number;
  readonly head: string | null;
}

/** A machine's word on one of its agents. Unlike the records, the overseer cannot check it. */
export interface Report {
  readonly level: number;
  readonly cause: string;
  readonly runs: readonly { readonly id: string; readonly command: string; readonly confined: boolean }[];
  /** The largest share of a budget that a run has used, in steps of a twentieth. */
  readonly budget: number | null;
  /** Why its records cannot be sent. */
  readonly trouble: string | null;
}

/** A call that waits for an operator. */
export interface WaitingCall {
  readonly chain: string;
  readonly id: string;
}

/** The private text that a held call's record names by a hash. Null if it is erased, or too large to send. */
export interface WaitingText {
  readonly salt: string | null;
  readonly text: string | null;
}

export interface ChainSummary extends Position {
  readonly name: string;
  readonly warden: string | null;
  readonly origin: string | null;
  readonly report: Report | null;
  /** When its machine last asked for a lease. */
  readonly seen: string | null;
  /** The first sign that its machine offered another history. */
  readonly alarm: string | null;
}

export interface ChainDetail extends ChainSummary {
  /** The one that it signs with now. */
  readonly key: string | null;
  readonly checkpoint: string | null;
}

export interface MemberSummary {
  readonly role: string;
  readonly name: string;
  readonly removed: boolean;
  readonly seen: string | null;
  readonly in_touch: boolean;
  /** The newest order that it has heard of. */
  readonly serial: number;
  readonly key_exchange: string | null;
  readonly attested: string | null;
  /** What counts against its quota. */
  readonly stored_bytes: number;
}

/** `next` is what to pass as `after` for the following page. */
export interface Page<Item> {
  readonly items: readonly Item[];
  readonly next: string | null;
}
