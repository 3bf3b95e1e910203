// Checks and adjusts MuJoCo's options, so that a simulation cannot hide a bad plan.
import type { MjWarningStat } from "@mujoco/mujoco";
import type { ModelInfo } from "./model-info.js";
import type { Simulator } from "./mujoco.js";
import { invalidScene } from "./options.js";

const TIMESTEP_SECONDS_MIN = 0.0001;
const TIMESTEP_SECONDS_MAX = 0.05;

/** Refuses a scene in which a bad plan could pass unseen, and turns off the shortcuts that would hide one. */
export function preparePhysics({ mujoco, model }: Simulator, { timestep, actuators }: ModelInfo): void {
  const { mjtDisableBit: off, mjtEnableBit: on } = mujoco;
  const { opt } = model;
  if (!(timestep >= TIMESTEP_SECONDS_MIN && timestep <= TIMESTEP_SECONDS_MAX))
    throw invalidScene(`its timestep must be from ${TIMESTEP_SECONDS_MIN} to ${TIMESTEP_SECONDS_MAX} s`);
  if (actuators.length === 0) throw invalidScene("it has no actuator for a plan to drive");
  if (model.nflex > 0) throw invalidScene("distances to a flex cannot be measured", "use rigid geoms");
  const needed = off.mjDSBL_ACTUATION.value | off.mjDSBL_CONSTRAINT.value | off.mjDSBL_CONTACT.value;
  if (opt.disableflags & needed || opt.disableactuator)
    throw invalidScene("it disables actuators, constraints or contacts", "remove that from its <option>");

  // By default, MuJoCo resets to the reference pose after an unstable step and continues.
  opt.disableflags |= off.mjDSBL_AUTORESET.value;
  // The older collider gives wrong distances, and a sleeping body ignores its actuators.
  opt.disableflags &= ~off.mjDSBL_NATIVECCD.value;
  opt.enableflags &= ~on.mjENBL_SLEEP.value;
}

/**
 * Returns the first warning since the last reset. MuJoCo continues after a warning, so callers must check.
 */
export function firstWarning({ mujoco, data }: Simulator): string | undefined {
  const { warning } = data;
  for (let kind = 0; kind < mujoco.mjtWarning.mjNWARNING.value; kind++) {
    const copy = warning.get(kind) as MjWarningStat;
    const text = copy.number === 0 ? undefined : mujoco.mju_warningText(kind, copy.lastinfo);
    copy.delete();
    if (text !== undefined) return text;
  }
  return undefined;
}
