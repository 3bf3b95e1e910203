// Splits a JSON Schema into single requirements, and puts each into words. The words are sent to models.
import { stringifyExact } from "../../base/exact-json.js";
import { isJsonMapping } from "../constitution/document.js";
import type { ArgumentSchema } from "./cedar-schemas.js";

export interface SchemaRequirement {
  /** For example "the argument n must be at most 9". */
  readonly clause: string;
  /** For example "n<=9". */
  readonly brief: string;
  /** A schema for the whole arguments object that checks only this requirement. */
  readonly schema: ArgumentSchema;
}

type Keywords = Readonly<Record<string, unknown>>;
type Wording = readonly [clause: string, brief: string];

const json = (value: unknown): string => stringifyExact(value);
/** Formats a value as JSON, but leaves the quotes off a plain word other than true, false and null. */
const bare = (value: unknown): string =>
  typeof value === "string" && /^(?!true$|false$|null$)[A-Za-z][\w-]*$/.test(value) ? value : json(value);

const WORDINGS = new Map<string, (value: unknown) => Wording>([
  ["maximum", (limit) => [`must be at most ${limit}`, `<=${limit}`]],
  ["minimum", (limit) => [`must be at least ${limit}`, `>=${limit}`]],
  ["exclusiveMaximum", (limit) => [`must be less than ${limit}`, `<${limit}`]],
  ["exclusiveMinimum", (limit) => [`must be more than ${limit}`, `>${limit}`]],
  ["multipleOf", (step) => [`must be a multiple of ${step}`, `in steps of ${step}`]],
  ["maxLength", (limit) => [`must have at most ${limit} characters`, `<=${limit} chars`]],
  ["minLength", (limit) => [`must have at least ${limit} characters`, `>=${limit} chars`]],
  ["maxItems", (limit) => [`must have at most ${limit} items`, `<=${limit} items`]],
  ["minItems", (limit) => [`must have at least ${limit} items`, `>=${limit} items`]],
  [
    "enum",
    (values) => [
      `must be one of ${[values].flat().map(json).join(", ")}`,
      `=${[values].flat().map(bare).join("|")}`,
    ],
  ],
  ["const", (value) => [`must be ${json(value)}`, `=${bare(value)}`]],
  ["pattern", (pattern) => [`must match the pattern ${pattern}`, `matches ${pattern}`]],
  ["type", (types) => [`must be of type ${[types].flat().join(" or ")}`, `is ${[types].flat().join("|")}`]],
]);
/** Keywords that do not constrain a call. `format` is one of them because the gate does not check it. */
const ANNOTATIONS = /^(?:title|description|default|examples|format|deprecated|\$comment|\$schema|\$id|id)$/;
/**
 * Keywords whose meaning depends on the rest of the schema or on its draft. A schema that has one is not
 * split.
 */
const CONTEXT_DEPENDENT =
  /"(?:\$\w*[rR]ef|unevaluated\w+|nullable)":|"exclusiveM\w+":(?:true|false)|"items":\[/;

export function splitIntoRequirements(schema: unknown): SchemaRequirement[] {
  return isJsonMapping(schema) && !CONTEXT_DEPENDENT.test(json(schema))
    ? demandsAt(schema, "", (whole) => whole)
    : [{ ...withSubject("", wholeSchemaWording(schema)), schema: schema as ArgumentSchema }];
}

/**
 * Lists the requirements on the value at `subject`. `embed` turns a schema for that value into one for the
 * whole arguments object.
 */
function demandsAt(
  schema: unknown,
  subject: string,
  embed: (part: ArgumentSchema) => ArgumentSchema,
): SchemaRequirement[] {
  const demand = (wording: Wording, part: ArgumentSchema, about = subject): SchemaRequirement => ({
    ...withSubject(about, wording),
    schema: embed(part),
  });
  if (!isJsonMapping(schema)) return schema ? [] : [demand(["must be left out", "left out"], false)];
  const { properties, required, allOf, ...others } = schema;
  const member = (name: string): string => (subject ? `${subject}.${name}` : name);
  const single = Object.entries(others).filter(([keyword]) => WORDINGS.has(keyword));
  const inseparable = Object.entries(others).filter(
    ([keyword]) => !WORDINGS.has(keyword) && !ANNOTATIONS.test(keyword),
  );
  const members = Object.entries(isJsonMapping(properties) ? properties : {});
  const rest: Keywords = {
    ...Object.fromEntries(inseparable),
    ...("additionalProperties" in others && {
      properties: Object.fromEntries(members.map(([name]) => [name, true])),
    }),
  };
  return [
    ...single.map(([keyword, value]) =>
      demand(WORDINGS.get(keyword)?.(value) as Wording, { [keyword]: value }),
    ),
    ...((required ?? []) as string[]).map((name) =>
      demand(["must be given", "required"], { required: [name] }, member(name)),
    ),
    ...members.flatMap(([name, inner]) =>
      demandsAt(inner, member(name), (part) => embed({ properties: { [name]: part } })),
    ),
    ...((allOf ?? []) as unknown[]).flatMap((part) => demandsAt(part, subject, embed)),
    ...(inseparable.length > 0 ? [demand(wordingOf(rest), rest)] : []),
  ];
}

function wordingOf(rest: Keywords): Wording {
  const { additionalProperties, properties, ...others } = rest;
  if (additionalProperties !== false || Object.keys(others).length > 0) return wholeSchemaWording(rest);
  const names = Object.keys(properties as Keywords).join(", ");
  return [`must have no members but ${names}`, `only ${names}`];
}

function wholeSchemaWording(schema: unknown): Wording {
  return [`must meet the schema ${json(schema)}`, `meet ${json(schema)}`];
}

function withSubject(subject: string, [clause, brief]: Wording): Omit<SchemaRequirement, "schema"> {
  return subject
    ? {
        clause: `the argument ${subject} ${clause}`,
        brief: `${subject}${/^\w/.test(brief) ? " " : ""}${brief}`,
      }
    : { clause: `the arguments ${clause}`, brief: `arguments ${brief}` };
}
