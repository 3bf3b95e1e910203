// What counts as going round in circles.
import { isSection } from "../constitution/index.js";
import { BLAMELESS_RULES } from "../gate/index.js";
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
      actions.filter((action) => !readsOnly(action)).map((action) => this.#redactedKeyOf(action)),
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
    return this.#sealed.has(this.#redactedKeyOf(action)) || (this.#tries.get(keyOf(action)) ?? 0) >= 2;
  }

  add(step: Step): void {
    this.steps.push(step);
    const { action, outcome, rule = "" } = step;
    if (!action || IDLE.includes(outcome)) return;
    if (outcome === "done" && !this.readsOnly(action)) this.#tries = new Map();
    const key = keyOf(action);
    // An error may pass, so it leaves one more try.
    this.#tries.set(
      key,
      (this.#tries.get(key) ?? 0) + (outcome === "failed" || BLAMELESS_RULES.includes(rule) ? 1 : 2),
    );
  }

  /** What was sealed is kept redacted, so it is compared in that form. */
  #redactedKeyOf({ name, arguments: args }: Action): string {
    return keyOf({ name, arguments: JSON.parse(redactJson(args, this.secrets)) });
  }
}

/** The gateway takes a stated reason out of the arguments. */
function keyOf({ name, arguments: { _reason, ...args } }: Action): string {
  const sorted = (_: string, value: unknown): unknown =>
    isSection(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return JSON.stringify([name, args], sorted);
}
