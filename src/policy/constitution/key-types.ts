// The types that a policy key can have. Each says how a value is parsed, how it combines with one from an
// earlier file, how it is written back as YAML, and what its JSON Schema is.
import { parseExact } from "../../base/exact-json.js";
import { formatDeniedPath, parseDeniedPath } from "./denied-paths.js";
import { invalidPolicy } from "./errors.js";
import { formatHostRule, type HostRule, parseHostRule } from "./hosts.js";
import {
  DURATION_SYNTAX,
  formatDuration,
  formatSize,
  PROCESSES_MAX,
  type PublishedPort,
  parseAmount,
  parseBoolean,
  parseChoice,
  parseCount,
  parseDuration,
  parseKeyVariable,
  parsePath,
  parseProcesses,
  parsePublish,
  parseSize,
  parseUpstream,
  parseVariablePattern,
  SIZE_SYNTAX,
  VARIABLE_PATTERN,
} from "./values.js";

const VARIABLE_NAME = /^[A-Za-z_][A-Za-z0-9_.-]*$/;
const TOOL_PATTERN = /^[A-Za-z0-9_.:/*-]{1,200}$/;
const REQUEST = /^(GET|HEAD|POST|PUT|PATCH|DELETE) +(\/[^\s?#]*)$/i;
/** YAML reads an unquoted `8080` or `true` as a number or a boolean. Lorica takes it as the text that was written. */
const ANY_SCALAR = { type: ["string", "number", "boolean"] };

/** One value as it was written, not yet checked. A list or a mapping gives one for each item. */
export interface WrittenValue {
  value: string;
  /** The name that `*` in the key stands for, or the item's own key in a mapping such as `environment.set`. */
  name?: string;
  /** The item's position in its list. */
  index?: number;
}

/** Turns an absolute path into the form in which it is shown or written. */
export type PathFormatter = (path: string) => string;

export interface KeyType<Value> {
  /** The YAML shape. A `mapping` holds scalars, and `documents` is a mapping whose values are any JSON objects. */
  readonly form: "value" | "list" | "mapping" | "documents";
  /** The type's name on the reference page. */
  readonly label: string;
  /** The JSON Schema of the value, or of each item. It only helps editors: `merge` decides what is valid. */
  readonly schema: object;
  /** The JSON Schema of a mapping's keys. */
  readonly nameSchema?: object;
  /** The value that a list or a mapping starts with. */
  empty?(): Value;
  /** Checks `written`, and returns the key's new value. A relative path is resolved from `folder`. */
  merge(current: Value | undefined, written: WrittenValue, folder: string): Value;
  /** Returns the value as a policy file would hold it. */
  format(value: Value, formatPath: PathFormatter): unknown;
}

type Collection<Value> = KeyType<Value> & { empty(): Value };
type Scalar<Value> = KeyType<Value> & { parse(text: string, folder: string): Value };

/** A single value, which replaces any earlier one. */
function scalar<Value>(
  label: string,
  schema: object,
  parse: (text: string, folder: string) => Value,
  format: KeyType<Value>["format"] = (value) => value,
): Scalar<Value> {
  return {
    form: "value",
    label,
    schema,
    parse,
    format,
    merge: (_, { value }, folder) => parse(value, folder),
  };
}

/** A list that accumulates across files and flags. By default, an item that is already there is skipped. */
export function listOf<Item>(
  item: Scalar<Item>,
  isDuplicate = (earlier: Item, added: Item): boolean => earlier === added,
): Collection<Item[]> {
  return {
    form: "list",
    label: `list of ${item.label}s`,
    schema: item.schema,
    empty: () => [],
    merge(items = [], { value }, folder) {
      const added = item.parse(value, folder);
      if (!items.some((earlier) => isDuplicate(earlier, added))) items.push(added);
      return items;
    },
    format: (items, formatPath) => items.map((each) => item.format(each, formatPath)),
  };
}

export function oneOf<const Choice extends string>(...choices: Choice[]): Scalar<Choice> {
  const label = choices.map((choice) => `\`${choice}\``).join(", ");
  return scalar(label, { enum: choices }, (text) => parseChoice(text, choices));
}

/** A length of time, held in milliseconds. */
export function duration(longest?: string): Scalar<number> {
  const schema = { type: "string", pattern: DURATION_SYNTAX.source };
  return scalar("duration", schema, (text) => parseDuration(text, longest), formatDuration);
}

function stringType<Value>(
  label: string,
  parse: (text: string) => Value,
  format?: (value: Value) => string,
): Scalar<Value> {
  return scalar(label, { type: "string" }, parse, format);
}

function requireMatch(text: string, pattern: RegExp, expected: string): string {
  if (pattern.test(text)) return text;
  throw invalidPolicy(`"${text}" is not ${expected}`);
}

export const BOOLEAN = scalar("boolean", { enum: [true, false, "yes", "no", "on", "off"] }, parseBoolean);
export const AMOUNT = scalar("number", { type: "number", minimum: 0 }, parseAmount);
export const CURRENCY = stringType("currency code", (text) =>
  requireMatch(text, /^[A-Z]{3}$/, "a currency code, such as USD or EUR"),
);
export const COUNT = scalar(
  "integer",
  { type: ["integer", "string"], minimum: 0, pattern: "^\\d[\\d_]*$" },
  parseCount,
);
/** A count in which 0 is read as 1. */
export const THRESHOLD = scalar("integer", COUNT.schema, (text) => Math.max(1, parseCount(text)));
export const PROCESS_COUNT = scalar(
  "integer",
  { type: ["integer", "string"], minimum: 1, maximum: PROCESSES_MAX, pattern: "^[1-9]\\d*$" },
  parseProcesses,
);
/** Held in bytes. */
export const SIZE = scalar("size", { type: "string", pattern: SIZE_SYNTAX.source }, parseSize, formatSize);

export const FORMAT_VERSION = scalar("integer", { enum: [1, "1"] }, (text) => {
  if (text === "1") return 1;
  throw invalidPolicy(`version "${text}" is unknown`, "write `version: 1`, or upgrade Lorica");
});

/** Held as an absolute, normalized path in which symbolic links are not resolved. */
export const PATH = scalar("path", { ...ANY_SCALAR, minLength: 1 }, parsePath, (path, formatPath) =>
  formatPath(path),
);
/** A path or a glob, held as denied-paths.ts describes. */
export const DENIED_PATH = scalar("path", PATH.schema, parseDeniedPath, formatDeniedPath);

const HOST = scalar<HostRule>(
  "host",
  {
    type: "string",
    pattern:
      "^(?:(?:\\*\\.)?[^\\s*/@:,]+(?::\\d+)?|\\[[\\da-fA-F:.]+\\](?::\\d+)?|[\\da-fA-F]*:[\\da-fA-F]*:[\\da-fA-F:.]*)$",
  },
  parseHostRule,
  formatHostRule,
);
export const HOST_LIST = listOf(HOST, (a, b) => a.host === b.host && a.kind === b.kind && a.port === b.port);

export const PUBLISHED_PORTS = listOf<PublishedPort>(
  scalar(
    "port",
    { type: ["integer", "string"], minimum: 1, maximum: 65535, pattern: "^[1-9]\\d*(?::[1-9]\\d*)?$" },
    parsePublish,
    ({ hostPort, port }) => `${hostPort}:${port}`,
  ),
  (earlier, added) => {
    if (earlier.hostPort !== added.hostPort) return false;
    if (earlier.port === added.port) return true;
    throw invalidPolicy(
      `host port ${added.hostPort} already leads to port ${earlier.port}`,
      "pick another host port",
    );
  },
);

/** The name of an environment variable, in which `*` matches any characters. */
export const VARIABLE = scalar(
  "variable name",
  { type: "string", pattern: VARIABLE_PATTERN.source },
  parseVariablePattern,
);
/** The name of an environment variable that holds a secret. */
export const SECRET_VARIABLE = scalar("variable name", VARIABLE.schema, parseKeyVariable);

export const VARIABLE_VALUES: Collection<Record<string, string>> = {
  form: "mapping",
  label: "mapping",
  schema: ANY_SCALAR,
  nameSchema: { pattern: VARIABLE_NAME.source },
  empty: () => ({}),
  merge(variables, { name = "", value }) {
    if (!VARIABLE_NAME.test(name)) throw invalidPolicy("this is not a variable's name", "write NAME: value");
    if (name === "LORICA_HOME")
      throw invalidPolicy("LORICA_HOME is never passed to an agent", "remove this line");
    if (value.includes("\0")) throw invalidPolicy(`the value of ${name} holds a NUL character`);
    return { ...variables, [name]: value };
  },
  format: (variables) => variables,
};

/** The name of a tool, in which `*` matches any characters. */
export const TOOL = scalar("tool name", { type: "string", pattern: TOOL_PATTERN.source }, (text) =>
  requireMatch(text, TOOL_PATTERN, "one tool's name, such as files__read_file or files__read_*"),
);

/** Each file gives one text, and the texts of all files are kept. */
export const CEDAR_RULES: Collection<string[]> = {
  ...listOf(stringType("text", (text) => text)),
  form: "value",
  label: "text",
  format: (texts) => texts.join("\n") || undefined,
};

export const TOOL_SCHEMAS: Collection<Record<string, unknown>> = {
  form: "documents",
  label: "mapping",
  schema: { type: "object" },
  empty: () => ({}),
  merge: (schemas, { name = "", value }, folder) => ({
    ...schemas,
    [TOOL.parse(name, folder)]: parseExact(value),
  }),
  format: (schemas) => schemas,
};

/**
 * A program and its arguments. Unlike other lists, a later file's command replaces an earlier one. The program
 * does not start in the policy file's folder, so words that look like paths are made absolute.
 */
export const COMMAND: Collection<string[]> = {
  form: "list",
  label: "command",
  schema: ANY_SCALAR,
  empty: () => [],
  merge(words = [], { value, index }, folder) {
    if (value.includes("\0")) throw invalidPolicy("an argument cannot hold a NUL character");
    const isPath = /^(?:\.\.?|~)(?:\/|$)/.test(value) || (index === 0 && value.includes("/"));
    return [...(index === 0 ? [] : words), isPath ? parsePath(value, folder) : value];
  },
  format: (words, formatPath) => words.map((word) => (word.startsWith("/") ? formatPath(word) : word)),
};

export const UPSTREAM_URL = stringType("URL", parseUpstream);
export const BASE_URL = stringType("URL", (text) => {
  const url = parseUpstream(text);
  if (/[?#]/.test(url)) throw invalidPolicy("a base URL has no query and no fragment");
  return url;
});
export const WEBHOOK = stringType("URL or variable name", (text) =>
  text.includes(":") ? parseUpstream(text) : parseKeyVariable(text),
);
export const USER_NAME = stringType("text", (text) => requireMatch(text, /^[^\s:]+$/, "a user's name"));
/** Held in lower case. */
export const HEADER_NAME = stringType("text", (text) =>
  requireMatch(text, /^[\w-]+$/, "a header's name").toLowerCase(),
);

/** HTTP methods and paths. A `*` in a path matches any characters. Duplicates are kept. */
export const REQUESTS = listOf(
  stringType(
    "request",
    (text) => {
      const [, method = "", path = ""] =
        REQUEST.exec(requireMatch(text, REQUEST, "a method and a path, such as GET /v1/items/*")) ?? [];
      return { method: method.toUpperCase(), path };
    },
    ({ method, path }) => `${method} ${path}`,
  ),
  () => false,
);
