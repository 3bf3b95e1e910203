import { errorMessage } from "../../base/errors.js";
import { traceAgentsPath } from "../../base/paths.js";
import { type ArgumentCheck, compileArgumentCheck } from "./argument-schemas.js";
import { CedarRules, type Rule } from "./cedar.js";
import { invalid } from "./errors.js";
import type { ToolPolicy } from "./model.js";
import { matchesAny } from "./patterns.js";

export const FORGET_TOOL = "lorica__forget";
export const MEMORY_TOOL = {
  add: "lorica__memory_add",
  search: "lorica__memory_search",
  recall: "lorica__memory_recall",
  forget: "lorica__memory_forget",
  status: "lorica__memory_status",
  profile: "lorica__memory_profile",
  profile_list: "lorica__memory_profile_list",
  profile_create: "lorica__memory_profile_create",
  profile_update: "lorica__memory_profile_update",
} as const;
export const READING_TOOLS: readonly string[] = [
  MEMORY_TOOL.search,
  MEMORY_TOOL.recall,
  MEMORY_TOOL.status,
  MEMORY_TOOL.profile,
  MEMORY_TOOL.profile_list,
];
const ERASING_TOOLS: readonly string[] = [FORGET_TOOL, MEMORY_TOOL.forget];
const DEFAULT_TOOLS: readonly string[] = [
  MEMORY_TOOL.add,
  MEMORY_TOOL.search,
  MEMORY_TOOL.recall,
  MEMORY_TOOL.status,
];
const PATH_ARGUMENT = /path|file|dir|folder|^(?:source|destination|target|cwd)$/i;
const PATHS_MAX = 16;
const EXAMPLES_MAX = 3;

export interface Call {
  readonly agent: string;
  /** Where a relative path among the arguments starts. */
  readonly workspace: string;
  readonly tool: string;
  readonly server?: string | undefined;
  /** Set for a tool that comes with the agent's own program. */
  readonly host?: string | undefined;
  readonly arguments: Readonly<Record<string, unknown>>;
  /** The check that the tool itself comes with. */
  readonly check?: ArgumentCheck | undefined;
  /** What the agent says that it will run, write and reach. */
  readonly effects?: Readonly<Record<string, readonly unknown[]>> | undefined;
}

/** The warden's own counts, before this call. */
export interface Facts {
  readonly calls: number;
  readonly toolCalls: number;
  readonly tokens: number;
  readonly cost: number;
  readonly seconds: number;
  readonly level: number;
}

export interface Verdict {
  readonly decision: "allow" | "ask" | "deny";
  /** What decided, as the constitution names it. */
  readonly rule: string;
  /** Holds nothing of the arguments, so it may be sealed. */
  readonly reason: string;
  /** What would pass. It may quote the arguments. */
  readonly advice?: string;
}

export type Judge = (call: Call, facts: Facts) => Verdict;

/** Throws if a rule or a schema is malformed. Cedar and Ajv load only for a policy that has some. */
export function compileToolPolicy(policy: ToolPolicy, servers: readonly string[] = []): Judge {
  const cedar = policy.rules.length > 0 ? new CedarRules(policy.rules) : undefined;
  const schemas: [pattern: string, check: ArgumentCheck][] = [];
  for (const [tool, schema] of Object.entries(policy.schemas)) {
    try {
      schemas.push([tool, compileArgumentCheck(schema)]);
    } catch (error) {
      throw invalid(`tools.schemas: the schema of ${tool} is malformed: ${errorMessage(error)}`);
    }
  }
  const admitsHosts = !listsHostTools(policy, cedar, servers);
  return (call, facts) => {
    try {
      const own = schemas.flatMap(([pattern, check]) => (matchesAny([pattern], call.tool) ? check : []));
      return (
        deniedByName(policy, call) ??
        deniedBySchema([call.check ?? [], own].flat(), call) ??
        byRules(policy, cedar, call, facts, admitsHosts && call.host !== undefined)
      );
    } catch (error) {
      return deny("evaluation", "the call could not be judged", errorMessage(error));
    }
  };
}

function deny(rule: string, reason: string, advice: string): Verdict {
  return { decision: "deny", rule, reason, advice };
}

function patternFor(patterns: readonly string[], tool: string): string | undefined {
  return patterns.find((pattern) => matchesAny([pattern], tool));
}

function deniedByName(policy: ToolPolicy, { tool }: Call): Verdict | undefined {
  const pattern = patternFor(policy.deny, tool);
  if (pattern === undefined) return undefined;
  return deny(`tools.deny: ${pattern}`, "this tool is denied", `no call of it passes; ${otherTools(policy)}`);
}

function deniedBySchema(checks: readonly ArgumentCheck[], call: Call): Verdict | undefined {
  const fault = checks.map((check) => check(call.arguments)).find(Boolean);
  return fault ? deny("schema", "the arguments do not meet the tool's schema", fault) : undefined;
}

