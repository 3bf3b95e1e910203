import { errorMessage, LoricaError } from "../../base/errors.js";
import { isInSandbox } from "../../base/paths.js";
import type { ProposedAction, Refused } from "./protocol.js";
import { type Permitted, Uplink } from "./uplink.js";

export interface WardenOptions {
  /** The hash of the constitution that heartbeats are bound to. Default: `LORICA_POLICY`. */
  readonly policy?: string | undefined;
  /** Hears each change of level. At 5 the agent has a few seconds to `plead`. */
  onLevel?(level: number): void;
}

export interface Warden {
  readonly run: string;
  readonly level: number;
  /** Resolves once the verdict is sealed, which may take an operator's answer. */
  propose(action: ProposedAction): Promise<Permitted | Refused>;
  /** Proposes, acts and reports. If refused, it does not act, and throws code `CALL_REFUSED`. */
  act<Result>(action: ProposedAction, perform: () => Result): Promise<Awaited<Result>>;
  /** Asks for the arguments and results of earlier calls, or memories by their CIDs, to be erased. */
  forget(request: {
    readonly calls?: readonly string[];
    readonly memories?: readonly string[];
    readonly reason?: string;
  }): Promise<{ readonly allowed: true; readonly erased: number } | Refused>;
  /** Files the one plea that an agent has at L5. It changes nothing, and the agent ends right after. */
  plead(text: string): Promise<void>;
  close(): void;
}

/** Connects to the warden of this sandbox. Heartbeats are answered for as long as the event loop turns. */
export async function connectWarden(options: WardenOptions = {}): Promise<Warden> {
  const policy = options.policy ?? process.env.LORICA_POLICY;
  // Outside a sandbox, that address would be anyone's.
  if (!policy || !isInSandbox())
    throw new LoricaError(
      "WARDEN_ABSENT",
      policy ? "this program is in no sandbox" : "LORICA_POLICY is not set",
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
    act: (action, perform) => uplink.propose(action).then((verdict) => carryOut(verdict, perform)),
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

/** Performs and reports. If the verdict is a refusal, it throws code `CALL_REFUSED` instead. */
async function carryOut<Result>(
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
