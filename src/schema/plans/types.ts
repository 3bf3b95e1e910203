// The public types of plan rehearsal. They use none of MuJoCo's own types, because that package may not be
// installed.
import type { Verdict } from "../../policy/tools/verdict.js";

export interface SceneOptions {
  /** An MJCF file. Give this or `xml`. */
  readonly file?: string | URL | undefined;
  /** MJCF text. Files that it refers to are resolved from the working directory. */
  readonly xml?: string | undefined;
  /**
   * The distance in metres that a mechanism must keep from everything else. Its own links only must not
   * touch. The default is 0.
   */
  readonly clearance?: number | undefined;
  /**
   * The maximum force of each actuator, in the units of its `forcerange`. The scene's own limits also apply.
   */
  readonly loads?: Readonly<Record<string, number>> | undefined;
  /** The maximum speed of each joint, in rad/s or m/s. */
  readonly speeds?: Readonly<Record<string, number>> | undefined;
  /** The seconds after the last step within which everything must come to rest. The default is 5. */
  readonly settle?: number | undefined;
  /** Events that would normally be refused, but are part of the task. */
  readonly expected?:
    | {
        readonly contacts?: readonly ExpectedContact[] | undefined;
        /** Joints and tendons that may rest against the ends of their range, as fingers do. */
        readonly stops?: readonly string[] | undefined;
        /** Actuators that may run at their force limit, as a gripper does. */
        readonly saturation?: readonly string[] | undefined;
      }
    | undefined;
}

interface ExpectedContact {
  /** Each side names geoms or bodies. A body stands for its own geoms. */
  readonly between: readonly [string | readonly string[], string | readonly string[]];
  /** The maximum force between the two sides in newtons, summed over their contacts. */
  readonly force?: number | undefined;
}

/**
 * In each step, the controls of the named actuators ramp linearly to their targets. The other controls stay
 * constant.
 */
export interface Plan {
  readonly steps: readonly { readonly seconds: number; readonly targets: Readonly<Record<string, number>> }[];
}

/** Values by joint name. A ball or free joint has a list, in the order of MuJoCo's `qpos` or `qvel`. */
type ByJoint = Readonly<Record<string, number | readonly number[]>>;

/** Omitted values come from the keyframe, or else from the scene's reference pose. */
export interface SceneState {
  readonly keyframe?: string | undefined;
  readonly joints?: ByJoint | undefined;
  readonly velocities?: ByJoint | undefined;
  /** The current controls. By default, a position servo targets its current position. */
  readonly targets?: Readonly<Record<string, number>> | undefined;
  /** The activation state of actuators that filter or integrate their control. */
  readonly activations?: Readonly<Record<string, number>> | undefined;
}

/** One measured value and its limit. */
export interface LimitReading {
  /** `load` is the force or torque that drives a part. `force` is the contact force between two parts. */
  readonly quantity: "distance" | "position" | "speed" | "load" | "force";
  readonly of: "geoms" | "joint" | "tendon" | "actuator";
  readonly parts: readonly string[];
  readonly time: number;
  readonly value: number;
  readonly limit: number;
  /** Empty if a gear ratio or a tendon's coefficients set the scale. */
  readonly unit: string;
  /** The point where two geoms meet, in world coordinates. */
  readonly point?: readonly number[];
}

export interface PlanTrace {
  /** Where the rehearsal ended. `check` is before any motion was simulated. */
  readonly phase: "check" | "start" | "motion" | "settling";
  /** The index of the plan's step, if the refusal occurred in one. */
  readonly step?: number;
  readonly time: number;
  /** The limit that was exceeded. */
  readonly violation?: LimitReading;
  /** The reading that came closest to each limit, and the smallest of all distances. */
  readonly extremes: readonly LimitReading[];
  /** The joint positions, ten times a second and at the end. */
  readonly samples: readonly { readonly time: number; readonly joints: ByJoint }[];
  /** The final state of an allowed plan. It can be passed as the start of the next plan. */
  readonly end?: SceneState;
}

export interface PlanVerdict extends Verdict {
  readonly decision: "allow" | "deny";
  readonly rule:
    | "plan"
    | `plan.${"invalid" | "size" | "collision" | "limit" | "speed" | "overload" | "unstable" | "unsettled"}`;
  readonly trace: PlanTrace;
}

export interface Scene {
  /** The JSON Schema of a plan for this scene, for a tool's definition or for `compileSchema`. */
  readonly planSchema: Record<string, unknown>;
  /**
   * Simulates a plan. Any value of `plan` gets a verdict, but an invalid `start` is the caller's error and
   * rejects with `SCENE_STATE`.
   */
  rehearse(plan: unknown, start?: SceneState): Promise<PlanVerdict>;
}
