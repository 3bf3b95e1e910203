import type { UntimedRunEvent } from "../activity.js";
import type { Decoded } from "../decode.js";
import { levelName } from "../events.js";
import { allowanceFor, type PolicyAuthority, policyKey, policyName, yamlList } from "./grants.js";

/** Advice on how to allow something that was refused. */
export interface Remedy {
  readonly advice: string;
  /** A snippet to add to the constitution. */
  readonly yaml?: string;
}

/** Writes YAML with `keys` nested inside each other, and the list of values under the last. */
function yamlFor(keys: readonly string[], values: readonly string[]): string {
  return `${keys.map((key, depth) => `${"  ".repeat(depth)}${key}:`).join("\n")} ${yamlList(values)}`;
}

export function remedyForEvent(event: UntimedRunEvent, governance: PolicyAuthority = {}): Remedy | undefined {
  const allowance = allowanceFor(event);
  if (!allowance) return undefined;
  const first = allowance.missing ? `create that ${allowance.missing}, and ` : "";
  return {
    advice: `To allow it, ${first}add to ${policyName(governance)}:`,
    yaml: yamlFor(policyKey(allowance, governance), allowance.values),
  };
}

export function remedyForCall(call: Decoded): Remedy | undefined {
  // An operator's denial needs no remedy.
  if (call.kind !== "gate/refusal" || call.record.authority.approver) return undefined;
  const [key = "", name] = call.rule.split(/: (.*)/s);
  if (key === "default")
    return {
      yaml: yamlFor(["tools", "allow"], [call.tool]),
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
  return call.rule === levelName(call.level)
    ? { advice: "The agent's containment level blocked this. Release the agent to allow it." }
    : undefined;
}
