// Monitors the limits on joints, tendons, actuators and contact forces.
//
// MuJoCo enforces a model's limits silently: it clamps forces, and pushes a joint back from its limit. So
// each limit that is monitored here is disabled in the model. The motion is the same until a limit is
// reached, and the reading then shows what the plan really demanded.
import {
  type Actuator,
  itemAt,
  type Joint,
  jointLoadUnit,
  type LimitRange,
  type ModelInfo,
  vectorLength,
} from "./model-info.js";
import type { Simulator } from "./mujoco.js";
import { findNamed, invalidScene, listNames, type SceneSettings } from "./options.js";
import type { LimitReading } from "./types.js";

/** Keeps rounding errors from refusing a part that is exactly at its limit. */
const TOLERANCE = 1e-9;
const NO_LIMIT = Number.POSITIVE_INFINITY;

/** The simulation's state and forces at one timestep. */
interface TimestepState {
  readonly time: number;
  readonly qpos: Float64Array;
  readonly qvel: Float64Array;
  readonly tendonLengths: Float64Array;
  readonly actuatorLoads: Float64Array;
  readonly jointLoads: Float64Array;
  /** Indexed by expected contact. */
  readonly contactForces: readonly number[];
}

/** One quantity to read at each timestep, and the range that it must stay in. */
export interface LimitMonitor extends Pick<LimitReading, "quantity" | "of" | "parts" | "unit"> {
  readonly range: LimitRange;
  read(instant: TimestepState): number;
}

/**
 * Creates a monitor for each finite limit, and disables MuJoCo's own enforcement of that limit in the model.
 */
export function installMonitors(
  simulator: Simulator,
  modelInfo: ModelInfo,
  settings: SceneSettings,
): LimitMonitor[] {
  const speeds = Object.entries(settings.speeds).map(([name, max]) =>
    speedMonitor(findNamed(modelInfo.joints, name, "speeds"), max),
  );
  const forces = settings.expected.contacts.map(
    ({ between, force = NO_LIMIT }, index): LimitMonitor => ({
      quantity: "force",
      of: "geoms",
      parts: between.map((side) => side.join(", ")),
      unit: "N",
      range: [-NO_LIMIT, force],
      read: ({ contactForces }) => itemAt(contactForces, index),
    }),
  );
  return [
    ...positionMonitors(simulator, modelInfo, settings),
    ...speeds,
    ...loadMonitors(simulator, modelInfo, settings),
    ...forces,
  ].filter(({ range }) => range.some(Number.isFinite));
}

function positionMonitors(
  { model }: Simulator,
  { joints, tendons }: ModelInfo,
  { expected }: SceneSettings,
): LimitMonitor[] {
  for (const name of expected.stops) findNamed([...joints, ...tendons], name, "expected.stops");
  const monitors: LimitMonitor[] = [];
  for (const { id, name, type, range, positionIndex } of joints) {
    if (!range || expected.stops.includes(name)) continue;
    model.jnt_limited[id] = 0;
    const monitor = {
      quantity: "position",
      of: "joint",
      parts: [name],
      unit: type === "slide" ? "m" : "rad",
    } as const;
    // A ball joint's limit applies to its total rotation from the reference pose, about any axis.
    const angle = ({ qpos }: TimestepState): number =>
      2 * Math.atan2(vectorLength(qpos, positionIndex + 1), Math.abs(itemAt(qpos, positionIndex)));
    monitors.push(
      type === "ball"
        ? { ...monitor, range: [-NO_LIMIT, Math.max(...range)], read: angle }
        : { ...monitor, range, read: ({ qpos }) => itemAt(qpos, positionIndex) },
    );
  }
  for (const { id, name, range, unit } of tendons) {
    if (!range || expected.stops.includes(name)) continue;
    model.tendon_limited[id] = 0;
    const read = ({ tendonLengths }: TimestepState): number => itemAt(tendonLengths, id);
    monitors.push({ quantity: "position", of: "tendon", parts: [name], unit, range, read });
  }
  return monitors;
}

