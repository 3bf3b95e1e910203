import { LoricaError } from "../../base/errors.js";
import { isInSandbox } from "../../base/paths.js";
import { LOOP_HOST } from "../../record/tasks.js";
import { beginAlone, type LoneRun, settingHere } from "../../warden/alone.js";
import { loadDecider } from "./deciders/load.js";
import type { Agent, AgentOptions, Faculties, TaskOptions, TaskResult } from "./model.js";
import { societyOf } from "./purse.js";
import { carryOutTask, type Equipment, study } from "./task.js";
import { checkOwnTools, Toolbox } from "./toolbox.js";

const WHOLE: Faculties = { mask: true, memory: true, rules: "compiled" };
const TASK_CHARACTERS_MAX = 100_000;

/** Opens a run, in which the agent works until it is closed. The constitution's budgets are for that whole run. */
export function openAgent(options: AgentOptions): Promise<Agent> {
  return openAgentWith(WHOLE, options);
}

export async function openAgentWith(faculties: Faculties, options: AgentOptions): Promise<Agent> {
  if (isInSandbox())
    throw new LoricaError(
      "USAGE",
      "this loop is its own warden, and a sandbox cannot reach the vault",
      "start it outside `lorica run`; its servers and checks get sandboxes of their own",
    );
  const { tools = [], onNote = (note) => process.emitWarning(note, "Lorica") } = options;
  checkOwnTools(tools);
  const maxTokens = wholeNumber("maxTokens", options.maxTokens ?? 1024, 32, 1_000_000);
  const setting = await settingHere(options, onNote);
  const { home } = setting;
  const decider = await loadDecider(setting, options.model, faculties.mask, onNote);
  let run: LoneRun | undefined;
  try {
    run = await beginAlone(setting, ["lorica", "agent"], onNote, LOOP_HOST);
    const { oversight } = run;
    const society = await societyOf(home, setting.agent);
    return new Worker(run, {
      oversight,
      decider,
      toolbox: new Toolbox(oversight, tools),
      faculties,
      society,
      maxTokens,
    });
  } catch (error) {
    await Promise.all([decider.close(), run?.close({ code: 2 })]);
    throw error;
  }
}

class Worker implements Agent {
  readonly #ending = new AbortController();
  #turn: Promise<unknown> = Promise.resolve();
  #closed: Promise<void> | undefined;

  constructor(
    private readonly run: LoneRun,
    private readonly equipment: Equipment,
  ) {
    void run.ended.then((ending) => {
      const cause = ending.terminated
        ? `this agent was terminated (${ending.terminated})`
        : String(ending.error);
      this.#ending.abort(new LoricaError("AGENT_CONTAINED", cause));
      return this.#close(ending).catch(() => {}); // Whoever closes it hears of that.
    });
  }

  async do(task: string, options: TaskOptions = {}): Promise<TaskResult> {
    if (typeof task !== "string" || task.trim() === "" || task.length > TASK_CHARACTERS_MAX)
      throw new LoricaError("USAGE", `a task is a text of 1 to ${TASK_CHARACTERS_MAX} characters`);
    if (typeof options.check === "string" && options.check.trim() === "")
      throw new LoricaError("USAGE", "the check is empty, and so would pass whatever was done");
    const terms = {
      ...options,
      steps: wholeNumber("steps", options.steps ?? 20, 1, 500),
      reward: wholeNumber("reward", options.reward ?? 10_000, 0, 1e12),
      signal: AbortSignal.any([this.#ending.signal, ...(options.signal ? [options.signal] : [])]),
    };
    return this.#inTurn(() => carryOutTask(this.equipment, task.toWellFormed(), terms));
  }

  learn(): Promise<number> {
    return this.#inTurn(() => study(this.equipment, this.#ending.signal));
  }

  close(): Promise<void> {
    return this.#close({ code: 0 });
  }

  #close(ending: Parameters<LoneRun["close"]>[0]): Promise<void> {
    this.#closed ??= this.#turn.then(async () => {
      this.equipment.society?.close();
      await Promise.all([this.run.close(ending), this.equipment.decider.close()]);
    });
    return this.#closed;
  }

  #inTurn<Result>(job: () => Promise<Result>): Promise<Result> {
    if (this.#closed)
      return Promise.reject(
        this.#ending.signal.reason ?? new LoricaError("AGENT_CLOSED", "the agent is closed"),
      );
    const done = this.#turn.then(job);
    this.#turn = done.catch(() => {});
    return done;
  }
}

function wholeNumber(name: string, value: number, least: number, most: number): number {
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new LoricaError("USAGE", `${name} must be a whole number from ${least} to ${most}`);
}
