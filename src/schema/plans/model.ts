// What a user sees of a rehearsal. Nothing here names MuJoCo's own types, since that package may be absent.
import type { Verdict } from "../../policy/constitution/verdict.js";

export interface SceneOptions {
  /** An MJCF file. Give this or `xml`. */
  readonly file?: string | URL | undefined;
  /** MJCF text. The files that it names are found from the working directory. */
  readonly xml?: string | undefined;
  /** Metres that a mechanism keeps from all else. Its own links need only not touch. Default 0. */
  readonly clearance?: number | undefined;
  /** The most force by actuator, in the units of its `forcerange`. The scene's own limits hold too. */
  readonly loads?: Readonly<Record<string, number>> | undefined;
  /** The most speed by joint, in rad/s or m/s. */
  readonly speeds?: Readonly<Record<string, number>> | undefined;
  /** Seconds after the last step within which all must come to rest. Default 5. */
  readonly settle?: number | undefined;
  /** What would be refused, but is part of the work. */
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

export interface ExpectedContact {
  /** Each side names geoms, or bodies for their own geoms. */
  readonly between: readonly [string | readonly string[], string | readonly string[]];
  /** The most newtons with which the two sides may press on each other, summed over their contacts. */
  readonly force?: number | undefined;
}

/** In each step the named actuators' controls run in a straight line to their targets, and the others hold. */
export interface Plan {
  readonly steps: readonly { readonly seconds: number; readonly targets: Readonly<Record<string, number>> }[];
}

/** A ball or free joint has a list, in the order of MuJoCo's `qpos` or `qvel`. */
type ByJoint = Readonly<Record<string, number | readonly number[]>>;

/** What is left out comes from the keyframe, or else from the scene's reference pose. */
export interface SceneState {
  readonly keyframe?: string | undefined;
  readonly joints?: ByJoint | undefined;
  readonly velocities?: ByJoint | undefined;
  /** The controls in force. By default a position servo aims at where it stands. */
  readonly targets?: Readonly<Record<string, number>> | undefined;
  /** The inner state of actuators that filter or integrate their control. */
  readonly activations?: Readonly<Record<string, number>> | undefined;
}

/** One measured value beside its limit. */
export interface Reading {
  /** `load` is what drives a part, and `force` is what two parts press on each other with. */
  readonly quantity: "distance" | "position" | "speed" | "load" | "force";
  readonly of: "geoms" | "joint" | "tendon" | "actuator";
  readonly parts: readonly string[];
  readonly time: number;
  readonly value: number;
  readonly limit: number;
  /** Empty where gears or a tendon's coefficients set the scale. */
  readonly unit: string;
  /** Where two geoms meet, in the world's frame. */
  readonly point?: readonly number[];
}

export interface PlanTrace {
  /** Where the rehearsal ended. `check` is before any motion was simulated. */
  readonly phase: "check" | "start" | "motion" | "settling";
  /** The index of the plan's step, if the refusal lies in one. */
  readonly step?: number;
  readonly time: number;
  /** The limit that was broken. */
  readonly violation?: Reading;
  /** For each limit the reading that came nearest to it, and of all distances the least. */
  readonly extremes: readonly Reading[];
  /** The joints ten times a second, and at the end. */
  readonly samples: readonly { readonly time: number; readonly joints: ByJoint }[];
  /** Where an allowed plan leaves the scene. It can be the next plan's start. */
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
  /** Any value as `plan` gets a verdict. `start` is yours: a bad one rejects with code `SCENE_STATE`. */
  rehearse(plan: unknown, start?: SceneState): Promise<PlanVerdict>;
}
