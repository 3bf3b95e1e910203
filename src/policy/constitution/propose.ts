// Finds the hosts that a project uses, for `lorica init` to propose. The repository may be hostile, so its
// files are only read, and this module returns only validated host rules and file names made of safe
// characters.
import { readdirSync } from "node:fs";
import { BlockList } from "node:net";
import { join, relative, resolve } from "node:path";
import { LoricaError } from "../../base/errors.js";
import { workspaceRoot } from "../../base/home.js";
import { tryLstat } from "../../base/paths.js";
import type { HostRule } from "./hosts.js";
import { formatHostRule, hostOfLocation, isLoopback, parseHostRule } from "./hosts.js";
import { matchesAny } from "./patterns.js";
import { readPolicySource } from "./read.js";
import { mayBeAgentRemote, parseGitRemotes } from "./remotes.js";

export interface HostProposal {
  host: string;
  /** Where the host was found, as text for the user. */
  origin: string;
  /**
   * Why the host is not allowed automatically. A repository must not be able to grant access to this machine
   * or its private network, or to a host of its own choosing, to which the agent could send what it reads.
   */
  doubt: "local" | "named only by the project" | undefined;
}

export interface ProjectSurvey {
  proposals: HostProposal[];
  /** One message for each file that could not be read. */
  warnings: string[];
}

/** A package registry that the user's own settings name. */
export interface UserRegistry {
  readonly url: string;
  /** The file or variable that names it. */
  readonly origin: string;
  /** True if it replaces the tool's default registry. */
  readonly isDefault: boolean;
  /** Patterns for the names of the project files that it applies to. */
  readonly manifests: readonly string[];
}

const FILE_BYTES_MAX = 32 * 1024 * 1024;
const NPM = ["registry.npmjs.org"];
const PYPI = ["pypi.org", "files.pythonhosted.org"];

interface Manifest {
  name: RegExp;
  /** The hosts that the tool contacts by default. */
  registries?: string[];
  /** Captures the URLs that the tool downloads from. It must not match home pages or funding links. */
  locations?: RegExp;
}

