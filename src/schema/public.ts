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
