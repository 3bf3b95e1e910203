// The entry point of `lorica/agent`: Lorica's own agent loop, which runs with its warden in the same process.

import { LoricaError } from "../../base/errors.js";
import { isInSandbox } from "../../base/paths.js";
import { SerialQueue } from "../../base/serial-queue.js";
import { LOOP_HOST } from "../../record/tasks.js";
import { openSession } from "../../warden/session/open.js";
import type { RunEnding } from "../../warden/session/run-writer.js";
import type { Session } from "../../warden/session/session.js";
import { openAgentSociety } from "./credit-balance.js";
import type { Decider } from "./deciders/decider.js";
import { loadDecider } from "./deciders/load.js";
import type { Agent, AgentOptions, LoopFeatures, TaskOptions, TaskResult } from "./model.js";
import { type AgentContext, learnOutsideTask, runTask } from "./task.js";
import { checkOwnTools, Toolbox } from "./toolbox.js";

const ALL_FEATURES: LoopFeatures = { mask: true, memory: true, rules: "compiled" };
const TASK_CHARACTERS_MAX = 100_000;

/**
 * Opens a run, in which the agent works until it is closed. The constitution's budgets apply to the whole
 * run.
 */
export function openAgent(options: AgentOptions): Promise<Agent> {
  return openAgentWith(ALL_FEATURES, options);
}

/** Like `openAgent`, with some features switched off. The benchmark uses this to measure each of them. */
export async function openAgentWith(features: LoopFeatures, options: AgentOptions): Promise<Agent> {
  if (isInSandbox())
    throw new LoricaError(
      "USAGE",
      "the agent loop cannot start in a sandbox, because it runs its own warden and needs the vault",
      "start it outside `lorica run`; its servers and checks get sandboxes of their own",
    );
  const { tools = [], onNote = (note) => process.emitWarning(note, "Lorica") } = options;
  checkOwnTools(tools);
  const maxTokens = requireWholeNumber("maxTokens", options.maxTokens ?? 1024, 32, 1_000_000);
  let loaded: Decider | undefined;
  let run: Session | undefined;
  try {
    run = await openSession({
      spec: { home: options.home, agent: options.agent, flags: { policy: options.policy } },
      command: ["lorica", "agent"],
      host: LOOP_HOST,
      onNote,
      // The model loads first, so that a failure to load it leaves no run in the ledger.
      onSettled: async (spec) => {
        loaded = await loadDecider(spec, options.model, features.mask, onNote);
      },
    });
    const [services, decider] = [run.services, loaded as Decider];
    const society = await openAgentSociety(services.spec.home, services.spec.agent);
    return new LoopAgent(run, {
      services,
      decider,
      toolbox: new Toolbox(services, tools),
      features,
      society,
      maxTokens,
    });
  } catch (error) {
    await Promise.all([loaded?.close(), run?.end({ code: 2 })]);
    throw error;
  }
}

class LoopAgent implements Agent {
  readonly #ending = new AbortController();
  readonly #queue = new SerialQueue();
  #closed: Promise<void> | undefined;

  constructor(
    private readonly run: Session,
    private readonly context: AgentContext,
  ) {
    void run.aborted.then((ending) => {
      const cause = ending.terminated
        ? `this agent was terminated (${ending.terminated})`
        : String(ending.error);
      this.#ending.abort(new LoricaError("AGENT_CONTAINED", cause));
      return this.#close(ending).catch(() => {}); // `close()` reports this error to its caller.
    });
  }

  async do(task: string, options: TaskOptions = {}): Promise<TaskResult> {
    if (typeof task !== "string" || task.trim() === "" || task.length > TASK_CHARACTERS_MAX)
      throw new LoricaError("USAGE", `a task is a text of 1 to ${TASK_CHARACTERS_MAX} characters`);
    if (typeof options.check === "string" && options.check.trim() === "")
      throw new LoricaError("USAGE", "the check is empty, so it would always pass");
    const terms = {
      ...options,
      steps: requireWholeNumber("steps", options.steps ?? 20, 1, 500),
      reward: requireWholeNumber("reward", options.reward ?? 10_000, 0, 1e12),
      signal: AbortSignal.any([this.#ending.signal, ...(options.signal ? [options.signal] : [])]),
    };
    return this.#enqueue(() => runTask(this.context, task.toWellFormed(), terms));
  }

  learn(): Promise<number> {
    return this.#enqueue(() => learnOutsideTask(this.context, this.#ending.signal));
  }

  close(): Promise<void> {
    return this.#close({ code: 0 });
  }

  #close(ending: RunEnding): Promise<void> {
    this.#closed ??= this.#queue.run(async () => {
      this.context.society?.close();
      await Promise.all([this.run.end(ending), this.context.decider.close()]);
    });
    return this.#closed;
  }

  #enqueue<Result>(job: () => Promise<Result>): Promise<Result> {
    if (this.#closed)
      return Promise.reject(
        this.#ending.signal.reason ?? new LoricaError("AGENT_CLOSED", "the agent is closed"),
      );
    return this.#queue.run(job);
  }
}

function requireWholeNumber(name: string, value: number, min: number, max: number): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new LoricaError("USAGE", `${name} must be a whole number from ${min} to ${max}`);
}
