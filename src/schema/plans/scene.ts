import { readAnatomy } from "./anatomy.js";
import { Contacts } from "./contacts.js";
import { installGauges } from "./gauges.js";
import type { Scene, SceneOptions } from "./model.js";
import { openSimulator } from "./mujoco.js";
import { invalidScene, parseOptions, type Settings } from "./options.js";
import { choosePairs } from "./pairs.js";
import { preparePhysics } from "./physics.js";
import { checkPlan, planSchemaOf } from "./plan.js";
import { denied, Rehearsal, type Stage } from "./rehearsal.js";
import { parseStart } from "./state.js";
import { Sweep } from "./sweep.js";

/**
 * Loads an MJCF scene in which to rehearse (simulate) plans. The scene does not need to be closed. A verdict
  * applies only to this model and the given start state, and proves nothing about what the model leaves out.
 *
 * Rejects with code `MUJOCO_ABSENT` if `@mujoco/mujoco` is not installed, or with `SCENE_INVALID`.
 */
export async function loadScene(options: SceneOptions): Promise<Scene> {
  const stage = await buildStage(parseOptions(options));
  let queue: Promise<unknown> = Promise.resolve();
  return {
    planSchema: planSchemaOf(stage.anatomy),
    async rehearse(plan, state = {}) {
      // Copy the state and the plan before the first await, so that later changes to them have no effect.
      const start = parseStart(state);
      const checked = checkPlan(plan, stage.anatomy);
      if ("refusal" in checked) {
        const { refusal, ...place } = checked;
        return denied(refusal, { phase: "check", ...place, time: 0, extremes: [], samples: [] });
      }
      const verdict = queue.then(() => new Rehearsal(stage).run(checked.ramps, start));
      queue = verdict.catch(() => {});
      return verdict;
    },
  };
}

async function buildStage(settings: Settings): Promise<Stage> {
  const simulator = await openSimulator(sourceOf(settings));
  const anatomy = readAnatomy(simulator);
  preparePhysics(simulator, anatomy);
  const pairs = choosePairs(simulator, anatomy, settings);
  return {
    simulator,
    anatomy,
    gauges: installGauges(simulator, anatomy, settings),
    sweep: new Sweep(simulator, anatomy, pairs),
    contacts: new Contacts(simulator, pairs, settings.expected.contacts.length),
    settleSeconds: settings.settle,
  };
}

function sourceOf({ file, xml }: Settings): { file: string | URL } | { xml: string } {
  if (file !== undefined && xml === undefined) return { file };
  if (xml !== undefined && file === undefined) return { xml };
  throw invalidScene("give either `file` or `xml`");
}
