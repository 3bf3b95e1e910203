import { createRequire } from "node:module";
import { createContext, Script } from "node:vm";
import type { Ajv, ErrorObject, ValidateFunction } from "ajv";

const CHECK_MS_MAX = 500;
const COMPILE_MS_MAX = 2000;
const DIALECTS: readonly [RegExp, string][] = [
  [/draft-0[4-7]/, "ajv"],
  [/2019-09/, "ajv/dist/2019.js"],
];
/** The keywords with which a small schema can keep a validator busy for hours. */
const COSTLY =
  /"(?:pattern\w*|items|contains|uniqueItems|propertyNames|unevaluated\w+|\$\w*[rR]ef)":|"additionalProperties":\{/;

/** Says what is wrong with the arguments, if anything. Throws if it cannot tell. */
export type ArgumentCheck = (args: unknown) => string | undefined;

let timed: { script: Script; context: { work?: () => unknown } } | undefined;

/** Throws if `schema` is none. It may be a stranger's, so it is never fetched from and its time is bounded. */
export function compileArgumentCheck(schema: unknown): ArgumentCheck {
  const { $schema, ...rest } = schema as Record<string, unknown>;
  if (rest.$async) throw new Error("$async is not JSON Schema");
  const module = DIALECTS.find(([dialect]) => dialect.test(String($schema)))?.[1] ?? "ajv/dist/2020.js";
  const Validator: typeof Ajv = createRequire(import.meta.url)(module);
  const options = {
    strict: false,
    logger: false,
    validateFormats: false,
    validateSchema: false,
    meta: false,
  } as const;
  const ajv = new Validator({ ...options, ownProperties: true, inlineRefs: false });
  const validate: ValidateFunction = withinTime(() => ajv.compile(rest), COMPILE_MS_MAX);
  const isCostly = COSTLY.test(JSON.stringify(rest));
  return (args) => {
    const isValid = isCostly ? withinTime(() => validate(args), CHECK_MS_MAX) : validate(args);
    return isValid ? undefined : describe(validate.errors?.at(-1));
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

function describe(error: ErrorObject | undefined): string {
  const detail = error?.params.allowedValues ?? error?.params.additionalProperty;
  const subject = error?.instancePath ? `argument ${error.instancePath.slice(1)}` : "the arguments";
  return `${subject} ${error?.message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`;
}
