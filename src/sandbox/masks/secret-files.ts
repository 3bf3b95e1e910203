// Decides which files are searched for secrets. The decision depends only on the path, so an agent cannot
// exempt a file by changing the files around it.
import { isInInstalledPackage } from "../../base/paths.js";

/** Determines how the secrets in a file are found. secret-spans.ts has a reader for each format. */
export type SecretFormat =
  "settings" | "template" | "account" | "netrc" | "pgpass" | "git" | "key" | "keystore";

/** Each pattern is matched against the end of a path. The first match wins. */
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
/** The suffixes that editors, people and Lorica's quarantine add to the name of a copy. */
const COPY_SUFFIX = /(?:\.(?:bak|backup|old|orig|save)|~)?(?:~quarantined-\w+)?/;
const atEnd = (source: string): RegExp => new RegExp(`/(?:${source})${COPY_SUFFIX.source}$`, "i");
const PATTERNS = FORMATS.map(([format, { source }]) => [format, atEnd(source)] as const);
/** A fast filter that accepts every file name above, and rejects most others. */
const MAY_MATCH =
  /^[._]|env|secret|cred|config|key|tfvars|^id_|~|\.(?:json|properties|conf|toml|pem|p8|ppk|p12|pfx|jks)\b/i;
/** Git's refs, logs and objects are skipped, because a branch may have the name of a secret file. */
const GIT_DATA = /\.git\/(?:.*\/)?(?:refs|logs|objects)\//;

/** Where package managers other than npm and pip unpack what they download. */
const DOWNLOADS = /\/(?:\.cargo\/(?:registry|git)|pkg\/mod|ruby\/[\d.]+\/gems|lib\/python3[\d.]*)\//;

/** A fast test on the name alone. If it returns false, the file is not searched in any folder. */
export function mayBeSecretFile(name: string): boolean {
  return MAY_MATCH.test(name);
}

/** True if no file in this folder is searched. Installed packages are public, and full of test keys. */
export function holdsNoSecretFiles(folder: string): boolean {
  return isInInstalledPackage(`${folder}/`) || GIT_DATA.test(`${folder}/`) || DOWNLOADS.test(`${folder}/`);
}

/** Returns undefined for a file that is not searched. */
export function secretFormatOf(path: string): SecretFormat | undefined {
  const slash = path.lastIndexOf("/");
  if (!mayBeSecretFile(path.slice(slash + 1)) || holdsNoSecretFiles(path.slice(0, slash))) return undefined;
  return PATTERNS.find(([, pattern]) => pattern.test(path))?.[0];
}
