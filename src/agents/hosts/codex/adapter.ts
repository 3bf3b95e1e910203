// What profiles/codex.yaml cannot say as data: the hooks, the trust in them, and the ChatGPT login.

import type { RequestedCall } from "../../../sandbox/profile/model.js";
import { type HostSettings, sectionOf, withoutKeys } from "../coding/settings-file.js";
import { entriesNamedIn, hooksForSandbox } from "../coding/user-hooks.js";
import { LORICA_INSIDE, loricaHooks, withHandlers } from "../hooks/registration.js";
import type { Adaptation, ProfileRequest } from "../model.js";
import { hookStates, readCodexHooks } from "./config.js";
import { codexFolder, HOOKS } from "./conventions.js";
import { trustChanges } from "./trust.js";

export { findSubscription } from "./sign-in.js";

export function adapt(
  request: ProfileRequest,
  userFiles: Readonly<Record<string, HostSettings>>,
): Adaptation {
  const config = sectionOf(userFiles, "config");
  // The user can have hooks in two places, hooks.json and config.toml. The sandbox gets a filtered copy of each.
  const { path, content } = readCodexHooks();
  const jsonHooks = hooksForSandbox(HOOKS, request, content.hooks);
  const tomlHooks = withoutKeys(hooksForSandbox(HOOKS, request, config.hooks), "state");
  const { dropped, added } = trustChanges(path, content.hooks, jsonHooks, hookStates(config));
  return {
    values: {
      hooks: withHandlers(HOOKS, {}, loricaHooks(HOOKS, LORICA_INSIDE)),
      user_json_hooks: jsonHooks,
      user_toml_hooks: { ...tomlHooks, state: { ...withoutKeys(hookStates(config), ...dropped), ...added } },
    },
    shown: entriesNamedIn(request, [jsonHooks, tomlHooks], codexFolder()),
  };
}

/** Codex's hooks join a namespace and a name with nothing between them, except for an MCP server's tools. */
export function normalizeCall(call: RequestedCall): RequestedCall {
  const { namespace = "", name, input } = call;
  return /^(?:functions$|mcp__)/.test(namespace) ? call : { name: namespace + name, input };
}
