import { isMultiple, nextDoubleDown, nextDoubleUp } from "../decimal.js";
import { appendNew, intersectValues, reuseIfEqual, type TypeDomain } from "./domain.js";
import { JSON_KIND } from "./rule.js";

export interface NumberConstraint {
  /** Both bounds are inclusive. */
  readonly low: number;
  readonly high: number;
  /** The number is a multiple of every one of `steps`, and of none of `excludedSteps`. */
  readonly steps: readonly number[];
  readonly excludedSteps: readonly number[];
  /** The number must be written without a fraction. */
  readonly isInteger: boolean;
  /** If set, only these numbers are allowed. */
  readonly values: ReadonlySet<number> | undefined;
}

export const NUMBERS: TypeDomain<NumberConstraint> = {
  kind: JSON_KIND.number,
  everything: {
    low: -Infinity,
    high: Infinity,
    steps: [],
    excludedSteps: [],
    isInteger: false,
    values: undefined,
  },
  listed: ({ values }) => values,

  intersect(a, b, work) {
    const [low, high] = [Math.max(a.low, b.low), Math.min(a.high, b.high)];
    const [steps, excludedSteps] = [appendNew(a.steps, b.steps), appendNew(a.excludedSteps, b.excludedSteps)];
    work.spend(50 * (steps.length * excludedSteps.length + steps.length + excludedSteps.length));
    if (low > high || low === Infinity || high === -Infinity) return undefined;
    if (steps.some((step) => excludedSteps.some((excluded) => isMultiple(step, excluded)))) return undefined;
    const fits = (value: number): boolean =>
      value >= low &&
      value <= high &&
      steps.every((step) => isMultiple(value, step)) &&
      !excludedSteps.some((step) => isMultiple(value, step));
    work.spend(
      ((a.values ?? b.values)?.size ?? 0) * 50 * Math.max(0, steps.length + excludedSteps.length - 1),
    );
    const values = intersectValues(a.values, b.values, fits, work);
    if (values?.size === 0) return undefined;
    return reuseIfEqual(a, {
      low,
      high,
      steps,
      excludedSteps,
      isInteger: a.isInteger || b.isInteger,
      values,
    });
  },

  complement({ low, high, steps, values }) {
    const points = [...(values ?? [])].sort((a, b) => a - b);
    const gaps = [...points, Infinity].map((point, at) => ({
      low: at === 0 ? -Infinity : nextDoubleUp(points[at - 1] as number),
      high: point === Infinity ? point : nextDoubleDown(point),
    }));
    return [
      ...(low > -Infinity ? [{ high: nextDoubleDown(low) }] : []),
      ...(high < Infinity ? [{ low: nextDoubleUp(high) }] : []),
      ...steps.map((step) => ({ excludedSteps: [step] })),
      ...(values ? gaps : []),
    ];
  },
};
