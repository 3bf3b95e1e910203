// Validates a plan, which comes from an untrusted agent, before anything is simulated, and converts it to
// whole timesteps.
import type { Actuator, LimitRange, ModelInfo } from "./model-info.js";
import { listNames } from "./options.js";
import { type PlanRefusal, tooLargeRefusal } from "./refusal.js";

const STEPS_MAX = 1000;
const SECONDS_MAX = 120;
const TICKS_MAX = 120_000;
const CONTROL_MAX = 1e6;
const QUOTED_CHARACTERS_MAX = 60;
const PLAN_SYNTAX = 'a plan is { "steps": [{ "seconds": NUMBER, "targets": { ACTUATOR: NUMBER } }] }';

/** One step of a plan, in which the controls move linearly to `targets`. */
export interface Ramp {
  /** Its duration, in timesteps of the scene. */
  readonly ticks: number;
  readonly targets: ReadonlyMap<Actuator, number>;
}

type CheckedPlan =
  { readonly ramps: readonly Ramp[] } | { readonly refusal: PlanRefusal; readonly step?: number };

export function checkPlan(plan: unknown, { actuators, timestep }: ModelInfo): CheckedPlan {
  if (!hasOnly(plan, ["steps"]) || !Array.isArray(plan.steps) || plan.steps.length === 0)
    return { refusal: malformedPlan(PLAN_SYNTAX) };
  if (plan.steps.length > STEPS_MAX) return { refusal: tooLargeRefusal(`give at most ${STEPS_MAX} steps`) };

  const ramps: Ramp[] = [];
  let [elapsed, ticksSoFar] = [0, 0];
  for (const [step, given] of (plan.steps as unknown[]).entries()) {
    if (!hasOnly(given, ["seconds", "targets"])) return { step, refusal: malformedPlan(PLAN_SYNTAX) };
    const { seconds } = given;
    // A shorter step could fall between two timesteps, and never be simulated.
    if (typeof seconds !== "number" || !(seconds >= timestep))
      return { step, refusal: malformedPlan(`seconds must be a number, at least ${timestep}`) };
    elapsed += seconds;
    if (elapsed > secondsMax(timestep) + timestep / 2)
      return { step, refusal: tooLargeRefusal(`keep the whole plan to ${secondsMax(timestep)} s`) };
    const targets = checkTargets(given.targets, actuators);
    if (!(targets instanceof Map)) return { step, refusal: targets };
    const ticks = Math.max(1, Math.round(elapsed / timestep) - ticksSoFar);
    ticksSoFar += ticks;
    ramps.push({ ticks, targets });
  }
  return { ramps };
}

function checkTargets(given: unknown, actuators: readonly Actuator[]): Map<Actuator, number> | PlanRefusal {
  if (!isRecord(given)) return malformedPlan(PLAN_SYNTAX);
  const targets = new Map<Actuator, number>();
  for (const name of Object.keys(given)) {
    const actuator = actuators.find((each) => each.name === name);
    if (!actuator) {
      const quoted = JSON.stringify(name.slice(0, QUOTED_CHARACTERS_MAX));
      return malformedPlan(`there is no actuator ${quoted}; the scene has: ${listNames(actuators)}`);
    }
    const target = given[name];
    if (typeof target !== "number" || !Number.isFinite(target))
      return malformedPlan(`the target of ${name} must be a finite number`);
    // MuJoCo would clamp a target that is out of range, and so simulate a different plan.
    const [low, high] = controlRangeOf(actuator);
    if (target < low || target > high)
      return {
        rule: "plan.limit",
        reason: `a target is outside the range of the actuator ${name}`,
        advice: `${target} is not from ${low} to ${high}`,
      };
    targets.set(actuator, target);
  }
  return targets;
}

export function buildPlanSchema({ actuators, timestep }: ModelInfo): Record<string, unknown> {
  const closed = (properties: object, required = Object.keys(properties)): Record<string, unknown> => ({
    type: "object",
    properties,
    required,
    additionalProperties: false,
  });
  const between = ([minimum, maximum]: LimitRange): object => ({ type: "number", minimum, maximum });
  const targets = Object.fromEntries(actuators.map((each) => [each.name, between(controlRangeOf(each))]));
  const step = closed({ seconds: between([timestep, secondsMax(timestep)]), targets: closed(targets, []) });
  return closed({ steps: { type: "array", items: step, minItems: 1, maxItems: STEPS_MAX } });
}

export function controlRangeOf({ controlRange }: Actuator): LimitRange {
  return controlRange ?? [-CONTROL_MAX, CONTROL_MAX];
}

function secondsMax(timestep: number): number {
  return Math.min(SECONDS_MAX, TICKS_MAX * timestep);
}

/** True only for a plain object. The entries of a Map or similar object would be silently ignored. */
function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}

/**
 * True for an object with no other keys. A field that the simulation ignored might still mean something to
 * the robot.
 */
function hasOnly(value: unknown, keys: readonly string[]): value is Record<string, unknown> {
  return isRecord(value) && Object.keys(value).every((key) => keys.includes(key));
}

function malformedPlan(advice: string): PlanRefusal {
  return { rule: "plan.invalid", reason: "the plan is malformed", advice };
}
