import { setImmediate as nextTurn } from "node:timers/promises";
import { errorMessage } from "../../base/errors.js";
import { type Anatomy, at } from "./anatomy.js";
import type { Contacts } from "./contacts.js";
import { type Gauge, GaugeLog } from "./gauges.js";
import type { PlanTrace, PlanVerdict } from "./model.js";
import type { Simulator } from "./mujoco.js";
import { firstWarning } from "./physics.js";
import type { Ramp } from "./plan.js";
import { figure, type Refusal, refusalFor, tooLarge, unstable } from "./refusal.js";
import { whatIsLeftRunning, whatStillMoves } from "./rest.js";
import { getState, positionsOf, type Start, setState } from "./state.js";
import type { Sweep } from "./sweep.js";

const DISTANCES_MAX = 1_000_000;
/** Limits rotation in one timestep. Beyond half a turn, two poses no longer show which way a body turned. */
const TURN_RADIANS_MAX = 1;
const REST_SECONDS = 0.25;
const SAMPLE_SECONDS = 0.1;
/** The simulation yields this often, because the warden's heartbeats are answered only while the event loop runs. */
const BUSY_MS_MAX = 20;

/** Everything that is built once for a scene. Only one simulation may use it at a time. */
export interface Stage {
  readonly simulator: Simulator;
  readonly anatomy: Anatomy;
  readonly gauges: readonly Gauge[];
  readonly sweep: Sweep;
  readonly contacts: Contacts;
  readonly settleSeconds: number;
}

export function denied({ violation, advice, ...refusal }: Refusal, trace: PlanTrace): PlanVerdict {
  const step = `steps[${trace.step}]`;
  const when = {
    check: trace.step === undefined ? "" : `in ${step}: `,
    start: "in the start state, before the plan begins: ",
    motion: `at ${figure(trace.time, "s")}, in ${step}: `,
    settling: `at ${figure(trace.time, "s")}, after the last step: `,
  }[trace.phase];
  return {
    decision: "deny",
    ...refusal,
    advice: when + advice,
    trace: { ...trace, ...(violation && { violation }) },
  };
}

/** Simulates one plan, from its start state until it is refused or everything has come to rest. */
export class Rehearsal {
  readonly #log: GaugeLog;
  readonly #samples: PlanTrace["samples"][number][] = [];
  #place: Pick<PlanTrace, "phase" | "step"> = { phase: "start" };
  #ticks = 0;

  constructor(private readonly stage: Stage) {
    this.#log = new GaugeLog(stage.gauges);
  }

  async run(ramps: readonly Ramp[], start: Start): Promise<PlanVerdict> {
    const { simulator, anatomy, sweep } = this.stage;
    setState(simulator, anatomy, start);
    const refusal = await this.#firstRefusal(ramps).catch((error: unknown) => unstable(errorMessage(error)));
    if (this.#samples.at(-1)?.time !== this.#time && refusal?.rule !== "plan.unstable") this.#sample();
    const trace = {
      ...this.#place,
      time: refusal?.violation?.time ?? this.#time,
      extremes: [...this.#log.extremes, ...(sweep.nearest ? [sweep.nearest] : [])],
      samples: this.#samples,
    };
    if (refusal) return denied(refusal, trace);
    return {
      decision: "allow",
      rule: "plan",
      reason: "the rehearsal kept within every limit",
      trace: { ...trace, end: getState(simulator, anatomy, start) },
    };
  }

  /** The elapsed time in seconds. MuJoCo's own clock is not used, because a keyframe sets it and it accumulates rounding errors. */
  get #time(): number {
    return Math.round(this.#ticks * this.stage.anatomy.timestep * 1e9) / 1e9;
  }

  async #firstRefusal(ramps: readonly Ramp[]): Promise<Refusal | undefined> {
    let busySince = performance.now();
    for (const refusal of this.#timesteps(ramps)) {
      if (refusal) return refusal;
      if (performance.now() - busySince < BUSY_MS_MAX) continue;
      await nextTurn();
      busySince = performance.now();
    }
    return undefined;
  }

  *#timesteps(ramps: readonly Ramp[]): Generator<Refusal | undefined> {
    const { simulator, anatomy, sweep, settleSeconds } = this.stage;
    const tooNear = sweep.begin();
    yield tooNear ? refusalFor(tooNear) : this.#inspect();

    for (const [step, { ticks, targets }] of ramps.entries()) {
      this.#place = { phase: "motion", step };
      const from = Float64Array.from(simulator.data.ctrl);
      for (let tick = 1; tick <= ticks; tick++) {
        const { ctrl } = simulator.data;
        for (const [{ id }, target] of targets)
          ctrl[id] = target + (at(from, id) - target) * (1 - tick / ticks);
        yield this.#inspect() ?? this.#advance();
      }
    }

    this.#place = { phase: "settling" };
    const deadline = this.#time + settleSeconds;
    for (let stillSince = this.#time; this.#time - stillSince < REST_SECONDS; ) {
      yield this.#inspect() ?? this.#advance();
      const moving = whatStillMoves(simulator, anatomy, this.#time);
      if (!moving) continue;
      stillSince = this.#time;
      if (this.#time >= deadline) yield moving;
    }
    yield this.#inspect() ?? whatIsLeftRunning(simulator, anatomy);
  }

  /** Checks the limits for the current state and controls. It recomputes the forces, because those left by `mj_step` belong to an earlier state. */
  #inspect(): Refusal | undefined {
    const { simulator, contacts } = this.stage;
    const { mujoco, model, data } = simulator;
    const time = this.#time;
    mujoco.mj_forward(model, data);
    const { forces, unexpected } = contacts.read(time);
    const broken = this.#log.check({
      time,
      qpos: data.qpos,
      qvel: data.qvel,
      tendonLengths: data.ten_length,
      actuatorLoads: data.actuator_force,
      jointLoads: data.qfrc_actuator,
      contactForces: forces,
    });
    const violation = unexpected ?? broken;
    return violation && refusalFor(violation);
  }

  /** Simulates one timestep, and checks the path that it took for collisions. */
  #advance(): Refusal | undefined {
    const { simulator, anatomy, sweep } = this.stage;
    const began = this.#time;
    if (began >= this.#samples.length * SAMPLE_SECONDS - anatomy.timestep / 2) this.#sample();
    simulator.mujoco.mj_step(simulator.model, simulator.data);
    this.#ticks++;
    const warned = firstWarning(simulator) ?? this.#whyTooFast();
    if (warned) return unstable(warned);
    const tooNear = sweep.follow(began, DISTANCES_MAX);
    if (tooNear) return refusalFor(tooNear);
    return sweep.measured > DISTANCES_MAX
      ? tooLarge("split the plan, or keep farther from obstacles")
      : undefined;
  }

  #whyTooFast(): string | undefined {
    const { joints, timestep } = this.stage.anatomy;
    const qvel: Float64Array = this.stage.simulator.data.qvel;
    const fast = joints.find(({ type, velocityAt, velocities }) => {
      const end = velocityAt + velocities;
      const spin = type === "slide" ? [] : qvel.subarray(Math.max(velocityAt, end - 3), end);
      return !(Math.hypot(...spin) * timestep <= TURN_RADIANS_MAX);
    });
    return fast && `${fast.name} turns over ${TURN_RADIANS_MAX} rad in one timestep`;
  }

  #sample(): void {
    const { simulator, anatomy } = this.stage;
    this.#samples.push({ time: this.#time, joints: positionsOf(anatomy.joints, simulator.data.qpos) });
  }
}
