import { runCheck } from "../../warden/acceptance.js";
import type { Oversight } from "../../warden/oversight.js";
import type { TaskOptions } from "./model.js";
import { replyOf } from "./prompt.js";

/** The one judge of a task. What the model says of its work never reaches it. */
export class Check {
  /** Whether it has run, or the run in which a command last did. */
  ran: boolean | string = false;
  #passed: boolean | undefined;
  #output = "";

  constructor(
    private readonly oversight: Oversight,
    private readonly check: NonNullable<TaskOptions["check"]>,
  ) {}

  /** An action was carried out, so the last verdict no longer stands. */
  invalidate(): void {
    this.#passed = undefined;
  }

  async passes(): Promise<boolean> {
    this.#passed ??= await this.#run();
    return this.#passed;
  }

  /** The end of what a command printed, as a model may read it. */
  async output(): Promise<string> {
    const text = this.#output.trim();
    return text && !(await this.oversight.screen(() => text)) ? `It printed: ${replyOf(text)}` : "";
  }

  async #run(): Promise<boolean> {
    if (typeof this.check === "function") {
      const passed = (await this.check()) === true;
      this.ran = true;
      return passed;
    }
    const { setting, session, note } = this.oversight;
    const { run, passed, output } = await runCheck({ ...setting, checks: session.id }, this.check, note);
    [this.ran, this.#output] = [run, output];
    return passed;
  }
}
