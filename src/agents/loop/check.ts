import { runCheck } from "../../warden/check.js";
import type { AgentServices } from "../../warden/session/agent-services.js";
import type { TaskOptions } from "./model.js";
import { formatResult } from "./prompt.js";

/** The check that decides whether a task is done. It never sees what the model claims about its work. */
export class TaskCheck {
  /** False until the check has run. Then true for a function, or the id of the latest run for a command. */
  ran: boolean | string = false;
  #passed: boolean | undefined;
  #output = "";

  constructor(
    private readonly services: AgentServices,
    private readonly check: NonNullable<TaskOptions["check"]>,
  ) {}

  /** Discards the cached result. Call this after an action that may have changed something. */
  invalidate(): void {
    this.#passed = undefined;
  }

  async passes(): Promise<boolean> {
    this.#passed ??= await this.#run();
    return this.#passed;
  }

  /** The end of the command's output, worded for the model. Empty if the safety screen matches it. */
  async output(): Promise<string> {
    const text = this.#output.trim();
    return text && !(await this.services.screen(() => text)) ? `It printed: ${formatResult(text)}` : "";
  }

  async #run(): Promise<boolean> {
    if (typeof this.check === "function") {
      const passed = (await this.check()) === true;
      this.ran = true;
      return passed;
    }
    const { spec, session, note } = this.services;
    const { run, passed, output } = await runCheck({ ...spec, checks: session.id }, this.check, note);
    [this.ran, this.#output] = [run, output];
    return passed;
  }
}
