import fc from "fast-check";
import { encode } from "../../src/record/encode.js";
import { EVENTS } from "../../src/record/events.js";

export const RUN = { id: "11111111-2222-4333-8444-555555555555", policy: "ab".repeat(32), confined: true };

const TEXT = fc.oneof(
  fc.string({ maxLength: 8 }),
  fc.constantFrom("constructor", "/project/.git/x", "a\nb", "é🌱"),
);

/** Values that a schema accepts, so that a new kind of record is covered with no edit here. */
function valuesOf(schema): fc.Arbitrary<unknown> {
  const def = schema._zod.def;
  switch (def.type) {
    case "object":
      return fc.record(
        Object.fromEntries(Object.entries(def.shape).map(([key, part]) => [key, valuesOf(part)])),
        {
          noNullPrototype: true,
        },
      );
    case "array":
      return fc.array(valuesOf(def.element), { maxLength: 3 });
    case "union":
      return fc.oneof(...def.options.map(valuesOf));
    case "optional":
      return fc.option(valuesOf(def.innerType), { nil: undefined, freq: 2 });
    case "nullable":
      return fc.option(valuesOf(def.innerType));
    case "record":
      return valuesOf(def.valueType).map((value) =>
        Object.fromEntries((def.keyType.options ?? ["escape"]).map((key) => [key, value])),
      );
    case "enum":
    case "literal":
      return fc.constantFrom(...schema._zod.values);
    case "number":
      return fc.integer({ min: 1, max: 70_000 });
    case "boolean":
      return fc.boolean();
    case "string":
      return def.checks?.[0]._zod.def.pattern ? fc.stringMatching(def.checks[0]._zod.def.pattern) : TEXT;
    default:
      throw new Error(`no values for a schema of type ${def.type}`);
  }
}

/** An event of any kind. An operator's act needs a signature, and has tests of its own. */
export const anyEvent = fc.oneof(
  ...Object.entries(EVENTS)
    .filter(([kind]) => kind !== "operator")
    .map(([kind, schema]) => valuesOf(schema).map((fields: object) => ({ ...fields, kind }))),
);

export function draftOf(event, source = "kernel", status = "success") {
  const type = event.kind === "run/open" ? "workflow" : "system";
  return JSON.parse(JSON.stringify(encode(event, { source, run: RUN }, { type, outcome: { status } })));
}

const ODD = fc.constantFrom(
  undefined,
  null,
  -1e300,
  1.5,
  "constructor",
  [null],
  { toString: 0, valueOf: 0 },
  true,
);

function pathsIn(value: unknown): string[][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, part]) => [
    [key],
    ...pathsIn(part).map((path) => [key, ...path]),
  ]);
}

/** `value` with one of its parts, at any depth, replaced by something odd. */
export function spoiled(value: object): fc.Arbitrary<object> {
  return fc.tuple(fc.constantFrom(...pathsIn(value)), ODD).map(([path, odd]) => {
    const copy = structuredClone(value);
    path.slice(0, -1).reduce((part, key) => part[key], copy)[path.at(-1) as string] = odd;
    return JSON.parse(JSON.stringify(copy));
  });
}

/** A valid Capsule whose Lorica fields are whole, malformed, from a later version, or in another program's domain. */
export const anyDraft = fc
  .tuple(
    anyEvent,
    fc.constantFrom("kernel", "proxy", "claim", "martian"),
    fc.constantFrom("success", "blocked"),
  )
  .map(([event, source, status]) => draftOf(event, source, status))
  .chain((draft) => {
    const { lorica } = draft.context.environment;
    const withFields = (fields: object) => ({
      ...draft,
      context: { ...draft.context, environment: { lorica: fields } },
    });
    return fc.oneof(
      { arbitrary: spoiled(lorica).map(withFields), weight: 4 },
      fc.constant(draft),
      fc.constant(withFields({ ...lorica, version: lorica.version + 1 })),
      fc.constantFrom("lorica.drafts", "lorica.run/open", "shop").map((domain) => ({ ...draft, domain })),
    );
  });
