// Turns a tool call into the call that the constitution judges, by a profile's table of tools. Hooks and the
// model route both use this, so the two accounts of one call agree.
import { resolve } from "node:path";
import type { DescribedCall, RequestedCall } from "./model.js";

const PATHS_MAX = 1024;
const PATH_CHARACTERS_MAX = 4096;
/** In OpenAI's API, this is the same as having no namespace. */
const DEFAULT_NAMESPACE = "functions";
/** Matches every header that some agent accepts, on a line without its outer spaces. */
const PATCHED_FILE = /^\*\*\* *(?:(?:Add|Delete|Update) File|Move to):(.*)$/is;

type Names = string | readonly string[];

/** One entry of `tools` in a profile. docs/reference/profiles.md describes its keys. */
interface ToolEntry {
  readonly as?: string;
  readonly rename?: Readonly<Record<string, string>>;
  readonly only?: readonly string[];
  readonly runs?: Names;
  readonly writes?: Names;
  readonly patches?: Names;
  readonly fetches?: Names;
  readonly read_only?: boolean;
  readonly read_only_without?: string;
  readonly allowed_by_default?: boolean;
}

type ToolTable = Readonly<Record<string, ToolEntry>>;
type Arguments = DescribedCall["arguments"];

export const EFFECT_KEYS = ["runs", "writes", "patches", "fetches"] as const;

const SHELL: ToolEntry = { runs: "command" };
const EDITOR: ToolEntry = { writes: ["file_path", "notebook_path"] };
const READER: ToolEntry = { read_only: true };

/** The tools that Lorica knows under these names in every agent, with or without a profile. */
const STANDARD_TOOLS: ToolTable = {
  Bash: SHELL,
  Monitor: SHELL,
  Write: EDITOR,
  Edit: EDITOR,
  MultiEdit: EDITOR,
  NotebookEdit: EDITOR,
  apply_patch: { patches: ["command", "input"] },
  WebFetch: { fetches: "url" },
  Read: READER,
  Glob: READER,
  Grep: READER,
  LS: READER,
  NotebookRead: READER,
  ToolSearch: READER,
  TodoWrite: READER,
  TaskList: READER,
  TaskGet: READER,
  AskUserQuestion: READER,
};

/**
 * Describes a call as the model wrote it. A tool in a namespace is listed as `NAMESPACE__NAME`. A tool that
 * no table lists declares no effects, and counts as changing things.
 */
export function describeRequestedCall(
  tools: ToolTable,
  { name, namespace, input }: RequestedCall,
  folder?: string,
): DescribedCall {
  const fullName =
    namespace && namespace !== DEFAULT_NAMESPACE ? `${namespace.replace(/__$/, "")}__${name}` : name;
  const listed = spellingIn(Object.keys(tools), fullName);
  const entry = entryIn(tools, listed) ?? {};
  const tool = entry.as ?? listed;
  return {
    ...describe(withStandardEffects(tool, entry), tool, renameArguments(entry, input), folder),
    isAllowedByDefault: entry.allowed_by_default,
  };
}

/** Describes a call that a hook reported. It already has the name and arguments that the constitution sees. */
export function describeReportedCall(
  tools: ToolTable,
  tool: string,
  input: Arguments,
  folder: string | undefined,
): DescribedCall {
  const entry = entryIn(tools, tool) ?? Object.values(tools).find(({ as }) => as === tool);
  return describe(withStandardEffects(tool, entry), tool, input, folder);
}

/**
 * Returns the one of `names` that differs from `name` at most in case, or else `name` itself. Some agents run a
 * tool even if the model gets the case of its name wrong.
 */
export function spellingIn(names: readonly string[], name: string): string {
  return names.includes(name)
    ? name
    : (names.find((each) => each.toLowerCase() === name.toLowerCase()) ?? name);
}

/** A profile can add to the effects of a standard tool. It cannot hide them from a rule. */
function withStandardEffects(tool: string, entry: ToolEntry = {}): ToolEntry {
  const standard = entryIn(STANDARD_TOOLS, tool) ?? {};
  const effects = EFFECT_KEYS.filter((key) => standard[key] && entry[key]).map((key) => [
    key,
    [...new Set([standard[key], entry[key]].flat())],
  ]);
  return { ...standard, ...entry, ...Object.fromEntries(effects) };
}

function entryIn(tools: ToolTable, name: string): ToolEntry | undefined {
  return Object.hasOwn(tools, name) ? tools[name] : undefined;
}

/**
 * The constitution always sees the argument that the tool will use. If the model also supplies one under the
 * new name, that one is dropped, since it could otherwise stand in for the real one.
 */
function renameArguments({ rename = {}, only }: ToolEntry, input: Arguments): Arguments {
  const newNames = new Map(Object.entries(rename));
  const replaced = Object.keys(input).flatMap((name) => newNames.get(name) ?? []);
  const renamed = Object.entries(input)
    .filter(([name]) => newNames.has(name) || !replaced.includes(name))
    .map(([name, value]) => [newNames.get(name) ?? name, value] as const);
  return Object.fromEntries(renamed.filter(([name]) => !only || only.includes(name)));
}

function describe(
  entry: ToolEntry,
  tool: string,
  input: Arguments,
  folder: string | undefined,
): DescribedCall {
  const { runs, writes, patches, fetches, read_only_without: changing } = entry;
  const isReadOnly = entry.read_only ?? (changing !== undefined && (input[changing] ?? "") === "");
  const valuesOf = (names: ToolEntry["runs"]): unknown[] => [names ?? []].flat().map((name) => input[name]);
  const textsOf = (names: ToolEntry["runs"]): string[] => strings(valuesOf(names).flat());
  const patched = textsOf(patches)
    .flatMap((patch) => patch.split("\n"))
    .flatMap((line) => PATCHED_FILE.exec(line.trim())?.[1]?.trim() || []);
  const effects = {
    ...(runs && {
      commands: valuesOf(runs).flatMap<string | string[]>((value) =>
        Array.isArray(value) ? [strings(value)] : strings([value]),
      ),
    }),
    ...((writes || patches) && { paths: resolvePaths([...textsOf(writes), ...patched], folder) }),
    ...(fetches && {
      hosts: textsOf(fetches).flatMap((url) => (URL.canParse(url) ? new URL(url).hostname : [])),
    }),
  };
  return {
    tool,
    arguments: input,
    effects: Object.keys(effects).length > 0 ? effects : undefined,
    isReadOnly,
  };
}

/** Throws if the paths are too many or too long, which blocks the call. */
function resolvePaths(paths: readonly string[], folder: string | undefined): string[] {
  if (paths.length > PATHS_MAX) throw new Error(`a call may name at most ${PATHS_MAX} files`);
  if ([folder ?? "", ...paths].some(({ length }) => length > PATH_CHARACTERS_MAX))
    throw new Error(`a path holds at most ${PATH_CHARACTERS_MAX} characters`);
  return paths.map((path) => (folder ? resolve(folder, path) : path));
}

function strings(values: readonly unknown[]): string[] {
  return values.filter((value) => typeof value === "string");
}
