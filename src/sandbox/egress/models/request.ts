// Reads a request to a model.
import { stringifyExact } from "../../../base/exact-json.js";
import { hasTooManyJsonContainers } from "../../../base/streams.js";
import { isJsonMapping } from "../../../policy/constitution/document.js";
import { ANTHROPIC } from "./apis/anthropic.js";
import { CHAT } from "./apis/chat.js";
import { GEMINI } from "./apis/gemini.js";
import { RESPONSES } from "./apis/responses.js";
import { parseJson } from "./apis/values.js";
import type { ModelApi } from "./model.js";
import { type Fields, fieldsOf, listOf } from "./usage/fields.js";

const MODEL_APIS: readonly ModelApi[] = [ANTHROPIC, CHAT, RESPONSES, GEMINI];
const MODEL_CHARACTERS_MAX = 200;

export interface ModelRequest {
  readonly api: ModelApi;
  readonly model: string;
  /** The body as the agent sent it, unless `fields` have been changed since. */
  readonly body: Buffer | undefined;
  readonly fields: Fields;
  readonly conversation: readonly Fields[];
  readonly isStreamed: boolean;
  /** True for a chat stream that would not report its usage. The warden asks for that, and hides the reply. */
  readonly lacksUsage: boolean;
  /** False for embeddings, and for a summary of the conversation, in which old calls may be repeated. */
  readonly hasCalls: boolean;
  /** The names of the tools that the request offers. */
  readonly tools: readonly string[];
  /** True if the model must call one particular tool. Libraries get structured output in this way. */
  readonly forcesTool: boolean;
}

/** Returns the API of the model call that is posted to this path, or undefined for any other request. */
export function modelApiAt(path: string): ModelApi | undefined {
  return MODEL_APIS.find((api) => api.path.test(path));
}

/** Returns undefined unless the body is JSON and the model is named, since the call could not be counted. */
export function readModelRequest(api: ModelApi, path: string, body: Buffer): ModelRequest | undefined {
  const fields = parseBody(body);
  const model = api === GEMINI ? /([^/]+):\w+$/.exec(path)?.[1] : fields?.model;
  if (!fields || typeof model !== "string") return undefined;
  const given = fields[api.conversationField];
  const isStreamed = api === GEMINI ? /:stream\w+$/i.test(path) : fields.stream === true;
  return {
    api,
    model: model.slice(0, MODEL_CHARACTERS_MAX),
    body,
    fields,
    conversation: typeof given === "string" ? [{ role: "user", content: given }] : listOf(given),
    isStreamed,
    ...readToolChoice(fields),
    lacksUsage: api === CHAT && isStreamed && fieldsOf(fields.stream_options).include_usage !== true,
    hasCalls: !/(?:\/compact|\/embeddings|EmbedContents?)\/?$/i.test(path),
  };
}

/** Withdraws the offer of each denied tool that the vendor would run itself, since the gate sees no call to it in time. */
export function withoutVendorTools(request: ModelRequest, isDenied: (tool: string) => boolean): ModelRequest {
  const fields = request.api.withoutVendorTools(request.fields, isDenied);
  return fields === request.fields ? request : { ...request, body: undefined, fields };
}

/**
 * Returns the body to send upstream, with `conversation` in place of the request's own. Unless something has
 * to change, that is the agent's own bytes.
 */
export function buildBody(request: ModelRequest, conversation: readonly Fields[]): Buffer {
  const { api, fields, lacksUsage } = request;
  if (request.body && conversation === request.conversation && !lacksUsage) return request.body;
  const changed = {
    ...fields,
    ...(conversation !== request.conversation && { [api.conversationField]: conversation }),
    ...(lacksUsage && { stream_options: { ...fieldsOf(fields.stream_options), include_usage: true } }),
  };
  return Buffer.from(stringifyExact(changed));
}

function readToolChoice(fields: Fields): Pick<ModelRequest, "tools" | "forcesTool"> {
  const tools = listOf(fields.tools ?? fields.functions)
    .flatMap((tool) => (tool.functionDeclarations ? listOf(tool.functionDeclarations) : [tool]))
    .map((tool) => fieldsOf(tool.function ?? tool.custom ?? tool).name)
    .filter((name) => typeof name === "string");
  const choice = fields.tool_choice ?? fields.function_call;
  const { name, function: named, type = choice } = fieldsOf(choice);
  const { mode } = fieldsOf(fieldsOf(fields.toolConfig).functionCallingConfig);
  const needsAny = type === "required" || type === "any" || mode === "ANY";
  return { tools, forcesTool: Boolean(name ?? named) || (needsAny && tools.length === 1) };
}

function parseBody(body: Buffer): Fields | undefined {
  try {
    const fields = hasTooManyJsonContainers(body) ? undefined : parseJson(body.toString());
    return isJsonMapping(fields) ? fields : undefined;
  } catch {
    return undefined;
  }
}
