// Drafts the narrowest policy that would have allowed what one run did.

import { relative } from "node:path";
import { type ScalarTag, stringify } from "yaml";
import { JsonNumber } from "../../base/exact-json.js";
import { isWithin, tracePath } from "../../base/paths.js";
import { beforeRedaction, isRedacted } from "../../base/secrets.js";
import type { UsageTotals } from "../../record/events.js";
import { type PolicyValues, toPolicyDocument } from "./document.js";
import { reservedSecretVariables } from "./environment.js";
import { allowsAddress, allowsName, type HostRule, parseHostRule } from "./hosts.js";
import { isProfileRoute, type ToolPolicy } from "./model.js";
import { matchesAny } from "./patterns.js";

/** Runs vary, so a drafted budget is this many times what the run used. */
const HEADROOM = 1.5;
/** Writes a schema's long numbers with all their digits. */
const EXACT_NUMBER: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  identify: (value) => value instanceof JsonNumber,
  resolve: (text) => new JsonNumber(text),
  stringify: ({ value }) => String(value),
};
const REFUSALS_MAX = 40;

/** The hosts that one sandbox connected to, and the paths that it wrote. */
export interface UsedAccess {
  /** Each as HOST:PORT. */
  readonly hosts: Set<string>;
  readonly written: Set<string>;
}

/** What a run used, collected from its records. */
export interface RunNeeds {
  readonly workspace: string;
  readonly agent: UsedAccess;
  readonly servers: Map<string, UsedAccess>;
  readonly acceptedPorts: Set<number>;
  /** The tools whose calls were allowed. */
  readonly tools: Set<string>;
  /**
   * Set if a host program such as Claude Code ran the agent. Maps each of its built-in tools that was allowed
   * to whether it was allowed by default, with no rule naming it.
   */
  hostTools?: Map<string, boolean>;
  /** The requests made through each credential route, each as "METHOD /path". */
  readonly requests: Map<string, Set<string>>;
  /** What was refused, each as the policy key and value that would allow it. */
  readonly refused: Set<string>;
  used: UsageTotals;
}

