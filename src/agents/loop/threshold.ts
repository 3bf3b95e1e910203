// Adapts τ, the threshold of the token mask: a higher τ keeps only the model's likelier tokens.
import type { Step } from "./model.js";

export const FIRST_TAU = 0.01;
const TIGHTEN = 0.05;
const RELAX = 0.02;
/** τ rises if more than this share of a task's steps were errors. */
const HIGH_ERROR_SHARE = 0.3;
const ERRORS: readonly Step["outcome"][] = ["refused", "failed", "invalid"];

/**
 * Returns τ for the next task. Many errors raise it; otherwise a stall lowers it. It stays between 1 /
 * `tokens` and 1, where `tokens` is the size of the vocabulary.
 */
export function nextTau(tau: number, steps: readonly Step[], hasStalled: boolean, tokens: number): number {
  const errors = steps.filter(({ outcome }) => ERRORS.includes(outcome)).length;
  const change =
    errors > HIGH_ERROR_SHARE * steps.length ? TIGHTEN * (1 - tau) : hasStalled ? -RELAX * tau : 0;
  return Math.min(1, Math.max(1 / tokens, tau + change));
}
