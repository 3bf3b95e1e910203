// Gives an agent a credential route to each model provider that the user has a key for. The sandbox gets only
// a placeholder, and the proxy outside adds the real login to each request.
import { basename } from "node:path";
import { LoricaError } from "../../../base/errors.js";
import { withLocation } from "../../../policy/constitution/errors.js";
import {
  type Constitution,
  type CredentialPolicy,
  profileRouteName,
} from "../../../policy/constitution/model.js";
import { VENDOR_DEFAULTS } from "../../../policy/constitution/settings.js";
import { parseUpstream } from "../../../policy/constitution/values.js";
import { parseNetworkTarget } from "../../../sandbox/egress/access.js";
import {
  DEFAULT_HEADERS,
  localUrlOf,
  PLACEHOLDER,
  type RouteLogin,
} from "../../../sandbox/egress/routes/route.js";
import { nonBlankText } from "../coding/settings-file.js";
import type { Subscription } from "../coding/subscription.js";
import type { ProfileRequest } from "../model.js";
import type { ModelEntry, ProfileDefinition } from "./format.js";
import { conditionsHold, fillText, listOf, parseTemplate, resolveName, type Scope } from "./placeholders.js";

/** What the placeholders under `model` stand for. */
export const MODEL_VALUES = ["name", "kind", "url", "origin", "path", "key", "variable"] as const;

export interface RoutedModel {
  readonly entry: ModelEntry;
  readonly values: Readonly<Record<(typeof MODEL_VALUES)[number], string>>;
  /** True if the route is the constitution's own, so that the user's login was not looked for. */
  readonly isConfigured: boolean;
}

export interface ModelRoutes {
  readonly models: readonly RoutedModel[];
  /** The routes to add to the constitution. */
  readonly credentials: Readonly<Record<string, CredentialPolicy>>;
  readonly logins: ReadonlyMap<string, RouteLogin>;
  /** Every key that the profile names and the user has, used or not. */
  readonly secrets: readonly string[];
  /** The variables that may hold such a key. */
  readonly keyVariables: readonly string[];
}

/** Where logins are looked for. `scope` has the user's values with their secrets. */
export interface LoginSources {
  readonly scope: Scope;
  /** The path of each of the user's files, by its name. */
  readonly paths: Readonly<Record<string, string>>;
  findSubscription(): Subscription | undefined;
}

interface SignIn {
  readonly entry: ModelEntry;
  readonly login: RouteLogin;
  /** Where the login was found, worded for a note to the user. */
  readonly origin: string;
}

/** A route in the constitution is used as it is, and the profile then adds no other route of that kind. */
export function routeModels(
  { profile, models: entries = [], sign_in: signInNote }: ProfileDefinition,
  { constitution, onNote }: ProfileRequest,
  sources: LoginSources,
): ModelRoutes {
  const { scope } = sources;
  const applicable = entries.filter((entry) => conditionsHold(entry, scope));
  const routes = findConfiguredRoutes(entries, applicable, constitution, scope);
  const configuredKinds = new Set([...routes.keys()].map(({ kind }) => kind));
  const settled = new Set([...routes.keys()].map(nameOf));
  const credentials: Record<string, CredentialPolicy> = {};
  const logins = new Map<string, RouteLogin>();

  for (const entry of applicable) {
    if (settled.has(nameOf(entry)) || configuredKinds.has(entry.kind)) continue;
    const written = urlOf(entry, scope);
    const signIn = written === undefined ? undefined : findSignIn(entry, sources);
    if (signIn || entry.without_key) settled.add(nameOf(entry));
    if (!signIn || written === undefined) {
      if (entry.without_key) onNote(fillText(entry.without_key, scope) ?? entry.without_key);
      continue;
    }
    const url = withLocation(`the base URL of ${profile}'s model`, () => parseUpstream(written));
    const route = profileRouteName(logins.size === 0 ? undefined : nameOf(entry));
    credentials[route] = { kind: entry.kind, url, key: variableOf(entry), allow: [] };
    logins.set(route, signIn.login);
    routes.set(entry, route);
    onNote(`${profile} reaches ${new URL(url).host} with ${signIn.origin}; the sandbox gets a placeholder`);
  }
  if (settled.size === 0 && entries.length > 0)
    onNote((signInNote && fillText(signInNote, scope)) ?? describeMissingKey(profile, entries, scope));

  const all = { ...constitution.credentials, ...credentials };
  return {
    models: [...routes].map(([entry, route]) =>
      describeRoute(entry, localUrlOf(all, route), !logins.has(route)),
    ),
    credentials,
    logins,
    secrets: entries.flatMap(({ key }) => listOf(key).flatMap((each) => readKey(each, scope) ?? [])),
    keyVariables: keyVariablesOf(entries, scope),
  };
}

export function nameOf({ name, kind }: ModelEntry): string {
  return name ?? kind;
}

