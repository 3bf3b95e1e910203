import { errorMessage, LoricaError } from "../../base/errors.js";
import { isInSandbox } from "../../base/paths.js";
import type { ProposedAction, Refused } from "./protocol.js";
import { type Permitted, Uplink } from "./uplink.js";

export interface WardenOptions {
  /** The hash of the constitution that heartbeats are bound to. Default: `LORICA_POLICY`. */
  readonly policy?: string | undefined;
  /** Called when the containment level changes. At level 5 the agent has a few seconds to `plead`. */
  onLevel?(level: number): void;
}

/** An agent's connection to the warden of its sandbox. */
export interface Warden {
  readonly run: string;
  readonly level: number;
  /**
   * Asks the gate for a verdict, and resolves once that is sealed. It may wait for an operator's approval.
   */
  propose(action: ProposedAction): Promise<Permitted | Refused>;
  /**
   * Proposes the action, performs it and reports the outcome. If refused, throws code `CALL_REFUSED` instead.
   */
  act<Result>(action: ProposedAction, perform: () => Result): Promise<Awaited<Result>>;
  /** Asks for the arguments and results of earlier calls, or memories by their CIDs, to be erased. */
  forget(request: {
    readonly calls?: readonly string[];
    readonly memories?: readonly string[];
    readonly reason?: string;
  }): Promise<{ readonly allowed: true; readonly erased: number } | Refused>;
  /**
   * Records the agent's one final statement at L5. It does not change the decision, and the agent is then
   * ended.
   */
  plead(text: string): Promise<void>;
  close(): void;
}

/**
 * Connects to the warden of this sandbox. Heartbeats are answered automatically unless the event loop is
 * blocked.
 */
export async function connectWarden(options: WardenOptions = {}): Promise<Warden> {
  const policy = options.policy ?? process.env.LORICA_POLICY;
  // Outside a sandbox, any local program could be listening on the warden's address.
  if (!policy || !isInSandbox())
    throw new LoricaError(
      "WARDEN_ABSENT",
      policy ? "this program is not running in a sandbox" : "LORICA_POLICY is not set",
      "start this program with `lorica run`",
    );
  const uplink = Uplink.connect(policy, options.onLevel);
  await uplink.greeted;
  return {
    run: uplink.run,
    get level() {
      return uplink.level;
    },
    propose: (action) => uplink.propose(action),
    act: (action, perform) => uplink.propose(action).then((verdict) => performAndReport(verdict, perform)),
    async forget(request) {
      const reply = await uplink.ask({ type: "forget", ...request });
      return reply.allowed === false ? reply : { allowed: true, erased: reply.erased ?? 0 };
    },
    async plead(text) {
      await uplink.ask({ type: "plea", text });
    },
    close: () => void uplink.close(),
  };
}

export function refusalError(refused: Refused): LoricaError {
  return new LoricaError("CALL_REFUSED", refused.message, undefined, { cause: refused });
}

/**
 * Performs the action and reports its outcome. If the verdict is a refusal, throws code `CALL_REFUSED`
 * instead.
 */
async function performAndReport<Result>(
  verdict: Permitted | Refused,
  perform: () => Result,
): Promise<Awaited<Result>> {
  if (!verdict.allowed) throw refusalError(verdict);
  let result: Awaited<Result>;
  try {
    result = await perform();
  } catch (error) {
    await verdict.report({ ok: false, result: errorMessage(error) });
    throw error;
  }
  await verdict.report({ ok: true, result });
  return result;
}
