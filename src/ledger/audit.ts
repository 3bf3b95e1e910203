// Implements `ledger.audit`, which records a function's intent before it runs and its outcome afterwards.
import { AsyncLocalStorage } from "node:async_hooks";
import { errorMessage, LoricaError } from "../base/errors.js";
import type { CapsuleDraft, SealedCapsule } from "../record/capsule/model.js";

/** What is known before an action runs. */
export type Intent = Omit<CapsuleDraft, "id" | "execution" | "outcome">;

export interface AuditOptions {
  /**
   * If true, also seals arguments, results and error text. The ledger is permanent, so they can never be
   * erased.
   */
  readonly values?: boolean | undefined;
}

interface Call {
  readonly caller: Call | undefined;
  readonly intent: Promise<SealedCapsule>;
}

type Outcome = { readonly result: unknown } | { readonly error: unknown };

// Shared by all ledgers, so that work handed to another agent still names its parent record.
const currentCall = new AsyncLocalStorage<Call & { readonly sealed: SealedCapsule }>();

/** Seals the intent and the outcome of calls. */
export class Auditor {
  readonly #running = new Map<Call["intent"], Promise<unknown>>();

  constructor(private readonly append: (draft: CapsuleDraft) => Promise<SealedCapsule>) {}

  wrap<This, Args extends unknown[], Result>(
    intent: Intent | ((...args: Args) => Intent),
    action: (this: This, ...args: Args) => Result,
    { values = false }: AuditOptions = {},
  ): (this: This, ...args: Args) => Promise<Awaited<Result>> {
    const auditor = this;
    return async function (this: This, ...args: Args): Promise<Awaited<Result>> {
      const stated = typeof intent === "function" ? intent(...args) : intent;
      const sealing = auditor.append(intentDraft(stated, action.name, values ? { args } : {}));
      const running = auditor.#run(sealing, () => action.apply(this, args), values);
      const forget = (): boolean => auditor.#running.delete(sealing);
      auditor.#running.set(sealing, running.then(forget, forget));
      return await running;
    };
  }

  /**
   * The calls whose outcomes are not sealed yet. It omits those that enclose the caller, because waiting for
   * them would deadlock.
   */
  unfinished(): Promise<unknown>[] {
    const others = new Map(this.#running);
    for (let call: Call | undefined = currentCall.getStore(); call; call = call.caller)
      others.delete(call.intent);
    return [...others.values()];
  }

  async #run<Result>(intent: Call["intent"], act: () => Result, values: boolean): Promise<Awaited<Result>> {
    const sealed = await intent;
    const began = performance.now();
    let settled: Outcome;
    try {
      settled = { result: await currentCall.run({ caller: currentCall.getStore(), intent, sealed }, act) };
    } catch (error) {
      settled = { error };
    }
    try {
      await this.append(outcomeDraft(sealed, settled, Math.round(performance.now() - began), values));
    } catch (failure) {
      const message = `the action of record ${sealed.sequence} ran, but its outcome is not sealed: ${errorMessage(failure)}`;
      const hint = "do not just run it again; the cause holds its result or error";
      throw new LoricaError("OUTCOME_UNSEALED", message, hint, { cause: settled });
    }
    if ("error" in settled) throw settled.error;
    return settled.result as Awaited<Result>;
  }
}

function intentDraft(stated: Intent, name: string, args: Record<string, unknown>): CapsuleDraft {
  const parent = currentCall.getStore()?.sealed;
  const source = stated.trigger?.source ?? name;
  return {
    ...stated,
    parent_id: stated.parent_id ?? parent?.id,
    trigger: { type: "agent", ...stated.trigger, source },
    context: { ...stated.context, session_id: stated.context?.session_id ?? parent?.context.session_id },
    execution: { tool_calls: [{ tool: source, arguments: args }] },
    outcome: { status: "pending" },
  };
}

function outcomeDraft(
  intent: SealedCapsule,
  settled: Outcome,
  duration_ms: number,
  values: boolean,
): CapsuleDraft {
  const { type, domain, trigger, context, authority } = intent;
  const success = "result" in settled;
  const detail = success ? settled : { error: textOf(settled.error), result: settled.error };
  return {
    type,
    domain,
    parent_id: intent.id,
    trigger: { ...trigger, timestamp: undefined, request: undefined },
    context: { agent_id: context.agent_id, session_id: context.session_id },
    authority,
    execution: { duration_ms, tool_calls: [{ tool: trigger.source, success, duration_ms }] },
    outcome: { status: success ? "success" : "failure", ...(values ? detail : {}) },
  };
}

function textOf(error: unknown): unknown {
  try {
    return error instanceof Error ? error.message : error;
  } catch {
    return "[unreadable]";
  }
}
