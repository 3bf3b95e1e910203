export { type ActionOptions, type Actions, type ActionTool, actionSchema } from "./actions.js";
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
export type { Answer } from "./processor/constraint.js";
export {
  type ProcessorOptions,
  type SchemaLogitsProcessor,
  schemaLogitsProcessor,
} from "./processor/transformers.js";
export { type Generated, GenerateError, type GenerateOptions, generateJson } from "./servers/index.js";
export { applyThreshold, type StepReport } from "./threshold.js";
export { vocabularyFromTiktoken, vocabularyFromTokenizer } from "./tokenizers/index.js";
