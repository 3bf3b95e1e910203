// Says how a refused path or host could be allowed. Whatever is suggested here must work when it is pasted.

import { isRedacted } from "../../base/secrets.js";
import { hostAndPort } from "../../base/urls.js";
import { pastedWord } from "../../base/words.js";
import type { Happening } from "../activity.js";
import type { Fields } from "../events.js";

/** Whose rules a run is under. Flags apply only if neither is set. */
export interface Governance {
  /** The MCP server whose run it is. */
  readonly server?: string | undefined;
  /** Whether a fleet's constitution governs it. */
  readonly isImposed?: boolean | undefined;
}

/** What would have to be added to a policy. */
export interface Allowance {
  readonly access: "host" | "read" | "write";
  readonly values: readonly string[];
  readonly missing?: "file" | "folder" | undefined;
}

export function governanceOf(opening: Fields<"run/open"> | undefined): Governance {
  return { server: opening?.server?.name, isImposed: opening?.imposed };
}

export function allowanceFor(event: Happening): Allowance | undefined {
  const { needs } = event;
  if (!needs || isRedacted(needs)) return undefined;
  if (!("host" in event)) {
    return { access: event.op === "read" ? "read" : "write", values: [needs], missing: event.missing };
  }
  // A name that leads to an address that is not public works only if both are allowed.
  return { access: "host", values: event.address ? [hostAndPort(event.host, event.port), needs] : [needs] };
}

/** The key of the constitution, from its section down. */
export function policyKey({ access }: Allowance, { server }: Governance): string[] {
  if (server) return ["servers", server, access === "host" ? "hosts" : access];
  return access === "host" ? ["network", "allow"] : ["files", access];
}

export function policyName({ isImposed }: Governance): string {
  return isImposed ? "the fleet's constitution" : "lorica.yaml";
}

/** The flags, or where none applies the policy's entry, as the object of "with". */
export function howToAllow(allowance: Allowance, governance: Governance): string {
  const { access, values, missing } = allowance;
  if (governance.server || governance.isImposed) {
    const entry = `${policyKey(allowance, governance).join(".")}: ${yamlList(values)}`;
    return `${entry} in ${policyName(governance)}${missing ? `, once that ${missing} exists` : ""}`;
  }
  if (missing) return `--allow-create ${pastedWord(values[0] + (missing === "folder" ? "/" : ""))}`;
  return values.map((value) => `--allow-${access} ${pastedWord(value)}`).join(" ");
}

/** The values are the agent's, and people paste this: they are quoted, with nothing in them that cannot be seen. */
export function yamlList(values: readonly string[]): string {
  const quoted = values.map((value) =>
    JSON.stringify(value).replace(
      /[^ -~\p{L}\p{N}]/gu,
      (character) => `\\U${(character.codePointAt(0) ?? 0).toString(16).padStart(8, "0")}`,
    ),
  );
  return `[${quoted.join(", ")}]`;
}
