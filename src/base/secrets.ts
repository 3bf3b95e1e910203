// Finds and redacts credentials by their names and formats. This is best effort: a secret that looks like
// ordinary text is missed. The input may be hostile, so to keep matching fast, each pattern either scans a
// bounded length or consumes what it scanned.
import { isContainer, isNumber, stringifyExact } from "./exact-json.js";

export type TextSpan = readonly [start: number, end: number];

export const REDACTED = "[redacted]";
const KNOWN_LENGTH_MIN = 8; // Anything shorter turns up in ordinary text.
const NAME_LENGTH_MAX = 128;

const SECRET_WORD = new RegExp(
  "^(?:keys?|auth|oauth|authorization|pass|pwd|pat|creds?|cookies?|bearer|jwt|otp|dsn|webhook|mnemonic|sshpass)$" +
    "|(?:token|secrets?|passwords?|passwd|passphrase|credentials?|(?:api|access|secret|private|auth)key)$",
);
const NOT_SECRET_NAME =
  /^(?:PWD|GIT_CONFIG_KEY_\d+)$|(?:public|primary|foreign|sort|cache|host)[_.-]?key(?:[_.-]?checking)?$/i;
const SESSION_NAME = /^(?:BW_SESSION$|OP_SESSION_)/;
/** Matches a name that refers to a secret without containing it, such as `--token-file`. */
const ABOUT_SECRET =
  /^(?:no|max|ask|use|with|skip) | (?:file|path|dir|sock|stdin|env|type|mode|method|name|limit|count|length|helper|jar)$/;

const TOKEN_SHAPES = [
  /gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|gl(?:pat|rt|dt|ptt)-[\w.-]{20,}/,
  /sk-(?=[\w-]{0,40}[A-Z0-9])[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|whsec_\w{24,}/,
  /(?:hf|gsk|npm|r8)_[A-Za-z0-9]{30,}|xai-[A-Za-z0-9]{40,}|pypi-AgE[\w-]{30,}|dckr_pat_[\w-]{20,}/,
  /(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}|ya29\.[\w.-]{20,}|dop_v1_[a-f0-9]{64}|hvs\.[\w-]{24,}/,
  /xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}|SG\.[\w-]{22}\.[\w-]{43}|AGE-SECRET-KEY-[A-Z0-9-]{50,}/,
  /(?<![_-])eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*/,
];

