export { type CompiledSchema, compileSchema, type SchemaOptions } from "./compile.js";
export type { Matcher, MatcherOptions } from "./matcher.js";
export { SchemaError } from "./refusal.js";
export { parseSchema } from "./source.js";
export { createVocabulary, type Vocabulary, type VocabularyOptions } from "./vocabulary.js";