function variableOf({ variable, kind }: ModelEntry): string {
  return variable ?? VENDOR_DEFAULTS[kind].key;
}

function urlOf({ url, url_suffix: suffix, kind }: ModelEntry, scope: Scope): string | undefined {
  const written = listOf(url ?? VENDOR_DEFAULTS[kind].url)
    .map((template) => fillText(template, scope)?.trim())
    .find(Boolean);
  const bare = written?.replace(/\/$/, "");
  return suffix && bare?.endsWith(suffix) ? bare.slice(0, -suffix.length) : written;
}

/** Pairs each model route of the constitution with the provider of its name, of its host, or else of its kind. */
function findConfiguredRoutes(
  entries: readonly ModelEntry[],
  applicable: readonly ModelEntry[],
  { credentials }: Constitution,
  scope: Scope,
): Map<ModelEntry, string> {
  const routes = new Map<ModelEntry, string>();
  const hostOf = (url = ""): string => (URL.canParse(url) ? new URL(url).host : "");
  for (const [route, { kind, url }] of Object.entries(credentials)) {
    const taken = [...routes.keys()].map(nameOf);
    const free = [...applicable, ...entries].filter(
      (entry) => entry.kind === kind && !taken.includes(nameOf(entry)),
    );
    const entry =
      free.find((each) => nameOf(each) === route) ??
      free.find((each) => hostOf(urlOf(each, scope)) === hostOf(url)) ??
      ([...routes.keys()].some((each) => each.kind === kind) ? undefined : free[0]);
    if (entry) routes.set(entry, route);
  }
  return routes;
}

function findSignIn(entry: ModelEntry, { scope, paths, findSubscription }: LoginSources): SignIn | undefined {
  const subscription = entry.subscription ? findSubscription() : undefined;
  if (subscription) {
    const { host } = parseNetworkTarget(subscription.form.tokenUrl);
    return {
      entry,
      login: subscription,
      origin: `${entry.origin ?? "your subscription"}, renewed at ${host}`,
    };
  }
  for (const template of listOf(entry.key)) {
    const key = readKey(template, scope);
    if (!key) continue;
    const [source, name = ""] = namesIn(template, scope)[0] ?? [];
    const place = source === "env" ? name : `the key in ${basename(paths[name] ?? "the profile")}`;
    const header = entry.header?.toLowerCase() ?? DEFAULT_HEADERS[entry.kind] ?? "authorization";
    return { entry, login: fixedLogin(key, header), origin: entry.origin ?? place };
  }
  return entry.keyless
    ? { entry, login: { secrets: [], headers: async () => ({}) }, origin: "no key" }
    : undefined;
}

/**
 * A settings file may name a variable in place of the key. A command or a file that it names is not used, since
 * Lorica runs nothing of the user's outside the sandbox.
 */
function readKey(template: string, scope: Scope): string | undefined {
  const written = nonBlankText(fillText(template, scope))?.trim();
  if (!written || namesIn(template, scope)[0]?.[0] !== "user") return written;
  const [, variable] = /^(?:\{env:|\$\{?)(\w+)\}?$/.exec(written) ?? [];
  if (variable) return nonBlankText(scope(["env", variable]))?.trim();
  return /^(?:!|\{file:)/.test(written) ? undefined : written;
}

function fixedLogin(secret: string, header: string): RouteLogin {
  if (!/^[\x20-\x7e]+$/.test(secret))
    throw new LoricaError(
      "CREDENTIAL_MISSING",
      "the model's key contains a character that is not allowed in an HTTP header",
      "set it again",
    );
  const headers = { [header]: header === "authorization" ? `Bearer ${secret}` : secret };
  return { secrets: [secret], headers: async () => headers };
}

function namesIn(template: string, scope: Scope): string[][] {
  const names = parseTemplate(template).filter((part) => typeof part !== "string");
  return names.map((name) => resolveName(name, scope) ?? []);
}

function keyVariablesOf(entries: readonly ModelEntry[], scope: Scope): string[] {
  const names = entries.flatMap(({ key }) => listOf(key).flatMap((template) => namesIn(template, scope)));
  return [...new Set(names.flatMap(([source, name]) => (source === "env" && name ? name : [])))];
}

function describeMissingKey(profile: string, entries: readonly ModelEntry[], scope: Scope): string {
  const variables = keyVariablesOf(entries, scope).join(" or ");
  return `${profile} has no key for a model, so it gets no route${variables && `; set ${variables}`}`;
}

function describeRoute(entry: ModelEntry, url: string, isConfigured: boolean): RoutedModel {
  const { origin } = new URL(url);
  const path = url.slice(origin.length);
  const values = { name: nameOf(entry), kind: entry.kind, url, origin, path, key: PLACEHOLDER };
  return { entry, values: { ...values, variable: variableOf(entry) }, isConfigured };
}
