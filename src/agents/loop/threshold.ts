import type { Step } from "./model.js";

export const FIRST_TAU = 0.01;
const TIGHTEN = 0.05;
const RELAX = 0.02;
/** Of a task's steps. */
const HIGH_ERROR_SHARE = 0.3;
const ERRORS: readonly Step["outcome"][] = ["refused", "failed", "invalid"];

/** Errors win over a stall. `tokens` is the size of the vocabulary. */
export function nextTau(tau: number, steps: readonly Step[], hasStalled: boolean, tokens: number): number {
  const errors = steps.filter(({ outcome }) => ERRORS.includes(outcome)).length;
  const change =
    errors > HIGH_ERROR_SHARE * steps.length ? TIGHTEN * (1 - tau) : hasStalled ? -RELAX * tau : 0;
  return Math.min(1, Math.max(1 / tokens, tau + change));
}