/** Returns the YAML of a policy that allows what the run used. It never grants more than `policy` does. */
export function draftNarrowestPolicy(policy: PolicyValues, needs: RunNeeds): string {
  const { files, network, tools, budgets } = policy;
  const passed = [...needs.tools].sort();
  // A tool with a redacted name may have needed any of the rules and servers, so they all stay.
  const keepsAll = passed.some(isRedacted);
  const budgetFor = (used: number, limit = Number.POSITIVE_INFINITY, step = 1): number | undefined =>
    used > 0
      ? Math.min(limit, Math.ceil((used * HEADROOM) / step) / (1 / step))
      : Number.isFinite(limit)
        ? limit
        : undefined;

  const servers = Object.entries(policy.servers).flatMap(([name, server]) => {
    const reach = needs.servers.get(name) ?? { hosts: new Set<string>(), written: new Set<string>() };
    const isUsed = passed.some((tool) => tool.startsWith(`${name}__`));
    // Only a part of the entry is stored for a server that `--allow-mcp` took from an agent's settings.
    return isUsed && ![...server.command, server.url ?? ""].some(isRedacted)
      ? [[name, { ...server, ...filesUsed(server, reach), hosts: hostsUsed(server.hosts, reach) }]]
      : [];
  });
  const credentials = Object.entries(policy.credentials).flatMap(([name, route]) => {
    const requests = [...(needs.requests.get(name) ?? [])].sort().map((request) => request.split(" "));
    const allow = requests.map(([method = "", path = ""]) => ({ method, path }));
    return allow.length > 0 && !isProfileRoute(name)
      ? [[name, { ...route, allow: allow.some(({ path }) => /[*[]/.test(path)) ? route.allow : allow }]]
      : [];
  });
  const narrowed: PolicyValues = {
    ...policy,
    // These were withheld because a route or a server used them. That one may be dropped, so they are now
    // denied by name.
    environment: {
      ...policy.environment,
      deny: [...new Set([...policy.environment.deny, ...reservedSecretVariables(policy)])],
    },
    files: { ...files, ...filesUsed(files, needs.agent) },
    network: {
      ...network,
      allow: hostsUsed(network.allow, needs.agent),
      ask: hostsUsed(network.ask, needs.agent),
      publish: network.publish.filter(({ port }) => needs.acceptedPorts.has(port)),
    },
    tools: keepsAll ? tools : toolsUsed(tools, passed, needs.hostTools),
    budgets: {
      ...budgets,
      calls: budgetFor(needs.used.calls, budgets.calls),
      tokens: budgetFor(needs.used.tokens, budgets.tokens),
      // A cost budget would refuse the calls that had no price.
      cost:
        needs.used.cost > 0 && !needs.used.unpriced
          ? budgetFor(needs.used.cost, budgets.cost, 0.01)
          : budgets.cost,
    },
    servers: keepsAll ? policy.servers : Object.fromEntries(servers),
    credentials: Object.fromEntries(credentials),
  };

  const formatPath = (path: string): string =>
    isWithin(path, needs.workspace) ? `./${relative(needs.workspace, path)}`.replace(/\/$/, "") : path;
  const refused = [...needs.refused]
    .slice(0, REFUSALS_MAX)
    .map((line) => `#   ${JSON.stringify(line).slice(1, -1)}\n`);
  return [
    "# Drafted from one run. Read access is not narrowed: whatever could be read still can.\n",
    stringify(
      { version: 1, ...toPolicyDocument(narrowed, formatPath) },
      { lineWidth: 0, aliasDuplicateObjects: false, customTags: [EXACT_NUMBER] },
    ),
    ...(refused.length > 0 ? ["# Refused in that run, and not granted here:\n", ...refused] : []),
  ].join("");
}

function toolsUsed(
  tools: ToolPolicy,
  passed: readonly string[],
  hostTools: RunNeeds["hostTools"],
): ToolPolicy {
  const among = (patterns: readonly string[]): string[] =>
    passed.filter((tool) => matchesAny(patterns, tool));
  const allow = among(tools.allow).filter(
    (tool) => !tool.startsWith("lorica__") || tools.allow.includes(tool),
  );
  // All of a host's built-in tools are allowed until one is listed, so a list that names none would grant
  // more.
  for (const [tool, isUnnamed] of hostTools ?? []) if (isUnnamed) allow.push(tool);
  if (hostTools && !allow.some((tool) => hostTools.has(tool))) return tools;
  // A tool that is dropped from `ask` is denied, which is narrower, unless a Cedar rule could then allow it.
  return { ...tools, allow, ask: tools.rules.length === 0 ? among(tools.ask) : tools.ask };
}

/** A writable path that the run did not write to becomes readable, because the run may have read it. */
function filesUsed(
  { read, write }: { read: readonly string[]; write: readonly string[] },
  { written }: UsedAccess,
): { read: string[]; write: string[] } {
  const isUsed = (root: string): boolean => {
    const { real } = tracePath(root);
    return [...written].some((path) => mayBeWithin(path, real));
  };
  return { read: [...read, ...write.filter((root) => !isUsed(root))], write: write.filter(isUsed) };
}

/** Whether `path` could be inside `root`. Only the start of a redacted path is known. */
function mayBeWithin(path: string, root: string): boolean {
  return isWithin(path, root) || (isRedacted(path) && root.startsWith(beforeRedaction(path)));
}

/**
 * One rule for each allowed host that was used. If a host was redacted, it could have needed any rule, so all
 * are kept.
 */
function hostsUsed(rules: readonly HostRule[], { hosts }: UsedAccess): readonly HostRule[] {
  if ([...hosts].some(isRedacted)) return rules;
  const reached = [...hosts].sort().map(parseHostRule);
  return reached.filter(({ kind, host, port = 0 }) =>
    kind === "address" ? allowsAddress(rules, host, port) : allowsName(rules, host, port),
  );
}
