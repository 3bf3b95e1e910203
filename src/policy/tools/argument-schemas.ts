// Compiles JSON Schemas into validators, with Ajv. A schema may come from an untrusted server, so nothing is
// fetched for it, and compiling it or running a costly one has a time limit.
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
/** Matches the keywords with which a small schema can keep a validator busy for hours. */
const COSTLY =
  /"(?:pattern\w*|items|contains|uniqueItems|propertyNames|unevaluated\w+|\$\w*[rR]ef)":|"additionalProperties":\{/;

/**
 * Returns what is wrong with the arguments, or undefined if they are valid. Throws if it runs out of time.
 */
export type ArgumentCheck = (args: unknown) => string | undefined;

/**
 * Returns a value's validation errors, the outermost last, or none if it is valid. Throws if it runs out of
 * time.
 */
export type Validator = (value: unknown) => readonly ErrorObject[];

/** A version of JSON Schema. Drafts 4 and 6 are read as draft 7, which extends them. */
export type JsonSchemaDraft = keyof typeof AJV_MODULES;

interface ValidatorOptions {
  readonly assertsFormats: boolean;
  /**
   * Compare numbers exactly, which is slower. Set it if the schema or the values may hold numbers that a
   * double would round. Those numbers must be normalized.
   */
  readonly isExact?: boolean;
}

type CodeTag = typeof import("ajv")._;

let timeoutRunner: { script: Script; context: { work?: () => unknown } } | undefined;

/**
 * Compiles the check of a tool's arguments. Throws if `schema` is not a valid schema. As in MCP, `format` is
 * not enforced.
 */
export function compileArgumentCheck(schema: unknown): ArgumentCheck {
  const normalized = normalizeNumbers(schema);
  const hasLongNumbers = withDoubles(normalized) !== normalized;
  const validate = compileValidator(normalized, { assertsFormats: false, isExact: hasLongNumbers });
  let validateExactly = hasLongNumbers ? validate : undefined;
  const errorsIn: Validator = (given) => {
    const args = normalizeNumbers(given);
    if (withDoubles(args) === args) return validate(args);
    validateExactly ??= compileValidator(normalized, { assertsFormats: false, isExact: true });
    return validateExactly(args);
  };
  return (args) => {
    const fault = errorsIn(args).at(-1);
    if (!fault) return undefined;
    const subject = fault.instancePath ? `argument ${fault.instancePath.slice(1)}` : "the arguments";
    return `${subject} ${describeValidationError(fault)}`;
  };
}

/**
 * Compiles a validator for any value. Throws if `schema` is not a valid schema, or takes too long to compile.
 */
export function compileValidator(schema: unknown, options: ValidatorOptions): Validator {
  const given = typeof schema === "boolean" ? { allOf: [schema] } : schema;
  const { $schema, ...rest } = given as Record<string, unknown>;
  if (rest.$async) throw new Error("$async is not JSON Schema");
  const text = JSON.stringify(rest);
  // Draft 4's `id` is honoured only if a `$ref` may need it, because Ajv rejects a duplicate id even where
  // nothing refers to it.
  const hasOldIds = /draft-04/.test(String($schema)) && text.includes('"$ref":') && !text.includes('"$id":');
  const ajv = createAjv(draftOf(given), hasOldIds ? "id" : "$id", options.assertsFormats);
  // Ajv's tracking of evaluated keys can throw on a valid schema, so it is on only if a keyword needs it.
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

/**
 * The draft in which to read a schema: the one that `$schema` names, or else the latest that accepts its
 * syntax for tuples.
 */
export function draftOf(schema: unknown): JsonSchemaDraft {
  const declared = String((schema as { $schema?: unknown }).$schema);
  if (/draft-0[4-7]/.test(declared)) return 7;
  const text = JSON.stringify(schema);
  const hasOldTuples = text.includes('"items":[') && !text.includes('"prefixItems":');
  return declared.includes("2019-09") || hasOldTuples ? 2019 : 2020;
}

/** Describes an error as a phrase that follows the name of the value, such as "must be string". */
export function describeValidationError({ message, params }: ErrorObject): string {
  const detail = params.allowedValues ?? params.additionalProperty;
  return `${message}${detail === undefined ? "" : `: ${stringifyExact(detail)}`}`;
}

function createAjv(draft: JsonSchemaDraft, schemaId: "id" | "$id", assertsFormats: boolean): Ajv {
  const require = createRequire(import.meta.url);
  const { default: AjvForDraft, _ }: { default: typeof Ajv; _: CodeTag } = require(AJV_MODULES[draft]);
  const ajv = new AjvForDraft({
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

/**
 * Defines a keyword that accepts a number, or draft 4's boolean that makes `minimum` or `maximum` exclusive.
 * Schemas that come from OpenAPI use the boolean in any draft.
 */
function exclusiveBound(
  keyword: "exclusiveMinimum" | "exclusiveMaximum",
  code: CodeTag,
): CodeKeywordDefinition {
  const isLowerBound = keyword === "exclusiveMinimum";
  const boundOf = ({
    schema,
    parentSchema,
  }: {
    schema?: unknown;
    parentSchema?: AnySchemaObject;
  }): unknown => (schema === true ? parentSchema?.[isLowerBound ? "minimum" : "maximum"] : schema);
  return {
    keyword,
    type: "number",
    schemaType: ["number", "boolean"],
    error: { message: (context) => `must be ${isLowerBound ? ">" : "<"} ${boundOf(context)}` },
    code(context) {
      const bound = boundOf(context);
      if (typeof bound !== "number") return;
      context.pass(isLowerBound ? code`${context.data} > ${bound}` : code`${context.data} < ${bound}`);
    },
  };
}

/**
 * Runs synchronous `work` with a time limit. A `vm` script's timeout can interrupt it, even inside a regular
 * expression.
 */
function withinTime<Result>(work: () => Result, timeout: number): Result {
  timeoutRunner ??= { script: new Script("work()"), context: createContext() };
  timeoutRunner.context.work = work;
  try {
    return timeoutRunner.script.runInContext(timeoutRunner.context, { timeout });
  } catch (error) {
    const code = (error as { code?: string }).code; // It comes from another realm, so `instanceof` fails.
    throw code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? new Error(`its schema took over ${timeout} ms`) : error;
  }
}

/**
 * The schema's top-level keys that are not JSON Schema keywords, and so have no effect. They are usually
 * typos.
 */
export function unknownKeywords(schema: unknown): string[] {
  const { keywords } = createAjv(draftOf(schema), "$id", false).RULES;
  return Object.keys(schema ?? {}).filter((key) => !keywords[key] && !/^(?:x-|\$)/.test(key));
}
