import type { SealedCapsule } from "../capsule/index.js";

import type { Happening } from "../warden/index.js";
import { ownOf } from "./own.js";

/** What would let a refused thing pass. */
export interface Remedy {
  readonly advice: string;
  /** For `lorica.yaml`. */
  readonly yaml?: string;
}

/** The value is the agent's, and people paste this: it is quoted, with nothing in it that cannot be seen. */
function lineFor(section: string, key: string, value: string): Remedy {
  const quoted = JSON.stringify(value).replace(
    /[^ -~\p{L}\p{N}]/gu,
    (character) => `\\U${(character.codePointAt(0) ?? 0).toString(16).padStart(8, "0")}`,
  );
  return { advice: "To allow it, add to lorica.yaml:", yaml: `${section}:\n  ${key}: [${quoted}]` };
}

export function remedyForEvent(event: Happening): Remedy | undefined {
  if (!event.needs) return undefined;
  if ("host" in event) return lineFor("network", "allow", event.needs);
  return lineFor("files", event.op === "read" ? "read" : "write", event.needs);
}

export function remedyForCall(record: SealedCapsule): Remedy | undefined {
  const { call } = ownOf(record);
  if (call?.kind !== "refusal" || record.authority?.approver) return undefined; // An operator's no needs no cure.
  const [key = "", name] = call.rule.split(/: (.*)/s);
  if (key === "default")
    return {
      ...lineFor("tools", "allow", call.tool),
      advice: "To allow every call of it, whatever conditions a permit sets, add to lorica.yaml:",
    };
  if (key.endsWith(".ask"))
    return {
      advice: `To let it pass with no approval, move it from ${key} to ${key.replace("ask", "allow")} in lorica.yaml.`,
    };
  if (key === "tools.deny") return { advice: `To allow it, take ${name} out of tools.deny in lorica.yaml.` };
  if (key === "tools.rules")
    return { advice: `The Cedar rule ${name} under tools.rules in lorica.yaml decided this.` };
  if (key.startsWith("budgets.")) return { advice: `To allow more, raise ${key} in lorica.yaml.` };
  return /^L\d /.test(key) ? { advice: "The agent's level decided this. A release lifts it." } : undefined;
}
