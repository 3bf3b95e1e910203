// The hook protocol of Claude Code, which Codex speaks too.

import { isAbsolute } from "node:path";
import { errorMessage } from "../../../base/errors.js";
import { AGENT_NUMBERS_MAX, parseExact } from "../../../base/exact-json.js";
import { redactText, secretValues } from "../../../base/secrets.js";
import { hasTooManyParts } from "../../../base/streams.js";
import { isSection } from "../../../policy/constitution/document.js";
import { toolNameOf } from "../../../warden/client/host-line.js";
import type { Report } from "../../../warden/client/protocol.js";
import type { HookAnswer, HookDesk, HookedCall, HookInterpreter } from "../../../warden/hooks/desk.js";
import { CODING_AGENTS } from "../hosts.js";
import type { HookDialect } from "../model.js";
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
  desk(): Promise<HookDesk>;
}

const HANDLERS = new Map<string, (event: Event) => Promise<HookAnswer>>([
  ["PreToolUse", judge],
  ["PostToolUse", (event) => report(event, reportOfReturn(event.dialect, event.fields))],
  ["PostToolUseFailure", (event) => report(event, reportOfFailure(event.fields))],
  ["UserPromptSubmit", recall],
  ["Stop", endTurn],
  ["SessionEnd", async ({ desk }) => (await desk()).noteEnd("conversation").then(() => SILENCE)],
]);

export const interpret: HookInterpreter = async (host, input, deskAt) => {
  try {
    const dialect = CODING_AGENTS.find(({ name }) => name === host)?.hooks;
    if (!dialect) throw new Error(`${host} has no hooks`);
    const fields = parse(input);
    const name = textIn(fields, "hook_event_name");
    const handler = HANDLERS.get(name);
    if (!handler && "tool_name" in fields) throw new Error("this event is not one that Lorica knows");
    const conversation = textIn(fields, "session_id", "unnamed").slice(0, 256);
    const folder = [textIn(fields, "cwd", "")].find(isAbsolute);
    const desk = (): Promise<HookDesk> => deskAt({ conversation, folder });
    return (await handler?.({ dialect, fields, conversation, folder, desk })) ?? SILENCE;
  } catch (error) {
    return failedHook(input, error);
  }
};

function parse(input: Buffer): Fields {
  if (hasTooManyParts(input)) throw new Error("the hook's input has too many parts");
  let fields: unknown;
  try {
    fields = parseExact(new TextDecoder().decode(input), AGENT_NUMBERS_MAX);
  } catch (error) {
    if (error instanceof RangeError) throw new Error(`the hook's input is too large: ${error.message}`);
    throw new Error("the hook's input is not JSON");
  }
  if (isSection(fields)) return fields;
  throw new Error("the hook's input is not a JSON object");
}

function textIn(fields: Fields, name: string, otherwise?: string): string {
  const value = fields[name] === "" ? otherwise : (fields[name] ?? otherwise);
  if (typeof value === "string") return value;
  throw new Error(`the hook's input has no text for ${name}`);
}

/** Whether it is a tool of Lorica's gateway, which puts each call before the gate itself. */
function isGateways({ fields }: Event, { servers }: HookDesk): boolean {
  const name = textIn(fields, "tool_name");
  const { name: server = "lorica", source = "user" } = isSection(fields.mcp_server) ? fields.mcp_server : {};
  const isOurs = server === "lorica" && ["user", "dynamic"].includes(String(source));
  return isOurs && ["lorica", ...servers].some((each) => name.startsWith(`mcp__lorica__${each}__`));
}

function callOf({ dialect, fields, folder }: Event): HookedCall {
  const name = textIn(fields, "tool_name");
  const input =
    dialect.sendsTextInput && typeof fields.tool_input === "string"
      ? { command: fields.tool_input }
      : fields.tool_input;
  if (!isSection(input)) throw new Error("the hook's input has no object for tool_input");
  const tool = toolNameOf(name);
  const builtIn = Object.hasOwn(dialect.tools, name) ? dialect.tools[name] : undefined;
  return {
    host: dialect.host,
    hostCall: toolNameOf(textIn(fields, "tool_use_id", tool)),
    tool,
    arguments: input,
    effects: builtIn?.effects?.(input, folder),
    isUnkept: name.includes("__lorica__memory_"), // The gateway, under a name or scope of the user's.
    readsOnly: builtIn?.isReadOnly ?? false,
  };
}

async function judge(event: Event): Promise<HookAnswer> {
  const call = callOf(event);
  const desk = await event.desk();
  const refused = isGateways(event, desk) ? undefined : await desk.propose(call);
  // An "allow" would skip the host's own question to its user.
  if (!refused) return SILENCE;
  const decision = { permissionDecision: "deny", permissionDecisionReason: refused.message };
  // The exit code blocks even where the JSON is not understood.
  return { ...saying("PreToolUse", decision), code: 2, stderr: `${refused.message}\n` };
}

async function report(event: Event, outcome: Report): Promise<HookAnswer> {
  const call = callOf(event);
  const desk = await event.desk();
  if (!isGateways(event, desk)) await desk.report(call, outcome);
  return SILENCE;
}

async function recall(event: Event): Promise<HookAnswer> {
  const prompt = textIn(event.fields, "prompt", "");
  if (prompt.trim() === "") return SILENCE;
  const desk = await event.desk();
  const reply = await desk.useMemory("recall", { query: prompt.slice(0, QUERY_CHARACTERS_MAX) });
  // Only now, or the prompt would find itself. A host's own wake-up calls are not the user's words.
  const isUsers = ["user", "sdk"].includes(textIn(event.fields, "source", "user"));
  const trouble = isUsers ? await save(desk, event, "user", prompt).catch(errorMessage) : undefined;
  const additionalContext = reply.allowed && reply.text;
  const answer = additionalContext ? saying("UserPromptSubmit", { additionalContext }) : SILENCE;
  return trouble ? { ...answer, stderr: `Lorica did not save this prompt: ${trouble}\n` } : answer;
}

async function endTurn(event: Event): Promise<HookAnswer> {
  const desk = await event.desk();
  await save(desk, event, "assistant", textIn(event.fields, "last_assistant_message", "")).finally(() =>
    desk.noteEnd("turn"),
  );
  return SILENCE;
}

async function save(desk: HookDesk, { conversation }: Event, role: string, text: string): Promise<void> {
  if (text.trim() === "") return;
  await desk.useMemory("add", { session: conversation, role, text: startOf(text) });
}

/** Half a secret would no longer be recognised, so secrets are redacted before the cut. */
function startOf(text: string): string {
  if (text.length <= SAVED_CHARACTERS_MAX) return text;
  const known = secretValues(process.env);
  return redactText(text.slice(0, SAVED_CHARACTERS_MAX + SECRET_CHARACTERS_MAX), known).slice(
    0,
    SAVED_CHARACTERS_MAX,
  );
}

function saying(hookEventName: string, output: object): HookAnswer {
  return { ...SILENCE, stdout: `${JSON.stringify({ hookSpecificOutput: { hookEventName, ...output } })}\n` };
}
