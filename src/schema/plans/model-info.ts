// Reads the flat arrays of a compiled MuJoCo model into named bodies, joints, tendons, geoms and actuators.
import type { MjModel } from "@mujoco/mujoco";
import type { Simulator } from "./mujoco.js";
import { invalidScene } from "./options.js";

export type LimitRange = readonly [low: number, high: number];

interface NamedElement {
  readonly id: number;
  readonly name: string;
}

export interface RigidBody extends NamedElement {
  readonly parent: number;
  /** The body that this one is rigidly attached to, with no joint in between, or this body itself. */
  readonly weld: number;
  /**
   * The id of its kinematic tree, shared by the bodies of one mechanism. It is negative for a static body.
   */
  readonly tree: number;
  /** The distance from its parent's origin, in metres. */
  readonly offset: number;
  readonly joints: readonly Joint[];
}

export interface Joint extends NamedElement {
  readonly type: (typeof JOINT_TYPES)[number]["type"];
  readonly body: number;
  /**
   * The joint has `positions` entries in `qpos` from this index, and `velocities` entries in `qvel` from
   * `velocityIndex`.
   */
  readonly positionIndex: number;
  readonly positions: number;
  readonly velocityIndex: number;
  readonly velocities: number;
  /** The distance from its body's origin, in metres. */
  readonly offset: number;
  /** A slide joint's position in the reference pose. */
  readonly reference: number;
  readonly range: LimitRange | undefined;
  readonly loadRange: LimitRange | undefined;
}

interface Tendon extends NamedElement {
  readonly unit: string;
  readonly range: LimitRange | undefined;
  readonly loadRange: LimitRange | undefined;
}

export interface Geom extends NamedElement {
  readonly body: RigidBody;
  /** No point of the geom is farther than this from its body's origin. */
  readonly boundingRadius: number;
  /** Half of its smallest extent. A plane counts as having no far side. */
  readonly halfThickness: number;
  readonly contype: number;
  readonly conaffinity: number;
}

export interface Actuator extends NamedElement {
  readonly joint: Joint | undefined;
  readonly tendon: Tendon | undefined;
  readonly unit: string;
  readonly controlRange: LimitRange | undefined;
  readonly loadRange: LimitRange | undefined;
  /** The quantity that its control input sets. */
  readonly commands: "position" | "speed" | "force";
  /** Its index in `act`, if it has an activation state. */
  readonly activationIndex: number | undefined;
  readonly integrates: boolean;
  /**
   * For a position servo, returns the input at which it exerts no force at this length. Otherwise returns 0.
   */
  neutralAt(length: number): number;
}

export interface ModelInfo {
  readonly timestep: number;
  readonly bodies: readonly RigidBody[];
  readonly joints: readonly Joint[];
  readonly tendons: readonly Tendon[];
  readonly geoms: readonly Geom[];
  readonly actuators: readonly Actuator[];
  readonly keyframes: readonly NamedElement[];
}

// In the order of `mjtJoint`.
const JOINT_TYPES = [
  { type: "free", positions: 7, velocities: 6 },
  { type: "ball", positions: 4, velocities: 3 },
  { type: "slide", positions: 1, velocities: 1 },
  { type: "hinge", positions: 1, velocities: 1 },
] as const;

export function readModelInfo(simulator: Simulator): ModelInfo {
  const { mujoco, model } = simulator;
  const bodyNames = readNames(model, model.name_bodyadr, (id) => `body#${id}`);
  const afterBody = (owners: Int32Array, firsts: Int32Array) => (id: number) =>
    `${itemAt(bodyNames, itemAt(owners, id)).name}#${id - itemAt(firsts, itemAt(owners, id))}`;

  const joints = readNames(model, model.name_jntadr, afterBody(model.jnt_bodyid, model.body_jntadr)).map(
    ({ id, name }): Joint => ({
      id,
      name,
      ...itemAt(JOINT_TYPES, model.jnt_type[id]),
      body: model.jnt_bodyid[id],
      positionIndex: model.jnt_qposadr[id],
      velocityIndex: model.jnt_dofadr[id],
      offset: vectorLength(model.jnt_pos, 3 * id),
      reference: model.qpos0[model.jnt_qposadr[id]],
      range: readRange(model.jnt_limited, model.jnt_range, id),
      loadRange: readRange(model.jnt_actfrclimited, model.jnt_actfrcrange, id),
    }),
  );
  const bodies = bodyNames.map(
    ({ id, name }): RigidBody => ({
      id,
      name,
      parent: model.body_parentid[id],
      weld: model.body_weldid[id],
      tree: model.body_treeid[id],
      offset: vectorLength(model.body_pos, 3 * id),
      joints: joints.filter(({ body }) => body === id),
    }),
  );
  const geoms = readNames(model, model.name_geomadr, afterBody(model.geom_bodyid, model.body_geomadr)).map(
    ({ id, name }): Geom => ({
      id,
      name,
      body: itemAt(bodies, model.geom_bodyid[id]),
      boundingRadius: vectorLength(model.geom_pos, 3 * id) + model.geom_rbound[id],
      halfThickness: Math.min(...model.geom_aabb.subarray(6 * id + 3, 6 * id + 6)),
      contype: model.geom_contype[id],
      conaffinity: model.geom_conaffinity[id],
    }),
  );
  const tendons = readNames(model, model.name_tendonadr, (id) => `tendon#${id}`).map(
    ({ id, name }): Tendon => ({
      id,
      name,
      unit: model.wrap_type[model.tendon_adr[id]] === mujoco.mjtWrap.mjWRAP_JOINT.value ? "" : "m",
      range: readRange(model.tendon_limited, model.tendon_range, id),
      loadRange: readRange(model.tendon_actfrclimited, model.tendon_actfrcrange, id),
    }),
  );
  const actuators = readNames(model, model.name_actuatoradr, (id) => `actuator#${id}`).map((part) =>
    readActuator(simulator, part, joints, tendons),
  );
  const keyframes = readNames(model, model.name_keyadr, (id) => `key#${id}`);
  return { timestep: model.opt.timestep, bodies, joints, tendons, geoms, actuators, keyframes };
}

