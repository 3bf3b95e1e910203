// Finds the user's Codex login.
import { join } from "node:path";
import { parseUpstream } from "../../../policy/constitution/values.js";
import { fixedLogin, type SignIn } from "../coding/route.js";
import { type HostSettings, nonBlankText, SettingsFile, sectionOf } from "../coding/settings-file.js";
import { type LoginFormat, Subscription } from "../coding/subscription.js";
import { codexFolder } from "./conventions.js";

const CLIENT_ID = "app_EMoamEEZ73f0CkXaXp7hrann";
export const KEY_VARIABLE = "OPENAI_API_KEY";

function loginForm(): LoginFormat {
  const path = join(codexFolder(), "auth.json");
  return {
    path,
    // This lock works only among runs of Lorica, since Node cannot take Codex's own kind of lock.
    locks: [`${path}.renewing`],
    tokenUrl: parseUpstream(
      process.env.CODEX_REFRESH_TOKEN_URL_OVERRIDE || "https://auth.openai.com/oauth/token",
    ),
    signIn: "codex login",
    read(content) {
      const { access_token, refresh_token, account_id } = sectionOf(content, "tokens");
      const [access, account] = [nonBlankText(access_token), nonBlankText(account_id)];
      if (!access) return undefined;
      return {
        access,
        refresh: nonBlankText(refresh_token),
        expiresMs: expiryOf(access),
        headers: account ? { "chatgpt-account-id": account } : undefined,
      };
    },
    request: () => ({ client_id: CLIENT_ID }),
    update(content, answer) {
      const renewed = ["id_token", "access_token", "refresh_token"].filter((name) =>
        nonBlankText(answer[name]),
      );
      const tokens = {
        ...sectionOf(content, "tokens"),
        ...Object.fromEntries(renewed.map((name) => [name, answer[name]])),
      };
      return { ...content, tokens, last_refresh: new Date().toISOString() };
    },
  };
}

/** Reads the expiry time of a JWT. Any other kind of token is renewed when a request gets a 401. */
function expiryOf(token: string): number | undefined {
  try {
    return JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()).exp * 1000 || undefined;
  } catch {
    return undefined;
  }
}

/** The settings of the provider that the user chose, if that is not OpenAI's own. */
export function providerIn(config: HostSettings): HostSettings {
  return sectionOf(sectionOf(config, "model_providers"), nonBlankText(config.model_provider) ?? "");
}

/** Returns the sign-in that Codex would use outside the sandbox, or a note for the user if there is none. */
export function findCodexSignIn(config: HostSettings): SignIn | string {
  const provider = providerIn(config);
  const chosen =
    nonBlankText(provider.base_url) ??
    nonBlankText(config.openai_base_url) ??
    nonBlankText(process.env.OPENAI_BASE_URL);
  const withKey = (key: string | undefined, origin: string): SignIn | undefined =>
    key
      ? { origin, url: chosen ?? "https://api.openai.com/v1", variable: KEY_VARIABLE, login: fixedLogin(key) }
      : undefined;
  const inVariable = (name = ""): SignIn | undefined => withKey(nonBlankText(process.env[name]), name);

  if ((config.model_provider ?? "openai") !== "openai" && !provider.requires_openai_auth)
    return (
      inVariable(nonBlankText(provider.env_key)) ??
      withKey(nonBlankText(provider.experimental_bearer_token), "the token in config.toml") ??
      `no key of the provider ${config.model_provider} was found, so it has no route and no budget; allow its host yourself`
    );

  const form = loginForm();
  const stored = new SettingsFile(form.path).content;
  const subscription = (): SignIn | undefined => {
    if (!form.read(stored) || stored.auth_mode === "apikey") return undefined;
    const url = chosen ?? "https://chatgpt.com/backend-api/codex";
    return { origin: "your ChatGPT login", url, variable: KEY_VARIABLE, login: new Subscription(form) };
  };
  return (
    inVariable("CODEX_API_KEY") ??
    subscription() ??
    withKey(nonBlankText(stored.OPENAI_API_KEY), "the key in auth.json") ??
    inVariable(KEY_VARIABLE) ??
    `Codex has no login in ${form.path}; set ${KEY_VARIABLE}, or run \`${form.signIn}\` outside the sandbox`
  );
}
