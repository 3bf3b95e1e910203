// Answers the hook events of a coding agent: gates and records tool calls, and recalls and saves memories.
// The protocol is Claude Code's, and a `HookDialect` describes how a host departs from it.

import { isAbsolute } from "node:path";
import { errorMessage } from "../../../base/errors.js";
import { AGENT_NUMBERS_MAX, parseExact } from "../../../base/exact-json.js";
import { redactText, secretValues } from "../../../base/secrets.js";
import { hasTooManyJsonContainers } from "../../../base/streams.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { describeReportedCall } from "../../../sandbox/profile/tools.js";
import { sanitizeToolName } from "../../../warden/client/host-client.js";
import type { OutcomeReport } from "../../../warden/client/protocol.js";
import type { HookAnswer, HookBackend, HookedCall, HookInterpreter } from "../../../warden/hooks/model.js";
import { CODING_AGENTS } from "../hosts.js";
import type { HookDialect } from "../model.js";
import { findBuiltInProfile } from "../profile/built-in.js";
import { failedHook } from "./failure.js";
import { reportOfFailure, reportOfReturn } from "./outcomes.js";

const SAVED_CHARACTERS_MAX = 100_000;
const SECRET_CHARACTERS_MAX = 10_000;
const QUERY_CHARACTERS_MAX = 10_000;
const SILENCE: HookAnswer = { code: 0, stdout: "", stderr: "" };

type Fields = Readonly<Record<string, unknown>>;

interface Event {
  readonly dialect: HookDialect;
  readonly fields: Fields;
  readonly conversation: string;
  readonly folder: string | undefined;
  backend(): Promise<HookBackend>;
}

const HANDLERS = new Map<string, (event: Event) => Promise<HookAnswer>>([
  ["PreToolUse", gateCall],
  ["PostToolUse", (event) => report(event, reportOfReturn(event.dialect, event.fields))],
  ["PostToolUseFailure", (event) => report(event, reportOfFailure(event.fields))],
  ["UserPromptSubmit", recall],
  ["Stop", endTurn],
  ["SessionEnd", async ({ backend }) => (await backend()).noteEnd("conversation").then(() => SILENCE)],
]);

/** Answers one event. It never rejects: any failure becomes an answer that blocks the call. */
export const interpret: HookInterpreter = async (host, input, openBackend) => {
  try {
    const dialect = CODING_AGENTS.find(({ name }) => name === host)?.hooks;
    if (!dialect) throw new Error(`${host} has no hooks`);
    const fields = parse(input);
    const name = requireText(fields, "hook_event_name");
    const handler = HANDLERS.get(name);
    if (!handler && "tool_name" in fields) throw new Error("this event is not one that Lorica knows");
    const conversation = requireText(fields, "session_id", "unnamed").slice(0, 256);
    const folder = [requireText(fields, "cwd", "")].find(isAbsolute);
    const backend = (): Promise<HookBackend> => openBackend({ conversation, folder });
    return (await handler?.({ dialect, fields, conversation, folder, backend })) ?? SILENCE;
  } catch (error) {
    return failedHook(input, error);
  }
};

function parse(input: Buffer): Fields {
  if (hasTooManyJsonContainers(input)) throw new Error("the hook's input has too many parts");
  let fields: unknown;
  try {
    fields = parseExact(new TextDecoder().decode(input), AGENT_NUMBERS_MAX);
  } catch (error) {
    if (error instanceof RangeError) throw new Error(`the hook's input is too large: ${error.message}`);
    throw new Error("the hook's input is not JSON");
  }
  if (isJsonMapping(fields)) return fields;
  throw new Error("the hook's input is not a JSON object");
}

function requireText(fields: Fields, name: string, otherwise?: string): string {
  const value = fields[name] === "" ? otherwise : (fields[name] ?? otherwise);
  if (typeof value === "string") return value;
  throw new Error(`the hook's input has no text for ${name}`);
}

/** True for a tool of Lorica's MCP gateway, which puts each call through the gate itself. */
function isGatewayTool({ fields }: Event, { servers }: HookBackend): boolean {
  const name = requireText(fields, "tool_name");
  const { name: server = "lorica", source = "user" } = isJsonMapping(fields.mcp_server)
    ? fields.mcp_server
    : {};
  const isOurs = server === "lorica" && ["user", "dynamic"].includes(String(source));
  return isOurs && ["lorica", ...servers].some((each) => name.startsWith(`mcp__lorica__${each}__`));
}

