import type { DoubleBuffer, MjData } from "@mujoco/mujoco";
import { itemAt, type ModelInfo } from "./model-info.js";
import { MotionBound } from "./motion-bound.js";
import type { Simulator } from "./mujoco.js";
import { type GeomPair, RESOLUTION } from "./pairs.js";
import type { LimitReading } from "./types.js";

/** Distances are measured only up to this many metres beyond a pair's minimum distance. */
const HORIZON = 2;
/** The smallest distance that a trace reports may be too large by up to this many metres. */
const NEAREST_ERROR = 0.001;

/**
 * Continuous collision detection by conservative advancement, so that nothing can pass through an obstacle
 * between two timesteps. A pair is measured again only when its geoms could have closed the gap that they
 * last had, even if that is partway through a timestep.
 */
export class CollisionDetector {
  /** The number of distances measured in this simulation. */
  measured = 0;
  /** The smallest distance so far between geoms that must keep the clearance. */
  nearest: LimitReading | undefined;
  /** `gap` is a lower bound on how far the pair is above its minimum distance. */
  readonly #watched: { readonly pair: GeomPair; gap: number }[];
  readonly #motionBound: MotionBound;
  /** Scratch data that is posed along the path, so that the simulation's own data is not changed. */
  readonly #probe: MjData;
  readonly #change: DoubleBuffer;
  readonly #segment: DoubleBuffer;
  /** The current timestep: its starting positions, its change in position, and its start time. */
  #from: number[] = [];
  #by: number[] = [];
  #time = 0;
  #posedAt: number | undefined;

  constructor(
    private readonly simulator: Simulator,
    private readonly modelInfo: ModelInfo,
    pairs: readonly GeomPair[],
  ) {
    const { mujoco, model } = simulator;
    this.#watched = pairs.map((pair) => ({ pair, gap: 0 }));
    this.#motionBound = new MotionBound(modelInfo.bodies);
    this.#probe = new mujoco.MjData(model);
    this.#change = new mujoco.DoubleBuffer(model.nv);
    this.#segment = new mujoco.DoubleBuffer(6);
  }

  /** Starts from the simulation's current state. Returns a reading if a pair is already too close. */
  begin(): LimitReading | undefined {
    const { mujoco, model, data } = this.simulator;
    mujoco.mj_resetData(model, this.#probe); // An earlier error may have left its stack allocated.
    this.#probe.mocap_pos.set(data.mocap_pos);
    this.#probe.mocap_quat.set(data.mocap_quat);
    [this.#from, this.#by, this.#time] = [[...data.qpos], Array(model.nv).fill(0), 0];
    [this.measured, this.nearest, this.#posedAt] = [0, undefined, undefined];
    for (const watched of this.#watched) {
      watched.gap = this.#gapAt(watched.pair, 0);
      if (!(watched.gap >= RESOLUTION)) return this.#readingAt(watched.pair, 0);
    }
    return undefined;
  }

  /**
   * Checks the timestep that began at `time` and has just been simulated. Returns a reading for the first
   * pair to reach its minimum distance.
   */
  follow(time: number, measuredMax: number): LimitReading | undefined {
    const { mujoco, model, data } = this.simulator;
    const to: number[] = [...data.qpos];
    mujoco.mj_differentiatePos(model, this.#change, 1, this.#from, to);
    const change: Float64Array = this.#change.GetView();
    this.#motionBound.update(Float64Array.from(this.#from), change);
    [this.#by, this.#time, this.#posedAt] = [[...change], time, undefined];

    let first: LimitReading | undefined;
    for (const watched of this.#watched) {
      const { pair } = watched;
      const maxMotion =
        this.#motionBound.forGeom(pair.first, pair.ancestor) +
        this.#motionBound.forGeom(pair.second, pair.ancestor);
      let { gap } = watched;
      let fraction = 0;
      while (gap < maxMotion * (1 - fraction) && this.measured <= measuredMax) {
        fraction += gap / maxMotion;
        gap = this.#gapAt(pair, fraction);
        if (gap >= RESOLUTION) continue;
        const reading = this.#readingAt(pair, fraction);
        if (!first || reading.time < first.time) first = reading;
        break;
      }
      watched.gap = gap - maxMotion * (1 - fraction);
      if (
        !first &&
        pair.needsClearance &&
        watched.gap + pair.minDistance < (this.nearest?.value ?? 0) - NEAREST_ERROR
      )
        watched.gap = Math.max(watched.gap, this.#gapAt(pair, 1));
    }
    this.#from = to;
    return first;
  }

  #gapAt(pair: GeomPair, fraction: number): number {
    const distance = this.#distanceAt(pair, fraction, null);
    if (pair.needsClearance && distance < (this.nearest?.value ?? pair.minDistance + HORIZON))
      this.nearest = this.#readingAt(pair, fraction);
    return distance - pair.minDistance;
  }

  #readingAt(pair: GeomPair, fraction: number): LimitReading {
    const value = this.#distanceAt(pair, fraction, this.#segment);
    const ends: Float64Array = this.#segment.GetView();
    const point = [0, 1, 2].map((axis) => (itemAt(ends, axis) + itemAt(ends, axis + 3)) / 2);
    return distanceReading(pair, this.#time + fraction * this.modelInfo.timestep, value, point);
  }

  #distanceAt(
    { first, second, minDistance }: GeomPair,
    fraction: number,
    segment: DoubleBuffer | null,
  ): number {
    const { mujoco, model } = this.simulator;
    if (this.#posedAt !== fraction) {
      this.#probe.qpos.set(this.#from);
      mujoco.mj_integratePos(model, this.#probe.qpos, this.#by, fraction);
      mujoco.mj_kinematics(model, this.#probe);
      this.#posedAt = fraction;
    }
    this.measured++;
    return mujoco.mj_geomDistance(
      model,
      this.#probe,
      first.id,
      second.id,
      Math.max(minDistance, 0) + HORIZON,
      segment,
    );
  }
}

export function distanceReading(
  { first, second, minDistance }: GeomPair,
  time: number,
  value: number,
  point: number[],
): LimitReading {
  return {
    quantity: "distance",
    of: "geoms",
    parts: [first.name, second.name],
    time,
    value,
    limit: minDistance,
    unit: "m",
    point,
  };
}
