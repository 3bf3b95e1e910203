// The contract between the hosts' hook protocols, which are in agents/hosts, and the warden.
import type {
  MemoryOperation,
  OutcomeReport,
  ProposedAction,
  Refused,
  UplinkReply,
} from "../client/protocol.js";
import type { CallOrigin } from "../endpoints/claims.js";
import type { GateOutcome } from "../gate/proposal.js";

/**
 * The outcome of a call with no report. Hosts do not report calls that the user declined, and Codex omits
 * some that failed.
 */
export const NEVER_REPORTED: GateOutcome = {
  status: "unknown",
  summary: "the host never reported whether it ran",
};

export interface HookedCall extends ProposedAction, Pick<CallOrigin, "isReadOnly" | "isUnkept"> {
  readonly host: string;
  /** The host's id for the call. It links the outcome to the intent. */
  readonly hostCall: string;
  /** True if the host may ask about the call again after completing its arguments, or report a failure twice. */
  readonly mayRepeat?: boolean | undefined;
}

/**
 * What a hook can ask of the warden. There is one implementation for `lorica run`, and one for a hook that
 * runs alone.
 */
export interface HookBackend {
  /** The names of the gateway's servers. */
  readonly servers: readonly string[];
  /** Resolves once the verdict is sealed, to the refusal or to undefined if the call may go ahead. */
  propose(call: HookedCall): Promise<Refused | undefined>;
  report(call: HookedCall, report: OutcomeReport): Promise<void>;
  useMemory(operation: MemoryOperation, args: Readonly<Record<string, unknown>>): Promise<UplinkReply>;
  /** The host has ended a turn, or the whole conversation. */
  noteEnd(ended: "turn" | "conversation"): Promise<void>;
}

/** The conversation and the working folder that a host reports with a hook. */
interface HookContext {
  readonly conversation: string;
  readonly folder: string | undefined;
}

/** The exit code and output with which the hook's process answers its host. */
export interface HookAnswer {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

/**
 * Parses a host's hook, acts on it through a backend, and answers in the host's protocol. It never rejects: a
 * failure becomes an answer.
 */
export type HookInterpreter = (
  host: string,
  input: Buffer,
  openBackend: (place: HookContext) => Promise<HookBackend>,
) => Promise<HookAnswer>;
