import { LoricaError } from "../../../base/errors.js";
import {
  type Constitution,
  type CredentialPolicy,
  isProfileRoute,
} from "../../../policy/constitution/model.js";
import { matchesAny } from "../../../policy/constitution/patterns.js";
import { type NetworkTarget, parseNetworkTarget } from "../access.js";

/** The value that the agent sees in place of a route's secret. */
export const PLACEHOLDER = "lorica-placeholder";
const FIRST_ADDRESS = 10;

type Kind = CredentialPolicy["kind"];

/** The requests that each kind of route allows by default, relative to its base URL. */
const DEFAULT_REQUESTS: Record<Kind, readonly string[]> = {
  openai: [
    "POST /chat/completions",
    "POST /responses",
    "POST /responses/compact",
    "POST /responses/input_tokens",
    "POST /alpha/search", // Codex's web search.
    "POST /embeddings",
    "GET /models",
    "GET /models/*",
  ],
  anthropic: ["POST /v1/messages", "POST /v1/messages/count_tokens", "GET /v1/models", "GET /v1/models/*"],
  gemini: [
    ...["generateContent", "streamGenerateContent", "countTokens", "embedContent", "batchEmbedContents"].map(
      (method) => `POST /v1*/models/*:${method}`,
    ),
    "GET /v1*/models",
    "GET /v1*/models/*",
  ],
  git: ["GET /info/refs", "POST /git-upload-pack", "POST /git-receive-pack"],
  npm: ["GET /*", "POST /-/npm/v1/security/*"],
  pypi: ["GET /*"],
  http: [],
};
export const DEFAULT_HEADERS: Partial<Record<Kind, string>> = {
  anthropic: "x-api-key",
  gemini: "x-goog-api-key",
};
const DEFAULT_USERS: Partial<Record<Kind, string>> = { git: "x-access-token", pypi: "__token__" };

/** Supplies a route's credentials. They may come from a host's sign-in, and may change during a run. */
export interface RouteLogin {
  /** Every value and encoding that the secret has had, for masking. */
  readonly secrets: readonly string[];
  /**
   * Returns the headers that authenticate a request. It first renews the login if that is due, or if the
   * upstream has rejected the headers in `refused`.
   */
  headers(refused?: Headers): Promise<Headers>;
}

type Headers = Readonly<Record<string, string>>;

/**
 * A credential route: an address inside the sandbox that forwards allowed requests to one upstream and adds
 * its secret. The agent can use the credential without ever seeing it.
 */
export class CredentialRoute {
  readonly kind: Kind;
  readonly upstream: URL;
  readonly target: NetworkTarget;
  /** The route's IP address inside the sandbox. */
  readonly localAddress: string;
  readonly login: RouteLogin;
  readonly requests: CredentialPolicy["allow"];
  readonly #basePath: string;

  constructor(
    readonly name: string,
    private readonly policy: CredentialPolicy,
    index: number,
    private readonly givenLogin?: RouteLogin,
  ) {
    const { kind, url, allow } = policy;
    this.kind = kind;
    this.upstream = new URL(url);
    this.target = parseNetworkTarget(url);
    this.localAddress = routeAddress(index);
    this.login = givenLogin ?? createLogin(name, policy);
    this.#basePath = this.upstream.pathname.replace(/\/$/, "");
    // A PyPI index is at /simple, and its files are beside that.
    const root = decodeURIComponent(
      kind === "pypi" ? this.#basePath.replace(/\/\+?simple$/, "") : this.#basePath,
    );
    const usual = DEFAULT_REQUESTS[kind].map((request) => request.split(" "));
    this.requests =
      allow.length > 0 ? allow : usual.map(([method = "", path]) => ({ method, path: root + path }));
  }

  /** Every form in which the upstream could send the secret back. */
  get secrets(): string[] {
    return [...new Set(this.login.secrets.flatMap((secret) => [secret, encodeURIComponent(secret)]))];
  }

  /**
   * The route's URL inside the sandbox. It keeps the upstream's path, so that paths in responses stay valid.
   */
  get localUrl(): string {
    return `http://${this.localAddress}${this.#basePath}`;
  }