const MANIFESTS: Manifest[] = [
  {
    name: /^(?:package-lock|npm-shrinkwrap)\.json$/,
    registries: NPM,
    locations: /"resolved": ?"([^"\s]+)"/g,
  },
  { name: /^(?:package\.json|bun\.lockb?)$/, registries: NPM },
  { name: /^yarn\.lock$/, registries: ["registry.yarnpkg.com"], locations: /^ {2}resolved "?([^"\s]+)/gm },
  { name: /^pnpm-lock\.yaml$/, registries: NPM, locations: /\b(?:tarball|repo): ['"]?([^'"\s,}]+)/g },
  { name: /^\.npmrc$/, locations: /^(?:@[\w.-]+:)?registry *= *"?([^"\s]+)/gm },
  { name: /^\.yarnrc(?:\.yml)?$/, locations: /^ *(?:registry|npmRegistryServer:) +['"]?([^'"\s]+)/gm },
  {
    name: /^requirements[\w.-]*\.txt$/,
    registries: PYPI,
    locations:
      /^(?:(?:-[ife]|--(?:extra-)?index-url|--find-links)[ =]+|[\w.,[\]-]+ ?@ ?)?([a-z+]+:\/\/\S+)/gm,
  },
  {
    name: /^(?:pyproject\.toml|Pipfile|(?:uv|poetry|pdm)\.lock)$/,
    registries: PYPI,
    locations: /(?:^|[{,] ?)(?:url|registry|git|index-url) ?= ?['"]([^'"\s]+)/gm,
  },
  { name: /^(?:setup\.py|Pipfile\.lock)$/, registries: PYPI },
  {
    name: /^Cargo\.(?:toml|lock)$/,
    registries: ["index.crates.io", "static.crates.io"],
    // Every lockfile names the old index on GitHub, which cargo does not contact.
    locations: /^source = "(?![^"\n]*rust-lang\/crates\.io-index)([^"\s]+)/gm,
  },
  { name: /^go\.mod$/, registries: ["proxy.golang.org", "sum.golang.org"] },
  {
    name: /^Gemfile(?:\.lock)?$/,
    registries: ["rubygems.org", "index.rubygems.org"],
    locations: /^ *(?:source|remote:) ['"]?([^'"\s]+)/gm,
  },
  { name: /^composer\.json$/, registries: ["repo.packagist.org"] },
  { name: /^pom\.xml$/, registries: ["repo.maven.apache.org"] },
  {
    name: /^build\.gradle(?:\.kts)?$/,
    registries: ["repo.maven.apache.org", "plugins.gradle.org", "services.gradle.org"],
  },
  { name: /^\.gitmodules$/, locations: /^[ \t]*url ?= ?"?([^"\s]+)/gm },
];

const PUBLIC_REGISTRIES = MANIFESTS.flatMap(({ registries = [] }) =>
  registries.map((host) => `https://${host}`),
);

const LOCAL_RANGES = [
  ...["10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24", "192.168.0.0/16"],
  ...["198.18.0.0/15", "224.0.0.0/3", "::/96", "64:ff9b::/32", "2002::/16", "fc00::/6"],
];

/**
 * Lists the hosts named by the git remotes, and by the manifests in `realCwd` and at the workspace's root.
 */
export function surveyProject(
  home: string,
  realCwd: string,
  configured: readonly UserRegistry[],
): ProjectSurvey {
  const proposals = new Map<string, HostProposal>();
  const warnings: string[] = [];

  function read(path: string): string {
    if (!tryLstat(path)) return "";
    try {
      return readPolicySource(path, FILE_BYTES_MAX).text.replace(/^\ufeff/, "");
    } catch (error) {
      if (!(error instanceof LoricaError)) throw error;
      warnings.push(error.message);
      return "";
    }
  }

  const root = workspaceRoot(realCwd);
  // A clone's remotes are trusted because the user chose them. Files in the clone, and remotes that a run
  // added, are not.
  const remotes = gitRemotes(home, root, read);
  const known = new Set(
    [
      ...PUBLIC_REGISTRIES,
      ...configured.map(({ url }) => url),
      ...remotes.flatMap(({ url, isSetByUser }) => (isSetByUser ? url : [])),
    ]
      .flatMap((location) => ruleFor(location) ?? [])
      .map(formatHostRule),
  );

  function propose(location: string, origin: string): void {
    const rule = ruleFor(location);
    if (!rule) return;
    const host = formatHostRule(rule);
    const doubt = isLocal(rule) ? "local" : known.has(host) ? undefined : "named only by the project";
    if (!proposals.has(host)) proposals.set(host, { host, origin, doubt });
  }

  for (const { name, url, isSetByUser } of remotes)
    propose(url, `git remote ${name}${isSetByUser ? "" : ", which a run may have set"}`);
  for (const folder of new Set([realCwd, root])) {
    const names = readdirSync(folder).sort();
    const configuredFor = (name: string): UserRegistry[] =>
      configured.filter(({ manifests }) => matchesAny(manifests, name));
    for (const { url, origin } of names.flatMap(configuredFor))
      propose(url, origin.replace(/[^\w ./~-]/g, "_"));
    for (const { name: pattern, registries = [], locations } of MANIFESTS) {
      for (const name of names.filter((candidate) => pattern.test(candidate))) {
        const origin = relative(realCwd, join(folder, name));
        const isReplaced = configuredFor(name).some(({ isDefault }) => isDefault);
        for (const registry of isReplaced ? [] : registries) propose(`https://${registry}`, origin);
        if (!locations) continue;
        for (const [, url = ""] of read(join(folder, name)).matchAll(locations)) propose(url, origin);
      }
    }
  }
  return { proposals: [...proposals.values()], warnings };
}

function gitRemotes(
  home: string,
  root: string,
  read: (path: string) => string,
): { name: string; url: string; isSetByUser: boolean }[] {
  const dotGit = join(root, ".git");
  // In a worktree or a submodule, `.git` is a file that points to the real folder.
  const pointer = tryLstat(dotGit)?.isFile() ? /^gitdir: ([^\0\r\n]+)/.exec(read(dotGit))?.[1] : undefined;
  const gitFolder = pointer ? resolve(root, pointer) : dotGit;
  const commonFolder = resolve(gitFolder, /^[^\0\r\n]*/.exec(read(join(gitFolder, "commondir")))?.[0] ?? "");
  return parseGitRemotes(read(join(commonFolder, "config"))).map(([name, url]) => ({
    name,
    url,
    isSetByUser: !mayBeAgentRemote(home, commonFolder, url),
  }));
}

function ruleFor(location: string): HostRule | undefined {
  const isPackageAlias = /^(?:file|link|npm|workspace):/.test(location);
  const host = isPackageAlias ? undefined : hostOfLocation(location);
  try {
    const rule = host === undefined ? undefined : parseHostRule(host);
    return rule?.kind !== "subdomains" && rule?.port !== undefined ? rule : undefined;
  } catch (error) {
    if (error instanceof LoricaError) return undefined;
    throw error;
  }
}

function isLocal(rule: HostRule): boolean {
  if (isLoopback(rule)) return true;
  if (rule.kind !== "address") return /^[^.]+$|\.(?:local|internal|localdomain|home\.arpa)$/.test(rule.host);
  const ranges = new BlockList();
  for (const [address = "", bits] of LOCAL_RANGES.map((range) => range.split("/"))) {
    ranges.addSubnet(address, Number(bits), familyOf(address));
  }
  return ranges.check(rule.host, familyOf(rule.host));
}

function familyOf(address: string): "ipv4" | "ipv6" {
  return address.includes(":") ? "ipv6" : "ipv4";
}