function readActuator(
  { mujoco, model }: Simulator,
  { id, name }: NamedElement,
  joints: readonly Joint[],
  tendons: readonly Tendon[],
): Actuator {
  const { mjtBias, mjtDyn, mjtGain, mjtTrn } = mujoco;
  // Other actuator types clamp their force internally, so an overload could not be detected.
  const isPlain =
    model.actuator_ctrlnum[id] === 1 &&
    model.actuator_outnum[id] === 1 &&
    model.actuator_actnum[id] <= 1 &&
    model.actuator_gaintype[id] <= mjtGain.mjGAIN_AFFINE.value &&
    model.actuator_biastype[id] <= mjtBias.mjBIAS_AFFINE.value &&
    model.actuator_dyntype[id] <= mjtDyn.mjDYN_FILTEREXACT.value &&
    model.actuator_plugin[id] < 0 &&
    model.actuator_delay[id] === 0;
  if (!isPlain)
    throw invalidScene(
      `the actuator ${name} is of a kind that cannot be checked`,
      "use motor, position, velocity, intvelocity, damper, cylinder, adhesion or an affine general, with no delay",
    );

  const transmission: number = model.actuator_trntype[id];
  const target: number = model.actuator_trnid[2 * id];
  const joint = transmission <= mjtTrn.mjTRN_JOINTINPARENT.value ? joints[target] : undefined;
  const isDirect = joint?.positions === 1 && Math.abs(model.actuator_gear[6 * id]) === 1;
  const gain: number = model.actuator_gainprm[mujoco.mjNGAIN * id];
  const isBiased = model.actuator_biastype[id] === mjtBias.mjBIAS_AFFINE.value;
  const [bias = 0, stiffness = 0, damping = 0]: Iterable<number> = isBiased
    ? model.actuator_biasprm.subarray(mujoco.mjNBIAS * id)
    : [];
  const integrates = model.actuator_dyntype[id] === mjtDyn.mjDYN_INTEGRATOR.value;
  const isServo = stiffness !== 0 && gain !== 0;
  return {
    id,
    name,
    joint,
    tendon: transmission === mjtTrn.mjTRN_TENDON.value ? tendons[target] : undefined,
    unit: isDirect ? jointLoadUnit(joint) : "",
    controlRange: readRange(model.actuator_ctrllimited, model.actuator_ctrlrange, id),
    loadRange: readRange(model.actuator_forcelimited, model.actuator_forcerange, id),
    commands: integrates || (!isServo && damping !== 0) ? "speed" : isServo ? "position" : "force",
    activationIndex: model.actuator_actnum[id] === 1 ? model.actuator_actadr[id] : undefined,
    integrates,
    neutralAt: (length) => (isServo ? -(bias + stiffness * length) / gain : 0),
  };
}

export function jointLoadUnit({ type }: Joint): string {
  return type === "slide" ? "N" : "N·m";
}

/**
 * Returns an item, and throws if it is missing, so that `undefined` can never pass a comparison with a limit.
 */
export function itemAt<Item>(items: ArrayLike<Item>, index: number): Item {
  const item = items[index];
  if (item === undefined) throw new RangeError(`no item ${index} among ${items.length}`);
  return item;
}

/** Returns the Euclidean length of the 3-vector at index `start`. */
export function vectorLength(values: Float64Array, start: number): number {
  return Math.hypot(itemAt(values, start), itemAt(values, start + 1), itemAt(values, start + 2));
}

function readRange(limited: Uint8Array, ranges: Float64Array, id: number): LimitRange | undefined {
  return limited[id] ? [itemAt(ranges, 2 * id), itemAt(ranges, 2 * id + 1)] : undefined;
}

/**
 * Reads the names of one kind of element. It avoids `mj_id2name`, which returns stray memory for an unnamed
 * element.
 */
function readNames(model: MjModel, starts: Int32Array, fallback: (id: number) => string): NamedElement[] {
  const names = Buffer.from(model.names);
  return Array.from(starts, (start, id) => ({
    id,
    name: names.toString("utf8", start, names.indexOf(0, start)) || fallback(id),
  }));
}
