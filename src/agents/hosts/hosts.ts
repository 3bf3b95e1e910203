// The table of hosts. To add one, give it a folder with a host.ts, and list that entry here.

import { basename } from "node:path";
import { errorMessage, LoricaError } from "../../base/errors.js";
import type { HostProfile } from "../../sandbox/profile/model.js";
import type { Diagnostic } from "../../warden/operator/diagnostics.js";
import { CLAUDE_CODE } from "./claude-code/host.js";
import { CODEX } from "./codex/host.js";
import type { CodingAgent, Host, ProfileRequest } from "./model.js";
import { OPENCLAW } from "./openclaw/host.js";

export const HOSTS: readonly Host[] = [CLAUDE_CODE, CODEX, OPENCLAW];

export const CODING_AGENTS = HOSTS.filter((host): host is CodingAgent => "hooks" in host);

export function hostNames(hosts: readonly Host[]): string[] {
  return hosts.map(({ name }) => name);
}

/** Lists the hosts' names and then `otherChoices` for a help text, as in "a, b or c". */
export function hostChoices(hosts: readonly Host[], ...otherChoices: string[]): string {
  return [...hostNames(hosts), ...otherChoices].join(", ").replace(/, (?=[^,]*$)/, " or ");
}

/** Returns the host of that name, or throws a usage error. Its hint lists `hosts`, and then `otherChoices`. */
export function requireHost<Known extends Host>(
  hosts: readonly Known[],
  name: string,
  ...otherChoices: string[]
): Known {
  const host = hosts.find((each) => each.name === name);
  if (host) return host;
  throw new LoricaError(
    "USAGE",
    `"${name}" is not a host that this command knows`,
    `these are: ${[...hostNames(hosts), ...otherChoices].join(", ")}`,
  );
}

/** Returns the coding agent that a word of a command line starts, if any. */
export function codingAgentNamedBy(word: string): CodingAgent | undefined {
  return CODING_AGENTS.find(({ programPattern }) => programPattern.test(basename(word)));
}

/** Builds the profile with which `lorica run` starts a coding agent. Writes nothing. */
export async function buildHostProfile(agent: CodingAgent, request: ProfileRequest): Promise<HostProfile> {
  const { buildProfile } = await agent.loadProfile();
  const { protectedUserFiles } = await import("./coding/user-files.js");
  return { ...buildProfile(request), ...protectedUserFiles(CODING_AGENTS) };
}

/** Reports each host in which an earlier `lorica hook install` no longer works. */
export async function diagnoseHosts(): Promise<Diagnostic[]> {
  const broken: Diagnostic[] = [];
  for (const { name, loadInstaller } of HOSTS) {
    const { diagnose } = await loadInstaller();
    let detail: string | undefined;
    try {
      detail = diagnose?.();
    } catch (error) {
      detail = `what Lorica installed there cannot be read: ${errorMessage(error)}`;
    }
    if (detail) broken.push({ name, status: "failed", detail, cure: `lorica hook install ${name}` });
  }
  return broken;
}