function loadMonitors(
  { model }: Simulator,
  { actuators, joints, tendons }: ModelInfo,
  settings: SceneSettings,
): LimitMonitor[] {
  const saturating = settings.expected.saturation.map((name) =>
    findNamed(actuators, name, "expected.saturation"),
  );
  const loads = new Map(
    Object.entries(settings.loads).map(([name, max]) => [findNamed(actuators, name, "loads"), max]),
  );
  const unlimited = actuators.filter((actuator) => !loads.has(actuator) && !hasLoadLimit(actuator));
  if (unlimited.length > 0)
    throw invalidScene(
      `overloads cannot be detected, because there is no force limit on: ${listNames(unlimited)}`,
      "give each a forcerange, or an entry in `loads`, which may be Infinity",
    );

  const monitors: LimitMonitor[] = [];
  const add = (
    of: LimitMonitor["of"],
    name: string,
    unit: string,
    range: LimitRange,
    read: LimitMonitor["read"],
  ): void => {
    monitors.push({ quantity: "load", of, parts: [name], unit, range, read });
  };
  for (const actuator of actuators) {
    const { id, name, unit, loadRange } = actuator;
    const isWatched = loadRange !== undefined && !saturating.includes(actuator);
    if (isWatched) model.actuator_forcelimited[id] = 0;
    const [low, high] = isWatched ? loadRange : [-NO_LIMIT, NO_LIMIT];
    const max = loads.get(actuator) ?? NO_LIMIT;
    add("actuator", name, unit, [Math.max(low, -max), Math.min(high, max)], (now) =>
      itemAt(now.actuatorLoads, id),
    );
  }
  for (const joint of joints) {
    if (!joint.loadRange || saturating.some((actuator) => actuator.joint === joint)) continue;
    model.jnt_actfrclimited[joint.id] = 0;
    add("joint", joint.name, jointLoadUnit(joint), joint.loadRange, (now) =>
      itemAt(now.jointLoads, joint.velocityIndex),
    );
  }
  for (const tendon of tendons) {
    const pulling = actuators.filter((actuator) => actuator.tendon === tendon);
    if (!tendon.loadRange || pulling.some((actuator) => saturating.includes(actuator))) continue;
    model.tendon_actfrclimited[tendon.id] = 0;
    add("tendon", tendon.name, "", tendon.loadRange, ({ actuatorLoads }) =>
      pulling.reduce((sum, { id }) => sum + itemAt(actuatorLoads, id), 0),
    );
  }
  return monitors;
}

function hasLoadLimit({ loadRange, joint, tendon, commands, controlRange }: Actuator): boolean {
  return Boolean(
    loadRange ?? joint?.loadRange ?? tendon?.loadRange ?? (commands === "force" && controlRange),
  );
}

/** A free joint's speed is that of its body's origin. */
function speedMonitor({ name, type, velocities, velocityIndex }: Joint, max: number): LimitMonitor {
  return {
    quantity: "speed",
    of: "joint",
    parts: [name],
    unit: type === "slide" || type === "free" ? "m/s" : "rad/s",
    range: [-NO_LIMIT, max],
    read: ({ qvel }) =>
      velocities === 1 ? Math.abs(itemAt(qvel, velocityIndex)) : vectorLength(qvel, velocityIndex),
  };
}

/** Reads the monitors during one simulation, and keeps each one's closest approach to its limit. */
export class LimitChecker {
  readonly #nearest = new Map<LimitMonitor, { readonly margin: number; readonly reading: LimitReading }>();

  constructor(private readonly monitors: readonly LimitMonitor[]) {}

  get extremes(): LimitReading[] {
    return Array.from(this.#nearest.values(), ({ reading }) => reading);
  }

  /** Returns the first limit that is exceeded at this timestep, if any. */
  check(instant: TimestepState): LimitReading | undefined {
    let violation: LimitReading | undefined;
    for (const monitor of this.monitors) {
      const {
        quantity,
        of,
        parts,
        unit,
        range: [low, high],
      } = monitor;
      const value = monitor.read(instant);
      const margin = Math.min(value - low, high - value);
      if (margin >= (this.#nearest.get(monitor)?.margin ?? NO_LIMIT)) continue;
      const limit = value - low < high - value ? low : high;
      const reading = { quantity, of, parts: [...parts], time: instant.time, value, limit, unit };
      this.#nearest.set(monitor, { margin, reading });
      if (!(margin >= -TOLERANCE)) violation ??= reading;
    }
    return violation;
  }
}
