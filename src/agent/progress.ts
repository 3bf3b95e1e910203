// What counts as going round in circles.
import { canonicalize } from "../capsule/index.js";
import { redactJson } from "../secrets.js";
import type { Action, Step } from "./model.js";

const STALL_STEPS = 3;
const IDLE: readonly Step["outcome"][] = ["repeated", "invalid", "premature"];

export class Progress {
  readonly steps: Step[] = [];
  /** Sealed before this stint, and so never carried out again. */
  readonly #sealed: ReadonlySet<string>;
  /** How often each action was tried since the last one that may have changed anything. */
  #tries = new Map<string, number>();

  constructor(
    readonly earlier: readonly Step[],
    private readonly readsOnly: (action: Action) => boolean,
    private readonly secrets: readonly string[],
  ) {
    const actions = earlier.flatMap(({ action, outcome }) => (action && outcome !== "refused" ? action : []));
    this.#sealed = new Set(
      actions.filter((action) => !readsOnly(action)).map((action) => this.#keyOf(action)),
    );
  }

  get hasStalled(): boolean {
    const last = this.steps.slice(-STALL_STEPS);
    return last.length === STALL_STEPS && last.every(({ outcome }) => IDLE.includes(outcome));
  }

  get all(): Step[] {
    return [...this.earlier, ...this.steps];
  }

  isRepeat(action: Action): boolean {
    const key = this.#keyOf(action);
    return this.#sealed.has(key) || (this.#tries.get(key) ?? 0) >= 2;
  }

  add(step: Step): void {
    this.steps.push(step);
    const { action, outcome } = step;
    if (!action || IDLE.includes(outcome)) return;
    if (outcome === "done" && !this.readsOnly(action)) this.#tries = new Map();
    const key = this.#keyOf(action);
    // An error may pass, so it leaves one more try.
    this.#tries.set(key, (this.#tries.get(key) ?? 0) + (outcome === "failed" ? 1 : 2));
  }

  /** What was sealed is kept redacted, so actions are compared in that form. */
  #keyOf({ name, arguments: args }: Action): string {
    const { _reason, ...rest } = args;
    return `${name} ${canonicalize(JSON.parse(redactJson(rest, this.secrets)))}`;
  }
}
