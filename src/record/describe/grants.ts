// Suggests how to allow a path or host that was refused. Every suggestion must work when pasted as it is.

import { printableShellWord } from "../../base/display.js";
import { isRedacted } from "../../base/secrets.js";
import { hostAndPort } from "../../base/urls.js";
import type { UntimedRunEvent } from "../activity.js";
import type { Fields } from "../events.js";

/** Where a run's rules come from. Command-line flags can allow something only if neither field is set. */
export interface PolicyAuthority {
  /** The name of the MCP server, if this is a server's run. */
  readonly server?: string | undefined;
  /** True if a fleet's constitution governs the run. */
  readonly isImposed?: boolean | undefined;
}

/** What would have to be added to a policy. */
interface Allowance {
  readonly access: "host" | "read" | "write";
  readonly values: readonly string[];
  readonly missing?: "file" | "folder" | undefined;
}

export function policyAuthorityOf(opening: Fields<"run/open"> | undefined): PolicyAuthority {
  return { server: opening?.server?.name, isImposed: opening?.imposed };
}

export function allowanceFor(event: UntimedRunEvent): Allowance | undefined {
  const { needs } = event;
  if (!needs || isRedacted(needs)) return undefined;
  if (!("host" in event)) {
    return { access: event.op === "read" ? "read" : "write", values: [needs], missing: event.missing };
  }
  // A host name that resolves to a non-public address works only if both the name and the address are
  // allowed.
  return { access: "host", values: event.address ? [hostAndPort(event.host, event.port), needs] : [needs] };
}

/** The path of the constitution key to add to, such as `["network", "allow"]`. */
export function policyKey({ access }: Allowance, { server }: PolicyAuthority): string[] {
  if (server) return ["servers", server, access === "host" ? "hosts" : access];
  return access === "host" ? ["network", "allow"] : ["files", access];
}

export function policyName({ isImposed }: PolicyAuthority): string {
  return isImposed ? "the fleet's constitution" : "lorica.yaml";
}

/**
 * The flags that would allow it or, where flags do not apply, the policy entry. It completes "allow with
 * ...".
 */
export function howToAllow(allowance: Allowance, governance: PolicyAuthority): string {
  const { access, values, missing } = allowance;
  if (governance.server || governance.isImposed) {
    const entry = `${policyKey(allowance, governance).join(".")}: ${yamlList(values)}`;
    return `${entry} in ${policyName(governance)}${missing ? `, once that ${missing} exists` : ""}`;
  }
  if (missing) return `--allow-create ${printableShellWord(values[0] + (missing === "folder" ? "/" : ""))}`;
  return values.map((value) => `--allow-${access} ${printableShellWord(value)}`).join(" ");
}

/**
 * Formats a YAML list. An agent chose the values and people paste the result, so they are quoted, and
 * invisible characters are escaped.
 */
export function yamlList(values: readonly string[]): string {
  const quoted = values.map((value) =>
    JSON.stringify(value).replace(
      /[^ -~\p{L}\p{N}]/gu,
      (character) => `\\U${(character.codePointAt(0) ?? 0).toString(16).padStart(8, "0")}`,
    ),
  );
  return `[${quoted.join(", ")}]`;
}
