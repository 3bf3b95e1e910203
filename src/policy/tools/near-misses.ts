// Warns of probable typos in a tool policy. Names must match exactly, so a misspelt rule protects nothing.
// The known tools listed here are used only for these warnings, never for a verdict.
import { distance } from "fastest-levenshtein";
import type { ToolPolicy } from "../constitution/model.js";
import { matchesAny } from "../constitution/patterns.js";
import { type CedarRule, CedarRules } from "./cedar.js";

/**
 * Maps a tool's name to its arguments, separated by spaces. They are listed only for tools that rules
 * commonly test.
 */
type Tools = Readonly<Record<string, string>>;

/** The built-in tools of Claude Code and Codex. */
const CODING_TOOLS: Tools = {
  Bash: "command timeout description run_in_background dangerouslyDisableSandbox",
  Monitor: "command description timeout_ms ws",
  Read: "file_path offset limit pages allow_large",
  Write: "file_path content",
  Edit: "file_path old_string new_string replace_all",
  MultiEdit: "file_path edits",
  NotebookEdit: "notebook_path cell_id new_source cell_type edit_mode",
  Glob: "pattern path",
  Grep: "pattern path glob output_mode context type head_limit offset multiline -A -B -C -i -n -o",
  WebFetch: "url prompt offset",
  WebSearch: "query allowed_domains blocked_domains",
  ...namesOnly("Agent Task Skill ToolSearch TodoWrite AskUserQuestion NotebookRead LS Workflow"),
  ...namesOnly("TaskCreate TaskGet TaskList TaskStop TaskUpdate CronCreate CronDelete CronList"),
  ...namesOnly(
    "EnterPlanMode ExitPlanMode EnterWorktree ExitWorktree apply_patch view_image update_plan tool_search",
  ),
};

/** The further arguments that those tools have in other agents, whose profiles give them these names. */
const OTHER_ARGUMENTS: Tools = {
  Bash: "dir_path is_background delay_ms workdir timeout_secs shellId mode detach initial_wait",
  Read: "start_line end_line view_range",
  Edit: "instruction edits",
  Glob: "paths limit case_sensitive respect_git_ignore",
  Grep: "paths limit include_pattern exclude_pattern case_sensitive",
  WebFetch: "format timeout",
};

const OPENCLAW_TOOLS: Tools = namesOnly(
  "exec process read write edit apply_patch web_fetch web_search x_search browser message gateway",
);

function namesOnly(names: string): Tools {
  return Object.fromEntries(names.split(" ").map((name) => [name, ""]));
}

const CODING = Object.keys(CODING_TOOLS);
const OPENCLAW = Object.keys(OPENCLAW_TOOLS);
const KNOWN = [...CODING, ...OPENCLAW];
const CONTEXT = ["args", "paths", "effects", "calls", "tool_calls", "tokens", "cents", "seconds", "level"];
const EFFECTS = ["commands", "paths", "hosts"];

/** Returns one warning for each name that is probably a misspelling of a known one. */
export function findNearMisses(policy: ToolPolicy): string[] {
  const rules = policy.rules.length > 0 ? new CedarRules(policy.rules).rules : [];
  const lists: [place: string, names: readonly string[]][] = [
    ["tools.allow", policy.allow],
    ["tools.ask", policy.ask],
    ["tools.deny", policy.deny],
    ["tools.read_only", policy.readOnly],
    ["tools.schemas", Object.keys(policy.schemas)],
    ...rules.map((rule): [string, string[]] => [`rule ${rule.id}`, toolsIn(rule)]),
  ];
  // "edit" is right for OpenClaw but a typo of "Edit" for Claude Code. It counts as a typo unless the policy
  // names a tool that only OpenClaw has.
  const isForOpenClaw = lists.some(([, names]) =>
    names.some((name) => OPENCLAW.includes(name) && !nearest(name, CODING)),
  );
  const warnings = [
    ...lists.flatMap(([place, names]) =>
      prefixed(
        place,
        names.flatMap((name) => checkToolName(name, names, isForOpenClaw)),
      ),
    ),
    ...rules.flatMap((rule) => prefixed(`rule ${rule.id}`, checkRule(rule))),
    ...Object.entries(policy.schemas).flatMap(([tool, schema]) =>
      prefixed(
        `the schema of ${tool}`,
        propertiesOf(schema).flatMap((name) => checkArgumentName(name, [tool])),
      ),
    ),
  ];
  return [...new Set(warnings)];
}

function prefixed(place: string, warnings: readonly string[]): string[] {
  return warnings.map((warning) => `in ${place}, ${warning}`);
}

