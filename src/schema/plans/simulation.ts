import { setImmediate as nextTurn } from "node:timers/promises";
import { errorMessage } from "../../base/errors.js";
import type { CollisionDetector } from "./collision-detector.js";
import type { ContactReader } from "./contacts.js";
import { LimitChecker, type LimitMonitor } from "./limit-monitors.js";
import { itemAt, type ModelInfo } from "./model-info.js";
import type { Simulator } from "./mujoco.js";
import { firstWarning } from "./physics.js";
import type { Ramp } from "./plan.js";
import {
  formatQuantity,
  type PlanRefusal,
  refusalForViolation,
  tooLargeRefusal,
  unstableRefusal,
} from "./refusal.js";
import { checkAtRest, checkSpeedTargetsZero } from "./settling.js";
import { getSceneState, readJointPositions, type StartState, setSceneState } from "./state.js";
import type { PlanTrace, PlanVerdict } from "./types.js";

const DISTANCES_MAX = 1_000_000;
/** Limits rotation in one timestep. Beyond half a turn, two poses no longer show which way a body turned. */
const TURN_RADIANS_MAX = 1;
const REST_SECONDS = 0.25;
const SAMPLE_SECONDS = 0.1;
/**
 * The simulation yields this often, because the warden's heartbeats are answered only while the event loop
 * runs.
 */
const BUSY_MS_MAX = 20;

/** Everything that is built once for a scene. Only one simulation may use it at a time. */
export interface PreparedScene {
  readonly simulator: Simulator;
  readonly modelInfo: ModelInfo;
  readonly monitors: readonly LimitMonitor[];
  readonly collisions: CollisionDetector;
  readonly contacts: ContactReader;
  readonly settleSeconds: number;
}

export function denyPlan({ violation, advice, ...refusal }: PlanRefusal, trace: PlanTrace): PlanVerdict {
  const step = `steps[${trace.step}]`;
  const when = {
    check: trace.step === undefined ? "" : `in ${step}: `,
    start: "in the start state, before the plan begins: ",
    motion: `at ${formatQuantity(trace.time, "s")}, in ${step}: `,
    settling: `at ${formatQuantity(trace.time, "s")}, after the last step: `,
  }[trace.phase];
  return {
    decision: "deny",
    ...refusal,
    advice: when + advice,
    trace: { ...trace, ...(violation && { violation }) },
  };
}

/** Simulates one plan, from its start state until it is refused or everything has come to rest. */
export class PlanSimulation {
  readonly #limits: LimitChecker;
  readonly #samples: PlanTrace["samples"][number][] = [];
  #progress: Pick<PlanTrace, "phase" | "step"> = { phase: "start" };
  #ticks = 0;

  constructor(private readonly scene: PreparedScene) {
    this.#limits = new LimitChecker(scene.monitors);
  }

  async run(ramps: readonly Ramp[], start: StartState): Promise<PlanVerdict> {
    const { simulator, modelInfo, collisions } = this.scene;
    setSceneState(simulator, modelInfo, start);
    const refusal = await this.#firstRefusal(ramps).catch((error: unknown) =>
      unstableRefusal(errorMessage(error)),
    );
    if (this.#samples.at(-1)?.time !== this.#time && refusal?.rule !== "plan.unstable") this.#sample();
    const trace = {
      ...this.#progress,
      time: refusal?.violation?.time ?? this.#time,
      extremes: [...this.#limits.extremes, ...(collisions.nearest ? [collisions.nearest] : [])],
      samples: this.#samples,
    };
    if (refusal) return denyPlan(refusal, trace);
    return {
      decision: "allow",
      rule: "plan",
      reason: "the rehearsal kept within every limit",
      trace: { ...trace, end: getSceneState(simulator, modelInfo, start) },
    };
  }

  /**
   * The elapsed time in seconds. MuJoCo's own clock is not used, because a keyframe sets it and it
   * accumulates rounding errors.
   */
  get #time(): number {
    return Math.round(this.#ticks * this.scene.modelInfo.timestep * 1e9) / 1e9;
  }

  async #firstRefusal(ramps: readonly Ramp[]): Promise<PlanRefusal | undefined> {
    let busySince = performance.now();
    for (const refusal of this.#timesteps(ramps)) {
      if (refusal) return refusal;
      if (performance.now() - busySince < BUSY_MS_MAX) continue;
      await nextTurn();
      busySince = performance.now();
    }
    return undefined;
  }

