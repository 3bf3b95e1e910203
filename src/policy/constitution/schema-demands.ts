// A schema taken apart into the single things that it asks, each in words.
import { stringifyExact } from "../../base/exact-json.js";
import type { ArgumentSchema } from "./cedar-schemas.js";
import { isSection } from "./document.js";

export interface Demand {
  readonly clause: string;
  readonly brief: string;
  /** For all of a call's arguments. */
  readonly schema: ArgumentSchema;
}

type Keywords = Readonly<Record<string, unknown>>;
type Wording = readonly [clause: string, brief: string];

const json = (value: unknown): string => stringifyExact(value);
/** A word needs no quotes, unless it is one of JSON's own. */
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
/** These ask nothing of a call, since the gate does not check formats. */
const REMARKS = /^(?:title|description|default|examples|format|deprecated|\$comment|\$schema|\$id|id)$/;
/** What these mean depends on the rest of the document, or on its draft. */
const ENTANGLED = /"(?:\$\w*[rR]ef|unevaluated\w+|nullable)":|"exclusiveM\w+":(?:true|false)|"items":\[/;

export function demandsOf(schema: unknown): Demand[] {
  return isSection(schema) && !ENTANGLED.test(json(schema))
    ? demandsAt(schema, "", (whole) => whole)
    : [{ ...worded("", meeting(schema)), schema: schema as ArgumentSchema }];
}

/** `place` puts a schema for the value at `subject` into one for all the arguments. */
function demandsAt(
  schema: unknown,
  subject: string,
  place: (part: ArgumentSchema) => ArgumentSchema,
): Demand[] {
  const demand = (wording: Wording, part: ArgumentSchema, about = subject): Demand => ({
    ...worded(about, wording),
    schema: place(part),
  });
  if (!isSection(schema)) return schema ? [] : [demand(["must be left out", "left out"], false)];
  const { properties, required, allOf, ...others } = schema;
  const member = (name: string): string => (subject ? `${subject}.${name}` : name);
  const single = Object.entries(others).filter(([keyword]) => WORDINGS.has(keyword));
  const joint = Object.entries(others).filter(
    ([keyword]) => !WORDINGS.has(keyword) && !REMARKS.test(keyword),
  );
  const members = Object.entries(isSection(properties) ? properties : {});
  const rest: Keywords = {
    ...Object.fromEntries(joint),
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
      demandsAt(inner, member(name), (part) => place({ properties: { [name]: part } })),
    ),
    ...((allOf ?? []) as unknown[]).flatMap((part) => demandsAt(part, subject, place)),
    ...(joint.length > 0 ? [demand(wordingOf(rest), rest)] : []),
  ];
}

function wordingOf(rest: Keywords): Wording {
  const { additionalProperties, properties, ...others } = rest;
  if (additionalProperties !== false || Object.keys(others).length > 0) return meeting(rest);
  const names = Object.keys(properties as Keywords).join(", ");
  return [`must have no members but ${names}`, `only ${names}`];
}

function meeting(schema: unknown): Wording {
  return [`must meet the schema ${json(schema)}`, `meet ${json(schema)}`];
}

function worded(subject: string, [clause, brief]: Wording): Omit<Demand, "schema"> {
  return subject
    ? {
        clause: `the argument ${subject} ${clause}`,
        brief: `${subject}${/^\w/.test(brief) ? " " : ""}${brief}`,
      }
    : { clause: `the arguments ${clause}`, brief: `arguments ${brief}` };
}
