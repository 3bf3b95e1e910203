export type { Plan, PlanTrace, PlanVerdict, Scene, SceneOptions, SceneState } from "./model.js";
export { loadScene } from "./scene.js";
