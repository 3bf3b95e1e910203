import type { SchemaLocation } from "../errors.js";
import type { WorkBudget } from "../limits.js";
import type { SchemaRule } from "../rules/rule.js";
import type { ReferenceResolver } from "./references.js";
import type { Subschema } from "./subschema.js";

/** The part of the schema reader that keyword handlers use. It has its own file to avoid an import cycle. */
export interface RuleReader {
  readonly work: WorkBudget;
  readonly decimalMultiples: boolean;
  readonly references: ReferenceResolver;
  rule(schema: Subschema): SchemaRule;
  /** Reads the subschema under `keyword`. If the keyword is absent, the rule admits anything. */
  child(schema: Subschema, keyword: string): SchemaRule;
  rules(schema: Subschema, keyword: string): SchemaRule[];
  pattern(source: string, location: SchemaLocation): SchemaRule;
  /** Returns a rule that is filled in after the rest has been read, so that a schema may refer to itself. */
  reference(schema: Subschema, keyword: string): SchemaRule;
}
