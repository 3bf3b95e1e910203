import type { DoubleBuffer, MjData } from "@mujoco/mujoco";
import { type Anatomy, at } from "./anatomy.js";
import type { Reading } from "./model.js";
import type { Simulator } from "./mujoco.js";
import { type Pair, RESOLUTION } from "./pairs.js";
import { Travel } from "./travel.js";

/** Metres past a pair's floor up to which its distance is measured. */
const HORIZON = 2;
/** Metres by which the least distance in a trace may be too large. */
const NEAREST_ERROR = 0.001;

/**
 * Follows each pair's distance along the whole path, so nothing slips through between two timesteps. A pair is
 * measured only once its geoms could have used up the gap that they last had, however early in a timestep that is.
 */
export class Sweep {
  /** How many distances this rehearsal has measured. */
  measured = 0;
  /** The least distance so far between geoms that must keep the clearance. */
  nearest: Reading | undefined;
  /** Each pair is at least `gap` from its floor. */
  readonly #watched: { readonly pair: Pair; gap: number }[];
  readonly #travel: Travel;
  /** Posed along the path, which leaves the simulation alone. */
  readonly #probe: MjData;
  readonly #change: DoubleBuffer;
  readonly #segment: DoubleBuffer;
  /** The timestep under way: where and when it began, and what it changes. */
  #from: number[] = [];
  #by: number[] = [];
  #time = 0;
  #posedAt: number | undefined;

  constructor(
    private readonly simulator: Simulator,
    private readonly anatomy: Anatomy,
    pairs: readonly Pair[],
  ) {
    const { mujoco, model } = simulator;
    this.#watched = pairs.map((pair) => ({ pair, gap: 0 }));
    this.#travel = new Travel(anatomy.bodies);
    this.#probe = new mujoco.MjData(model);
    this.#change = new mujoco.DoubleBuffer(model.nv);
    this.#segment = new mujoco.DoubleBuffer(6);
  }

  /** Starts a rehearsal where the simulation stands. Gives a pair that is too near already. */
  begin(): Reading | undefined {
    const { mujoco, model, data } = this.simulator;
    mujoco.mj_resetData(model, this.#probe); // An error leaves its stack in use.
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

  /** Follows the timestep that began at `time` and has just been taken. Gives the first pair to reach its floor. */
  follow(time: number, measuredMax: number): Reading | undefined {
    const { mujoco, model, data } = this.simulator;
    const to: number[] = [...data.qpos];
    mujoco.mj_differentiatePos(model, this.#change, 1, this.#from, to);
    const change: Float64Array = this.#change.GetView();
    this.#travel.update(Float64Array.from(this.#from), change);
    [this.#by, this.#time, this.#posedAt] = [[...change], time, undefined];

    let first: Reading | undefined;
    for (const watched of this.#watched) {
      const { pair } = watched;
      const travel = this.#travel.of(pair.first, pair.carrier) + this.#travel.of(pair.second, pair.carrier);
      let { gap } = watched;
      let fraction = 0;
      while (gap < travel * (1 - fraction) && this.measured <= measuredMax) {
        fraction += gap / travel;
        gap = this.#gapAt(pair, fraction);
        if (gap >= RESOLUTION) continue;
        const reading = this.#readingAt(pair, fraction);
        if (!first || reading.time < first.time) first = reading;
        break;
      }
      watched.gap = gap - travel * (1 - fraction);
      if (!first && pair.isApart && watched.gap + pair.floor < (this.nearest?.value ?? 0) - NEAREST_ERROR)
        watched.gap = Math.max(watched.gap, this.#gapAt(pair, 1));
    }
    this.#from = to;
    return first;
  }

  #gapAt(pair: Pair, fraction: number): number {
    const distance = this.#distanceAt(pair, fraction, null);
    if (pair.isApart && distance < (this.nearest?.value ?? pair.floor + HORIZON))
      this.nearest = this.#readingAt(pair, fraction);
    return distance - pair.floor;
  }

  #readingAt(pair: Pair, fraction: number): Reading {
    const value = this.#distanceAt(pair, fraction, this.#segment);
    const ends: Float64Array = this.#segment.GetView();
    const point = [0, 1, 2].map((axis) => (at(ends, axis) + at(ends, axis + 3)) / 2);
    return distanceReading(pair, this.#time + fraction * this.anatomy.timestep, value, point);
  }

  #distanceAt({ first, second, floor }: Pair, fraction: number, segment: DoubleBuffer | null): number {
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
      Math.max(floor, 0) + HORIZON,
      segment,
    );
  }
}

export function distanceReading(
  { first, second, floor }: Pair,
  time: number,
  value: number,
  point: number[],
): Reading {
  return {
    quantity: "distance",
    of: "geoms",
    parts: [first.name, second.name],
    time,
    value,
    limit: floor,
    unit: "m",
    point,
  };
}
