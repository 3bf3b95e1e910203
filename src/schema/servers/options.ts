import { LoricaError } from "../../base/errors.js";
import { crossesNetworkInClear } from "../../policy/constitution/values.js";
import { type ChatRequest, PROTOCOLS, type ServerProtocol } from "./protocols.js";
import type { ChatMessage, GenerateOptions } from "./types.js";

const ATTEMPTS_MAX = 10;
const TOKENS_MAX = 1_000_000;
const TIMEOUT_MS_MAX = 24 * 3_600_000;

export interface ServerEndpoint {
  readonly url: URL;
  readonly key: string | undefined;
  readonly timeoutMs: number;
  readonly signal: AbortSignal | undefined;
}

export interface GenerateConfig {
  readonly protocol: ServerProtocol;
  readonly endpoint: ServerEndpoint;
  readonly chat: ChatRequest;
  readonly attempts: number;
}

/**
 * Validates the options and fills in defaults. No error quotes a value, because a key is easily put in the
 * wrong option.
 */
export function parseGenerateOptions(options: GenerateOptions): GenerateConfig {
  const { server, model, temperature, extra, signal } = options;
  if (!Object.hasOwn(PROTOCOLS, server))
    throw usageError(`server must be one of ${Object.keys(PROTOCOLS).join(", ")}`);
  const protocol = PROTOCOLS[server];
  if (protocol.needsModel && !model) throw usageError(`${server} needs the name of a model`);
  if (temperature !== undefined && !(Number.isFinite(temperature) && temperature >= 0))
    throw usageError("temperature must be a number, 0 or more");
  const url = buildChatUrl(options.url, protocol);
  const key = options.key?.trim() || undefined;
  if (key && !/^[!-~]+$/.test(key)) throw usageError("key holds a character that no HTTP header can");
  if (key && crossesNetworkInClear(url))
    throw usageError(
      "plain http would carry the key across the network in the clear",
      "use https, or a tunnel to the loopback",
    );
  const timeoutMs = checkCount("timeoutMs", options.timeoutMs ?? 120_000, TIMEOUT_MS_MAX);
  const maxTokens = checkCount("maxTokens", options.maxTokens ?? 4096, TOKENS_MAX);
  return {
    protocol,
    endpoint: { url, key, timeoutMs, signal },
    chat: { model, temperature, extra, maxTokens, messages: toMessages(options.prompt) },
    attempts: checkCount("attempts", options.attempts ?? 3, ATTEMPTS_MAX),
  };
}

function buildChatUrl(text: string, protocol: ServerProtocol): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    throw usageError("url must be the server's http:// or https:// URL", "there is no default");
  if (url.username || url.password) throw usageError("url holds a login", "give the secret as key");
  url.pathname = protocol.route(url.pathname.replace(/\/$/, ""));
  return url;
}

function toMessages(prompt: GenerateOptions["prompt"]): readonly ChatMessage[] {
  if (typeof prompt === "string") return [{ role: "user", content: prompt }];
  if (Array.isArray(prompt) && prompt.length > 0 && prompt.every((message) => message?.role)) return prompt;
  throw usageError("prompt must be a text, or a list of { role, content }");
}

function checkCount(name: string, value: number, most: number): number {
  if (Number.isInteger(value) && value >= 1 && value <= most) return value;
  throw usageError(`${name} must be a whole number from 1 to ${most}`);
}

function usageError(message: string, hint?: string): LoricaError {
  return new LoricaError("USAGE", message, hint);
}
