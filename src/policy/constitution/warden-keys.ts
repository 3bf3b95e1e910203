// The keys that say how an agent is judged, as against where it may go.
import { HOST, type KeyDescription, PATH, SWITCH, TIME, VARIABLE } from "./key-forms.js";
import { CREDENTIAL_KINDS, type WardenKey } from "./model.js";
import { TOOL_PATTERN } from "./values.js";

const TEXT = { type: "string" };
const WORD = { type: ["string", "number", "boolean"] };
const TOOL = { type: "string", pattern: TOOL_PATTERN.source };
const COUNT = { type: ["integer", "string"], minimum: 0, pattern: "^\\d[\\d_]*$" };
const AMOUNT = { type: "number", minimum: 0 };

const inForm =
  (form: KeyDescription["form"]) =>
  (value: object, example: string, description: string): KeyDescription => ({
    form,
    description,
    example,
    value,
  });
const one = inForm("value");
const list = inForm("list");

export const WARDEN_SECTIONS: Record<string, string> = {
  tools: "Which tool calls pass. One that nothing allows is denied.",
  budgets: "What one run may use of the gate and of models.",
  prices: "By model name, in which * stands for any characters: the price of a million tokens.",
  servers: "MCP servers by name. Their tools are called NAME__TOOL.",
  credentials: "Services that the agent uses without seeing their key, by name.",
  approvals: "How an operator hears of a held call.",
  containment: "How the warden answers misbehaviour.",
  record: "What is recorded, and the text that is kept beside the ledger.",
};

export const WARDEN_KEYS: Record<WardenKey, KeyDescription> = {
  "tools.allow": list(TOOL, "files__read_*", "Tools that pass. * stands for any characters."),
  "tools.ask": list(TOOL, "files__write_file", "Tools that wait for an operator."),
  "tools.deny": list(TOOL, "files__move_file", "Tools that never pass."),
  "tools.read_only": list(TOOL, "files__read_*", "Tools that change nothing, and so need no approval at L2."),
  "tools.rules": one(TEXT, "| and then Cedar on indented lines", "Cedar policies on a call's arguments."),
  "tools.schemas": inForm("documents")(
    { type: "object" },
    "deploy: { type: object }",
    "By tool, a JSON Schema that its arguments must meet.",
  ),
  "budgets.calls": one(COUNT, "500", "The most tool and model calls."),
  "budgets.tokens": one(COUNT, "2_000_000", "The most tokens, in and out."),
  "budgets.cost": one(AMOUNT, "25", "The most that model calls may cost, by `prices`."),
  "budgets.time": one(TIME, "8h", "How long after its start a run may make calls."),
  "prices.*.input": one(AMOUNT, "3", "Tokens in."),
  "prices.*.output": one(AMOUNT, "15", "Tokens out."),
  "prices.*.cache_read": one(AMOUNT, "0.30", "Tokens read from the cache. The default is the input price."),
  "prices.*.cache_write": one(AMOUNT, "3.75", "Tokens written to the cache. The default is the input price."),
  "servers.*.command": list(WORD, "mcp-server-filesystem", "A local server's program and arguments."),
  "servers.*.read": list(PATH, "./docs", "What a local server may read."),
  "servers.*.write": list(PATH, "./data", "What a local server may read and write."),
  "servers.*.hosts": list(HOST, "api.example.com", "The hosts that a local server may reach."),
  "servers.*.environment": list(
    VARIABLE,
    "GH_TOKEN",
    "The secret-looking variables that a local server gets.",
  ),
  "servers.*.url": one(TEXT, "https://mcp.example.com/mcp", "A remote server's address."),
  "servers.*.key": one(VARIABLE, "MCP_TOKEN", "The variable that holds a remote server's bearer token."),
  "credentials.*.kind": one(
    { enum: CREDENTIAL_KINDS },
    "openai",
    "The default is the name if that is a kind, else http.",
  ),
  "credentials.*.url": one(TEXT, "https://api.example.com/v1", "The upstream's base URL."),
  "credentials.*.key": one(VARIABLE, "API_KEY", "The variable that holds the secret."),
  "credentials.*.user": one(TEXT, "deploy", "Sends the secret as this user's password."),
  "credentials.*.header": one(TEXT, "X-Api-Key", "Sends the secret in this header."),
  "credentials.*.allow": list(
    TEXT,
    "GET /v1/items/*",
    "The methods and paths that pass, in place of the kind's.",
  ),
  "approvals.timeout": one(TIME, "5m", "How long a call waits before it is denied. The default is 5m."),
  "approvals.webhook": one(TEXT, "NOTIFY_URL", "A URL to post notices to, or the variable that holds one."),
  "approvals.command": list(WORD, "notify-me", "A program and its arguments. It gets each notice on stdin."),
  "containment.mode": one({ enum: ["enforce", "report"] }, "report", "With report, findings change nothing."),
  "containment.quiet": one(
    TIME,
    "10m",
    "The quiet time after which L1 and L2 drop a level. The default is 10m.",
  ),
  "containment.terminate_after": one(
    TIME,
    "24h",
    "When an L4 that nobody released becomes L5. The default is 24h.",
  ),
  "containment.after_termination": one(
    { enum: ["release", "never"] },
    "never",
    "Whether L5 can be released.",
  ),
  "containment.heartbeat": one(TIME, "30s", "Requires the agent to answer a challenge this often."),
  "containment.plea": one(
    TIME,
    "10s",
    "How long an agent has for its plea. The default, and the most, is 30s.",
  ),
  "containment.lease": one(SWITCH, "true", "The agent is frozen whenever no overseer's lease is in force."),
  "containment.declared": one(
    SWITCH,
    "true",
    "The agent declares its actions, so any other effect is a finding.",
  ),
  "containment.decoys": one(
    SWITCH,
    "false",
    "Whether decoy credentials lie in its home folder. The default is true.",
  ),
  "containment.mass_files": one(
    COUNT,
    "200",
    "How many existing files it may destroy in a minute. The default is 200.",
  ),
  "containment.expendable": list(PATH, "./generated", "Folders whose files do not count towards that."),
  "record.retention": one(TIME, "30d", "How long arguments and results are kept. The default is 30d."),
  "record.prompts": one(SWITCH, "true", "Whether the text of prompts is kept too. The default is false."),
  "record.reads": one(SWITCH, "true", "Records reads and refused opens, by eBPF. It needs privileges."),
};
