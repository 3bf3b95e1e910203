// How a request to a credential route can end.
import { errorCode, errorMessage, LoricaError } from "../../../base/errors.js";
import type { Usage } from "../../../record/events.js";

export interface RouteOutcome {
  readonly status: "success" | "failure" | "cancelled";
  readonly summary: string;
  readonly usage?: Usage | undefined;
}

/** Permission to send a request whose intent is sealed. */
export interface RoutePermit {
  finish(outcome: RouteOutcome): Promise<void>;
}

/** An error that the agent gets as a response with this status. */
export class Refused extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Turns the error that ended a request upstream into its outcome, and into the agent's response. */
export function failureOf(error: unknown, signal: AbortSignal): { outcome: RouteOutcome; refusal: Refused } {
  if (error instanceof Refused)
    return { outcome: { status: "failure", summary: `HTTP ${error.status}` }, refusal: error };
  const cause = error instanceof LoricaError ? error.message : (errorCode(error) ?? errorMessage(error));
  // Clients retry after a 502, which is pointless for a refused login, since only the user can fix that.
  const status = errorCode(error) === "LOGIN_REFUSED" ? 403 : 502;
  return {
    outcome: signal.aborted
      ? { status: "cancelled", summary: "cut off" }
      : { status: "failure", summary: cause },
    refusal: new Refused(status, `Lorica could not complete this request: ${cause}.`),
  };
}
