import { SerialQueue } from "../../base/serial-queue.js";
import { CollisionDetector } from "./collision-detector.js";
import { ContactReader } from "./contacts.js";
import { installMonitors } from "./limit-monitors.js";
import { readModelInfo } from "./model-info.js";
import { openSimulator } from "./mujoco.js";
import { invalidScene, parseSceneOptions, type SceneSettings } from "./options.js";
import { choosePairs } from "./pairs.js";
import { preparePhysics } from "./physics.js";
import { buildPlanSchema, checkPlan } from "./plan.js";
import { denyPlan, PlanSimulation, type PreparedScene } from "./simulation.js";
import { parseStartState } from "./state.js";
import type { Scene, SceneOptions } from "./types.js";

/**
 * Loads an MJCF scene in which to rehearse (simulate) plans. The scene does not need to be closed. A verdict
 * applies only to this model and the given start state, and proves nothing about what the model leaves out.
 *
 * Rejects with code `MUJOCO_ABSENT` if `@mujoco/mujoco` is not installed, or with `SCENE_INVALID`.
 */
export async function loadScene(options: SceneOptions): Promise<Scene> {
  const scene = await prepareScene(parseSceneOptions(options));
  const queue = new SerialQueue();
  return {
    planSchema: buildPlanSchema(scene.modelInfo),
    async rehearse(plan, state = {}) {
      // Copy the state and the plan before the first await, so that later changes to them have no effect.
      const start = parseStartState(state);
      const checked = checkPlan(plan, scene.modelInfo);
      if ("refusal" in checked) {
        const { refusal, ...progress } = checked;
        return denyPlan(refusal, { phase: "check", ...progress, time: 0, extremes: [], samples: [] });
      }
      return queue.run(() => new PlanSimulation(scene).run(checked.ramps, start));
    },
  };
}

async function prepareScene(settings: SceneSettings): Promise<PreparedScene> {
  const simulator = await openSimulator(sourceOf(settings));
  const modelInfo = readModelInfo(simulator);
  preparePhysics(simulator, modelInfo);
  const pairs = choosePairs(simulator, modelInfo, settings);
  return {
    simulator,
    modelInfo,
    monitors: installMonitors(simulator, modelInfo, settings),
    collisions: new CollisionDetector(simulator, modelInfo, pairs),
    contacts: new ContactReader(simulator, pairs, settings.expected.contacts.length),
    settleSeconds: settings.settle,
  };
}

function sourceOf({ file, xml }: SceneSettings): { file: string | URL } | { xml: string } {
  if (file !== undefined && xml === undefined) return { file };
  if (xml !== undefined && file === undefined) return { xml };
  throw invalidScene("give either `file` or `xml`");
}
