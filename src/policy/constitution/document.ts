import { isContainer } from "../../base/exact-json.js";
import { spellDeniedPath } from "./denied-paths.js";
import { formatHostRule } from "./hosts.js";
import type { Constitution } from "./model.js";
import { defaultConstitution } from "./settings.js";

type Units = readonly [suffix: string, size: number][];
export type Policy = Omit<Constitution, "sources">;
export type Section = { [key: string]: unknown };

const SIZE_UNITS: Units = [
  ["G", 2 ** 30],
  ["M", 2 ** 20],
  ["K", 2 ** 10],
  ["B", 1],
];
const TIME_UNITS: Units = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
  ["ms", 1],
];

/** A policy as its file would hold it, without what is empty or the default. */
export function documentOf(policy: Policy, spellPath: (path: string) => string): Section {
  return without(spelled(policy, spellPath), spelled(defaultConstitution(), spellPath));
}

function spelled(policy: Policy, spellPath: (path: string) => string): Section {
  const { files, network, environment, limits, tools, budgets, approvals, containment, record } = policy;
  const paths = (list: readonly string[]): string[] => list.map(spellPath);
  const words = (command: readonly string[]): string[] =>
    command.map((word) => (word.startsWith("/") ? spellPath(word) : word));
  const time = (ms: number | undefined): string | undefined => inUnits(ms, TIME_UNITS);
  return {
    files: {
      read: paths(files.read),
      write: paths(files.write),
      deny: files.deny.map((entry) => spellDeniedPath(entry, spellPath)),
      caches: files.caches,
      repository: files.repository,
    },
    network: {
      allow: network.allow.map(formatHostRule),
      ask: network.ask.map(formatHostRule),
      essential: network.essential.map(formatHostRule),
      publish: network.publish.map(({ hostPort, port }) => `${hostPort}:${port}`),
    },
    environment,
    limits: {
      processes: limits.processes,
      memory: inUnits(limits.memoryBytes, SIZE_UNITS),
      time: time(limits.timeMs),
    },
    tools: {
      allow: tools.allow,
      ask: tools.ask,
      deny: tools.deny,
      read_only: tools.readOnly,
      rules: tools.rules.join("\n") || undefined,
      schemas: tools.schemas,
    },
    budgets: { calls: budgets.calls, tokens: budgets.tokens, cost: budgets.cost, time: time(budgets.timeMs) },
    prices: each(policy.prices, ({ input, output, cacheRead, cacheWrite }) => ({
      input,
      output,
      cache_read: cacheRead,
      cache_write: cacheWrite,
    })),
    servers: each(policy.servers, (server) => ({
      ...server,
      command: words(server.command),
      read: paths(server.read),
      write: paths(server.write),
      hosts: server.hosts.map(formatHostRule),
    })),
    credentials: each(policy.credentials, (route) => ({
      ...route,
      allow: route.allow.map(({ method, path }) => `${method} ${path}`),
    })),
    approvals: {
      timeout: time(approvals.timeoutMs),
      webhook: approvals.webhook,
      command: words(approvals.command),
    },
    containment: {
      mode: containment.mode,
      quiet: time(containment.quietMs),
      terminate_after: time(containment.terminateAfterMs),
      after_termination: containment.afterTermination,
      heartbeat: time(containment.heartbeatMs),
      plea: time(containment.pleaMs),
      lease: containment.lease,
      declared: containment.declared,
      decoys: containment.decoys,
      mass_files: containment.massFiles,
      expendable: paths(containment.expendable),
    },
    record: { retention: time(record.retentionMs), prompts: record.prompts, reads: record.reads },
  };
}

function each<Entry>(entries: Record<string, Entry>, spell: (entry: Entry) => Section): Section {
  return Object.fromEntries(Object.entries(entries).map(([name, entry]) => [name, spell(entry)]));
}

export function isSection(value: unknown): value is Section {
  return isContainer(value) && !Array.isArray(value);
}

function without(section: Section, defaults: unknown): Section {
  const kept = Object.entries(section).flatMap(([key, given]) => {
    const usual = isSection(defaults) ? defaults[key] : undefined;
    // Within a schema, an empty list has a meaning.
    const value = isSection(given) && key !== "schemas" ? without(given, usual) : given;
    const isEmpty =
      value === undefined || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
    return isEmpty || value === usual ? [] : [[key, value]];
  });
  return Object.fromEntries(kept);
}

/** In the largest unit that gives a whole number. */
function inUnits(amount: number | undefined, units: Units): string | undefined {
  if (amount === undefined) return undefined;
  const [suffix, size] = units.find(([, candidate]) => amount % candidate === 0) ?? ["", 1];
  return `${amount / size}${suffix}`;
}
