// Every way in which a verification can fail. Programs branch on the kind, and people read the message.
const TITLES = {
  malformed: "Record is malformed",
  unsealed: "Record is not sealed",
  sequence: "Sequence gap",
  link: "Chain broken",
  content: "Content hash mismatch",
  signature: "Signature verification failed",
  operator: "Operator mismatch",
  "operator-unknown": "Operator unknown",
  "tail-cut": "Tail cut",
  "record-added": "Record added",
  checkpoint: "Checkpoint mismatch",
  fork: "Fork",
  proof: "Proof mismatch",
  anchor: "Anchor mismatch",
  "anchor-missing": "Anchor missing",
  "anchor-unconfirmed": "Anchor unconfirmed",
  witness: "Cosignature missing",
  policy: "Policy mismatch",
  text: "Text mismatch",
  column: "Column mismatch",
  table: "Table mismatch",
  index: "Index mismatch",
  header: "Header mismatch",
  edge: "Edge mismatch",
  page: "Page altered",
  unconfirmed: "self-consistent, signer unconfirmed",
} as const;

type FaultKind = keyof typeof TITLES;

/** A reason why verification fails. */
export interface Flaw {
  readonly kind: FaultKind;
  readonly message: string;
  /** For `tail-cut`, the size of the checkpoint that proves it. */
  readonly checkpointSize?: number;
}

/** A flaw, and where in the source it was found. */
export interface Fault extends Flaw {
  /** Counted from 0 in the order of the source. */
  readonly position: number;
  readonly id: string | null;
}

export function newFlaw(kind: FaultKind, detail: string): Flaw {
  return { kind, message: `${TITLES[kind]}: ${detail}` };
}

/** Makes a flaw from a check's result, or returns undefined if the check gave no reason to fail. */
export function flawIf(kind: FaultKind, reason: string | undefined): Flaw | undefined {
  return reason === undefined ? undefined : newFlaw(kind, reason);
}
