// Reads the YAML of a profile and checks all of it. Errors give the line and the likely fix.
import { distance } from "fastest-levenshtein";
import { isMap, isPair, isScalar, isSeq, visit } from "yaml";
import type { z } from "zod";
import { errorMessage, LoricaError } from "../../../base/errors.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import type { PolicySource } from "../../../policy/constitution/model.js";
import { QUOTE_HINT, unlessTooDeep, YamlFile } from "../../../policy/constitution/yaml-file.js";
import { checkReferences, type KeyPath } from "./check.js";
import { PROFILE_FORMAT, type ProfileDefinition } from "./format.js";
import { invalidProfile } from "./placeholders.js";

const EXPECTED: Readonly<Record<string, string>> = {
  array: "a list",
  boolean: "true or false",
  number: "a number",
  object: "keys with values",
  record: "keys with values",
  string: "text",
};

export function parseProfile(source: PolicySource): ProfileDefinition {
  const read = (): ProfileDefinition =>
    readProfile(new YamlFile(source, { mayQuote: true, invalid: invalidProfile }));
  return unlessTooDeep(source, invalidProfile, read);
}

function readProfile(file: YamlFile): ProfileDefinition {
  const errorAt = (path: KeyPath, message: string, hint?: string): LoricaError =>
    file.errorAt(nodeAt(file, path), message, hint);
  const content = withoutEmptyKeys(readContent(file));
  if (!isJsonMapping(content) || !("profile" in content))
    throw errorAt([], "this is not a profile", "start it with the profile's name, as in `profile: my-agent`");
  const result = PROFILE_FORMAT.safeParse(content, { reportInput: true });
  if (!result.success) {
    // A misspelled key also makes the right one missing, and the misspelling is the one to report.
    const issues = result.error.issues.map((issue) => closestIssue(issue));
    const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
    throw errorAt(...describeIssue(issue as z.core.$ZodIssue));
  }
  checkReferences(result.data, (path, check) => {
    try {
      check();
    } catch (error) {
      throw errorAt(path, errorMessage(error), error instanceof LoricaError ? error.hint : undefined);
    }
  });
  return result.data;
}

/** Refuses the YAML that is valid but would not be read as its author meant it. */
function readContent(file: YamlFile): unknown {
  const { document } = file;
  visit(document, {
    Alias(_, alias) {
      if (!alias.resolve(document))
        throw file.errorAt(alias, "YAML reads a value that starts with * as an alias", QUOTE_HINT);
    },
    Map(_, { items }) {
      const seen = new Map<string, unknown>();
      for (const { key } of items) {
        if (!isScalar(key)) throw file.errorAt(key, "a key must be a plain word", QUOTE_HINT);
        const first = seen.get(String(key.value));
        if (first)
          throw file.errorAt(key, `duplicate key, first used on line ${file.lineOf(first)}`, "merge the two");
        seen.set(String(key.value), key);
      }
    },
    Scalar(_, scalar, above) {
      // A program gets these as text, so `1.10` must not become `1.1`.
      const keys = above.flatMap((node) => (isPair(node) && isScalar(node.key) ? node.key.value : []));
      const section = keys.find((key) => ["variables", "arguments", "files"].includes(String(key)));
      if (typeof scalar.value === "number" && section && section !== "files") scalar.value = scalar.source;
      const [start, end] = scalar.range ?? [];
      if (scalar.type === "PLAIN" && file.lineOf(start) !== file.lineOf(end))
        throw file.errorAt(
          scalar,
          "this value runs on into the next line",
          "line the items up, each after a dash and a space",
        );
      if (scalar.source === "~" && scalar.value === null)
        throw file.errorAt(
          scalar,
          "a bare ~ means nothing in YAML",
          'write "~" for the home folder, or null',
        );
    },
  });
  try {
    return document.toJS();
  } catch (error) {
    if (error instanceof ReferenceError)
      throw file.errorAt(0, "its aliases repeat too much", "write the values out");
    throw error;
  }
}

