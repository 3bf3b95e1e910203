import type { MemoryOperation, ProposedAction, Refused, Reply, Report } from "../client/protocol.js";
import type { Origin } from "../endpoints/claims.js";
import type { Outcome } from "../gate/proposal.js";

/** A host says nothing more of a call that its user declined, and Codex says nothing of some that failed. */
export const NEVER_REPORTED: Outcome = {
  status: "unknown",
  summary: "the host never reported whether it ran",
};

export interface HookedCall extends ProposedAction, Pick<Origin, "readsOnly" | "isUnkept"> {
  readonly host: string;
  /** The host's id for the call, by which its outcome finds its intent. */
  readonly hostCall: string;
}

/** What one call of a hook can ask for, be there a warden or not. */
export interface HookDesk {
  /** The names of the gateway's servers. */
  readonly servers: readonly string[];
  /** Resolves, once the verdict is sealed, to nothing if the call may go ahead. */
  propose(call: HookedCall): Promise<Refused | undefined>;
  report(call: HookedCall, report: Report): Promise<void>;
  useMemory(operation: MemoryOperation, args: Readonly<Record<string, unknown>>): Promise<Reply>;
  /** The host has ended a turn, or the whole conversation. */
  noteEnd(of: "turn" | "conversation"): Promise<void>;
}

/** Where a host says that a hook was called. */
export interface HookPlace {
  readonly conversation: string;
  readonly folder: string | undefined;
}

export interface HookAnswer {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** Knows the hosts' protocols. It never rejects: a failure is an answer too. */
export type HookInterpreter = (
  host: string,
  input: Buffer,
  deskAt: (place: HookPlace) => Promise<HookDesk>,
) => Promise<HookAnswer>;