function checkToolName(name: string, sameList: readonly string[], isForOpenClaw: boolean): string[] {
  if (name.includes("__")) return [];
  const fits = (tool: string): boolean => matchesAny([name], tool);
  if ((isForOpenClaw ? KNOWN : CODING).some(fits)) return [];
  const meant = name.includes("*")
    ? KNOWN.find((tool) => !fits(tool) && matchesAny([name.toLowerCase()], tool.toLowerCase()))
    : nearest(name, isForOpenClaw ? [...OPENCLAW, ...CODING] : KNOWN);
  if (!meant || matchesAny(sameList, meant)) return [];
  const fault = OPENCLAW.some(fits) ? "matches a tool of OpenClaw only" : "matches no known host's tool";
  return [`${JSON.stringify(name)} ${fault}; did you mean "${meant}"?`];
}

/**
 * Checks an argument's name. If all arguments of all of `tools` are known, any other name gets a warning.
 * Otherwise only a name that is close to a known one does.
 */
function checkArgumentName(name: string, tools: readonly string[]): string[] {
  const argumentsOf = (tool: string): string[] =>
    (CODING.includes(tool) && CODING_TOOLS[tool]?.match(/\S+/g)) || [];
  if (tools.length > 0 && !tools.some((tool) => KNOWN.includes(tool))) return [];
  const others = Object.entries(OTHER_ARGUMENTS).filter(
    ([tool]) => tools.length === 0 || tools.includes(tool),
  );
  if (others.some(([, names]) => names.split(" ").includes(name))) return [];
  const isListed = tools.length > 0 && tools.every((tool) => argumentsOf(tool).length > 0);
  const known = [...new Set((isListed ? tools : CODING).flatMap(argumentsOf))];
  if (isListed) return checkMemberName(name, known, `known argument of ${tools.join(" or ")}`);
  const meant = known.includes(name) ? undefined : nearest(name, known);
  return meant
    ? [`${JSON.stringify(name)} is not a known argument of a host's tool; did you mean "${meant}"?`]
    : [];
}

function checkMemberName(name: string, known: readonly string[], kind: string): string[] {
  if (known.includes(name)) return [];
  const meant = nearest(name, known);
  return [
    `${JSON.stringify(name)} is not a ${kind}; ${meant ? `did you mean "${meant}"?` : `those are ${known.join(", ")}`}`,
  ];
}

function checkRule(rule: CedarRule): string[] {
  return nodesIn(rule.conditions).flatMap((node) => {
    const [root, part, member] = pathOf(node) ?? [];
    if (root !== "context" || part === undefined) return [];
    if (member === undefined || !CONTEXT.includes(part))
      return checkMemberName(part, CONTEXT, "part of context");
    if (part === "effects") return checkMemberName(member, EFFECTS, "part of context.effects");
    return part === "args" || part === "paths" ? checkArgumentName(member, rule.tools ?? []) : [];
  });
}

/** The tools that a rule names, in its scope or in its conditions. */
function toolsIn({ tools = [], conditions }: CedarRule): string[] {
  const named = nodesIn(conditions).flatMap(({ type, id }) =>
    type === "Action" && typeof id === "string" ? id : [],
  );
  return [...tools, ...named];
}

type Node = Readonly<Record<string, unknown>>;

function nodesIn(value: unknown): Node[] {
  if (typeof value !== "object" || value === null) return [];
  return [value as Node, ...Object.values(value).flatMap(nodesIn)];
}

/** The names in `context.args.command` or `context.args has command`, from Cedar's JSON form. */
function pathOf(node: Node): string[] | undefined {
  if (typeof node.Var === "string") return [node.Var];
  const access = (node["."] ?? node.has) as { left?: Node; attr: string | string[] } | undefined;
  return access?.left && pathOf(access.left)?.concat(access.attr);
}

function propertiesOf(schema: unknown): string[] {
  const { properties, required } = (schema ?? {}) as Node;
  return [...Object.keys(properties ?? {}), ...(Array.isArray(required) ? required.map(String) : [])];
}

/**
 * The known name that `name` is probably a typo of. Case, dashes and underscores are ignored, and two swapped
 * letters count as one edit.
 */
function nearest(name: string, known: readonly string[]): string | undefined {
  const bare = (word: string): string => word.toLowerCase().replace(/[_-]/g, "");
  const letters = (word: string): string => [...word].sort().join("");
  const typed = bare(name);
  const typos = (word: string): number => {
    const edits = distance(typed, bare(word));
    return edits === 2 && letters(typed) === letters(bare(word)) ? 1 : edits;
  };
  return known
    .filter((word) => typos(word) <= (word.length < 4 ? 0 : word.length < 8 ? 1 : 2))
    .sort((a, b) => typos(a) - typos(b))[0];
}
