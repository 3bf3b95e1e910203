import type { LimitReading, PlanVerdict } from "./types.js";

/**
 * Explains why a plan is refused. `reason` contains only names from the scene, and never text from the plan.
 */
export interface PlanRefusal {
  readonly rule: Exclude<PlanVerdict["rule"], "plan">;
  readonly reason: string;
  readonly advice: string;
  readonly violation?: LimitReading;
}

export function refusalForViolation(violation: LimitReading): PlanRefusal {
  const { quantity, of, parts, value, limit, unit, point } = violation;
  const [first, second] = parts;
  const beside = `${formatQuantity(value, unit)}, and the limit is ${formatQuantity(limit, unit)}`;
  const refusal = (rule: PlanRefusal["rule"], reason: string, advice: string): PlanRefusal => ({
    rule,
    reason,
    advice,
    violation,
  });
  switch (quantity) {
    case "distance": {
      const place = `at (${point?.map((metres) => Number(metres.toFixed(3))).join(", ")})`;
      if (limit < 0)
        return refusal(
          "plan.collision",
          `${first} would sink into ${second}`,
          `they overlap ${place}; meet it more gently`,
        );
      const [act, gap] =
        limit > 0 ? ["come too near", `${formatQuantity(limit, unit)} apart`] : ["hit", "apart"];
      return refusal(
        "plan.collision",
        `${first} would ${act} ${second}`,
        `they meet ${place}; keep them ${gap}`,
      );
    }
    case "position":
      return refusal(
        "plan.limit",
        `the ${of} ${first} would pass its limit`,
        `it reaches ${beside}; stop short of it`,
      );
    case "speed":
      return refusal(
        "plan.speed",
        `the ${of} ${first} would move too fast`,
        `it reaches ${beside}; take more time`,
      );
    case "load":
      return refusal(
        "plan.overload",
        `the ${of} ${first} would be overloaded`,
        `it needs ${beside}; take more time, or ask less of it`,
      );
    case "force":
      return refusal(
        "plan.overload",
        `${first} would press too hard on ${second}`,
        `the force is ${beside}; press more gently`,
      );
  }
}

export function unstableRefusal(detail: string): PlanRefusal {
  return {
    rule: "plan.unstable",
    reason: "the simulation cannot follow this motion",
    advice: `${detail.replace(/\s+/g, " ").replace(/\.$/, "")}; move more gently`,
  };
}

export function tooLargeRefusal(advice: string): PlanRefusal {
  return { rule: "plan.size", reason: "the plan is too large to rehearse", advice };
}

export function formatQuantity(value: number, unit = ""): string {
  return `${Number(value.toPrecision(4))} ${unit}`.trim();
}
