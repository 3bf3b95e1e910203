// Tracks the steps of a task, to detect repeated calls and stalls.

import { TRANSIENT_RULES } from "../../warden/gate/gate.js";
import { callKey } from "../../warden/gate/proposal.js";
import type { Action, Step } from "./model.js";
import type { SealedStep } from "./transcript.js";

const STALL_STEPS = 3;
const NO_PROGRESS: readonly Step["outcome"][] = ["repeated", "invalid", "premature"];

export class TaskProgress {
  readonly earlier: readonly Step[];
  readonly steps: Step[] = [];
  /** The calls of earlier attempts. They are never made again, unless they are read-only. */
  readonly #sealed: readonly SealedStep[];
  /**
   * Counts the tries of each action since the last call that may have changed anything. At 2, the action is a
   * repeat.
   */
  #tries = new Map<string, number>();

  constructor(
    earlier: readonly SealedStep[],
    private readonly isReadOnly: (action: Action) => boolean,
  ) {
    this.earlier = earlier.map(({ step }) => step);
    this.#sealed = earlier.filter(({ step }) => step.outcome !== "refused");
  }

  get hasStalled(): boolean {
    const last = this.steps.slice(-STALL_STEPS);
    return last.length === STALL_STEPS && last.every(({ outcome }) => NO_PROGRESS.includes(outcome));
  }

  get all(): Step[] {
    return [...this.earlier, ...this.steps];
  }

  isRepeat(action: Action): boolean {
    const key = keyOf(action);
    if (!this.isReadOnly(action) && this.#sealed.some(({ hasKey }) => hasKey(key))) return true;
    return (this.#tries.get(key) ?? 0) >= 2;
  }

  add(step: Step): void {
    this.steps.push(step);
    const { action, outcome, rule = "" } = step;
    if (!action || NO_PROGRESS.includes(outcome)) return;
    if (outcome === "done" && !this.isReadOnly(action)) this.#tries = new Map();
    const key = keyOf(action);
    // A failure or a temporary refusal may not recur, so it counts once and leaves one retry.
    this.#tries.set(
      key,
      (this.#tries.get(key) ?? 0) + (outcome === "failed" || TRANSIENT_RULES.includes(rule) ? 1 : 2),
    );
  }
}

function keyOf({ name, arguments: args }: Action): string {
  return callKey(name, args);
}
