// The `lorica/schema` entry point. These names and their members are public API.

export { type ActionOptions, type Actions, type ActionTool, actionSchema } from "./actions.js";
export { type CompiledSchema, compileSchema, type SchemaOptions } from "./engine/compile.js";
export { SchemaError } from "./engine/errors.js";
export type { Matcher, MatcherOptions } from "./engine/matcher.js";
export { createVocabulary, type Vocabulary, type VocabularyOptions } from "./engine/vocabulary.js";
export { loadScene } from "./plans/scene.js";
export type { Plan, PlanTrace, PlanVerdict, Scene, SceneOptions, SceneState } from "./plans/types.js";
export type { Answer } from "./processor/logits-masker.js";
export {
  type ProcessorOptions,
  type SchemaLogitsProcessor,
  schemaLogitsProcessor,
} from "./processor/transformers.js";
export { generateJson } from "./servers/generate.js";
export { type Generated, GenerateError, type GenerateOptions } from "./servers/types.js";
export { applyThreshold, type StepReport } from "./threshold.js";
export { vocabularyFromTokenizer } from "./tokenizers/hugging-face.js";
export { vocabularyFromTiktoken } from "./tokenizers/tiktoken.js";