  *#timesteps(ramps: readonly Ramp[]): Generator<PlanRefusal | undefined> {
    const { simulator, modelInfo, collisions, settleSeconds } = this.scene;
    const tooNear = collisions.begin();
    yield tooNear ? refusalForViolation(tooNear) : this.#checkLimits();

    for (const [step, { ticks, targets }] of ramps.entries()) {
      this.#progress = { phase: "motion", step };
      const from = Float64Array.from(simulator.data.ctrl);
      for (let tick = 1; tick <= ticks; tick++) {
        const { ctrl } = simulator.data;
        for (const [{ id }, target] of targets)
          ctrl[id] = target + (itemAt(from, id) - target) * (1 - tick / ticks);
        yield this.#checkLimits() ?? this.#advance();
      }
    }

    this.#progress = { phase: "settling" };
    const deadline = this.#time + settleSeconds;
    for (let stillSince = this.#time; this.#time - stillSince < REST_SECONDS; ) {
      yield this.#checkLimits() ?? this.#advance();
      const moving = checkAtRest(simulator, modelInfo, this.#time);
      if (!moving) continue;
      stillSince = this.#time;
      if (this.#time >= deadline) yield moving;
    }
    yield this.#checkLimits() ?? checkSpeedTargetsZero(simulator, modelInfo);
  }

  /**
   * Checks the limits for the current state and controls. It recomputes the forces, because those left by
   * `mj_step` belong to an earlier state.
   */
  #checkLimits(): PlanRefusal | undefined {
    const { simulator, contacts } = this.scene;
    const { mujoco, model, data } = simulator;
    const time = this.#time;
    mujoco.mj_forward(model, data);
    const { forces, unexpected } = contacts.read(time);
    const broken = this.#limits.check({
      time,
      qpos: data.qpos,
      qvel: data.qvel,
      tendonLengths: data.ten_length,
      actuatorLoads: data.actuator_force,
      jointLoads: data.qfrc_actuator,
      contactForces: forces,
    });
    const violation = unexpected ?? broken;
    return violation && refusalForViolation(violation);
  }

  /** Simulates one timestep, and checks the path that it took for collisions. */
  #advance(): PlanRefusal | undefined {
    const { simulator, modelInfo, collisions } = this.scene;
    const began = this.#time;
    if (began >= this.#samples.length * SAMPLE_SECONDS - modelInfo.timestep / 2) this.#sample();
    simulator.mujoco.mj_step(simulator.model, simulator.data);
    this.#ticks++;
    const warned = firstWarning(simulator) ?? this.#whyTooFast();
    if (warned) return unstableRefusal(warned);
    const tooNear = collisions.follow(began, DISTANCES_MAX);
    if (tooNear) return refusalForViolation(tooNear);
    return collisions.measured > DISTANCES_MAX
      ? tooLargeRefusal("split the plan, or keep farther from obstacles")
      : undefined;
  }

  #whyTooFast(): string | undefined {
    const { joints, timestep } = this.scene.modelInfo;
    const qvel: Float64Array = this.scene.simulator.data.qvel;
    const fast = joints.find(({ type, velocityIndex, velocities }) => {
      const end = velocityIndex + velocities;
      const spin = type === "slide" ? [] : qvel.subarray(Math.max(velocityIndex, end - 3), end);
      return !(Math.hypot(...spin) * timestep <= TURN_RADIANS_MAX);
    });
    return fast && `${fast.name} turns over ${TURN_RADIANS_MAX} rad in one timestep`;
  }

  #sample(): void {
    const { simulator, modelInfo } = this.scene;
    this.#samples.push({
      time: this.#time,
      joints: readJointPositions(modelInfo.joints, simulator.data.qpos),
    });
  }
}
