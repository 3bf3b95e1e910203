// Which files are searched for secrets. It depends on the path alone, so that an agent cannot take a file off the
// list by changing what lies beside it.
import { isInInstalledPackage } from "../../base/paths.js";

/** How secrets are found in a file. secret-spans.ts has a reader for each. */
export type SecretFormat =
  "settings" | "template" | "account" | "netrc" | "pgpass" | "git" | "key" | "keystore";

/** The first match decides. Each pattern is for the end of a path. */
const FORMATS: readonly (readonly [SecretFormat, RegExp])[] = [
  [
    "template",
    /(?:\.env[^/]*|[^/]*\.env)[._-](?:example|sample|template|tmpl|tpl|dist|defaults?|schema)(?:\.[^/]*)?/,
  ],
  ["template", /(?:example|sample|template)\.env/],
  [
    "settings",
    /\.env[^/]*|[^/]*\.env|\.flaskenv|\.dev\.vars[^/]*|\.secrets|[^/]*\.tfvars(?:\.json)?|\.terraformrc/,
  ],
  [
    "settings",
    /\.npmrc|\.yarnrc(?:\.yml)?|\.?bunfig\.toml|\.pypirc|pip\.conf|\.git-credentials|\.my\.cnf|\.s3cfg/,
  ],
  ["settings", /\.?(?:secrets?|credentials)(?:\.[\w-]+)?\.(?:json|ya?ml|toml|ini|properties)|\.sentryclirc/],
  [
    "settings",
    /\.(?:aws|gem|cargo)\/credentials|\.docker\/config\.json|\.dockercfg|\.kube\/config|kubeconfig(?:\.ya?ml)?/,
  ],
  ["settings", /\.?mcp\.json|(?:settings\.local|local\.settings)\.json|(?:key|keystore|local)\.properties/],
  [
    "account",
    /[^/]*(?:account|credential|secret|adminsdk|key|token|auth|gcp|\bsa\b|-[\da-f]{12})[^/]*\.json/,
  ],
  ["netrc", /[._]netrc/],
  ["pgpass", /\.pgpass/],
  ["git", /[^/]*\.git\/(?:modules\/.+\/|worktrees\/[^/]+\/)?config(?:\.worktree)?/],
  ["key", /[^/]*\.(?:pem|key|p8|ppk)|id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][\w-]+)?|[\w-]*deploy[_-]key/],
  ["key", /\.vault[_-](?:pass(?:word)?|token)(?:\.txt)?/],
  // Android's debug keystore has a published password, and every debug build needs it.
  ["keystore", /(?!debug\.keystore)[^/]*\.(?:p12|pfx|jks|keystore)/],
];
/** What editors, people and Lorica's quarantine add to the name of a copy. */
const COPY = /(?:\.(?:bak|backup|old|orig|save)|~)?(?:~quarantined-\w+)?/;
const atEnd = (source: string): RegExp => new RegExp(`/(?:${source})${COPY.source}$`, "i");
const PATTERNS = FORMATS.map(([format, { source }]) => [format, atEnd(source)] as const);
/** A quick test that passes every name above, and turns away most others. */
const MAY_MATCH =
  /^[._]|env|secret|cred|config|key|tfvars|^id_|~|\.(?:json|properties|conf|toml|pem|p8|ppk|p12|pfx|jks)\b/i;
/** A branch may have any name. */
const GIT_DATA = /\.git\/(?:.*\/)?(?:refs|logs|objects)\//;

/** Where package managers other than npm and pip unpack what they download. */
const DOWNLOADS = /\/(?:\.cargo\/(?:registry|git)|pkg\/mod|ruby\/[\d.]+\/gems|lib\/python3[\d.]*)\//;

/** Whether a file of this name can have a format in some folder. */
export function mayBeSecretFile(name: string): boolean {
  return MAY_MATCH.test(name);
}

/** Whether nothing in this folder is searched. Installed packages are public, and full of keys for their tests. */
export function holdsNoSecretFiles(folder: string): boolean {
  return isInInstalledPackage(`${folder}/`) || GIT_DATA.test(`${folder}/`) || DOWNLOADS.test(`${folder}/`);
}

/** Undefined for a file that is not searched. */
export function secretFormatOf(path: string): SecretFormat | undefined {
  const slash = path.lastIndexOf("/");
  if (!mayBeSecretFile(path.slice(slash + 1)) || holdsNoSecretFiles(path.slice(0, slash))) return undefined;
  return PATTERNS.find(([, pattern]) => pattern.test(path))?.[0];
}
