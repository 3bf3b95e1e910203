// The hosts that have hooks or a plugin. An agent that needs neither has only a file in profiles/. To add a host,
// give it a folder with a host.ts, and list that entry here.

import { errorMessage, LoricaError } from "../../base/errors.js";
import type { Diagnostic } from "../../warden/operator/diagnostics.js";
import { CLAUDE_CODE } from "./claude-code/host.js";
import { CODEX } from "./codex/host.js";
import type { CodingAgent, Host } from "./model.js";
import { OPENCLAW } from "./openclaw/host.js";

export const HOSTS: readonly Host[] = [CLAUDE_CODE, CODEX, OPENCLAW];

export const CODING_AGENTS = HOSTS.filter((host): host is CodingAgent => "hooks" in host);

export function hostNames(hosts: readonly Host[]): string[] {
  return hosts.map(({ name }) => name);
}

/** Lists names for a help text, as in "a, b or c". */
export function hostChoices(names: readonly string[]): string {
  return names.join(", ").replace(/, (?=[^,]*$)/, " or ");
}

/** Returns the host of that name, or throws a usage error. */
export function requireHost<Known extends Host>(hosts: readonly Known[], name: string): Known {
  const host = hosts.find((each) => each.name === name);
  if (host) return host;
  throw new LoricaError(
    "USAGE",
    `"${name}" is not a host that this command knows`,
    `these are: ${hostNames(hosts).join(", ")}`,
  );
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
