// The engine's entry point. It runs the pipeline in README.md, from a JSON Schema to a matcher.
import { LoricaError } from "../../base/errors.js";
import { ROOT_LOCATION, SchemaError } from "./errors.js";
import { buildGrammar } from "./grammar/grammar.js";
import { WorkBudget } from "./limits.js";
import { createMatcher, type Matcher, type MatcherOptions } from "./matcher.js";
import { parseSchema } from "./parse.js";
import { readSchema } from "./reader/reader.js";
import { getScanCache, type Vocabulary } from "./vocabulary.js";

const WHITESPACE_MAX = 128;

export interface SchemaOptions {
  /**
   * The most whitespace characters allowed in a row. The default, 1, allows a space; more also allows line
   * breaks and tabs.
   */
  readonly whitespace?: number | undefined;
  /**
   * Enforces a `multipleOf` such as 0.01 as the specification does, although validators that divide doubles
   * disagree.
   */
  readonly decimalMultiples?: boolean | undefined;
}

export interface CompiledSchema {
  /** Creates a matcher for one output. Throws `SCHEMA_BUDGET` if no value fits in `maxTokens`. */
  matcher(options?: MatcherOptions): Matcher;
}

/**
 * Compiles `schema`, an object or JSON text. Throws a `SchemaError` for anything that a mask cannot enforce.
 */
export function compileSchema(
  schema: unknown,
  vocabulary: Vocabulary,
  { whitespace = 1, decimalMultiples = false }: SchemaOptions = {},
): CompiledSchema {
  if (!Number.isInteger(whitespace) || whitespace < 0 || whitespace > WHITESPACE_MAX)
    throw new LoricaError("SCHEMA_OPTIONS", `whitespace must be a whole number from 0 to ${WHITESPACE_MAX}`);
  const scans = getScanCache(vocabulary);
  const [source, work] = [parseSchema(schema), new WorkBudget()];
  const { start, completionBytes } = buildGrammar(
    readSchema(source.root, work, decimalMultiples),
    source,
    whitespace,
    work,
  );
  const { tokens } = scans;
  const hasAllBytes = !completionBytes.some((isNeeded, byte) => isNeeded && !tokens.hasByte(byte));
  if (!hasAllBytes && start.completion(tokens).total === Infinity)
    throw new SchemaError(
      "unsupported",
      ROOT_LOCATION,
      "needs characters that this vocabulary cannot spell",
      "use a model whose tokens cover all bytes",
    );
  const context = { scans, eos: vocabulary.eos, hasAllBytes };
  return { matcher: (options = {}) => createMatcher(start, context, options) };
}