/** A key whose lines are all commented out is null in YAML. Null is a value only where a program will see it. */
function withoutEmptyKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutEmptyKeys);
  if (!isJsonMapping(value)) return value;
  const members = Object.entries(value).filter(([, member]) => member !== null);
  return Object.fromEntries(
    members.map(([key, member]) => [
      key,
      ["variables", "set", "defaults"].includes(key) ? member : withoutEmptyKeys(member),
    ]),
  );
}

/** For a value that may take several forms, returns the problem with the form that it comes closest to. */
function closestIssue(issue: z.core.$ZodIssue, above: KeyPath = []): z.core.$ZodIssue {
  const path = [...above, ...issue.path];
  if (issue.code === "invalid_key" && issue.issues[0]) return { ...issue.issues[0], path };
  const forms = issue.code === "invalid_union" ? issue.errors.flat() : [];
  const closest = forms.find((each) => each.path.length > 0 || !/^invalid_(?:type|union)$/.test(each.code));
  return closest ? closestIssue(closest, path) : { ...issue, path };
}

function describeIssue(issue: z.core.$ZodIssue): [path: KeyPath, message: string, hint?: string] {
  const { path } = issue;
  const key = path.filter((step) => typeof step === "string").join(".");
  if (issue.code === "unrecognized_keys") {
    const [unknown = ""] = issue.keys;
    return [[...path, unknown], `unknown key "${unknown}"${key && ` in ${key}`}`, suggestKey(path, unknown)];
  }
  if (issue.input === undefined && issue.code !== "custom") return [path, `${key} is missing`];
  if (issue.code === "invalid_value") return [path, `${key} must be ${issue.values.join(" or ")}`];
  if (issue.code === "too_small") return [path, `${key} is empty`, "fill it in, or remove the line"];
  if (issue.code !== "invalid_type" && issue.code !== "invalid_union")
    return [path, `${key}: ${issue.message}`];
  const expected = [...new Set(expectedForms(issue))].join(", or ");
  const subject = typeof path.at(-1) === "number" ? `each item of ${key}` : key;
  const hint =
    expected === "a list" ? "start each item with a dash and a space" : "check its quotes and indentation";
  return [path, `${subject} must be ${expected}`, hint];
}

function expectedForms(issue: z.core.$ZodIssue): string[] {
  if (issue.code === "invalid_union") return issue.errors.flat().flatMap(expectedForms);
  return issue.code === "invalid_type" ? [EXPECTED[issue.expected] ?? issue.expected] : [];
}

function suggestKey(path: KeyPath, unknown: string): string {
  const known = keysAt(PROFILE_FORMAT, path);
  const typed = unknown.toLowerCase().slice(0, 64);
  const [nearest = ""] = known.toSorted((a, b) => distance(typed, a) - distance(typed, b));
  return distance(typed, nearest) <= 2
    ? `did you mean "${nearest}"?`
    : `the keys here are ${known.join(", ")}`;
}

/** The keys that the format allows at `path`. */
function keysAt(schema: z.core.$ZodType | undefined, path: KeyPath): string[] {
  const definition = (schema as z.core.$ZodTypes | undefined)?._zod.def;
  const [step, ...rest] = path;
  switch (definition?.type) {
    case "optional":
      return keysAt(definition.innerType, path);
    case "union":
      return definition.options.flatMap((option) => keysAt(option, path));
    case "array":
      return keysAt(definition.element, rest);
    case "record":
      return keysAt(definition.valueType, rest);
    case "object":
      return step === undefined
        ? Object.keys(definition.shape)
        : keysAt(definition.shape[String(step)], rest);
    default:
      return [];
  }
}

/** Returns the key or item at `path`, or the nearest one above it that the file has. */
function nodeAt({ document }: YamlFile, path: KeyPath): unknown {
  let [place, node]: unknown[] = [document.contents, document.contents];
  for (const step of path) {
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step)
      : undefined;
    const item = isSeq(node) && typeof step === "number" ? node.items[step] : undefined;
    if (!pair && !item) break;
    [place, node] = pair ? [pair.key, pair.value] : [item, item];
  }
  return place;
}
