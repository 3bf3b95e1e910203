// Finds credentials by their names and shapes. It is a net with holes: a secret that looks like
// ordinary text passes. The text may be hostile, so each pattern either scans a bounded stretch or
// consumes what it scanned.
import { isContainer, isNumber, stringifyExact } from "./exact-json.js";

export type Span = readonly [start: number, end: number];

const REDACTED = "[redacted]";
const KNOWN_LENGTH_MIN = 8; // Anything shorter turns up in ordinary text.
const NAME_LENGTH_MAX = 128;

const SECRET_WORD = new RegExp(
  "^(?:keys?|auth|oauth|authorization|pass|pwd|pat|creds?|cookies?|bearer|jwt|otp|dsn|webhook|mnemonic|sshpass)$" +
    "|(?:token|secrets?|passwords?|passwd|passphrase|credentials?|(?:api|access|secret|private|auth)key)$",
);
const NOT_SECRET_NAME =
  /^(?:PWD|GIT_CONFIG_KEY_\d+)$|(?:public|primary|foreign|sort|cache|host)[_.-]?key(?:[_.-]?checking)?$/i;
const SESSION_NAME = /^(?:BW_SESSION$|OP_SESSION_)/;
/** A name that starts or ends so tells about a secret without holding it, as `--token-file` does. */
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

