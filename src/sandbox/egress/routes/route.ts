import { LoricaError } from "../../../base/errors.js";
import type { Constitution, CredentialPolicy } from "../../../policy/constitution/model.js";
import { matchesAny } from "../../../policy/constitution/patterns.js";
import { type Place, placeOf } from "../access.js";

export const PLACEHOLDER = "lorica-placeholder";
const FIRST_DOOR = 10;

type Kind = CredentialPolicy["kind"];

/** Relative to the base URL. */
const USUAL_REQUESTS: Record<Kind, readonly string[]> = {
  openai: ["POST /chat/completions", "POST /responses", "POST /embeddings", "GET /models", "GET /models/*"],
  anthropic: ["POST /v1/messages", "POST /v1/messages/count_tokens", "GET /v1/models", "GET /v1/models/*"],
  git: ["GET /info/refs", "POST /git-upload-pack", "POST /git-receive-pack"],
  npm: ["GET /*", "POST /-/npm/v1/security/*"],
  pypi: ["GET /*"],
  http: [],
};
const USUAL_USERS: Partial<Record<Kind, string>> = { git: "x-access-token", pypi: "__token__" };

/** A secret that comes from elsewhere than a variable, and may change during a run. */
export interface Login {
  /** Every form that it has had. */
  readonly secrets: readonly string[];
  /** What signs a request in. It renews itself if that is due, or if the upstream turned down those given. */
  headers(refused?: Headers): Promise<Headers>;
}

type Headers = Readonly<Record<string, string>>;

/** One upstream, its secret, and the address inside the sandbox that leads to it. */
export class Route {
  readonly kind: Kind;
  readonly upstream: URL;
  readonly place: Place;
  readonly door: string;
  readonly login: Login;
  readonly requests: CredentialPolicy["allow"];
  readonly #basePath: string;

  constructor(
    readonly name: string,
    private readonly policy: CredentialPolicy,
    index: number,
    private readonly givenLogin?: Login,
  ) {
    const { kind, url, allow } = policy;
    this.kind = kind;
    this.upstream = new URL(url);
    this.place = placeOf(url);
    this.door = doorAt(index);
    this.login = givenLogin ?? loginOf(name, policy);
    this.#basePath = this.upstream.pathname.replace(/\/$/, "");
    // An index lies at /simple, and its files beside it.
    const root = decodeURIComponent(
      kind === "pypi" ? this.#basePath.replace(/\/\+?simple$/, "") : this.#basePath,
    );
    const usual = USUAL_REQUESTS[kind].map((request) => request.split(" "));
    this.requests =
      allow.length > 0 ? allow : usual.map(([method = "", path]) => ({ method, path: root + path }));
  }

  /** Every form in which the upstream could send the secret back. */
  get secrets(): string[] {
    return [...new Set(this.login.secrets.flatMap((secret) => [secret, encodeURIComponent(secret)]))];
  }

  /** It has the upstream's own path, so that paths in answers stay right. */
  get localUrl(): string {
    return `http://${this.door}${this.#basePath}`;
  }

  /** What points the usual clients here. */
  get environment(): Record<string, string> {
    const { localUrl } = this;
    // A host tells how it is signed in by which variable is set.
    const key = (name: string): Record<string, string> => (this.givenLogin ? {} : { [name]: PLACEHOLDER });
    const usual: Record<Kind, Record<string, string>> = {
      openai: { OPENAI_BASE_URL: localUrl, ...key("OPENAI_API_KEY") },
      anthropic: { ANTHROPIC_BASE_URL: localUrl, ...key("ANTHROPIC_API_KEY") },
      // With the second, npm fetches tarballs here too, and still writes the upstream into lockfiles.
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

  get gitConfig(): string {
    if (this.kind !== "git") return "";
    const { origin, hostname } = this.upstream;
    const path = this.#basePath.slice(1);
    const spellings = [`${origin}/${path}`, `git@${hostname}:${path}`, `ssh://git@${hostname}/${path}`];
    return `[url "${this.localUrl}"]\n${spellings.map((remote) => `\tinsteadOf = "${remote}"\n`).join("")}`;
  }

  allows(method: string, path: string): boolean {
    const asked = method === "HEAD" ? ["HEAD", "GET"] : [method];
    return this.requests.some(
      (request) => asked.includes(request.method) && matchesAny([request.path], path),
    );
  }
}

export function routesOf(
  credentials: Constitution["credentials"],
  logins: ReadonlyMap<string, Login> = new Map(),
): Route[] {
  return Object.entries(credentials).map(
    ([name, policy], index) => new Route(name, policy, index, logins.get(name)),
  );
}

/** Where a route will be found inside the sandbox. */
export function localUrlOf(credentials: Constitution["credentials"], name: string): string {
  const { pathname } = new URL(credentials[name]?.url ?? "");
  return `http://${doorAt(Object.keys(credentials).indexOf(name))}${pathname.replace(/\/$/, "")}`;
}

function doorAt(index: number): string {
  return `127.77.255.${FIRST_DOOR + index}`;
}

function loginOf(name: string, policy: CredentialPolicy): Login {
  const { kind, header = kind === "anthropic" && !policy.user ? "x-api-key" : undefined } = policy;
  const secret = readSecret(policy.key, `credential ${name}`);
  const user = header ? undefined : (policy.user ?? USUAL_USERS[kind]);
  const basic = user && Buffer.from(`${user}:${secret}`).toString("base64");
  const headers = header
    ? { [header]: secret }
    : { authorization: basic ? `Basic ${basic}` : `Bearer ${secret}` };
  return { secrets: [secret, ...(basic ? [basic] : [])], headers: async () => headers };
}

export function readSecret(variable: string, user: string): string {
  const secret = process.env[variable]?.trim();
  if (secret && /^[\x20-\x7e]+$/.test(secret)) return secret;
  throw new LoricaError(
    "CREDENTIAL_MISSING",
    `${user} needs the variable ${variable}, which ${secret ? "holds a character that no header can" : "is not set"}`,
    "set it where you start Lorica; the agent never sees it",
  );
}

/** The decoded path of a request. Nothing, if two servers could disagree about where it leads. */
export function plainPath(target: string): string | undefined {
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
