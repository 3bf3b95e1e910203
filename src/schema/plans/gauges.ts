// Monitors the limits on joints, tendons, actuators and contact forces.
//
// MuJoCo enforces a model's limits silently: it clamps forces, and pushes a joint back from its limit. So each limit that is monitored here is disabled in the model. The motion is the same until a limit is reached, and the reading then shows what the plan really demanded.
import { type Actuator, type Anatomy, at, type Joint, lengthOf, loadUnitOf, type Range } from "./anatomy.js";
import type { Reading } from "./model.js";
import type { Simulator } from "./mujoco.js";
import { invalidScene, listNames, named, type Settings } from "./options.js";

/** Keeps rounding errors from refusing a part that is exactly at its limit. */
const TOLERANCE = 1e-9;
const NONE = Number.POSITIVE_INFINITY;

/** The simulation's state and forces at one timestep. */
export interface Instant {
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
export interface Gauge extends Pick<Reading, "quantity" | "of" | "parts" | "unit"> {
  readonly range: Range;
  read(instant: Instant): number;
}

/** Creates a monitor for each finite limit, and disables MuJoCo's own enforcement of that limit in the model. */
export function installGauges(simulator: Simulator, anatomy: Anatomy, settings: Settings): Gauge[] {
  const speeds = Object.entries(settings.speeds).map(([name, most]) =>
    speedGauge(named(anatomy.joints, name, "speeds"), most),
  );
  const forces = settings.expected.contacts.map(
    ({ between, force = NONE }, index): Gauge => ({
      quantity: "force",
      of: "geoms",
      parts: between.map((side) => side.join(", ")),
      unit: "N",
      range: [-NONE, force],
      read: ({ contactForces }) => at(contactForces, index),
    }),
  );
  return [
    ...positionGauges(simulator, anatomy, settings),
    ...speeds,
    ...loadGauges(simulator, anatomy, settings),
    ...forces,
  ].filter(({ range }) => range.some(Number.isFinite));
}

function positionGauges({ model }: Simulator, { joints, tendons }: Anatomy, { expected }: Settings): Gauge[] {
  for (const name of expected.stops) named([...joints, ...tendons], name, "expected.stops");
  const gauges: Gauge[] = [];
  for (const { id, name, type, range, positionAt } of joints) {
    if (!range || expected.stops.includes(name)) continue;
    model.jnt_limited[id] = 0;
    const gauge = {
      quantity: "position",
      of: "joint",
      parts: [name],
      unit: type === "slide" ? "m" : "rad",
    } as const;
    // A ball joint's limit applies to its total rotation from the reference pose, about any axis.
    const angle = ({ qpos }: Instant): number =>
      2 * Math.atan2(lengthOf(qpos, positionAt + 1), Math.abs(at(qpos, positionAt)));
    gauges.push(
      type === "ball"
        ? { ...gauge, range: [-NONE, Math.max(...range)], read: angle }
        : { ...gauge, range, read: ({ qpos }) => at(qpos, positionAt) },
    );
  }
  for (const { id, name, range, unit } of tendons) {
    if (!range || expected.stops.includes(name)) continue;
    model.tendon_limited[id] = 0;
    const read = ({ tendonLengths }: Instant): number => at(tendonLengths, id);
    gauges.push({ quantity: "position", of: "tendon", parts: [name], unit, range, read });
  }
  return gauges;
}

function loadGauges(
  { model }: Simulator,
  { actuators, joints, tendons }: Anatomy,
  settings: Settings,
): Gauge[] {
  const saturating = settings.expected.saturation.map((name) =>
    named(actuators, name, "expected.saturation"),
  );
  const loads = new Map(
    Object.entries(settings.loads).map(([name, most]) => [named(actuators, name, "loads"), most]),
  );
  const unlimited = actuators.filter((actuator) => !loads.has(actuator) && !hasLoadLimit(actuator));
  if (unlimited.length > 0)
    throw invalidScene(
      `no overload could be found, for lack of a force limit on: ${listNames(unlimited)}`,
      "give each a forcerange, or an entry in `loads`, which may be Infinity",
    );

  const gauges: Gauge[] = [];
  const add = (of: Gauge["of"], name: string, unit: string, range: Range, read: Gauge["read"]): void => {
    gauges.push({ quantity: "load", of, parts: [name], unit, range, read });
  };
  for (const actuator of actuators) {
    const { id, name, unit, loadRange } = actuator;
    const isWatched = loadRange !== undefined && !saturating.includes(actuator);
    if (isWatched) model.actuator_forcelimited[id] = 0;
    const [low, high] = isWatched ? loadRange : [-NONE, NONE];
    const most = loads.get(actuator) ?? NONE;
    add("actuator", name, unit, [Math.max(low, -most), Math.min(high, most)], (now) =>
      at(now.actuatorLoads, id),
    );
  }
  for (const joint of joints) {
    if (!joint.loadRange || saturating.some((actuator) => actuator.joint === joint)) continue;
    model.jnt_actfrclimited[joint.id] = 0;
    add("joint", joint.name, loadUnitOf(joint), joint.loadRange, (now) =>
      at(now.jointLoads, joint.velocityAt),
    );
  }
  for (const tendon of tendons) {
    const pulling = actuators.filter((actuator) => actuator.tendon === tendon);
    if (!tendon.loadRange || pulling.some((actuator) => saturating.includes(actuator))) continue;
    model.tendon_actfrclimited[tendon.id] = 0;
    add("tendon", tendon.name, "", tendon.loadRange, ({ actuatorLoads }) =>
      pulling.reduce((sum, { id }) => sum + at(actuatorLoads, id), 0),
    );
  }
  return gauges;
}

function hasLoadLimit({ loadRange, joint, tendon, commands, controlRange }: Actuator): boolean {
  return Boolean(
    loadRange ?? joint?.loadRange ?? tendon?.loadRange ?? (commands === "force" && controlRange),
  );
}

/** A free joint's speed is that of its body's origin. */
function speedGauge({ name, type, velocities, velocityAt }: Joint, most: number): Gauge {
  return {
    quantity: "speed",
    of: "joint",
    parts: [name],
    unit: type === "slide" || type === "free" ? "m/s" : "rad/s",
    range: [-NONE, most],
    read: ({ qvel }) => (velocities === 1 ? Math.abs(at(qvel, velocityAt)) : lengthOf(qvel, velocityAt)),
  };
}

/** Reads the monitors during one simulation, and keeps each one's closest approach to its limit. */
export class GaugeLog {
  readonly #nearest = new Map<Gauge, { readonly margin: number; readonly reading: Reading }>();

  constructor(private readonly gauges: readonly Gauge[]) {}

  get extremes(): Reading[] {
    return Array.from(this.#nearest.values(), ({ reading }) => reading);
  }

  /** Returns the first limit that is exceeded at this timestep, if any. */
  check(instant: Instant): Reading | undefined {
    let violation: Reading | undefined;
    for (const gauge of this.gauges) {
      const {
        quantity,
        of,
        parts,
        unit,
        range: [low, high],
      } = gauge;
      const value = gauge.read(instant);
      const margin = Math.min(value - low, high - value);
      if (margin >= (this.#nearest.get(gauge)?.margin ?? NONE)) continue;
      const limit = value - low < high - value ? low : high;
      const reading = { quantity, of, parts: [...parts], time: instant.time, value, limit, unit };
      this.#nearest.set(gauge, { margin, reading });
      if (!(margin >= -TOLERANCE)) violation ??= reading;
    }
    return violation;
  }
}
