// Finds the user's ChatGPT login in Codex, and says how to renew it.
import { join } from "node:path";
import { parseUpstream } from "../../../policy/constitution/values.js";
import { nonBlankText, SettingsFile, sectionOf } from "../coding/settings-file.js";
import { type LoginFormat, Subscription } from "../coding/subscription.js";
import { codexFolder } from "./conventions.js";

const CLIENT_ID = "app_EMoamEEZ73f0CkXaXp7hrann";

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

export function findSubscription(): Subscription | undefined {
  const form = loginForm();
  const stored = new SettingsFile(form.path).content;
  return form.read(stored) && stored.auth_mode !== "apikey" ? new Subscription(form) : undefined;
}
