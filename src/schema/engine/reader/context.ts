import type { Effort } from "../limits.js";
import type { Place } from "../refusal.js";
import type { Rule } from "../rules/rule.js";
import type { References } from "./references.js";
import type { Subschema } from "./subschema.js";

/** What the code for one keyword may ask of the reader. */
export interface Reader {
  readonly effort: Effort;
  readonly decimalMultiples: boolean;
  readonly references: References;
  rule(schema: Subschema): Rule;
  /** An absent keyword admits anything. */
  child(schema: Subschema, keyword: string): Rule;
  rules(schema: Subschema, keyword: string): Rule[];
  pattern(source: string, place: Place): Rule;
  /** Empty until the rest is read, so that a schema may refer to itself. */
  reference(schema: Subschema, keyword: string): Rule;
}
