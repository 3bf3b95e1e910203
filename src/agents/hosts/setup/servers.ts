// Hands the MCP servers that the user names with `--allow-mcp` to Lorica's gateway, and names the others. A
// requested server can reach nothing that the run itself cannot, apart from its own code, secrets and URL.
import { isAbsolute } from "node:path";
import { printableShellWord } from "../../../base/display.js";
import { LoricaError } from "../../../base/errors.js";
import { resolveHome } from "../../../base/home.js";
import { isWithin, tracePath, tryLstat } from "../../../base/paths.js";
import { REDACTED } from "../../../base/secrets.js";
import type { PolicyAdditions } from "../../../policy/constitution/amend.js";
import { invalidPolicy, withLocation } from "../../../policy/constitution/errors.js";
import type { ServerPolicy } from "../../../policy/constitution/model.js";
import { matchesAny } from "../../../policy/constitution/patterns.js";
import { parseUpstream } from "../../../policy/constitution/values.js";
import { isImposed } from "../../../policy/orders/governing.js";
import { createExposure, leadsThroughExposed } from "../../../sandbox/boundary/trusted-programs.js";
import type { RequestedServer } from "../../../sandbox/profile/setup/model.js";
import type { HostSettings } from "../coding/settings-file.js";
import type { ProfileRequest } from "../model.js";
import { isServerEntry, readServerEntry, type ServerEntry } from "./server-entry.js";

const OWN_NAME = "lorica";
const NAME_LENGTH_MAX = 32;
const BY_HAND = "list it under `servers` in lorica.yaml";

/** What an agent's settings say about the user's MCP servers. */
export interface UserServers {
  /** The sections that list servers by name. A later one overrides an earlier one. */
  readonly sections: readonly { readonly servers: HostSettings; readonly file: string }[];
  /** The user's own rules, each `mcp__SERVER` or `mcp__SERVER__TOOL`. Other entries are ignored. */
  readonly rules: Readonly<Record<"ask" | "deny", readonly string[]>>;
  variable(name: string): string | undefined;
}

export interface RequestedServers {
  readonly policy: PolicyAdditions;
  readonly servers: ReadonlyMap<string, RequestedServer>;
  /** The user's variables that now belong to a server. */
  readonly withheld: readonly string[];
}

