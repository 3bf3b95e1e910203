import { isMultiple, justAbove, justBelow } from "../decimal.js";
import { type Domain, joined, shared, unlessSame } from "./domain.js";
import { KIND } from "./rule.js";

export interface NumberDraft {
  /** Both bounds are inclusive. */
  readonly low: number;
  readonly high: number;
  /** The number is a multiple of every one of `steps`, and of none of `excludedSteps`. */
  readonly steps: readonly number[];
  readonly shunnedSteps: readonly number[];
  /** The number must be written without a fraction. */
  readonly isInteger: boolean;
  /** If set, only these numbers are allowed. */
  readonly values: ReadonlySet<number> | undefined;
}

export const NUMBERS: Domain<NumberDraft> = {
  kind: KIND.number,
  everything: {
    low: -Infinity,
    high: Infinity,
    steps: [],
    shunnedSteps: [],
    isInteger: false,
    values: undefined,
  },
  listed: ({ values }) => values,

  meet(a, b, effort) {
    const [low, high] = [Math.max(a.low, b.low), Math.min(a.high, b.high)];
    const [steps, shunnedSteps] = [joined(a.steps, b.steps), joined(a.shunnedSteps, b.shunnedSteps)];
    effort.spend(50 * (steps.length * shunnedSteps.length + steps.length + shunnedSteps.length));
    if (low > high || low === Infinity || high === -Infinity) return undefined;
    if (steps.some((step) => shunnedSteps.some((shunned) => isMultiple(step, shunned)))) return undefined;
    const fits = (value: number): boolean =>
      value >= low &&
      value <= high &&
      steps.every((step) => isMultiple(value, step)) &&
      !shunnedSteps.some((step) => isMultiple(value, step));
    effort.spend(
      ((a.values ?? b.values)?.size ?? 0) * 50 * Math.max(0, steps.length + shunnedSteps.length - 1),
    );
    const values = shared(a.values, b.values, fits, effort);
    if (values?.size === 0) return undefined;
    return unlessSame(a, { low, high, steps, shunnedSteps, isInteger: a.isInteger || b.isInteger, values });
  },

  outside({ low, high, steps, values }) {
    const points = [...(values ?? [])].sort((a, b) => a - b);
    const gaps = [...points, Infinity].map((point, at) => ({
      low: at === 0 ? -Infinity : justAbove(points[at - 1] as number),
      high: point === Infinity ? point : justBelow(point),
    }));
    return [
      ...(low > -Infinity ? [{ high: justBelow(low) }] : []),
      ...(high < Infinity ? [{ low: justAbove(high) }] : []),
      ...steps.map((step) => ({ shunnedSteps: [step] })),
      ...(values ? gaps : []),
    ];
  },
};
