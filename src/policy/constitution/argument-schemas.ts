import { createRequire } from "node:module";
import { createContext, Script } from "node:vm";
import type { Ajv, AnySchemaObject, CodeKeywordDefinition, ErrorObject, ValidateFunction } from "ajv";
import type { FormatsPlugin } from "ajv-formats";
import { stringifyExact, withDoubles } from "../../base/exact-json.js";
import { normalizeNumbers } from "../../base/exact-number.js";
import { forAjv, useExactKeywords } from "./exact-keywords.js";

const CHECK_MS_MAX = 500;
const COMPILE_MS_MAX = 2000;
const AJV_MODULES = { 7: "ajv", 2019: "ajv/dist/2019.js", 2020: "ajv/dist/2020.js" } as const;
/** The keywords with which a small schema can keep a validator busy for hours. */
const COSTLY =
  /"(?:pattern\w*|items|contains|uniqueItems|propertyNames|unevaluated\w+|\$\w*[rR]ef)":|"additionalProperties":\{/;

/** Says what is wrong with the arguments, if anything. Throws if it cannot tell. */
export type ArgumentCheck = (args: unknown) => string | undefined;

/** Lists a value's faults, the outermost last; none if it is valid. Throws if it cannot tell. */
export type Validator = (value: unknown) => readonly ErrorObject[];

/** Drafts 4 and 6 are read as 7, which adds to them. */
export type Draft = keyof typeof AJV_MODULES;

interface ValidatorOptions {
  readonly assertsFormats: boolean;
  /** The schema and the values may hold numbers that a double would round, in their normalized form. It is slower. */
  readonly isExact?: boolean;
}

type CodeTag = typeof import("ajv")._;

let timed: { script: Script; context: { work?: () => unknown } } | undefined;

/** Throws if `schema` is none. As in MCP, `format` is only a note. */
export function compileArgumentCheck(schema: unknown): ArgumentCheck {
  const normalized = normalizeNumbers(schema);
  const hasLongNumbers = withDoubles(normalized) !== normalized;
  const validate = compileValidator(normalized, { assertsFormats: false, isExact: hasLongNumbers });
  let validateExactly = hasLongNumbers ? validate : undefined;
  const faultsIn: Validator = (given) => {
    const args = normalizeNumbers(given);
    if (withDoubles(args) === args) return validate(args);
    validateExactly ??= compileValidator(normalized, { assertsFormats: false, isExact: true });
    return validateExactly(args);
  };
  return (args) => {
    const fault = faultsIn(args).at(-1);
    if (!fault) return undefined;
    const subject = fault.instancePath ? `argument ${fault.instancePath.slice(1)}` : "the arguments";
    return `${subject} ${describeFault(fault)}`;
  };
}

/** Throws if `schema` is none. It may be a stranger's, so it is never fetched from and its time is bounded. */
export function compileValidator(schema: unknown, options: ValidatorOptions): Validator {
  const given = typeof schema === "boolean" ? { allOf: [schema] } : schema;
  const { $schema, ...rest } = given as Record<string, unknown>;
  if (rest.$async) throw new Error("$async is not JSON Schema");
  const text = JSON.stringify(rest);
  // Ajv refuses an id that stands twice, which does no harm where nothing refers.
  const hasOldIds = /draft-04/.test(String($schema)) && text.includes('"$ref":') && !text.includes('"$id":');
  const ajv = createAjv(draftOf(given), hasOldIds ? "id" : "$id", options.assertsFormats);
  // Ajv's count of evaluated keys can throw on a sound schema, so it is kept only where something reads it.
  ajv.opts.unevaluated &&= text.includes('"unevaluated');
  if (options.isExact) useExactKeywords(ajv);
  const prepared = <Value>(value: Value): Value => (options.isExact ? forAjv(value) : value);
  const validate: ValidateFunction = withinTime(() => ajv.compile(prepared(rest)), COMPILE_MS_MAX);
  const isCostly = options.assertsFormats || options.isExact || COSTLY.test(text);
  return (value) => {
    const isValid = isCostly ? withinTime(() => validate(prepared(value)), CHECK_MS_MAX) : validate(value);
    return isValid ? [] : (validate.errors ?? []);
  };
}

/** How a schema is read: by its `$schema`, and with none as the latest draft in which its tuples are legal. */
export function draftOf(schema: unknown): Draft {
  const declared = String((schema as { $schema?: unknown }).$schema);
  if (/draft-0[4-7]/.test(declared)) return 7;
  const text = JSON.stringify(schema);
  const hasOldTuples = text.includes('"items":[') && !text.includes('"prefixItems":');
  return declared.includes("2019-09") || hasOldTuples ? 2019 : 2020;
}

/** To follow the name of what is at fault, as in "must be string". */
export function describeFault({ message, params }: ErrorObject): string {
  const detail = params.allowedValues ?? params.additionalProperty;
  return `${message}${detail === undefined ? "" : `: ${stringifyExact(detail)}`}`;
}

function createAjv(draft: Draft, schemaId: "id" | "$id", assertsFormats: boolean): Ajv {
  const require = createRequire(import.meta.url);
  const { default: DraftsAjv, _ }: { default: typeof Ajv; _: CodeTag } = require(AJV_MODULES[draft]);
  const ajv = new DraftsAjv({
    strict: false,
    logger: false,
    validateFormats: assertsFormats,
    validateSchema: false,
    meta: false,
    ownProperties: true,
    inlineRefs: false,
    schemaId,
  });
  if (assertsFormats) (require("ajv-formats") as FormatsPlugin)(ajv, { keywords: false });
  return ajv
    .removeKeyword("id")
    .removeKeyword("exclusiveMinimum")
    .removeKeyword("exclusiveMaximum")
    .addKeyword(exclusiveBound("exclusiveMinimum", _))
    .addKeyword(exclusiveBound("exclusiveMaximum", _));
}

/** A number, or draft 4's flag on the bound beside it. Schemas that come from OpenAPI have the flag in any draft. */
function exclusiveBound(
  keyword: "exclusiveMinimum" | "exclusiveMaximum",
  code: CodeTag,
): CodeKeywordDefinition {
  const isLower = keyword === "exclusiveMinimum";
  const boundOf = ({
    schema,
    parentSchema,
  }: {
    schema?: unknown;
    parentSchema?: AnySchemaObject;
  }): unknown => (schema === true ? parentSchema?.[isLower ? "minimum" : "maximum"] : schema);
  return {
    keyword,
    type: "number",
    schemaType: ["number", "boolean"],
    error: { message: (context) => `must be ${isLower ? ">" : "<"} ${boundOf(context)}` },
    code(context) {
      const bound = boundOf(context);
      if (typeof bound !== "number") return;
      context.pass(isLower ? code`${context.data} > ${bound}` : code`${context.data} < ${bound}`);
    },
  };
}

function withinTime<Result>(work: () => Result, timeout: number): Result {
  timed ??= { script: new Script("work()"), context: createContext() };
  timed.context.work = work;
  try {
    return timed.script.runInContext(timed.context, { timeout });
  } catch (error) {
    const code = (error as { code?: string }).code; // Not an Error of this realm.
    throw code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? new Error(`its schema took over ${timeout} ms`) : error;
  }
}

/** The schema's own keys that are no keyword, and so ask for nothing. */
export function idleKeysOf(schema: unknown): string[] {
  const { keywords } = createAjv(draftOf(schema), "$id", false).RULES;
  return Object.keys(schema ?? {}).filter((key) => !keywords[key] && !/^(?:x-|\$)/.test(key));
}
