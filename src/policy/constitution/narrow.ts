import { relative } from "node:path";
import { type ScalarTag, stringify } from "yaml";
import { JsonNumber } from "../../base/exact-json.js";
import { isWithin, tracePath } from "../../base/paths.js";
import { beforeRedaction, isRedacted } from "../../base/secrets.js";
import { documentOf, type Policy } from "./document.js";
import { keptFromAgent } from "./environment.js";
import { allowsAddress, allowsName, type HostRule, parseHostRule } from "./hosts.js";
import { PROFILE_ROUTE, type ToolPolicy } from "./model.js";
import { matchesAny } from "./patterns.js";

/** No two runs are the same, so a budget gets this much over what one used. */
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

/** What one sandbox did with its grants. */
export interface Reach {
  /** HOST:PORT. */
  readonly hosts: Set<string>;
  readonly written: Set<string>;
}

export interface Needs {
  readonly workspace: string;
  readonly agent: Reach;
  readonly servers: Map<string, Reach>;
  readonly acceptedPorts: Set<number>;
  /** The tools that passed. */
  readonly tools: Set<string>;
  /** If it was a host's run: those of the host's own tools that passed, each with whether no rule named it. */
  hostTools?: Map<string, boolean>;
  /** By route, each "METHOD /path". */
  readonly requests: Map<string, Set<string>>;
  /** What it tried in vain, each as a key and the value that would allow it. */
  readonly refused: Set<string>;
  used: { readonly calls: number; readonly tokens: number; readonly cost: number };
}

/** The text of a constitution under which that run would have gone as it did. It never grants more than `policy`. */
export function narrowest(policy: Policy, needs: Needs): string {
  const { files, network, tools, budgets } = policy;
  const passed = [...needs.tools].sort();
  // A tool with a redacted name may have needed any of the rules and servers, so they all stay.
  const keepsAll = passed.some(isRedacted);
  const within = (used: number, limit = Number.POSITIVE_INFINITY, step = 1): number | undefined =>
    used > 0
      ? Math.min(limit, Math.ceil((used * HEADROOM) / step) / (1 / step))
      : Number.isFinite(limit)
        ? limit
        : undefined;

  const servers = Object.entries(policy.servers).flatMap(([name, server]) => {
    const reach = needs.servers.get(name) ?? { hosts: new Set<string>(), written: new Set<string>() };
    const isUsed = passed.some((tool) => tool.startsWith(`${name}__`));
    return isUsed
      ? [[name, { ...server, ...filesUsed(server, reach), hosts: hostsUsed(server.hosts, reach) }]]
      : [];
  });
  const credentials = Object.entries(policy.credentials).flatMap(([name, route]) => {
    const requests = [...(needs.requests.get(name) ?? [])].sort().map((request) => request.split(" "));
    const allow = requests.map(([method = "", path = ""]) => ({ method, path }));
    return allow.length > 0 && name !== PROFILE_ROUTE
      ? [[name, { ...route, allow: allow.some(({ path }) => /[*[]/.test(path)) ? route.allow : allow }]]
      : [];
  });
  const narrowed: Policy = {
    ...policy,
    // These were withheld for a route or a server, which may now be gone.
    environment: {
      ...policy.environment,
      deny: [...new Set([...policy.environment.deny, ...keptFromAgent(policy)])],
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
      calls: within(needs.used.calls, budgets.calls),
      tokens: within(needs.used.tokens, budgets.tokens),
      cost: needs.used.cost > 0 ? within(needs.used.cost, budgets.cost, 0.01) : budgets.cost,
    },
    servers: keepsAll ? policy.servers : Object.fromEntries(servers),
    credentials: Object.fromEntries(credentials),
  };

  const spellPath = (path: string): string =>
    isWithin(path, needs.workspace) ? `./${relative(needs.workspace, path)}`.replace(/\/$/, "") : path;
  const refused = [...needs.refused]
    .slice(0, REFUSALS_MAX)
    .map((line) => `#   ${JSON.stringify(line).slice(1, -1)}\n`);
  return [
    "# Drafted from one run. Reads do not narrow it: what could be read is as it was.\n",
    stringify(
      { version: 1, ...documentOf(narrowed, spellPath) },
      { lineWidth: 0, aliasDuplicateObjects: false, customTags: [EXACT_NUMBER] },
    ),
    ...(refused.length > 0 ? ["# Refused in that run, and not granted here:\n", ...refused] : []),
  ].join("");
}

function toolsUsed(tools: ToolPolicy, passed: readonly string[], hostTools: Needs["hostTools"]): ToolPolicy {
  const among = (patterns: readonly string[]): string[] =>
    passed.filter((tool) => matchesAny(patterns, tool));
  const allow = among(tools.allow).filter(
    (tool) => !tool.startsWith("lorica__") || tools.allow.includes(tool),
  );
  // A host's own tools all pass until one is listed, so an emptied list would grant more.
  for (const [tool, isUnnamed] of hostTools ?? []) if (isUnnamed) allow.push(tool);
  if (hostTools && !allow.some((tool) => hostTools.has(tool))) return tools;
  // With no Cedar rule to let it through, a tool that is not asked about is denied, which is narrower.
  return { ...tools, allow, ask: tools.rules.length === 0 ? among(tools.ask) : tools.ask };
}

/** What was not written may still have been read. */
function filesUsed(
  { read, write }: { read: readonly string[]; write: readonly string[] },
  { written }: Reach,
): { read: string[]; write: string[] } {
  const isUsed = (root: string): boolean => {
    const { real } = tracePath(root);
    return [...written].some((path) => mayBeWithin(path, real));
  };
  return { read: [...read, ...write.filter((root) => !isUsed(root))], write: write.filter(isUsed) };
}

/** Of a redacted path only the start is known. */
function mayBeWithin(path: string, root: string): boolean {
  return isWithin(path, root) || (isRedacted(path) && root.startsWith(beforeRedaction(path)));
}

/** A redacted host may have needed any of the rules, so they all stay. */
function hostsUsed(rules: readonly HostRule[], { hosts }: Reach): readonly HostRule[] {
  if ([...hosts].some(isRedacted)) return rules;
  const reached = [...hosts].sort().map(parseHostRule);
  return reached.filter(({ kind, host, port = 0 }) =>
    kind === "address" ? allowsAddress(rules, host, port) : allowsName(rules, host, port),
  );
}