/** In each pattern, the first group is the secret. */
const SECRET_PATTERNS = [
  // A token starts a word, or follows an escape such as %3A or \n, or a one-letter flag.
  new RegExp(
    `(?<=^|[^A-Za-z0-9]|%[0-9A-Fa-f]{2}|\\\\[nrt]|(?:^|\\s)-[A-Za-z])(${TOKEN_SHAPES.map((shape) => shape.source).join("|")})`,
    "dg",
  ),
  /(-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z0-9 ]{0,60}-----|$))/dgs,
  /:\/\/(?!(?<=ssh:\/\/)[\w.-]{1,64}@)([^\s/?#'"]+)@/dg, // An ssh user name is not a secret.
  /:\/\/([^\s/:['"]{0,64}:(?!\d{1,5}[/?#])[^\s@'"]{1,128})@/dg, // A password with a bare slash in it.
  /(?<=^|[\s'"])pass:([^\s'";&|]+)/dg, // The form that openssl accepts.
  /-H(?:[Pp]roxy-)?[Aa]uthorization: {0,8}([^\r\n'"]+)/dg,
  /\bBearer ((?=[\w.~+/-]{0,40}\d)[\w.~+/=-]{16,})/dg,
  /(?:hooks\.slack\.com\/services|discord\.com\/api\/webhooks)\/([\w/-]{16,})/dg,
];

const MYSQL_FLAG = /^-p(?=.)/;
/** For each program, the flags that take a credential. An attached value starts where the match ends. */
const CREDENTIAL_FLAGS = new Map<string, RegExp | undefined>([
  ["curl", /^(?:-[sSfLkviIgGOJNqn46]{0,8}[uUb]|--(?:proxy-)?user(?:=|$))/],
  ...["mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump"].map(
    (name) => [name, MYSQL_FLAG] as const,
  ),
  ...["sshpass", "login", "mongo", "mongosh"].map((name) => [name, /^-p/] as const),
  ["redis-cli", /^-a$/],
  ...["ssh", "scp", "sftp", "rsync"].map((name) => [name, undefined] as const), // They end sshpass's flags.
]);

const HEADER_NAME = /^(?:(?:proxy-)?authorization|(?:set-)?cookie|x-.*|api-?key|private-token)$/i;
const QUERY_NAME = /^(?:key|code|sig|(?:x-\w+-)?signature)$/i;
const RANDOM_LOOKING = /^(?=[\w+=-]*\d)[\w+=-]{16}/;
/** A shell variable or substitution. It only refers to a secret, so the record should show it. */
const REFERENCE = /^(?:\$\(|\$\{?[A-Z_][A-Z0-9_]*\}?(?![^\s'";&|\\]))/;
const ANOTHER_FLAG = /^-(?:-|[A-Za-z]?(?!\S))/;

// Each pattern matches a value 4,096 steps at a time, because millions of steps in one match overflow the
// stack.
const BARE_VALUE = /(?:[^\s'"`;&|\\]|\\[^'"\n]){0,4096}/y;
const SINGLE_QUOTED = /(?:[^']|'\\''|'"'"'){0,4096}/y;
const DOUBLE_QUOTED = /(?:[^"\\]|\\.){0,4096}/sy;
const HEADER_VALUE = /(?:[^\r\n'"\\=]|="[^"\s]{1,512}"|=|\\[^'"rn]){0,4096}/y;

/** Splits a name in any style (camelCase, snake_case, kebab-case) into lower-case words. */
export function splitNameIntoWords(name: string): string[] {
  const spaced = name.slice(-NAME_LENGTH_MAX).replace(/([a-z])([A-Z])/g, "$1 $2");
  return spaced.toLowerCase().match(/[a-z]+/g) ?? [];
}

/** True if a variable with this name probably contains a secret or gives access to one. */
export function isSecretName(name: string): boolean {
  if (SESSION_NAME.test(name)) return true;
  if (name === "PWD") return false; // But `Pwd` in a connection string is a password.
  return splitNameIntoWords(name).some((word) => SECRET_WORD.test(word)) && !NOT_SECRET_NAME.test(name);
}

export function containsSecret(text: string): boolean {
  return findSecrets(text).length > 0;
}

/** The values of secret-looking variables that are long enough to search for. */
export function secretValues(env: NodeJS.ProcessEnv): string[] {
  const values = Object.entries(env).flatMap(([name, value = ""]) =>
    value.length >= KNOWN_LENGTH_MIN && (holdsSecret(name, value) || containsSecret(value)) ? [value] : [],
  );
  return [...new Set(values)];
}

/**
 * True if part of the text was redacted. Different originals then look the same, so never base a decision on
 * comparing it.
 */
export function isRedacted(text: string): boolean {
  return text.includes(REDACTED);
}

/** The start of a text, up to its first redacted part. */
export function beforeRedaction(text: string): string {
  return text.split(REDACTED, 1)[0] ?? "";
}

/** Redacts whatever looks like a secret, and every occurrence of the `known` values. */
export function redactText(text: string, known: readonly string[]): string {
  return replaceSpans(text, [...findSecrets(text), ...findKnownSecrets(text, known)]);
}

/** Serializes a value as JSON, with secrets redacted from its strings, numbers and keys. */
export function redactJson(value: unknown, known: readonly string[]): string {
  return stringifyExact(value ?? null, (name, member) => {
    if (isNumber(member)) return findKnownSecrets(String(member), known).length > 0 ? REDACTED : member;
    if (typeof member !== "string") return withKeysRedacted(member, known);
    return member && holdsSecret(name, member) ? REDACTED : redactText(member, known);
  });
}

function withKeysRedacted(value: unknown, known: readonly string[]): unknown {
  if (!isContainer(value) || Array.isArray(value)) return value;
  const isPlain = (key: string): boolean => key.length < KNOWN_LENGTH_MIN || redactText(key, known) === key;
  if (Object.keys(value).every(isPlain)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, member], index) => [
      isPlain(key) ? key : `${REDACTED} ${index}`,
      member,
    ]),
  );
}

/** Redacts only the `known` values, without looking for anything else that resembles a secret. */
export function redactKnown(text: string, known: readonly string[]): string {
  return replaceSpans(text, findKnownSecrets(text, known));
}

/** Redacts a command line, including values that are secret only because of the flag before them. */
export function redactCommand(argv: readonly string[], known: readonly string[]): string[] {
  return scanCommand(argv).map(([argument, spans]) =>
    replaceSpans(argument, [...spans, ...findKnownSecrets(argument, known)]),
  );
}

/** The values that `redactCommand` would redact by their look or position. */
export function findSecretsInCommand(argv: readonly string[]): string[] {
  return scanCommand(argv).flatMap(([argument, spans]) => spans.map((span) => argument.slice(...span)));
}

function scanCommand(argv: readonly string[]): [argument: string, secrets: TextSpan[]][] {
  const command = new CommandReader();
  return argv.map((argument, index) => {
    const previous = argv[index - 1] ?? "";
    const spans = findSecrets(argument);
    const start = command.secretStart(argument, argument) ?? assignedSecretStart(argument, previous);
    if (start !== undefined && start < argument.length) spans.push([start, argument.length]);
    return [argument, spans];
  });
}

/** True if a field with this name and value is a secret. `value` need only be the start of the value. */
function holdsSecret(name: string, value: string): boolean {
  if (!isSecretName(name) || ABOUT_SECRET.test(splitNameIntoWords(name).join(" "))) return false;
  // `sort --key=2` and {"key": "colour"} are far more common than a credential of that name.
  return /^-{0,2}[Kk]eys?$/.test(name) ? RANDOM_LOOKING.test(value) : true;
}

/**
 * Where the secret starts in an argument `NAME=value`. The value runs to the end of the argument, spaces
 * included, unless the argument is a shell script after `-c`.
 */
function assignedSecretStart(argument: string, previous: string): number | undefined {
  const [assignment, name = ""] = /^([\w.-]+)=/.exec(argument) ?? [];
  if (!assignment || /^-[a-z]{0,4}c$/.test(previous)) return undefined;
  return holdsSecret(name, preview(argument, assignment.length)) ? assignment.length : undefined;
}

/** Reads a command word by word, to find credentials that can be recognized only by their position. */
class CommandReader {
  private flag: RegExp | undefined;
  private previous = "";
  private beforePrevious = "";

  /**
   * The offset in `word` at which a secret starts, if any. `value` is the text from the start of the word
   * onwards.
   */
  secretStart(word: string, value: string): number | undefined {
    const isValue = this.expectsSecret(value.slice(0, NAME_LENGTH_MAX));
    this.beforePrevious = this.previous;
    this.previous = isValue ? "" : word;
    if (isValue) return 0;
    const attached = this.flag?.exec(value)?.[0].length;
    if (attached !== undefined && /^\S/.test(value.slice(attached))) {
      this.previous = "";
      return attached;
    }
    const program = word.slice(word.lastIndexOf("/") + 1);
    if (CREDENTIAL_FLAGS.has(program)) this.flag = CREDENTIAL_FLAGS.get(program);
    return undefined;
  }

  end(): void {
    this.flag = undefined;
    this.previous = "";
  }

  private expectsSecret(value: string): boolean {
    const { previous } = this;
    if (this.flag?.exec(previous)?.[0] === previous) return true;
    // In `npm config set NAME VALUE`, NAME describes the next word just as a flag would.
    const namesValue = /^--?[A-Za-z][\w.-]+$/.test(previous) || this.beforePrevious === "set";
    return namesValue && !previous.includes("=") && !ANOTHER_FLAG.test(value) && holdsSecret(previous, value);
  }
}

function findSecrets(text: string): TextSpan[] {
  return [...findAssigned(text), ...findInCommands(text), ...findSecretsByFormat(text)].filter(
    ([start, end]) => start < end,
  );
}

/** Finds secrets that have a recognizable format: well-known tokens, private keys and credentials in URLs. */
export function findSecretsByFormat(text: string): TextSpan[] {
  const spans: TextSpan[] = [];
  for (const pattern of SECRET_PATTERNS) {
    pattern.lastIndex = 0;
    for (let match = pattern.exec(text); match?.indices?.[1]; match = pattern.exec(text)) {
      spans.push(match.indices[1]);
    }
  }
  return spans;
}

export function findKnownSecrets(text: string, known: readonly string[]): TextSpan[] {
  const spans: TextSpan[] = [];
  for (const value of known.filter(Boolean)) {
    for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + value.length)) {
      spans.push([at, at + value.length]);
    }
  }
  return spans;
}

/**
 * Finds secret values in `NAME=value`, `--flag=value`, query parameters, headers, and JSON or YAML fields.
 */
function findAssigned(text: string): TextSpan[] {
  const spans: TextSpan[] = [];
  const assignment = /(?<![\w.-])([\w.-]+)(\\{0,7}["'])?(=| {1,8}= {1,8}|(?<=["'])\s{1,8}:\s{0,8}|: {0,8})/g;
  for (let match = assignment.exec(text); match; match = assignment.exec(text)) {
    const [, name = "", nameQuote, separator = ""] = match;
    const at = assignment.lastIndex;
    const quote = openingQuote(text, at);
    const value = preview(text, at + quote.length);
    const isQuery = separator === "=" && /[?&]/.test(text[match.index - 1] ?? "") && QUERY_NAME.test(name);
    if (!(isQuery || holdsSecret(name, value)) || REFERENCE.test(value)) continue;
    let span: TextSpan;
    const isShellWord = separator === ":" && text[match.index - 1] === " " && HEADER_NAME.test(name);
    if (quote || separator.includes("=") || isShellWord) span = valueSpan(text, at);
    else if (nameQuote) span = [at, endOf(/-?\d*/y, text, at)];
    else if (HEADER_NAME.test(name)) span = [at, endOfValue(HEADER_VALUE, text, at)];
    // This must not match `auth:latest`, or a commit subject such as "auth: check the expiry".
    else if (separator !== ":" && /pass|secret|token|key/i.test(name)) span = valueSpan(text, at);
    else continue;
    spans.push(span);
    assignment.lastIndex = span[1];
  }
  return spans;
}

/**
 * Finds secrets by reading text as shell commands. Quotes do not group words here, so nested scripts are read
 * too.
 */
function findInCommands(text: string): TextSpan[] {
  const spans: TextSpan[] = [];
  const command = new CommandReader();
  const token = /\\\n|[;|&\n'"]|[^\s;|&'"`(),[\]\\]+/g;
  let openQuote = "";
  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [word] = match;
    if (word === "'" || word === '"') openQuote = openQuote === word ? "" : openQuote || word;
    else if (/^[;|&\n]$/.test(word) && !openQuote) command.end();
    else if (!/^[;|&\n\\]/.test(word)) {
      // In ["-p", "x"], the quote after the flag closes it, and does not start an attached value.
      const closed = openQuote !== "" && text[token.lastIndex] === openQuote;
      if (CREDENTIAL_FLAGS.has(word) && !closed) openQuote = ""; // That quote is around the whole script.
      const start = command.secretStart(word, closed ? word : preview(text, match.index));
      if (start === undefined || REFERENCE.test(preview(text, match.index + start))) continue;
      const quote =
        start === 0 ? /\\{0,7}["']$/.exec(text.slice(Math.max(0, match.index - 8), match.index)) : null;
      const span = valueSpan(text, match.index + start - (quote?.[0].length ?? 0));
      spans.push(span);
      token.lastIndex = Math.max(token.lastIndex, span[1]);
    }
  }
  return spans;
}

/**
 * The opening quote at `at` with any backslashes, or "". A quote before a space is a closing one, as in
 * `grep "token=" .`.
 */
function openingQuote(text: string, at: number): string {
  return text.slice(at, endOf(/(?:\\{0,7}["'](?=\S))?/y, text, at));
}

/** The value that starts at `at`, without its quotes. */
function valueSpan(text: string, at: number): TextSpan {
  const quote = openingQuote(text, at);
  const start = at + quote.length;
  if (quote.length > 1) {
    const end = text.indexOf(quote, start);
    return [start, end < 0 ? text.length : end];
  }
  return [start, endOfValue(quote === "'" ? SINGLE_QUOTED : quote ? DOUBLE_QUOTED : BARE_VALUE, text, start)];
}

function preview(text: string, at: number): string {
  return text.slice(at, at + NAME_LENGTH_MAX);
}

/** Where a match of `pattern` at `at` ends. The pattern must be sticky, and must match the empty string. */
function endOf(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  pattern.test(text);
  return pattern.lastIndex;
}

function endOfValue(chunkPattern: RegExp, text: string, start: number): number {
  let end = start;
  while (endOf(chunkPattern, text, end) > end) end = chunkPattern.lastIndex;
  return end;
}

function replaceSpans(text: string, spans: TextSpan[]): string {
  let result = "";
  let done = 0;
  for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
    if (start > done || result === "") result += text.slice(done, start) + REDACTED;
    done = Math.max(done, end);
  }
  return result + text.slice(done);
}
