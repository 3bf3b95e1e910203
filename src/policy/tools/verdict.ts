// Decides whether a tool call is allowed, denied or held for approval. Whatever cannot be evaluated is
// denied. A verdict's `rule` and `reason` are sealed into records and its `advice` is sent to the model, so
// do not reword them.
import { errorMessage } from "../../base/errors.js";
import { type LocatePath, resolveAgentPath } from "../../base/paths.js";
import { invalidPolicy } from "../constitution/errors.js";
import type { Constitution, ToolPolicy } from "../constitution/model.js";
import { matchesAny } from "../constitution/patterns.js";
import { type ArgumentCheck, compileArgumentCheck } from "./argument-schemas.js";
import { type CedarRule, CedarRules } from "./cedar.js";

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
/** Lorica's own tools that change nothing. */
export const READ_ONLY_TOOLS: readonly string[] = [
  MEMORY_TOOL.search,
  MEMORY_TOOL.recall,
  MEMORY_TOOL.status,
  MEMORY_TOOL.profile,
  MEMORY_TOOL.profile_list,
];
const ERASING_TOOLS: readonly string[] = [FORGET_TOOL, MEMORY_TOOL.forget];
/** The tools that are allowed even if the constitution does not list them. */
const DEFAULT_TOOLS: readonly string[] = [
  MEMORY_TOOL.add,
  MEMORY_TOOL.search,
  MEMORY_TOOL.recall,
  MEMORY_TOOL.status,
];
const PATH_ARGUMENT = /path|file|dir|folder|^(?:source|destination|target|cwd)$/i;
const PATHS_MAX = 16;
const EXAMPLES_MAX = 3;
const NO_FACTS: RunFacts = { calls: 0, toolCalls: 0, tokens: 0, cost: 0, seconds: 0, level: 0 };

export interface PolicyCall {
  readonly agent: string;
  /** The folder from which relative paths in the arguments are resolved. */
  readonly workspace: string;
  readonly locate?: LocatePath | undefined;
  readonly tool: string;
  readonly server?: string | undefined;
  /** The host program, such as Claude Code, if the tool is one of its built-in tools. */
  readonly host?: string | undefined;
  /** True for a host's housekeeping tool, which passes unless the policy names it. */
  readonly isAllowedByDefault?: boolean | undefined;
  readonly arguments: Readonly<Record<string, unknown>>;
  /** The check against the tool's own input schema. */
  readonly check?: ArgumentCheck | undefined;
  /** The commands, paths and hosts that the agent declares for this call. */
  readonly effects?: Readonly<Record<string, readonly unknown[]>> | undefined;
}

/** The run's usage and containment level before this call, as the warden measured them. */
export interface RunFacts {
  readonly calls: number;
  readonly toolCalls: number;
  readonly tokens: number;
  readonly cost: number;
  readonly seconds: number;
  readonly level: number;
}

export interface Verdict {
  readonly decision: "allow" | "ask" | "deny";
  /** The key or rule that decided, such as `tools.deny: Bash` or `default`. */
  readonly rule: string;
  /** Contains nothing from the arguments, so it can be sealed into the permanent ledger. */
  readonly reason: string;
  /** Tells the agent what would be allowed. It may quote the arguments. */
  readonly advice?: string;
}

export type DecideCall = (call: PolicyCall, facts: RunFacts) => Verdict;

/**
 * Returns the function that decides each call. Throws if a rule or a schema is malformed. Cedar and Ajv are
 * loaded only if the policy has rules or schemas.
 */