function readCall({ dialect, fields, folder }: Event): HookedCall {
  const name = requireText(fields, "tool_name");
  const given =
    dialect.sendsTextInput && typeof fields.tool_input === "string"
      ? { command: fields.tool_input }
      : fields.tool_input;
  if (!isJsonMapping(given)) throw new Error("the hook's input has no object for tool_input");
  const input = (folder && dialect.tidyArguments?.(name, given, folder)) || given;
  const tool = sanitizeToolName(name);
  const { effects, isReadOnly = false } = describeReportedCall(
    findBuiltInProfile(dialect.host)?.tools ?? {},
    name,
    input,
    folder,
  );
  return {
    host: dialect.host,
    hostCall: sanitizeToolName(requireText(fields, "tool_use_id", tool)),
    tool,
    arguments: input,
    effects,
    // Also matches the gateway when the user registered it under another name or scope.
    isUnkept: name.includes("__lorica__memory_"),
    isReadOnly,
    mayRepeat: dialect.tidyArguments !== undefined && "tool_use_id" in fields,
  };
}

async function gateCall(event: Event): Promise<HookAnswer> {
  const call = readCall(event);
  const backend = await event.backend();
  const refused = isGatewayTool(event, backend) ? undefined : await backend.propose(call);
  // Stay silent rather than answer "allow", which would skip the host's own permission prompt.
  if (!refused) return SILENCE;
  const decision = { permissionDecision: "deny", permissionDecisionReason: refused.message };
  // Exit code 2 blocks the call even if the host does not understand the JSON.
  return { ...hookOutput("PreToolUse", decision), code: 2, stderr: `${refused.message}\n` };
}

async function report(event: Event, outcome: OutcomeReport): Promise<HookAnswer> {
  const call = readCall(event);
  const backend = await event.backend();
  if (!isGatewayTool(event, backend)) await backend.report(call, outcome);
  return SILENCE;
}

async function recall(event: Event): Promise<HookAnswer> {
  const prompt = requireText(event.fields, "prompt", "");
  if (prompt.trim() === "") return SILENCE;
  const backend = await event.backend();
  const reply = await backend.useMemory("recall", { query: prompt.slice(0, QUERY_CHARACTERS_MAX) });
  // Save after recalling, or the prompt would match itself. Prompts that the host generates are not saved.
  const isFromUser = ["user", "sdk"].includes(requireText(event.fields, "source", "user"));
  const saveError = isFromUser ? await save(backend, event, "user", prompt).catch(errorMessage) : undefined;
  const additionalContext = reply.allowed && reply.text;
  const answer = additionalContext ? hookOutput("UserPromptSubmit", { additionalContext }) : SILENCE;
  return saveError ? { ...answer, stderr: `Lorica did not save this prompt: ${saveError}\n` } : answer;
}

async function endTurn(event: Event): Promise<HookAnswer> {
  const backend = await event.backend();
  await save(backend, event, "assistant", requireText(event.fields, "last_assistant_message", "")).finally(
    () => backend.noteEnd("turn"),
  );
  return SILENCE;
}

async function save(
  backend: HookBackend,
  { conversation }: Event,
  role: string,
  text: string,
): Promise<void> {
  if (text.trim() === "") return;
  await backend.useMemory("add", { session: conversation, role, text: truncateForMemory(text) });
}

/** Truncates a text. Half a secret would not be recognised, so it is redacted first. */
function truncateForMemory(text: string): string {
  if (text.length <= SAVED_CHARACTERS_MAX) return text;
  const known = secretValues(process.env);
  return redactText(text.slice(0, SAVED_CHARACTERS_MAX + SECRET_CHARACTERS_MAX), known).slice(
    0,
    SAVED_CHARACTERS_MAX,
  );
}

function hookOutput(hookEventName: string, output: object): HookAnswer {
  return { ...SILENCE, stdout: `${JSON.stringify({ hookSpecificOutput: { hookEventName, ...output } })}\n` };
}
