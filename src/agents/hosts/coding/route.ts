import { LoricaError } from "../../../base/errors.js";
import type { PolicyAdditions } from "../../../policy/constitution/amend.js";
import { type CredentialPolicy, PROFILE_ROUTE } from "../../../policy/constitution/model.js";
import { parseUpstream } from "../../../policy/constitution/values.js";
import { placeOf } from "../../../sandbox/egress/access.js";
import type { Login } from "../../../sandbox/egress/routes/route.js";
import type { ProfileRequest } from "../model.js";
import { Subscription } from "./subscription.js";

/** How the user is signed in to a host's model. */
export interface SignIn {
  /** Where that was found, in words. */
  readonly origin: string;
  readonly url: string;
  /** The variable in which the host is to find a placeholder. */
  readonly variable: string;
  readonly login: Login;
}

export function fixedLogin(secret: string, header = "authorization"): Login {
  if (!/^[\x20-\x7e]+$/.test(secret))
    throw new LoricaError(
      "CREDENTIAL_MISSING",
      "the model's key holds a character that no header can",
      "set it again",
    );
  const headers = { [header]: header === "authorization" ? `Bearer ${secret}` : secret };
  return { secrets: [secret], headers: async () => headers };
}

/** Gives the host a route to its model, unless the constitution has one of that kind. Returns the route's name, if any, and what to add to the constitution. */
export function addModelRoute(
  { constitution: { credentials }, onNote }: ProfileRequest,
  host: string,
  kind: CredentialPolicy["kind"],
  find: () => SignIn | string,
): { route: string | undefined; policy: PolicyAdditions; logins: Map<string, Login> } {
  const own = Object.keys(credentials).find((name) => credentials[name]?.kind === kind);
  const found = own ? undefined : find();
  if (typeof found === "string") onNote(found);
  if (typeof found !== "object") return { route: own, policy: {}, logins: new Map() };

  const { origin, variable, login } = found;
  const url = parseUpstream(found.url);
  const route = PROFILE_ROUTE;
  const policy = { credentials: { [route]: { kind, url, key: variable, allow: [] } } };
  const renewal = login instanceof Subscription ? `, renewed at ${placeOf(login.form.tokenUrl).host}` : "";
  onNote(`${host} reaches ${new URL(url).host} with ${origin}${renewal}; the sandbox gets a placeholder`);
  return { route, policy, logins: new Map([[route, login]]) };
}
