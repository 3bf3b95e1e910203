import { LoricaError } from "../../base/errors.js";
import { crossesNetworkInClear } from "../../policy/constitution/values.js";
import type { GenerateOptions, Message } from "./model.js";
import { PROTOCOLS, type Protocol, type Question } from "./protocols.js";

const ATTEMPTS_MAX = 10;
const TOKENS_MAX = 1_000_000;
const TIMEOUT_MS_MAX = 24 * 3_600_000;

export interface Endpoint {
  readonly url: URL;
  readonly key: string | undefined;
  readonly timeoutMs: number;
  readonly signal: AbortSignal | undefined;
}

export interface Plan {
  readonly protocol: Protocol;
  readonly endpoint: Endpoint;
  readonly question: Question;
  readonly attempts: number;
}

/** Validates the options and fills in defaults. No error quotes a value, because a key is easily put in the wrong option. */
export function checkOptions(options: GenerateOptions): Plan {
  const { server, model, temperature, extra, signal } = options;
  if (!Object.hasOwn(PROTOCOLS, server))
    throw misuse(`server must be one of ${Object.keys(PROTOCOLS).join(", ")}`);
  const protocol = PROTOCOLS[server];
  if (protocol.needsModel && !model) throw misuse(`${server} needs the name of a model`);
  if (temperature !== undefined && !(Number.isFinite(temperature) && temperature >= 0))
    throw misuse("temperature must be a number, 0 or more");
  const url = routeOf(options.url, protocol);
  const key = options.key?.trim() || undefined;
  if (key && !/^[!-~]+$/.test(key)) throw misuse("key holds a character that no HTTP header can");
  if (key && crossesNetworkInClear(url))
    throw misuse(
      "plain http would carry the key across the network in the clear",
      "use https, or a tunnel to the loopback",
    );
  const timeoutMs = countOf("timeoutMs", options.timeoutMs ?? 120_000, TIMEOUT_MS_MAX);
  const maxTokens = countOf("maxTokens", options.maxTokens ?? 4096, TOKENS_MAX);
  return {
    protocol,
    endpoint: { url, key, timeoutMs, signal },
    question: { model, temperature, extra, maxTokens, messages: messagesOf(options.prompt) },
    attempts: countOf("attempts", options.attempts ?? 3, ATTEMPTS_MAX),
  };
}

function routeOf(text: string, protocol: Protocol): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    throw misuse("url must be the server's http:// or https:// URL", "there is no default");
  if (url.username || url.password) throw misuse("url holds a login", "give the secret as key");
  url.pathname = protocol.route(url.pathname.replace(/\/$/, ""));
  return url;
}

function messagesOf(prompt: GenerateOptions["prompt"]): readonly Message[] {
  if (typeof prompt === "string") return [{ role: "user", content: prompt }];
  if (Array.isArray(prompt) && prompt.length > 0 && prompt.every((message) => message?.role)) return prompt;
  throw misuse("prompt must be a text, or a list of { role, content }");
}

function countOf(name: string, value: number, most: number): number {
  if (Number.isInteger(value) && value >= 1 && value <= most) return value;
  throw misuse(`${name} must be a whole number from 1 to ${most}`);
}

function misuse(message: string, hint?: string): LoricaError {
  return new LoricaError("USAGE", message, hint);
}
