import type { Effort } from "../limits.js";
import type { Place } from "../refusal.js";
import type { Rule } from "../rules/rule.js";
import type { References } from "./references.js";
import type { Subschema } from "./subschema.js";

/** The part of the schema reader that keyword handlers use. It has its own file to avoid an import cycle. */
export interface Reader {
  readonly effort: Effort;
  readonly decimalMultiples: boolean;
  readonly references: References;
  rule(schema: Subschema): Rule;
  /** Reads the subschema under `keyword`. If the keyword is absent, the rule admits anything. */
  child(schema: Subschema, keyword: string): Rule;
  rules(schema: Subschema, keyword: string): Rule[];
  pattern(source: string, place: Place): Rule;
  /** Returns a rule that is filled in after the rest has been read, so that a schema may refer to itself. */
  reference(schema: Subschema, keyword: string): Rule;
}
