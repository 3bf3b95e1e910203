// Names in a tool policy that are close to a known one. Names match exactly, so such a rule guards nothing.
import { distance } from "fastest-levenshtein";
import { CedarRules, type Rule } from "./cedar.js";
import { CODING_TOOLS, OPENCLAW_TOOLS } from "./host-tools.js";
import type { ToolPolicy } from "./model.js";
import { matchesAny } from "./patterns.js";

const CODING = Object.keys(CODING_TOOLS);
const OPENCLAW = Object.keys(OPENCLAW_TOOLS);
const KNOWN = [...CODING, ...OPENCLAW];
const CONTEXT = ["args", "paths", "effects", "calls", "tool_calls", "tokens", "cents", "seconds", "level"];
const EFFECTS = ["commands", "paths", "hosts"];

/** One sentence for each name that was probably meant to be another. */
export function nearMissesIn(policy: ToolPolicy): string[] {
  const rules = policy.rules.length > 0 ? new CedarRules(policy.rules).rules : [];
  const lists: [place: string, names: readonly string[]][] = [
    ["tools.allow", policy.allow],
    ["tools.ask", policy.ask],
    ["tools.deny", policy.deny],
    ["tools.read_only", policy.readOnly],
    ["tools.schemas", Object.keys(policy.schemas)],
    ...rules.map((rule): [string, string[]] => [`rule ${rule.id}`, toolsIn(rule)]),
  ];
  // OpenClaw's "edit" is Claude Code's "Edit", so it is a slip only where nothing else points to OpenClaw.
  const isForOpenClaw = lists.some(([, names]) =>
    names.some((name) => OPENCLAW.includes(name) && !nearest(name, CODING)),
  );
  const misses = [
    ...lists.flatMap(([place, names]) =>
      within(
        place,
        names.flatMap((name) => toolMiss(name, names, isForOpenClaw)),
      ),
    ),
    ...rules.flatMap((rule) => within(`rule ${rule.id}`, ruleMisses(rule))),
    ...Object.entries(policy.schemas).flatMap(([tool, schema]) =>
      within(
        `the schema of ${tool}`,
        propertiesOf(schema).flatMap((name) => argumentMiss(name, [tool])),
      ),
    ),
  ];
  return [...new Set(misses)];
}

function within(place: string, misses: readonly string[]): string[] {
  return misses.map((miss) => `in ${place}, ${miss}`);
}

function toolMiss(name: string, beside: readonly string[], isForOpenClaw: boolean): string[] {
  if (name.includes("__")) return [];
  const fits = (tool: string): boolean => matchesAny([name], tool);
  if ((isForOpenClaw ? KNOWN : CODING).some(fits)) return [];
  const meant = name.includes("*")
    ? KNOWN.find((tool) => !fits(tool) && matchesAny([name.toLowerCase()], tool.toLowerCase()))
    : nearest(name, isForOpenClaw ? [...OPENCLAW, ...CODING] : KNOWN);
  if (!meant || matchesAny(beside, meant)) return [];
  const fault = OPENCLAW.some(fits) ? "matches a tool of OpenClaw only" : "matches no known host's tool";
  return [`${JSON.stringify(name)} ${fault}; did you mean "${meant}"?`];
}

/** Unless the arguments of all of the tools are listed, only a close name counts as a slip. */
function argumentMiss(name: string, tools: readonly string[]): string[] {
  const argumentsOf = (tool: string): string[] =>
    (CODING.includes(tool) && CODING_TOOLS[tool]?.match(/\S+/g)) || [];
  if (tools.length > 0 && !tools.some((tool) => KNOWN.includes(tool))) return [];
  const isListed = tools.length > 0 && tools.every((tool) => argumentsOf(tool).length > 0);
  const known = [...new Set((isListed ? tools : CODING).flatMap(argumentsOf))];
  if (isListed) return memberMiss(name, known, `known argument of ${tools.join(" or ")}`);
  const meant = known.includes(name) ? undefined : nearest(name, known);
  return meant
    ? [`${JSON.stringify(name)} is no known argument of a host's tool; did you mean "${meant}"?`]
    : [];
}

function memberMiss(name: string, known: readonly string[], kind: string): string[] {
  if (known.includes(name)) return [];
  const meant = nearest(name, known);
  return [
    `${JSON.stringify(name)} is no ${kind}; ${meant ? `did you mean "${meant}"?` : `those are ${known.join(", ")}`}`,
  ];
}

function ruleMisses(rule: Rule): string[] {
  return nodesIn(rule.conditions).flatMap((node) => {
    const [root, part, member] = pathOf(node) ?? [];
    if (root !== "context" || part === undefined) return [];
    if (member === undefined || !CONTEXT.includes(part)) return memberMiss(part, CONTEXT, "part of context");
    if (part === "effects") return memberMiss(member, EFFECTS, "part of context.effects");
    return part === "args" || part === "paths" ? argumentMiss(member, rule.tools ?? []) : [];
  });
}

/** The tools that a rule names, in its scope or in its conditions. */
function toolsIn({ tools = [], conditions }: Rule): string[] {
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

/** Case and punctuation count for nothing, and two letters that changed places count as one slip. */
function nearest(name: string, known: readonly string[]): string | undefined {
  const bare = (word: string): string => word.toLowerCase().replace(/[_-]/g, "");
  const letters = (word: string): string => [...word].sort().join("");
  const typed = bare(name);
  const slips = (word: string): number => {
    const edits = distance(typed, bare(word));
    return edits === 2 && letters(typed) === letters(bare(word)) ? 1 : edits;
  };
  return known
    .filter((word) => slips(word) <= (word.length < 4 ? 0 : word.length < 8 ? 1 : 2))
    .sort((a, b) => slips(a) - slips(b))[0];
}
