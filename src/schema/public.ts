// The `lorica/schema` entry point. These names and their members are public API.

export { type ActionOptions, type Actions, type ActionTool, actionSchema } from "./actions.js";
export { type CompiledSchema, compileSchema, type SchemaOptions } from "./engine/compile.js";
export type { Matcher, MatcherOptions } from "./engine/matcher.js";
export { SchemaError } from "./engine/refusal.js";
export { createVocabulary, type Vocabulary, type VocabularyOptions } from "./engine/vocabulary.js";
export type { Plan, PlanTrace, PlanVerdict, Scene, SceneOptions, SceneState } from "./plans/model.js";
export { loadScene } from "./plans/scene.js";
export type { Answer } from "./processor/constraint.js";
export {
  type ProcessorOptions,
  type SchemaLogitsProcessor,
  schemaLogitsProcessor,
} from "./processor/transformers.js";
export { generateJson } from "./servers/generate.js";
export { type Generated, GenerateError, type GenerateOptions } from "./servers/model.js";
export { applyThreshold, type StepReport } from "./threshold.js";
export { vocabularyFromTiktoken, vocabularyFromTokenizer } from "./tokenizers/vocabularies.js";
