// Gives a coding agent a credential route to its model. The sandbox gets only a placeholder, and the proxy
// outside adds the user's real login to each request.
import { LoricaError } from "../../../base/errors.js";
import type { PolicyAdditions } from "../../../policy/constitution/amend.js";
import { type CredentialPolicy, PROFILE_ROUTE } from "../../../policy/constitution/model.js";
import { parseUpstream } from "../../../policy/constitution/values.js";
import { parseNetworkTarget } from "../../../sandbox/egress/access.js";
import type { RouteLogin } from "../../../sandbox/egress/routes/route.js";
import type { ProfileRequest } from "../model.js";
import { Subscription } from "./subscription.js";

/** How the user is signed in to a host's model. */
export interface SignIn {
  /** Where the login was found, worded for a note to the user. */
  readonly origin: string;
  readonly url: string;
  /** The environment variable in which the host gets the placeholder. */
  readonly variable: string;
  readonly login: RouteLogin;
}

/** A login that is a fixed API key or token. */
export function fixedLogin(secret: string, header = "authorization"): RouteLogin {
  if (!/^[\x20-\x7e]+$/.test(secret))
    throw new LoricaError(
      "CREDENTIAL_MISSING",
      "the model's key contains a character that is not allowed in an HTTP header",
      "set it again",
    );
  const headers = { [header]: header === "authorization" ? `Bearer ${secret}` : secret };
  return { secrets: [secret], headers: async () => headers };
}

/**
 * Returns the name of the route to the host's model, and what the constitution needs for it. A route of that
 * kind in the constitution is used as it is. Otherwise `find` returns the user's sign-in, or a note on why
 * there is none.
 */
export function addModelRoute(
  { constitution: { credentials }, onNote }: ProfileRequest,
  host: string,
  kind: CredentialPolicy["kind"],
  find: () => SignIn | string,
): { route: string | undefined; policy: PolicyAdditions; logins: Map<string, RouteLogin> } {
  const configuredRoute = Object.keys(credentials).find((name) => credentials[name]?.kind === kind);
  const found = configuredRoute ? undefined : find();
  if (typeof found === "string") onNote(found);
  if (typeof found !== "object") return { route: configuredRoute, policy: {}, logins: new Map() };

  const { origin, variable, login } = found;
  const url = parseUpstream(found.url);
  const route = PROFILE_ROUTE;
  const policy = { credentials: { [route]: { kind, url, key: variable, allow: [] } } };
  const renewal =
    login instanceof Subscription ? `, renewed at ${parseNetworkTarget(login.form.tokenUrl).host}` : "";
  onNote(`${host} reaches ${new URL(url).host} with ${origin}${renewal}; the sandbox gets a placeholder`);
  return { route, policy, logins: new Map([[route, login]]) };
}