/** A constitution that allows only the gateway's tools has said nothing of a host's own. */
function listsHostTools(
  { allow }: ToolPolicy,
  cedar: CedarRules | undefined,
  servers: readonly string[],
): boolean {
  const permitted = (cedar?.rules ?? []).flatMap(({ effect, asks, tools = ["*"] }) =>
    effect === "permit" && !asks ? tools : [],
  );
  const isGateways = (tool: string): boolean =>
    ["lorica", ...servers].some((server) => tool.startsWith(`${server}__`));
  return ![...allow, ...permitted].every(isGateways);
}

function byRules(
  policy: ToolPolicy,
  cedar: CedarRules | undefined,
  call: Call,
  facts: Facts,
  passesUnlisted: boolean,
): Verdict {
  const { agent, tool, server = "" } = call;
  const paths = cedar?.readsPaths ? pathsOf(call) : {};
  const evaluation = cedar?.evaluate({ agent, tool, server, context: contextOf(call, facts, paths) }) ?? {
    matched: [],
  };
  if ("error" in evaluation) {
    const { rule } = evaluation;
    const error =
      evaluation.error + (Object.values(paths).includes(false) ? "; give each path in full, from /" : "");
    const advice = rule ? `${error}. ${rule.advice ?? `The rule is: ${oneLine(rule)}`}` : error;
    return deny(rule ? nameOf(rule) : "evaluation", "a rule could not be evaluated for this call", advice);
  }
  const [first] = evaluation.matched;
  if (first?.effect === "forbid")
    return deny(
      nameOf(first),
      "a rule forbids this call",
      first.advice ?? `change it so that this no longer holds: ${oneLine(first)}`,
    );

  const asking = evaluation.matched.find(({ asks }) => asks);
  const [asked, allowed] = [policy.ask, policy.allow].map((patterns) => patternFor(patterns, tool));
  const ask = (rule: string): Verdict => ({
    decision: "ask",
    rule,
    reason: "an operator must approve this call",
  });
  const allow = (rule: string): Verdict => ({
    decision: "allow",
    rule,
    reason: "the constitution allows this call",
  });
  if (asked !== undefined) return ask(`tools.ask: ${asked}`);
  if (asking) return ask(nameOf(asking));
  // A wildcard is not meant to let an agent erase its own traces.
  if (
    ERASING_TOOLS.includes(tool) &&
    !policy.allow.includes(tool) &&
    !evaluation.matched.some(({ tools }) => tools)
  )
    return ask("default");
  if (allowed !== undefined) return allow(`tools.allow: ${allowed}`);
  if (first) return allow(nameOf(first));
  if (passesUnlisted) return allow("default");

  const permits = (cedar?.rules ?? []).filter(
    (rule) => rule.effect === "permit" && (rule.tools?.includes(tool) ?? true),
  );
  // An agent's memory is its own, unless a rule names the tool and so sets terms.
  if (DEFAULT_TOOLS.includes(tool) && !permits.some(({ tools }) => tools)) return allow("default");
  const conditions = permits.slice(0, EXAMPLES_MAX).map((rule) => rule.advice ?? oneLine(rule));
  return deny(
    "default",
    "nothing in the constitution allows this call",
    conditions.length > 0 ? `it would pass under: ${conditions.join(" or ")}` : otherTools(policy),
  );
}

/**
 * `like "/data/*"` would pass /data/../etc, so rules get each path as the kernel would resolve it. One that cannot
 * be resolved is `false`, with which any comparison fails, and so denies.
 */
function pathsOf({ arguments: args, workspace, server }: Call): Record<string, string | false> {
  const real = (path: unknown, index: number): string | false => {
    // Only a server knows where its relative paths start.
    if (typeof path !== "string" || index >= PATHS_MAX || !(server ? /^\// : /^[^~]/).test(path))
      return false;
    try {
      return traceAgentsPath(path.startsWith("/") ? path : `${workspace}/${path}`);
    } catch {
      return false;
    }
  };
  const named = Object.entries(args).filter(([name]) => PATH_ARGUMENT.test(name));
  return Object.fromEntries(named.map(([name, value], index) => [name, real(value, index)]));
}

function contextOf(call: Call, { toolCalls, cost, ...facts }: Facts, paths: object): Record<string, unknown> {
  return {
    ...facts,
    args: call.arguments,
    paths,
    effects: { commands: [], paths: [], hosts: [], ...call.effects },
    tool_calls: toolCalls,
    cents: Math.ceil(cost * 100),
  };
}

function otherTools({ allow, ask }: ToolPolicy): string {
  const parts = [
    ...(allow.length > 0 ? [`these tools are allowed: ${allow.join(", ")}`] : []),
    ...(ask.length > 0 ? [`these need approval: ${ask.join(", ")}`] : []),
  ];
  return parts.join("; ") || "the operator can list a tool under tools.allow";
}

function nameOf({ id }: Rule): string {
  return `tools.rules: ${id}`;
}

function oneLine({ text }: Rule): string {
  return text.replaceAll("\n", " ");
}
