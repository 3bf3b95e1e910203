// What profiles/claude-code.yaml cannot say as data: the hooks, the subscription, and the user's preferences.
import { type HostSettings, sectionOf } from "../coding/settings-file.js";
import { entriesNamedIn, hooksForSandbox } from "../coding/user-hooks.js";
import { LORICA_INSIDE, loricaHooks, withHandlers } from "../hooks/registration.js";
import type { Adaptation, ProfileRequest } from "../model.js";
import { claudeFolder, HOOKS } from "./conventions.js";
import { subscriptionPlan } from "./sign-in.js";

export { normalizeCall } from "./calls.js";
export { findSubscription } from "./sign-in.js";

export function adapt(
  request: ProfileRequest,
  userFiles: Readonly<Record<string, HostSettings>>,
): Adaptation {
  const settings = sectionOf(userFiles, "settings");
  const userHooks = hooksForSandbox(HOOKS, request, settings.hooks);
  // Booleans and numbers hold no secrets.
  const preferences = Object.entries(sectionOf(userFiles, "state")).filter(([, value]) =>
    ["boolean", "number"].includes(typeof value),
  );
  return {
    values: {
      hooks: withHandlers(HOOKS, {}, loricaHooks(HOOKS, LORICA_INSIDE)),
      user_hooks: userHooks,
      preferences: Object.fromEntries(preferences),
      get plan() {
        return subscriptionPlan();
      },
      declared: request.constitution.containment.declared,
    },
    shown: entriesNamedIn(request, [userHooks, settings.statusLine], claudeFolder()),
  };
}
