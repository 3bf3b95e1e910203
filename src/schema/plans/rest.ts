// A plan is not over at its last step, but when nothing moves any more.
import { type Anatomy, at } from "./anatomy.js";
import type { Simulator } from "./mujoco.js";
import { figure, type Refusal } from "./refusal.js";

/** In m/s or rad/s. */
const REST_SPEED = 0.001;
/** How near to its control a filter has come once it has caught up, as a share of that control or of 1. */
const REST_LAG = 0.001;

/** The refusal that is due if the time to settle ends now. */
export function whatStillMoves(
  { data }: Simulator,
  { joints, actuators }: Anatomy,
  time: number,
): Refusal | undefined {
  const speeds = Array.from(data.qvel as Float64Array, Math.abs);
  const value = Math.max(...speeds);
  const freedom = speeds.indexOf(value);
  const joint = joints.findLast(({ velocityAt }) => velocityAt <= freedom);
  if (joint && value > REST_SPEED) {
    const isLinear = joint.type === "slide" || (joint.type === "free" && freedom < joint.velocityAt + 3);
    const unit = isLinear ? "m/s" : "rad/s";
    return {
      ...unsettled(`the joint ${joint.name}`, `it still moves at ${figure(value, unit)}; end more gently`),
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
  // Friction can hold a joint still while a slow actuator is yet building up its force.
  const lagging = actuators.find(({ id, activationAt, integrates }) => {
    if (activationAt === undefined || integrates) return false;
    const control = at<number>(data.ctrl, id);
    return Math.abs(control - data.act[activationAt]) > REST_LAG * Math.max(1, Math.abs(control));
  });
  return (
    lagging &&
    unsettled(`the actuator ${lagging.name}`, "it has not caught up with its target; hold that for longer")
  );
}

/** A speed too low to count as motion would still carry on for ever. */
export function whatIsLeftRunning({ data }: Simulator, { actuators }: Anatomy): Refusal | undefined {
  const running = actuators.find(({ id, commands }) => commands === "speed" && data.ctrl[id] !== 0);
  return running && unsettled(`the actuator ${running.name}`, "its target is a speed; end with that at 0");
}

function unsettled(part: string, advice: string): Refusal {
  return { rule: "plan.unsettled", reason: `${part} would not come to rest`, advice };
}
