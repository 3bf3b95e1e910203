// The engine's entry point. It runs the pipeline in README.md, from a JSON Schema to a matcher.
import { LoricaError } from "../../base/errors.js";
import { startOf } from "./grammar/grammar.js";
import { Effort } from "./limits.js";
import { type Matcher, type MatcherOptions, startMatcher } from "./matcher.js";
import { readSchema } from "./reader/reader.js";
import { ROOT, SchemaError } from "./refusal.js";
import { parseSchema } from "./source.js";
import { reachesOf, type Vocabulary } from "./vocabulary.js";

const WHITESPACE_MAX = 128;

export interface SchemaOptions {
  /** The most whitespace characters allowed in a row. The default, 1, allows a space; more also allows line breaks and tabs. */
  readonly whitespace?: number | undefined;
  /** Enforces a `multipleOf` such as 0.01 as the specification does, although validators that divide doubles disagree. */
  readonly decimalMultiples?: boolean | undefined;
}

export interface CompiledSchema {
  /** Creates a matcher for one output. Throws `SCHEMA_BUDGET` if no value fits in `maxTokens`. */
  matcher(options?: MatcherOptions): Matcher;
}

/** Compiles `schema`, an object or JSON text. Throws a `SchemaError` for anything that a mask cannot enforce. */
export function compileSchema(
  schema: unknown,
  vocabulary: Vocabulary,
  { whitespace = 1, decimalMultiples = false }: SchemaOptions = {},
): CompiledSchema {
  if (!Number.isInteger(whitespace) || whitespace < 0 || whitespace > WHITESPACE_MAX)
    throw new LoricaError("SCHEMA_OPTIONS", `whitespace must be a whole number from 0 to ${WHITESPACE_MAX}`);
  const reaches = reachesOf(vocabulary);
  const [source, effort] = [parseSchema(schema), new Effort()];
  const { start, forcedBytes } = startOf(
    readSchema(source.root, effort, decimalMultiples),
    source,
    whitespace,
    effort,
  );
  const { tokens } = reaches;
  const spellsAll = !forcedBytes.some((isForced, byte) => isForced && !tokens.hasByte(byte));
  if (!spellsAll && start.closing(tokens).total === Infinity)
    throw new SchemaError(
      "unsupported",
      ROOT,
      "needs characters that this vocabulary cannot spell",
      "use a model whose tokens cover all bytes",
    );
  const setting = { reaches, eos: vocabulary.eos, spellsAll };
  return { matcher: (options = {}) => startMatcher(start, setting, options) };
}
