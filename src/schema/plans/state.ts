// Converts between a `SceneState`, which is keyed by name, and MuJoCo's arrays.
import { z } from "zod";
import { LoricaError } from "../../base/errors.js";
import { type Actuator, itemAt, type Joint, type ModelInfo } from "./model-info.js";
import type { Simulator } from "./mujoco.js";
import { findNamed, firstIssue } from "./options.js";
import { controlRangeOf } from "./plan.js";
import type { SceneState } from "./types.js";

const QUATERNION_ERROR_MAX = 0.01;

const byJoint = z.record(z.string(), z.union([z.number().transform((one) => [one]), z.array(z.number())]));
const byActuator = z.record(z.string(), z.number());
const STATE = z.strictObject({
  keyframe: z.string().optional(),
  joints: byJoint.default({}),
  velocities: byJoint.default({}),
  targets: byActuator.default({}),
  activations: byActuator.default({}),
});

export type StartState = z.output<typeof STATE>;

export function parseStartState(state: SceneState): StartState {
  const parsed = STATE.safeParse(state);
  if (!parsed.success) throw invalidStart(firstIssue(parsed.error, "start"));
  return parsed.data;
}

/** Resets the simulation to the start state. Nothing remains from an earlier simulation. */
export function setSceneState(simulator: Simulator, modelInfo: ModelInfo, start: StartState): void {
  const { mujoco, model, data } = simulator;
  if (start.keyframe === undefined) mujoco.mj_resetData(model, data);
  else
    mujoco.mj_resetDataKeyframe(
      model,
      data,
      findNamed(modelInfo.keyframes, start.keyframe, "keyframe", invalidStart).id,
    );

  for (const [name, values] of Object.entries(start.joints)) {
    const { positions, positionIndex } = findNamed(modelInfo.joints, name, "joints", invalidStart);
    if (values.length !== positions) throw invalidStart(`joints.${name} needs ${positions} number(s)`);
    if (positions > 1 && Math.abs(Math.hypot(...values.slice(-4)) - 1) > QUATERNION_ERROR_MAX)
      throw invalidStart(`joints.${name} must end in a quaternion of length 1`);
    data.qpos.set(values, positionIndex);
  }
  for (const [name, values] of Object.entries(start.velocities)) {
    const { velocities, velocityIndex } = findNamed(modelInfo.joints, name, "velocities", invalidStart);
    if (values.length !== velocities) throw invalidStart(`velocities.${name} needs ${velocities} number(s)`);
    data.qvel.set(values, velocityIndex);
  }
  mujoco.mj_normalizeQuat(model, data.qpos);
  setControls(simulator, modelInfo.actuators, start);
}

function setControls(
  { mujoco, model, data }: Simulator,
  actuators: readonly Actuator[],
  start: StartState,
): void {
  const given = (field: "targets" | "activations"): Map<Actuator, number> =>
    new Map(
      Object.entries(start[field]).map(([name, value]) => [
        findNamed(actuators, name, field, invalidStart),
        value,
      ]),
    );
  const [targets, activations] = [given("targets"), given("activations")];
  // A keyframe without controls holds zeros, which would drive each servo to position 0. So use its values
  // only if some are not zero.
  const [keyframeHasControls, keyframeHasActivations] = [data.ctrl, data.act].map((values: Float64Array) =>
    values.some(Boolean),
  );
  for (const stage of ["mj_kinematics", "mj_comPos", "mj_tendon", "mj_transmission"] as const)
    mujoco[stage](model, data);

  for (const actuator of actuators) {
    const { id, name, joint, activationIndex, integrates } = actuator;
    const isMoved = joint !== undefined && Object.hasOwn(start.joints, joint.name);
    const neutral = actuator.neutralAt(data.actuator_length[id]);
    const [low, high] = controlRangeOf(actuator);
    const defaultTarget = keyframeHasControls && !isMoved ? data.ctrl[id] : integrates ? 0 : neutral;
    const target = targets.get(actuator) ?? Math.min(high, Math.max(low, defaultTarget));
    if (target < low || target > high) throw invalidStart(`targets.${name} must be from ${low} to ${high}`);
    data.ctrl[id] = target;
    if (activationIndex !== undefined) {
      const steady =
        keyframeHasActivations && !isMoved ? data.act[activationIndex] : integrates ? neutral : target;
      data.act[activationIndex] = activations.get(actuator) ?? steady;
    } else if (activations.has(actuator))
      throw invalidStart(`activations.${name}: the actuator has no activation state`);
  }
}

export function getSceneState(
  { data }: Simulator,
  { joints, actuators }: ModelInfo,
  { keyframe }: StartState,
): SceneState {
  const { qpos, qvel, ctrl, act } = data;
  return {
    ...(keyframe !== undefined && { keyframe }), // The keyframe also positions the mocap bodies.
    joints: readJointPositions(joints, qpos),
    velocities: Object.fromEntries(
      joints.map((each) => [each.name, slice(qvel, each.velocityIndex, each.velocities)]),
    ),
    targets: Object.fromEntries(actuators.map(({ id, name }) => [name, ctrl[id]])),
    activations: Object.fromEntries(
      actuators.flatMap(({ name, activationIndex }) =>
        activationIndex === undefined ? [] : [[name, act[activationIndex]]],
      ),
    ),
  };
}

export function readJointPositions(
  joints: readonly Joint[],
  qpos: Float64Array,
): Record<string, number | number[]> {
  return Object.fromEntries(
    joints.map((each) => [each.name, slice(qpos, each.positionIndex, each.positions)]),
  );
}

function slice(values: Float64Array, start: number, count: number): number | number[] {
  return count === 1 ? itemAt(values, start) : [...values.subarray(start, start + count)];
}

function invalidStart(fault: string, hint?: string): LoricaError {
  return new LoricaError("SCENE_STATE", `the start state cannot be used: ${fault}`, hint);
}