export function compileToolPolicy(policy: ToolPolicy, servers: readonly string[] = []): DecideCall {
  const cedar = policy.rules.length > 0 ? new CedarRules(policy.rules) : undefined;
  const schemas: [pattern: string, check: ArgumentCheck][] = [];
  for (const [tool, schema] of Object.entries(policy.schemas)) {
    try {
      schemas.push([tool, compileArgumentCheck(schema)]);
    } catch (error) {
      throw invalidPolicy(`tools.schemas: the schema of ${tool} is malformed: ${errorMessage(error)}`);
    }
  }
  const allowsBuiltIns = !listsHostTools(policy, cedar, servers);
  return (call, facts) => {
    try {
      if (call.isAllowedByDefault && !namesTool(policy, call.tool))
        return { decision: "allow", rule: "default", reason: "the constitution does not name this tool" };
      const toolSchemas = schemas.flatMap(([pattern, check]) =>
        matchesAny([pattern], call.tool) ? check : [],
      );
      return (
        deniedByName(policy, call) ??
        deniedBySchema([call.check ?? [], toolSchemas].flat(), call) ??
        decideByRules(
          policy,
          cedar,
          call,
          facts,
          call.isAllowedByDefault || (allowsBuiltIns && call.host !== undefined),
        )
      );
    } catch (error) {
      return deny("evaluation", "the call could not be judged", errorMessage(error));
    }
  };
}

/**
 * Returns the rule that denies every call of a tool, whatever its arguments, or undefined if some call could
 * be allowed.
 */
export type ToolBanCheck = (tool: string) => string | undefined;

/**
 * This uses `compileToolPolicy`, as the gate does, so the two cannot disagree. Throws if a rule is malformed.
 */
export function compileToolBanCheck(
  { tools, servers }: Pick<Constitution, "tools" | "servers">,
  caller: Pick<PolicyCall, "agent" | "host">,
): ToolBanCheck {
  const names = Object.keys(servers);
  const rules = tools.rules.length > 0 ? new CedarRules(tools.rules).mostPermissive() : [];
  const decide = compileToolPolicy({ ...tools, rules, schemas: {} }, names);
  return (tool) => {
    const server = ["lorica", ...names].find((name) => tool.startsWith(`${name}__`));
    const host = server ? undefined : caller.host;
    const verdict = decide(
      { agent: caller.agent, workspace: "/", tool, server, host, arguments: {} },
      NO_FACTS,
    );
    return verdict.decision === "deny" ? verdict.rule : undefined;
  };
}

/** True if a verdict can depend on a call's arguments. */
export function readsArguments({ rules, schemas }: ToolPolicy): boolean {
  return rules.length + Object.keys(schemas).length > 0;
}

/** True if the policy could deny or hold a call to one of a host's own tools. */
export function restrictsHostTools({ tools, servers }: Pick<Constitution, "tools" | "servers">): boolean {
  const isNamed = tools.deny.length + tools.ask.length > 0;
  return isNamed || readsArguments(tools) || listsHostTools(tools, undefined, Object.keys(servers));
}

function deny(rule: string, reason: string, advice: string): Verdict {
  return { decision: "deny", rule, reason, advice };
}

function patternFor(patterns: readonly string[], tool: string): string | undefined {
  return patterns.find((pattern) => matchesAny([pattern], tool));
}

/** True if the policy speaks of this tool in particular, and not only of all tools. */
function namesTool({ deny, ask, schemas, rules }: ToolPolicy, tool: string): boolean {
  const patterns = [...deny, ...ask, ...Object.keys(schemas)].filter((pattern) => pattern !== "*");
  return matchesAny(patterns, tool) || rules.some((rule) => rule.includes(JSON.stringify(tool)));
}

function deniedByName(policy: ToolPolicy, { tool }: PolicyCall): Verdict | undefined {
  const pattern = patternFor(policy.deny, tool);
  if (pattern === undefined) return undefined;
  return deny(
    `tools.deny: ${pattern}`,
    "this tool is denied",
    `no call of it passes; ${describeAllowedTools(policy)}`,
  );
}

function deniedBySchema(checks: readonly ArgumentCheck[], call: PolicyCall): Verdict | undefined {
  const fault = checks.map((check) => check(call.arguments)).find(Boolean);
  return fault ? deny("schema", "the arguments do not meet the tool's schema", fault) : undefined;
}

/**
 * Whether the policy allows any tool other than the MCP gateway's. If it does not, it is taken to say nothing
 * about a host's built-in tools, which are then allowed by default.
 */
