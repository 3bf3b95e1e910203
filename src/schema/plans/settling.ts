// Checks that the scene comes to rest. A plan ends when nothing moves any more, and not at its last step.
import { itemAt, type ModelInfo } from "./model-info.js";
import type { Simulator } from "./mujoco.js";
import { formatQuantity, type PlanRefusal } from "./refusal.js";

/** A joint that is no faster than this, in m/s or rad/s, is at rest. */
const REST_SPEED = 0.001;
/**
 * A filtered actuator has settled once its activation is this close to its control, relative to the larger of
 * that control and 1.
 */
const REST_LAG = 0.001;

/** Returns the refusal to give if the settling time ends now, or undefined if everything is at rest. */
export function checkAtRest(
  { data }: Simulator,
  { joints, actuators }: ModelInfo,
  time: number,
): PlanRefusal | undefined {
  const speeds = Array.from(data.qvel as Float64Array, Math.abs);
  const value = Math.max(...speeds);
  const dof = speeds.indexOf(value);
  const joint = joints.findLast(({ velocityIndex }) => velocityIndex <= dof);
  if (joint && value > REST_SPEED) {
    const isLinear = joint.type === "slide" || (joint.type === "free" && dof < joint.velocityIndex + 3);
    const unit = isLinear ? "m/s" : "rad/s";
    return {
      ...unsettled(
        `the joint ${joint.name}`,
        `it still moves at ${formatQuantity(value, unit)}; end more gently`,
      ),
      violation: {
        quantity: "speed",
        of: "joint",
        parts: [joint.name],
        time,
        value,
        limit: REST_SPEED,
        unit,
      },
    };
  }
  // Friction can hold a joint still while a slow actuator is still building up its force.
  const lagging = actuators.find(({ id, activationIndex, integrates }) => {
    if (activationIndex === undefined || integrates) return false;
    const control = itemAt<number>(data.ctrl, id);
    return Math.abs(control - data.act[activationIndex]) > REST_LAG * Math.max(1, Math.abs(control));
  });
  return (
    lagging &&
    unsettled(`the actuator ${lagging.name}`, "it has not caught up with its target; hold that for longer")
  );
}

/**
 * Refuses a plan that leaves a speed target other than 0. Even a speed too low to count as motion would
 * continue forever.
 */
export function checkSpeedTargetsZero(
  { data }: Simulator,
  { actuators }: ModelInfo,
): PlanRefusal | undefined {
  const running = actuators.find(({ id, commands }) => commands === "speed" && data.ctrl[id] !== 0);
  return running && unsettled(`the actuator ${running.name}`, "its target is a speed; end with that at 0");
}

function unsettled(part: string, advice: string): PlanRefusal {
  return { rule: "plan.unsettled", reason: `${part} would not come to rest`, advice };
}
