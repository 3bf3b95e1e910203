// Finds the positions of the secrets in a file, so that they can be replaced while every other byte is
// preserved. It uses patterns rather than parsers, because these files have many dialects, and a comment or a
// malformed line can contain a secret too. A secret is missed if neither its name nor its format suggests
// one.
import {
  findKnownSecrets,
  findSecretsByFormat,
  isSecretName,
  splitNameIntoWords,
  type TextSpan,
} from "../../base/secrets.js";
import type { SecretFormat } from "./secret-files.js";

/** Limits the search for repeated secrets, since each value costs one pass over the text. */
const REPEATED_VALUES_MAX = 200;
/** A longer value under a secret name is masked entirely, so that the same text is not scanned repeatedly. */
const HARMLESS_CHARACTERS_MAX = 512;
const LOOK_BACK_CHARACTERS = 256;

const ASSIGNMENT =
  /(?<![\w.-])([\w.-]{1,128})(\\?["'])?(?:[ \t]*=>?|[ \t]*:(?=[ \t\r\n"'\\[{])|(?<=_(?:authToken|auth|password)"?)(?= ))[ \t]*/g;
/** What may precede a name whose value extends to the end of the line. */
const LINE_START =
  /(?:^|[\r\n])(?:\xef\xbb\xbf)?[ \t]*([#;]*)[ \t]*(?:(?:export|set|-)[ \t]+)?(?:\/\/[^\s=]*:)?$/;
const QUOTED = /("""|'''|\\")(.*?)\1|"((?:[^"\\]|\\.)*)"|'([^']*)'|`([^`]*)`/dsy;
const BLOCK =
  /[|>][+-]?(?:\r\n?|\n)([ \t]+)(.*(?:(?:\r\n?|\n)\1.*)*)|<<-?["']?(\w+)["']?(?:\r\n?|\n)([\s\S]*?)(?:(?:\r\n?|\n)[ \t]*\3(?!\w)|$)/dy;
const REST_OF_LINE = /(?:\\\r?\n|(?![ \t]#)[^\r\n])*/y;
const WORD = /[^ \t\r\n;&,"'}]*/y;
const LIST = /\[[^\]]{0,4096}\]/dy;
const MAP = /\{[^}]{0,4096}\}/dy;
/** A line of YAML: its indentation, a list's dash, a name, and a value. */
const YAML_LINE =
  /(?:\r\n?|\n)( *)(- +)?([\w."'-]+:(?:[ \t]+|(?![^\r\n])))?["']?((?:(?!["']?(?:[ \t]#|[ \t]*\r?$)).)*).*/dmy;
/** Every value in a map with one of these names is secret, whatever its own key. */
const SECRET_MAP_NAME = /^(?:secrets|passwords|tokens|keys)$/;
const STRING_IN_LIST = /"((?:[^"\\]|\\.)*)"(\s*[:=])?|'([^']*)'(\s*:)?/dg;

/** Further last words that mark a name as secret, in addition to those that `isSecretName` knows. */
const ALSO_SECRET =
  /^(?:salt|pepper|pw|psw|pswd|(?:db|admin|user|root|smtp|mail|ftp)pass|psk|pin|passcode|seed|tokens)$/;
/** A name with one of these endings describes a secret but does not hold one, as in `TOKEN_URL`. */
const ABOUT_SECRET =
  /(?:^| )(?:url|uri|endpoint|host|domain|port|file|path|dir|type|mode|method|provider|driver|strategy|name|user|username|email|header|prefix|issuer|audience|scopes?|realm|region|algorithm|alg|ttl|expiry|expires|expires in|expiration|lifetime|timeout|age|length|size|limit|count|rounds|enabled|alias|helper|same ?site|secure|algo|redirect|callback|(?:auth|oauth) (?:source|db|database|guard|model|service|server|mechanism|backend|scheme)|(?:client|tenant|project) id|publishable key)$/;
/** Under one of these names, a random-looking value is an identifier and not a secret. */
const IDENTIFIER =
  /(?:^| )(?:id|sid|sha|hash|checksum|digest|commit|revision|version|address|arn|bucket|image|fingerprint|(?:public|publishable) key|authority data)$/;
/** Values that are not secrets: empty ones, booleans, and references to variables or secret stores. */
const NOT_A_SECRET =
  /^(?:|true|false|yes|no|on|off|null|none|0|1|\$[A-Z_][A-Z\d_]*|\$\{(?:env:|input:)?[\w-]+(?::?-)?\}|\$\(.*\)|<%.*%>|\{\{.*\}\}|op:\/\/.*)$/;
const SWITCH = /^(?:true|false|null|none)$/i;
const FILE_PATH =
  /^(?:\.{1,2}|~|\$\{?(?:PWD|HOME)\}?)\/[\w./-]*$|^[\w./-]+\.(?:json|pem|key|crt|p8|p12|pfx|jks)$/;
const QUANTITY = /^\d{1,10} ?(?:ms|[smhdwyk])?$/;
const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;
const PUBLIC_BLOCK =
  /-----BEGIN (?:CERTIFICATE|[A-Z ]{0,20}PUBLIC|X509|DH |EC PARAM)[\s\S]*?(?:-----END|$)|\b(?:ssh|ecdsa)-[\w-]{1,40} AAAA\S+/g;

/** Further patterns for settings files. In each, the last group is the secret. */
const IN_SETTINGS = [
  /(?<=\w):([^\s@]{1,256})@(?:tcp|unix)\(/dg, // A login in the format of Go's MySQL driver.
  /\b(?:password|passphrase|secret|token|key)(?: was| is|:)[ \t]+((?=[^\s"']{0,256}\d)[^\s"'/]{6,256})(?=[ \t\r\n]|$)/dgi,
];
const NETRC_PASSWORD = /(?<!\S)(?:password|account)\s+("(?:[^"\\\n]|\\.)*"|[^ \t\r\n]+)/dg;
const PGPASS_PASSWORD = /^(?:(?:[^:\\\r\n]|\\.)*:){4}(.+)/dgm;
const GIT_HEADER = /extraheader[ \t]*=[ \t]*"?[\w-]+:[ \t]*(?:(?:basic|bearer|token)[ \t]+)?([^"\r\n]+)/dgi;
/** A JSON file with a suggestive name is searched only if it has a field from a known credential format. */
const ACCOUNT_FIELD =
  /"(?:private_key|client_secret|refresh_token|access_token|clientSecret|http-basic|github-oauth|gitlab-token)"\s*:\s*(?:\{|"[^\s"]{12}|"-----)/;

const READERS: Readonly<Record<SecretFormat, (text: string) => TextSpan[]>> = {
  settings: findInSettings,
  // The values in an example file are made up, so only unmistakably real tokens are masked.
  template: (text) =>
    findSecretsByFormat(text).filter(
      ([start, end]) => !isLogin(text, start) && hasRandomPart(text.slice(start, end)),
    ),
  account: (text) => (ACCOUNT_FIELD.test(text) ? findInSettings(text) : []),
  netrc: (text) => [...lastGroups(NETRC_PASSWORD, text), ...findByFormat(text)],
  pgpass: (text) => lastGroups(PGPASS_PASSWORD, text),
  // Token formats are not masked here, because a branch name can look like one and git needs it unchanged.
  git: (text) => [
    ...findByName(text),
    ...lastGroups(GIT_HEADER, text),
    ...findSecretsByFormat(text).flatMap((span) => (isLogin(text, span[0]) ? findInLogin(text, span) : [])),
  ],
  key: (text) => {
    if (/-----BEGIN (?!OpenVPN)|^(?:ssh|ecdsa)-/.test(text)) return findByFormat(text);
    const line = text.trimEnd();
    // With `core.symlinks` off, git checks out a link to a key as a file that contains the key's path.
    if (/^\S+\.(?:key|pem)$/.test(line)) return [];
    return line.includes("\n") ? [...findByFormat(text), ...findRandomStrings(text)] : [[0, line.length]];
  },
  keystore: (text) => [[0, text.length]],
};

/**
 * Returns the evident secrets: those recognisable by their name or format. They are sorted and do not
 * overlap.
 */
export function findEvidentSpans(text: string, format: SecretFormat): TextSpan[] {
  return mergeSpans(READERS[format](text));
}

/** Returns the evident secrets and their repetitions, sorted and without overlaps. */
export function findSecretSpans(text: string, format: SecretFormat): TextSpan[] {
  const found = findEvidentSpans(text, format);
  // A secret that is repeated in a comment or inside another value must be masked there too.
  const values = new Set(found.map(([start, end]) => text.slice(start, end)).filter(isDistinctive));
  const repeated = [...values]
    .slice(0, REPEATED_VALUES_MAX)
    .flatMap((value) => findKnownSecrets(text, [value]));
  // Ignore a match that starts or ends inside another secret. Otherwise an agent could add `API_KEY=a` as a
  // value, see whether that name gets masked, and so learn the secret one character at a time.
  const isInsideSecret = new Uint8Array(text.length + 1);
  for (const [start, end] of found) isInsideSecret.fill(1, start + 1, end);
  return mergeSpans([...found, ...repeated.filter((span) => span.every((edge) => !isInsideSecret[edge]))]);
}

/**
 * True if a secret is unlikely to occur in other text by chance. The password `postgres` is not distinctive.
 */
export function isDistinctive(value: string): boolean {
  return value.length >= (/^[a-z_-]*$/.test(value) ? 12 : 8);
}

function findInSettings(text: string): TextSpan[] {
  const others = IN_SETTINGS.flatMap((pattern) => lastGroups(pattern, text));
  return [...findByName(text), ...findByFormat(text), ...findRandomStrings(text), ...others];
}

/**
 * Finds the values whose names suggest a secret. Scanning continues inside other values, because they can
 * contain assignments too.
 */
/** Finds the values that are assigned to a secret's name. */
export function findByName(text: string): TextSpan[] {
  const spans: TextSpan[] = [];
  const assignment = new RegExp(ASSIGNMENT);
  for (let match = assignment.exec(text); match; match = assignment.exec(text)) {
    const [whole, name = "", nameQuote] = match;
    const words = splitNameIntoWords(name);
    if (!isSecretName(name) && !ALSO_SECRET.test(words.at(-1) ?? "")) continue;
    if (ABOUT_SECRET.test(words.join(" ")) && !/webhook.* ur[li]$|webhook endpoint$/.test(words.join(" ")))
      continue;
    const lineStart = LINE_START.exec(before(text, match.index));
    const at = assignment.lastIndex;
    // In a comment or in mid-line, an unquoted name with a colon is prose, as in "# Auth: see the wiki".
    if (whole.includes(":") && !nameQuote && (!lineStart || lineStart[1])) continue;
    if (text[at] === "#" && /[ \t]$/.test(whole)) continue;
    const span = valueAt(text, at, lineStart !== null, SECRET_MAP_NAME.test(words.at(-1) ?? ""));
    const isYamlBlock = lineStart && whole.includes(":") && /[\r\n]/.test(text.charAt(at));
    const parts = isYamlBlock
      ? findInYamlBlock(text, at, /[ \t-]*$/.exec(before(text, match.index))?.[0].length ?? 0, words)
      : secretsInValue(text, span, words);
    const secrets = parts.length === 0 && span[1] - span[0] > HARMLESS_CHARACTERS_MAX ? [span] : parts;
    for (const secret of secrets) spans.push(secret);
    if (!isYamlBlock) assignment.lastIndex = secrets.at(-1)?.[1] ?? at;
  }
  return spans;
}

/** Finds the secrets in the YAML block that starts at `at` and belongs to a key indented by `depth`. */
function findInYamlBlock(text: string, at: number, depth: number, words: readonly string[]): TextSpan[] {
  const spans: TextSpan[] = [];
  const line = new RegExp(YAML_LINE);
  line.lastIndex = at;
  for (let match = line.exec(text); match; match = line.exec(text)) {
    const [, indentation = "", dash, name, value = ""] = match;
    const isInside = indentation.length > depth || (dash !== undefined && indentation.length === depth);
    if (value.startsWith("#") || !(name || value)) continue;
    if (!isInside || (name && !SECRET_MAP_NAME.test(words.at(-1) ?? ""))) break;
    if (!/^[|>]/.test(value)) spans.push(...secretsInValue(text, lastGroup(match), words));
  }
  return spans;
}

function before(text: string, at: number): string {
  return text.slice(Math.max(0, at - LOOK_BACK_CHARACTERS), at);
}

/** Returns the span of the value that starts at `at`, without its quotes. */
function valueAt(text: string, at: number, fillsLine: boolean, mayBeMap: boolean): TextSpan {
  const matchAt = (pattern: RegExp, index: number): RegExpExecArray | null => {
    pattern.lastIndex = index;
    return pattern.exec(text);
  };
  const bare = (from: number): TextSpan => {
    const rest = matchAt(fillsLine ? REST_OF_LINE : WORD, from)?.[0] ?? "";
    let end = from + rest.length;
    while (end > from && " \t".includes(text.charAt(end - 1))) end--;
    return [at, end];
  };
  const list = matchAt(LIST, at) ?? (mayBeMap ? matchAt(MAP, at) : null);
  const enclosed = list ?? matchAt(QUOTED, at) ?? matchAt(BLOCK, at);
  if (!enclosed) return bare(at);
  const end = at + enclosed[0].length;
  // A shell joins `'it'\''s'` into one word.
  return fillsLine && /[^\s,;#]/.test(text.charAt(end)) ? bare(end) : lastGroup(enclosed);
}

/**
 * Returns the parts to mask in a value that has a secret name. A list, an object or a URL keeps its
 * structure.
 */
function secretsInValue(text: string, [start, end]: TextSpan, words: readonly string[]): TextSpan[] {
  const value = text.slice(start, end);
  const last = words.at(-1) ?? "";
  if (NOT_A_SECRET.test(value) || SWITCH.test(value) || FILE_PATH.test(value)) return [];
  if (QUANTITY.test(value) && (words.includes("max") || !/pass|pw|psw|pin|secret|key|token$/.test(last)))
    return [];
  // A field that is called just "key" usually holds the name of something.
  if (words.length === 1 && last === "key" && !/=[ \t"']*$/.test(before(text, start))) return [];
  if (/^[[\]{}\s]*$/.test(value)) return [];
  if (/^(?:\{\s*(?:["']|\w+\s*=\s*")|\[\s*["'{])/.test(value)) {
    const strings = [...value.matchAll(STRING_IN_LIST)];
    const values = strings.filter((match) => !match[2] && !match[4]).map(lastGroup);
    if (strings.length > 0) return values.map(([from, to]) => [start + from, start + to]);
  }
  const [origin, login] = /^\w[\w+.-]*:\/\/([^\s/]*@)?[^\s/]*\/?/.exec(value) ?? [];
  if (origin) return login || !/^http/.test(value) ? [] : [[start + origin.length, end]];
  return [[start + (/^base64:/.exec(value)?.[0].length ?? 0), end]];
}

/** Finds tokens in well-known formats, private keys, and passwords in URLs. */
function findByFormat(text: string): TextSpan[] {
  return findSecretsByFormat(text).flatMap((span) =>
    isLogin(text, span[0]) ? findInLogin(text, span) : [span],
  );
}

function isLogin(text: string, start: number): boolean {
  return text.endsWith("://", start);
}

/** Returns the part to mask in a URL's `user:password`. The user name stays, unless it is itself a token. */
function findInLogin(text: string, [start, end]: TextSpan): TextSpan[] {
  const [user = "", password] = text.slice(start, end).split(/:(.*)/s);
  const isToken = user.length >= 20 || hasRandomPart(user) || password === "x-oauth-basic" || password === "";
  if (isToken && !NOT_A_SECRET.test(user)) return [[start, end]];
  return password === undefined || NOT_A_SECRET.test(password) ? [] : [[end - password.length, end]];
}

/** Finds long random strings under any name, because many services' tokens have no recognisable format. */
function findRandomStrings(given: string): TextSpan[] {
  const text = given.replace(PUBLIC_BLOCK, (block) => " ".repeat(block.length));
  return Array.from(text.matchAll(/[\w+/-]{24,}={0,2}/g)).flatMap(({ 0: word, index }): TextSpan[] => {
    const lead = before(text, index);
    const name = /([\w.-]+)["']?[ \t]*[=:][ \t]*["']?$/.exec(lead)?.[1] ?? "";
    if (IDENTIFIER.test(splitNameIntoWords(name).join(" ")) || /^[A-Z][A-Z\d]*(?:_[A-Z\d]+)+=$/.test(word))
      return [];
    if (!/:\/\/\S*$/.test(lead + word.slice(0, 2)))
      return isRandom(word) ? [[index, index + word.length]] : [];
    // In a URL, the host stays visible, and so does each path segment that does not look like a token.
    return Array.from(word.matchAll(/(?<!\/\/)(?<![^/])[^/]{24,}/g)).flatMap((part): TextSpan[] =>
      isRandom(part[0]) ? [[index + part.index, index + part.index + part[0].length]] : [],
    );
  });
}

function isRandom(word: string): boolean {
  return !UUID.test(word) && hasRandomPart(word) && countClassChanges(word) >= word.length / 5;
}

function hasRandomPart(word: string): boolean {
  return (word.match(/[A-Za-z\d]{12,}/g) ?? []).some(
    (part) => /\d/.test(part) && countClassChanges(part) >= 4,
  );
}

/** Counts the switches between letters and digits, and from lower to upper case. Words and paths have few. */
function countClassChanges(word: string): number {
  return word.match(/[a-z](?=[A-Z\d])|\d(?=[A-Za-z])|[A-Z](?=\d)/g)?.length ?? 0;
}

function lastGroups(pattern: RegExp, text: string): TextSpan[] {
  return Array.from(text.matchAll(pattern), lastGroup);
}

function lastGroup({ indices }: RegExpMatchArray): TextSpan {
  return indices?.findLast(Boolean) ?? [0, 0];
}

function mergeSpans(spans: readonly TextSpan[]): TextSpan[] {
  const result: [number, number][] = [];
  for (const [start, end] of spans.filter(([from, to]) => from < to).sort((a, b) => a[0] - b[0])) {
    const last = result.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else result.push([start, end]);
  }
  return result;
}
