export {
  type CompiledSchema,
  compileSchema,
  createVocabulary,
  type Matcher,
  type MatcherOptions,
  SchemaError,
  type SchemaOptions,
  type Vocabulary,
  type VocabularyOptions,
} from "./engine/index.js";
export {
  loadScene,
  type Plan,
  type PlanTrace,
  type PlanVerdict,
  type Scene,
  type SceneOptions,
  type SceneState,
} from "./plans/index.js";
