import { parseExact } from "../../base/exact-json.js";
import { addHost } from "./hosts.js";
import {
  type Apply,
  CREDENTIAL_KINDS,
  type DraftConstitution,
  type DraftCredential,
  type DraftServer,
  invalid,
  type Price,
  type Setting,
  type WardenKey,
} from "./model.js";
import {
  addOnce,
  millisecondsIn,
  parseAmount,
  parseChoice,
  parseCount,
  parseDuration,
  parseKeyVariable,
  parsePath,
  parseSwitch,
  parseUpstream,
  parseVariablePattern,
  TOOL_PATTERN,
} from "./values.js";

// No double underscore, so that a tool's name always tells its server.
const NAME = /^(?=.{1,32}$)(?!lorica$)[a-z][a-z0-9]*(?:[_-][a-z0-9]+)*$/i;
const NAMES_MAX = 32;
const REQUEST = /^(GET|HEAD|POST|PUT|PATCH|DELETE) +(\/[^\s?#]*)$/i;
const USUAL_UPSTREAMS: Partial<Record<DraftCredential["kind"], Pick<DraftCredential, "url" | "key">>> = {
  openai: { url: "https://api.openai.com/v1", key: "OPENAI_API_KEY" },
  anthropic: { url: "https://api.anthropic.com/", key: "ANTHROPIC_API_KEY" },
};

type WardenPolicy = Omit<DraftConstitution, "files" | "network" | "environment" | "limits" | "sources">;

export function wardenDefaults(): WardenPolicy {
  return {
    tools: { allow: [], ask: [], deny: [], readOnly: [], rules: [], schemas: {} },
    budgets: {},
    prices: {},
    servers: {},
    credentials: {},
    approvals: { timeoutMs: millisecondsIn("5m"), command: [] },
    containment: {
      mode: "enforce",
      quietMs: millisecondsIn("10m"),
      terminateAfterMs: millisecondsIn("24h"),
      afterTermination: "release",
      pleaMs: millisecondsIn("30s"),
      lease: false,
      declared: false,
      decoys: true,
      massFiles: 200,
      expendable: [],
    },
    record: { retentionMs: millisecondsIn("30d"), prompts: false, reads: false },
  };
}

/** Makes the setter of one field, in the part of the constitution that `find` gives. */
function fieldsOf<Part>(find: (constitution: DraftConstitution, setting: Setting) => Part) {
  return <Field extends keyof Part>(field: Field, parse: (text: string) => Part[Field]): Apply =>
    (constitution, setting) => {
      find(constitution, setting)[field] = parse(setting.value);
    };
}

const budget = fieldsOf(({ budgets }) => budgets);
const price = fieldsOf(({ prices }, { name = "" }) => entryIn<Price>(prices, name, {}));
const server = fieldsOf(serverOf);
const credential = fieldsOf(credentialOf);
const approvals = fieldsOf(({ approvals }) => approvals);
const containment = fieldsOf(({ containment }) => containment);
const record = fieldsOf(({ record }) => record);

export const APPLY_TO_WARDEN: Record<WardenKey, Apply> = {
  "tools.allow": ({ tools }, { value }) => addOnce(tools.allow, parseTool(value)),
  "tools.ask": ({ tools }, { value }) => addOnce(tools.ask, parseTool(value)),
  "tools.deny": ({ tools }, { value }) => addOnce(tools.deny, parseTool(value)),
  "tools.read_only": ({ tools }, { value }) => addOnce(tools.readOnly, parseTool(value)),
  "tools.rules": ({ tools }, { value }) => addOnce(tools.rules, value),
  "tools.schemas": ({ tools }, { name = "", value }) => {
    tools.schemas = { ...tools.schemas, [parseTool(name)]: parseExact(value) };
  },
  "budgets.calls": budget("calls", parseCount),
  "budgets.tokens": budget("tokens", parseCount),
  "budgets.cost": budget("cost", parseAmount),
  "budgets.time": budget("timeMs", parseDuration),
  "prices.*.input": price("input", parseAmount),
  "prices.*.output": price("output", parseAmount),
  "prices.*.cache_read": price("cacheRead", parseAmount),
  "prices.*.cache_write": price("cacheWrite", parseAmount),
  "servers.*.command": (all, setting, folder) => addWord(serverOf(all, setting).command, setting, folder),
  "servers.*.read": (all, setting, folder) =>
    addOnce(serverOf(all, setting).read, parsePath(setting.value, folder)),
  "servers.*.write": (all, setting, folder) =>
    addOnce(serverOf(all, setting).write, parsePath(setting.value, folder)),
  "servers.*.hosts": (all, setting) => addHost(serverOf(all, setting).hosts, setting.value),
  "servers.*.environment": (all, setting) =>
    addOnce(serverOf(all, setting).environment, parseVariablePattern(setting.value)),
  "servers.*.url": server("url", parseUpstream),
  "servers.*.key": server("key", parseKeyVariable),
  "credentials.*.kind": credential("kind", (text) => parseChoice(text, CREDENTIAL_KINDS)),
  "credentials.*.url": credential("url", parseBaseUrl),
  "credentials.*.key": credential("key", parseKeyVariable),
  "credentials.*.user": credential("user", (text) => shaped(text, /^[^\s:]+$/, "a user's name")),
  "credentials.*.header": credential("header", (text) =>
    shaped(text, /^[\w-]+$/, "a header's name").toLowerCase(),
  ),
  "credentials.*.allow": (all, setting) => {
    const [, method = "", path = ""] =
      REQUEST.exec(shaped(setting.value, REQUEST, "a method and a path, such as GET /v1/items/*")) ?? [];
    credentialOf(all, setting).allow.push({ method: method.toUpperCase(), path });
  },
  "approvals.timeout": approvals("timeoutMs", parseDuration),
  "approvals.webhook": approvals("webhook", parseWebhook),
  "approvals.command": ({ approvals }, setting, folder) => addWord(approvals.command, setting, folder),
  "containment.mode": containment("mode", (text) => parseChoice(text, ["enforce", "report"])),
  "containment.quiet": containment("quietMs", parseDuration),
  "containment.terminate_after": containment("terminateAfterMs", parseDuration),
  "containment.after_termination": containment("afterTermination", (text) =>
    parseChoice(text, ["release", "never"]),
  ),
  "containment.heartbeat": containment("heartbeatMs", parseDuration),
  "containment.plea": containment("pleaMs", (text) => parseDuration(text, "30s")),
  "containment.lease": containment("lease", parseSwitch),
  "containment.declared": containment("declared", parseSwitch),
  "containment.decoys": containment("decoys", parseSwitch),
  "containment.mass_files": containment("massFiles", (text) => Math.max(1, parseCount(text))),
  "containment.expendable": ({ containment }, { value }, folder) =>
    addOnce(containment.expendable, parsePath(value, folder)),
  "record.retention": record("retentionMs", (text) => parseDuration(text, "36500d")),
  "record.prompts": record("prompts", parseSwitch),
  "record.reads": record("reads", parseSwitch),
};

/** Fills in and checks what only shows once every file has been read. */
export function completeWardenPolicy({ servers, credentials, prices, budgets }: DraftConstitution): void {
  for (const [name, { command, url, key, read, write, hosts, environment }] of Object.entries(servers)) {
    if (command.length > 0 === (url !== undefined))
      throw invalid(`server ${name} needs either a command or a url`);
    if (!url && key)
      throw invalid(`server ${name} is local, and takes no key`, "name the variable under environment");
    if (url && [read, write, hosts, environment].some((grants) => grants.length > 0))
      throw invalid(`server ${name} is remote, so read, write, hosts and environment cannot apply to it`);
  }
  for (const [name, route] of Object.entries(credentials)) {
    route.url ||= USUAL_UPSTREAMS[route.kind]?.url ?? "";
    route.key ||= USUAL_UPSTREAMS[route.kind]?.key ?? "";
    if (!route.url || !route.key) throw invalid(`credential ${name} needs a ${route.url ? "key" : "url"}`);
    if (route.user && route.header) throw invalid(`credential ${name} takes a user or a header, not both`);
    if (route.kind === "http" && route.allow.length === 0)
      throw invalid(`credential ${name} allows no request`, 'list them, as in allow: ["GET /v1/items/*"]');
  }
  for (const [model, { input, output }] of Object.entries(prices)) {
    if (input === undefined || output === undefined)
      throw invalid(`the price of ${model} needs input and output`);
  }
  if (budgets.cost !== undefined && Object.keys(prices).length === 0)
    throw invalid("budgets.cost needs prices", 'add them, as in prices: { "*": { input: 3, output: 15 } }');
}

function entryIn<Entry>(entries: Record<string, Entry>, name: string, blank: Entry): Entry {
  if (!Object.hasOwn(entries, name)) Object.defineProperty(entries, name, { value: blank, enumerable: true });
  return entries[name] as Entry;
}

function namedIn<Entry>(entries: Record<string, Entry>, { name = "" }: Setting, blank: Entry): Entry {
  if (!NAME.test(name))
    throw invalid(
      `"${name}" cannot be a name here`,
      "use up to 32 letters, digits, and single dashes or underscores",
    );
  const entry = entryIn(entries, name, blank);
  if (Object.keys(entries).length > NAMES_MAX) throw invalid(`this section holds at most ${NAMES_MAX} names`);
  return entry;
}

function serverOf({ servers }: DraftConstitution, setting: Setting): DraftServer {
  return namedIn(servers, setting, { command: [], read: [], write: [], hosts: [], environment: [] });
}

function credentialOf({ credentials }: DraftConstitution, setting: Setting): DraftCredential {
  const kind = CREDENTIAL_KINDS.find((candidate) => candidate === setting.name) ?? "http";
  return namedIn(credentials, setting, { kind, url: "", key: "", allow: [] });
}

/** A later file's command replaces an earlier one. It will not start in `folder`, so paths are made absolute. */
function addWord(command: string[], { value, index }: Setting, folder: string): void {
  if (index === 0) command.length = 0;
  if (value.includes("\0")) throw invalid("an argument cannot hold a NUL character");
  const isPath = /^(?:\.\.?|~)(?:\/|$)/.test(value) || (index === 0 && value.includes("/"));
  command.push(isPath ? parsePath(value, folder) : value);
}

function parseTool(text: string): string {
  return shaped(text, TOOL_PATTERN, "one tool's name, such as files__read_file or files__read_*");
}

function parseBaseUrl(text: string): string {
  const url = parseUpstream(text);
  if (/[?#]/.test(url)) throw invalid("a base URL has no query and no fragment");
  return url;
}

function parseWebhook(text: string): string {
  return text.includes(":") ? parseUpstream(text) : parseKeyVariable(text);
}

function shaped(text: string, shape: RegExp, what: string): string {
  if (shape.test(text)) return text;
  throw invalid(`"${text}" is not ${what}`);
}
