// Finds the user's Claude subscription, and says how to renew it.
import { join } from "node:path";
import { tracePath } from "../../../base/paths.js";
import { nonBlankText, SettingsFile, sectionOf } from "../coding/settings-file.js";
import { type LoginFormat, Subscription } from "../coding/subscription.js";
import { claudeFolder } from "./conventions.js";

const CLIENT_ID = "9d1c250a-e61b-44d9-88ed-5944d1962f5e";
const SECTION = "claudeAiOauth";

function loginForm(): LoginFormat {
  const folder = claudeFolder();
  return {
    path: join(folder, ".credentials.json"),
    locks: [join(folder, ".oauth_refresh.lock"), `${tracePath(folder).real}.lock`],
    tokenUrl: "https://platform.claude.com/v1/oauth/token",
    signIn: "claude auth login",
    read(content) {
      const { accessToken, refreshToken, expiresAt } = sectionOf(content, SECTION);
      const access = nonBlankText(accessToken);
      return access
        ? { access, refresh: nonBlankText(refreshToken), expiresMs: Number(expiresAt) || undefined }
        : undefined;
    },
    request(content) {
      const { scopes, clientId } = sectionOf(content, SECTION);
      return {
        client_id: nonBlankText(clientId) ?? CLIENT_ID,
        scope: Array.isArray(scopes) ? scopes.join(" ") : undefined,
      };
    },
    update(content, answer) {
      const before = sectionOf(content, SECTION);
      const renewed = {
        accessToken: answer.access_token,
        refreshToken: nonBlankText(answer.refresh_token) ?? before.refreshToken,
        expiresAt: Date.now() + Number(answer.expires_in) * 1000 || null,
      };
      return { ...content, [SECTION]: { ...before, ...renewed } };
    },
  };
}

export function findSubscription(): Subscription | undefined {
  const form = loginForm();
  return form.read(new SettingsFile(form.path).content) && new Subscription(form);
}

/** The user's plan, from which Claude Code knows its models when it has no login file. */
export function subscriptionPlan(): Record<string, string | undefined> {
  const { subscriptionType, rateLimitTier } = sectionOf(new SettingsFile(loginForm().path).content, SECTION);
  return { type: nonBlankText(subscriptionType), tier: nonBlankText(rateLimitTier) };
}
