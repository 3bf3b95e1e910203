export {
  admit,
  approve,
  findRule,
  pin,
  remove,
  ruleIdOf,
  SCHEMA_CHARACTERS_MAX,
  suspect,
  unpin,
  withBudget,
} from "./admission.js";
export { RULES_MAX } from "./bounds.js";
export { isAwake, narrowingsOf, rulesBlock, rulesInForce, rulesText } from "./briefing.js";
export { CORE_CHARACTERS_MAX, type Core, readCore, setCore } from "./core.js";
export type { Experience } from "./experience.js";
export { type Book, isInForce, type NewRule, type Rule, TEXT_CHARACTERS_MAX } from "./model.js";
export { type Chronicle, type Reviser, Rulebook } from "./rulebook.js";
export { jaccard, linesOf, wordsOf } from "./wording.js";
