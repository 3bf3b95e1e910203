// Which settings give whoever writes a constitution power over the machine, and not only over the agent.
import { isLoopback, parseHostRule } from "./hosts.js";
import type { FileSetting, SettingKey, Source } from "./model.js";
import { parseSettings } from "./parse.js";
import { parseSwitch } from "./values.js";

/** These only judge, limit or record what the agent itself asks for. */
const HARMLESS_SECTIONS = ["tools", "budgets", "prices", "limits", "containment", "record"];

/** A name that resolves to a private address stays refused, so only these rules lead to a local service. */
function isPublicName(text: string): boolean {
  const rule = parseHostRule(text);
  return rule.kind !== "address" && !isLoopback(rule);
}

const IS_HARMLESS: Partial<Record<SettingKey, (value: string) => boolean>> = {
  version: () => true,
  "files.deny": () => true,
  "files.repository": () => true,
  "files.caches": (value) => !parseSwitch(value),
  "environment.deny": () => true,
  "approvals.timeout": () => true,
  "network.allow": isPublicName,
  "network.ask": isPublicName,
  "network.essential": isPublicName,
};

/**
 * The settings of a valid constitution that can run a program, send something from outside the sandbox, or open
 * the machine's files, secrets or services. The list above names the harmless ones, so a new key is privileged
 * until someone decides otherwise.
 */
export function privilegedSettings(source: Source): FileSetting[] {
  return parseSettings(source, { mayQuote: true }).filter(
    ({ key, value }) =>
      !HARMLESS_SECTIONS.some((section) => key.startsWith(`${section}.`)) && !IS_HARMLESS[key]?.(value),
  );
}