/** In each, the first group is the secret. */
const SECRET_PATTERNS = [
  // A token starts a word, or follows an escape such as %3A or \n, or a one-letter flag.
  new RegExp(
    `(?<=^|[^A-Za-z0-9]|%[0-9A-Fa-f]{2}|\\\\[nrt]|(?:^|\\s)-[A-Za-z])(${TOKEN_SHAPES.map((shape) => shape.source).join("|")})`,
    "dg",
  ),
  /(-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z0-9 ]{0,60}-----|$))/dgs,
  /:\/\/(?!(?<=ssh:\/\/)[\w.-]{1,64}@)([^\s/?#'"]+)@/dg, // An ssh login name is no secret.
  /:\/\/([^\s/:['"]{0,64}:(?!\d{1,5}[/?#])[^\s@'"]{1,128})@/dg, // A password with a bare slash in it.
  /(?<=^|[\s'"])pass:([^\s'";&|]+)/dg, // As openssl takes one.
  /-H(?:[Pp]roxy-)?[Aa]uthorization: {0,8}([^\r\n'"]+)/dg,
  /\bBearer ((?=[\w.~+/-]{0,40}\d)[\w.~+/=-]{16,})/dg,
  /(?:hooks\.slack\.com\/services|discord\.com\/api\/webhooks)\/([\w/-]{16,})/dg,
];

const MYSQL_FLAG = /^-p(?=.)/;
/** By program, the flags that take a credential. A value that is attached starts where the match ends. */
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
/** A shell's reference to a secret, which the record should show. */
const REFERENCE = /^(?:\$\(|\$\{?[A-Z_][A-Z0-9_]*\}?(?![^\s'";&|\\]))/;
const ANOTHER_FLAG = /^-(?:-|[A-Za-z]?(?!\S))/;

// Each takes a value a stretch at a time: millions of steps in one match overflow the stack.
const BARE_VALUE = /(?:[^\s'"`;&|\\]|\\[^'"\n]){0,4096}/y;
const SINGLE_QUOTED = /(?:[^']|'\\''|'"'"'){0,4096}/y;
const DOUBLE_QUOTED = /(?:[^"\\]|\\.){0,4096}/sy;
const HEADER_VALUE = /(?:[^\r\n'"\\=]|="[^"\s]{1,512}"|=|\\[^'"rn]){0,4096}/y;

/** The words of a name in any style, in lower case. */
export function wordsOf(name: string): string[] {
  const spaced = name.slice(-NAME_LENGTH_MAX).replace(/([a-z])([A-Z])/g, "$1 $2");
  return spaced.toLowerCase().match(/[a-z]+/g) ?? [];
}

/** Whether a variable of this name holds a secret or leads to one. */
export function isSecretName(name: string): boolean {
  if (SESSION_NAME.test(name)) return true;
  if (name === "PWD") return false; // But `Pwd` in a connection string is a password.
  return wordsOf(name).some((word) => SECRET_WORD.test(word)) && !NOT_SECRET_NAME.test(name);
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

/** Such a text no longer says what it stood for, so nothing may be decided by comparing it. */
export function isRedacted(text: string): boolean {
  return text.includes(REDACTED);
}

/** The start of a text, up to its first redacted part. */
export function beforeRedaction(text: string): string {
  return text.split(REDACTED, 1)[0] ?? "";
}

export function redactText(text: string, known: readonly string[]): string {
  return replaceSpans(text, [...findSecrets(text), ...findKnown(text, known)]);
}

/** A JSON value's text, with every secret among its strings and keys redacted. */
export function redactJson(value: unknown, known: readonly string[]): string {
  return stringifyExact(value ?? null, (name, member) => {
    if (isNumber(member)) return findKnown(String(member), known).length > 0 ? REDACTED : member;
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

/** Redacts these very values, and nothing for its looks. */
export function redactKnown(text: string, known: readonly string[]): string {
  return replaceSpans(text, findKnown(text, known));
}

export function redactCommand(argv: readonly string[], known: readonly string[]): string[] {
  const command = new CommandReader();
  return argv.map((argument, index) => {
    const previous = argv[index - 1] ?? "";
    const spans = [...findSecrets(argument), ...findKnown(argument, known)];
    const start = command.secretStart(argument, argument) ?? assignedSecretStart(argument, previous);
    if (start !== undefined && start < argument.length) spans.push([start, argument.length]);
    return replaceSpans(argument, spans);
  });
}

/** `value` need only be the start of the value. */
function holdsSecret(name: string, value: string): boolean {
  if (!isSecretName(name) || ABOUT_SECRET.test(wordsOf(name).join(" "))) return false;
  // `sort --key=2` and {"key": "colour"} are far more common than a credential of that name.
  return /^-{0,2}[Kk]eys?$/.test(name) ? RANDOM_LOOKING.test(value) : true;
}

/** An argument `NAME=value` is one value to its end, spaces and all, unless it is a shell's script. */
function assignedSecretStart(argument: string, previous: string): number | undefined {
  const [assignment, name = ""] = /^([\w.-]+)=/.exec(argument) ?? [];
  if (!assignment || /^-[a-z]{0,4}c$/.test(previous)) return undefined;
  return holdsSecret(name, preview(argument, assignment.length)) ? assignment.length : undefined;
}

/** Follows a command word by word, to find the credentials that only their position gives away. */
class CommandReader {
  private flag: RegExp | undefined;
  private previous = "";
  private beforePrevious = "";

  /** Where in `word` a secret starts. `value` is the text from the word's start on. */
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
    // `npm config set NAME VALUE` names its value as a flag does.
    const namesValue = /^--?[A-Za-z][\w.-]+$/.test(previous) || this.beforePrevious === "set";
    return namesValue && !previous.includes("=") && !ANOTHER_FLAG.test(value) && holdsSecret(previous, value);
  }
}

function findSecrets(text: string): Span[] {
  return [...findAssigned(text), ...findInCommands(text), ...findShapes(text)].filter(
    ([start, end]) => start < end,
  );
}

/** The secrets that their own looks give away: well-known kinds of token, private keys and the logins in URLs. */
export function findShapes(text: string): Span[] {
  const spans: Span[] = [];
  for (const pattern of SECRET_PATTERNS) {
    pattern.lastIndex = 0;
    for (let match = pattern.exec(text); match?.indices?.[1]; match = pattern.exec(text)) {
      spans.push(match.indices[1]);
    }
  }
  return spans;
}

export function findKnown(text: string, known: readonly string[]): Span[] {
  const spans: Span[] = [];
  for (const value of known.filter(Boolean)) {
    for (let at = text.indexOf(value); at >= 0; at = text.indexOf(value, at + value.length)) {
      spans.push([at, at + value.length]);
    }
  }
  return spans;
}

/** `NAME=value`, `--flag=value`, query parameters, headers and the fields of JSON and YAML. */
function findAssigned(text: string): Span[] {
  const spans: Span[] = [];
  const assignment = /(?<![\w.-])([\w.-]+)(\\{0,7}["'])?(=| {1,8}= {1,8}|(?<=["'])\s{1,8}:\s{0,8}|: {0,8})/g;
  for (let match = assignment.exec(text); match; match = assignment.exec(text)) {
    const [, name = "", nameQuote, separator = ""] = match;
    const at = assignment.lastIndex;
    const quote = openingQuote(text, at);
    const value = preview(text, at + quote.length);
    const isQuery = separator === "=" && /[?&]/.test(text[match.index - 1] ?? "") && QUERY_NAME.test(name);
    if (!(isQuery || holdsSecret(name, value)) || REFERENCE.test(value)) continue;
    let span: Span;
    const isShellWord = separator === ":" && text[match.index - 1] === " " && HEADER_NAME.test(name);
    if (quote || separator.includes("=") || isShellWord) span = valueSpan(text, at);
    else if (nameQuote) span = [at, endOf(/-?\d*/y, text, at)];
    else if (HEADER_NAME.test(name)) span = [at, endOfValue(HEADER_VALUE, text, at)];
    // Not `auth:latest`, nor a commit's subject such as "auth: check the expiry".
    else if (separator !== ":" && /pass|secret|token|key/i.test(name)) span = valueSpan(text, at);
    else continue;
    spans.push(span);
    assignment.lastIndex = span[1];
  }
  return spans;
}

/** Reads text as shell commands. Quotes do not group words here, so a script in a script is read too. */
function findInCommands(text: string): Span[] {
  const spans: Span[] = [];
  const command = new CommandReader();
  const token = /\\\n|[;|&\n'"]|[^\s;|&'"`(),[\]\\]+/g;
  let openQuote = "";
  for (let match = token.exec(text); match; match = token.exec(text)) {
    const [word] = match;
    if (word === "'" || word === '"') openQuote = openQuote === word ? "" : openQuote || word;
    else if (/^[;|&\n]$/.test(word) && !openQuote) command.end();
    else if (!/^[;|&\n\\]/.test(word)) {
      // In ["-p", "x"] the quote after the flag closes it, and is no attached value.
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

/** The quote at `at`, with any escapes. One before a space closes a string, as in `grep "token=" .`. */
function openingQuote(text: string, at: number): string {
  return text.slice(at, endOf(/(?:\\{0,7}["'](?=\S))?/y, text, at));
}

/** The value that starts at `at`, without its quotes. */
function valueSpan(text: string, at: number): Span {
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

/** `pattern` must be sticky, and match the empty text. */
function endOf(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  pattern.test(text);
  return pattern.lastIndex;
}

function endOfValue(stretch: RegExp, text: string, start: number): number {
  let end = start;
  while (endOf(stretch, text, end) > end) end = stretch.lastIndex;
  return end;
}

function replaceSpans(text: string, spans: Span[]): string {
  let result = "";
  let done = 0;
  for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
    if (start > done || result === "") result += text.slice(done, start) + REDACTED;
    done = Math.max(done, end);
  }
  return result + text.slice(done);
}