function listsHostTools(
  { allow }: ToolPolicy,
  cedar: CedarRules | undefined,
  servers: readonly string[],
): boolean {
  const permitted = (cedar?.rules ?? []).flatMap(({ effect, asks, tools = ["*"] }) =>
    effect === "permit" && !asks ? tools : [],
  );
  const isGatewayTool = (tool: string): boolean =>
    ["lorica", ...servers].some((server) => tool.startsWith(`${server}__`));
  return ![...allow, ...permitted].every(isGatewayTool);
}

function decideByRules(
  policy: ToolPolicy,
  cedar: CedarRules | undefined,
  call: PolicyCall,
  facts: RunFacts,
  isAllowedByDefault: boolean,
): Verdict {
  const { agent, tool, server = "" } = call;
  const paths = cedar?.readsPaths ? resolvePathArguments(call) : {};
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
  // A wildcard must not let an agent erase its own traces, so these tools need approval unless they are named
  // exactly.
  if (
    ERASING_TOOLS.includes(tool) &&
    !policy.allow.includes(tool) &&
    !evaluation.matched.some(({ tools }) => tools)
  )
    return ask("default");
  if (allowed !== undefined) return allow(`tools.allow: ${allowed}`);
  if (first) return allow(nameOf(first));
  if (isAllowedByDefault) return allow("default");

  const permits = (cedar?.rules ?? []).filter(
    (rule) => rule.effect === "permit" && (rule.tools?.includes(tool) ?? true),
  );
  // An agent may use its own memory by default, unless a `permit` names the tool and so sets conditions for
  // it.
  if (DEFAULT_TOOLS.includes(tool) && !permits.some(({ tools }) => tools)) return allow("default");
  const conditions = permits.slice(0, EXAMPLES_MAX).map((rule) => rule.advice ?? oneLine(rule));
  return deny(
    "default",
    "nothing in the constitution allows this call",
    conditions.length > 0 ? `it would pass under: ${conditions.join(" or ")}` : describeAllowedTools(policy),
  );
}

/**
 * Resolves the path arguments as the kernel would, because `like "/data/*"` on the raw text would allow
 * /data/../etc. A path that cannot be resolved becomes `false`, which makes a `like` test fail with an error,
 * and so denies the call.
 */
function resolvePathArguments({
  arguments: args,
  workspace,
  locate,
  server,
}: PolicyCall): Record<string, string | false> {
  const real = (path: unknown, index: number): string | false => {
    // An MCP server's working folder is unknown, so its paths must be absolute.
    if (typeof path !== "string" || index >= PATHS_MAX || !(server ? /^\// : /^[^~]/).test(path))
      return false;
    try {
      return resolveAgentPath(path.startsWith("/") ? path : `${workspace}/${path}`, locate);
    } catch {
      return false;
    }
  };
  const named = Object.entries(args).filter(([name]) => PATH_ARGUMENT.test(name));
  return Object.fromEntries(named.map(([name, value], index) => [name, real(value, index)]));
}

function contextOf(
  call: PolicyCall,
  { toolCalls, cost, ...facts }: RunFacts,
  paths: object,
): Record<string, unknown> {
  return {
    ...facts,
    args: call.arguments,
    paths,
    effects: { commands: [], paths: [], hosts: [], ...call.effects },
    tool_calls: toolCalls,
    cents: Math.ceil(cost * 100),
  };
}

function describeAllowedTools({ allow, ask }: ToolPolicy): string {
  const parts = [
    ...(allow.length > 0 ? [`these tools are allowed: ${allow.join(", ")}`] : []),
    ...(ask.length > 0 ? [`these need approval: ${ask.join(", ")}`] : []),
  ];
  return parts.join("; ") || "the operator can list a tool under tools.allow";
}

function nameOf({ id }: CedarRule): string {
  return `tools.rules: ${id}`;
}

function oneLine({ text }: CedarRule): string {
  return text.replaceAll("\n", " ");
}