export function requestServers(
  { sections, rules, variable }: UserServers,
  request: ProfileRequest,
): RequestedServers {
  const { constitution, workspace, onNote } = request;
  const wanted = [...new Set(request.servers)];
  const home = resolveHome();
  const isImposedPolicy = isImposed(home, constitution);
  if (wanted.length > 0 && isImposedPolicy)
    throw invalidPolicy(
      "the fleet's constitution governs this agent, so --allow-mcp cannot apply",
      "an operator can list the server under `servers` there",
    );
  const known = new Map(
    sections.flatMap(({ servers, file }) =>
      Object.entries(servers).flatMap(([name, entry]) =>
        name !== OWN_NAME && isServerEntry(entry) ? [[name, { entry, file }] as const] : [],
      ),
    ),
  );
  const isListed = (name: string): boolean => Object.hasOwn(constitution.servers, gatewayName(name));
  const exposure = createExposure(home, [workspace, ...constitution.files.write], constitution);

  const entries = new Map<string, ServerEntry>();
  const tools = { allow: [] as string[], ask: [] as string[], deny: [] as string[] };
  for (const given of wanted.filter((each) => !isListed(each))) {
    const found = known.get(given);
    const name = gatewayName(given);
    if (!found)
      throw new LoricaError(
        "USAGE",
        `--allow-mcp: your own settings for this agent have no server named ${given}`,
        known.size > 0 ? `they have: ${[...known.keys()].join(", ")}` : `add it there, or ${BY_HAND}`,
      );
    if (name === "" || name.toLowerCase() === OWN_NAME || entries.has(name))
      throw new LoricaError(
        "USAGE",
        `--allow-mcp: the gateway cannot use the name ${given}`,
        "rename that server",
      );
    // An entry chooses a program, and which of the user's variables go to it or to a URL.
    if (leadsThroughExposed(found.file, exposure))
      throw new LoricaError(
        "COMMAND_REFUSED",
        `server ${given} is defined in ${found.file}, which an agent could have written`,
        `check it, and ${BY_HAND}`,
      );
    const entry = readServerEntry(given, found.entry, variable);
    entries.set(name, entry);
    // The tools get new names at the gateway, so the user's own rules would no longer match them.
    const prefixed = (names: readonly string[]): string[] => names.map((tool) => `${name}__${tool}`);
    tools.allow.push(...prefixed(entry.only.length > 0 ? entry.only : ["*"]));
    tools.ask.push(...prefixed(toolsNamedBy(rules.ask, given)));
    tools.deny.push(...prefixed([...entry.never, ...toolsNamedBy(rules.deny, given)]));
  }

  const leftOut = [...known].flatMap(([name, { entry }]) =>
    wanted.includes(name) || isListed(name) || entry.enabled === false ? [] : name,
  );
  if (leftOut.length > 0) {
    const remedy = isImposedPolicy
      ? "an operator can list one under `servers` in the fleet's constitution"
      : `to use one in a sandbox of its own, add --allow-mcp ${leftOut.length > 1 ? "NAME" : printableShellWord(leftOut[0] ?? "")}`;
    onNote(`your MCP servers (${leftOut.join(", ")}) stay outside; ${remedy}`);
  }
  const servers = Array.from(entries, ([name, entry]) => [name, describeServer(name, entry, request)]);
  return {
    policy: entries.size > 0 ? { servers: Object.fromEntries(servers), tools } : {},
    servers: entries,
    withheld: [...entries.values()]
      .flatMap(({ usedVariables }) => usedVariables)
      .filter((name) => !constitution.environment.allow.includes(name)),
  };
}

/**
 * The server's entry in the constitution. That is stored permanently, and a secret in an argument or a URL
 * cannot always be recognized, so it names only the program or the host.
 */
function describeServer(
  name: string,
  { command, variables, url }: ServerEntry,
  { constitution: { files, network }, onNote }: ProfileRequest,
): ServerPolicy {
  const blank = { command: [], read: [], write: [], hosts: [], environment: [] };
  if (url !== undefined) {
    const origin = URL.canParse(url) ? new URL(url).origin : "";
    withLocation(`server ${name}`, () => parseUpstream(origin));
    return { ...blank, url: `${origin}/${REDACTED}` };
  }
  const [program = "", ...args] = command;
  const isReadable = (real: string): boolean =>
    [...files.read, ...files.write].some((path) => isWithin(real, tracePath(path).real));
  const named = [...args, ...Object.values(variables)]
    .map((word) => word.replace(/^--?[\w-]+=/, ""))
    .filter((path) => isAbsolute(path) && tryLstat(path));
  const read = named.filter((path) => isReadable(tracePath(path).real));
  for (const path of named)
    if (!read.includes(path) && tryLstat(tracePath(path).real)?.isDirectory())
      onNote(
        `server ${name} names ${path}; if it must read that, add --allow-read ${printableShellWord(path)}`,
      );
  return { ...blank, command: [program, REDACTED], read, hosts: network.allow };
}

/** A server's name as the gateway can use it: a letter first, and single dashes or underscores. */
function gatewayName(name: string): string {
  return name
    .replace(/[^A-Za-z\d]{2,}|[^\w-]/g, "-")
    .replace(/^[^A-Za-z]+/, "")
    .slice(0, NAME_LENGTH_MAX)
    .replace(/[_-]$/, "");
}

/** The patterns of a server's tools that the rules cover. */
function toolsNamedBy(rules: readonly string[], server: string): string[] {
  const spelled = server.replace(/[^\w-]/g, "_");
  return rules.flatMap((rule) => {
    const [prefix, name = "", ...tool] = rule.split("__");
    return prefix === "mcp" && matchesAny([name], spelled) ? tool.join("__") || "*" : [];
  });
}