  /** The environment variables that point the usual clients at this route. */
  get environment(): Record<string, string> {
    const { localUrl } = this;
    // A host infers its sign-in method from which variable is set, so no API key is set if it has a login.
    const key = (name: string): Record<string, string> => (this.givenLogin ? {} : { [name]: PLACEHOLDER });
    const usual: Record<Kind, Record<string, string>> = {
      openai: { OPENAI_BASE_URL: localUrl, ...key("OPENAI_API_KEY") },
      anthropic: { ANTHROPIC_BASE_URL: localUrl, ...key("ANTHROPIC_API_KEY") },
      gemini: { GOOGLE_GEMINI_BASE_URL: localUrl, ...key("GEMINI_API_KEY") },
      // With `replace_registry_host`, npm fetches tarballs here too, but still writes the upstream into
      // lockfiles.
      npm: {
        npm_config_registry: `${localUrl}/`,
        pnpm_config_registry: `${localUrl}/`,
        npm_config_replace_registry_host: this.upstream.hostname,
      },
      pypi: { PIP_INDEX_URL: `${localUrl}/`, UV_DEFAULT_INDEX: `${localUrl}/` },
      git: {},
      http: {},
    };
    const variable = `LORICA_URL_${this.name.toUpperCase().replaceAll("-", "_")}`;
    return { ...usual[this.kind], [this.policy.key]: PLACEHOLDER, [variable]: localUrl };
  }

  /** The git configuration that redirects the upstream's HTTPS and SSH URLs to this route. */
  get gitConfig(): string {
    if (this.kind !== "git") return "";
    const { origin, hostname } = this.upstream;
    const path = this.#basePath.slice(1);
    const spellings = [`${origin}/${path}`, `git@${hostname}:${path}`, `ssh://git@${hostname}/${path}`];
    return `[url "${this.localUrl}"]\n${spellings.map((remote) => `\tinsteadOf = "${remote}"\n`).join("")}`;
  }

  /** Why a request that `allows` rejects is refused. A policy file cannot name a profile's route. */
  get unlistedReason(): string {
    return isProfileRoute(this.name)
      ? `not allowed by the profile; to allow it, add a route with an API key and list it in credentials.${this.kind}.allow`
      : `not listed in credentials.${this.name}.allow`;
  }

  allows(method: string, path: string): boolean {
    const asked = method === "HEAD" ? ["HEAD", "GET"] : [method];
    return this.requests.some(
      (request) => asked.includes(request.method) && matchesAny([request.path], path),
    );
  }
}

export function createCredentialRoutes(
  credentials: Constitution["credentials"],
  logins: ReadonlyMap<string, RouteLogin> = new Map(),
): CredentialRoute[] {
  return Object.entries(credentials).map(
    ([name, policy], index) => new CredentialRoute(name, policy, index, logins.get(name)),
  );
}

/** The URL that a route will have inside the sandbox. Unlike creating the route, this needs no secret. */
export function localUrlOf(credentials: Constitution["credentials"], name: string): string {
  const { pathname } = new URL(credentials[name]?.url ?? "");
  return `http://${routeAddress(Object.keys(credentials).indexOf(name))}${pathname.replace(/\/$/, "")}`;
}

function routeAddress(index: number): string {
  return `127.77.255.${FIRST_ADDRESS + index}`;
}

function createLogin(name: string, policy: CredentialPolicy): RouteLogin {
  const { kind, header = policy.user ? undefined : DEFAULT_HEADERS[kind] } = policy;
  const secret = readSecret(policy.key, `credential ${name}`);
  const user = header ? undefined : (policy.user ?? DEFAULT_USERS[kind]);
  const basic = user && Buffer.from(`${user}:${secret}`).toString("base64");
  const headers = header
    ? { [header]: secret }
    : { authorization: basic ? `Basic ${basic}` : `Bearer ${secret}` };
  return { secrets: [secret, ...(basic ? [basic] : [])], headers: async () => headers };
}

/** Reads a secret from an environment variable. `user` names what needs it, for the error message. */
export function readSecret(variable: string, user: string): string {
  const secret = process.env[variable]?.trim();
  if (secret && /^[\x20-\x7e]+$/.test(secret)) return secret;
  throw new LoricaError(
    "CREDENTIAL_MISSING",
    `${user} needs the variable ${variable}, which ${secret ? "contains a character that is not allowed in an HTTP header" : "is not set"}`,
    "set it where you start Lorica; the agent never sees it",
  );
}

/**
 * Decodes the path of a request. Returns undefined if two servers could interpret it differently, since such
 * a path could pass the allow list and then reach something else.
 */
export function decodeUnambiguousPath(target: string): string | undefined {
  try {
    const path = decodeURIComponent(target.split("?")[0] ?? "");
    return /^\/(?!\/)/.test(path) &&
      !/[\\;%?#\s\p{Cc}]|\/\/|\/\.\.?(?:\/|$)/u.test(path) &&
      !target.includes("#")
      ? path
      : undefined;
  } catch {
    return undefined;
  }
}
