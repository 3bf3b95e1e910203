// Finds the user's Claude Code login.
import { join } from "node:path";
import { tracePath } from "../../../base/paths.js";
import { fixedLogin, type SignIn } from "../coding/route.js";
import { type HostSettings, nonBlankText, SettingsFile, sectionOf } from "../coding/settings-file.js";
import { type LoginFormat, Subscription } from "../coding/subscription.js";
import { claudeFolder } from "./conventions.js";

const CLIENT_ID = "9d1c250a-e61b-44d9-88ed-5944d1962f5e";
const SECTION = "claudeAiOauth";
const CLOUDS = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];

/** The variables that can hold a key, in the order in which Claude Code prefers them. */
export const KEY_VARIABLES = [
  "ANTHROPIC_AUTH_TOKEN",
  "ANTHROPIC_API_KEY",
  "CLAUDE_CODE_OAUTH_TOKEN",
] as const;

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

/**
 * Returns the sign-in that Claude Code would use outside the sandbox, or a note for the user if there is
 * none.
 */
export function findClaudeSignIn(settings: HostSettings, state: HostSettings): SignIn | string {
  const env: HostSettings = { ...process.env, ...sectionOf(settings, "env") };
  const cloud = CLOUDS.find((name) => /^(?:1|true)$/i.test(String(env[name])));
  if (cloud)
    return `${cloud} is set, so the model has no route and no budget; allow its host and its variables yourself`;
  const url = nonBlankText(env.ANTHROPIC_BASE_URL) ?? "https://api.anthropic.com";
  const withKey = (variable: string, key: string, origin: string): SignIn => ({
    origin,
    url,
    variable,
    login: fixedLogin(key, variable === "ANTHROPIC_API_KEY" ? "x-api-key" : undefined),
  });
  for (const variable of KEY_VARIABLES) {
    const key = nonBlankText(env[variable]);
    if (key) return withKey(variable, key, variable);
  }
  const form = loginForm();
  if (form.read(new SettingsFile(form.path).content))
    return {
      origin: "your subscription",
      url,
      variable: "CLAUDE_CODE_OAUTH_TOKEN",
      login: new Subscription(form),
    };
  const key = nonBlankText(state.primaryApiKey);
  if (key) return withKey("ANTHROPIC_API_KEY", key, "your Console login");
  return `Claude Code has no login; set ANTHROPIC_API_KEY, or run \`${form.signIn}\` outside the sandbox`;
}

/** The variables that tell Claude Code the user's plan, and so its models, when it has no login file. */
export function planVariables(): Record<string, string> {
  const { subscriptionType, rateLimitTier } = sectionOf(new SettingsFile(loginForm().path).content, SECTION);
  const given = {
    CLAUDE_CODE_SUBSCRIPTION_TYPE: subscriptionType,
    CLAUDE_CODE_RATE_LIMIT_TIER: rateLimitTier,
  };
  return Object.fromEntries(
    Object.entries(given).flatMap(([name, value]) => (nonBlankText(value) ? [[name, String(value)]] : [])),
  );
}
