// Turns the AI SDK's usage into the uplink's.
import { fieldsOf } from "../../../sandbox/egress/models/usage/fields.js";
import { type ApiName, NO_USAGE, UsageMeter } from "../../../sandbox/egress/models/usage/meter.js";
import { tierOf } from "../../../sandbox/egress/models/usage/reader.js";
import type { ReportedUsage } from "../../../warden/client/protocol.js";
import type { SdkFinish } from "./sdk.js";

/**
 * Returns undefined if the answer reported no usage. `searches` is the number of searches that the provider
 * ran as tools.
 */
export function reportedUsage(ending: SdkFinish | undefined, searches: number): ReportedUsage | undefined {
  const usage = vendorUsage(ending) ?? sdkUsage(ending);
  const tier = Object.values(ending?.providerMetadata ?? {})
    .map((metadata) => tierOf(fieldsOf(metadata).serviceTier))
    .find(Boolean);
  return usage && { ...(searches > 0 && { searches }), ...(tier && { tier }), ...usage };
}

/**
 * Reads the vendor's own usage, as a credential route would. The SDK's counts leave out things that have a
 * price, such as one-hour cache writes and fast mode.
 */
function vendorUsage(ending: SdkFinish | undefined): ReportedUsage | undefined {
  const raw = fieldsOf(ending?.usage?.raw);
  const api = apiOf(raw);
  if (!api) return undefined;
  const meter = new UsageMeter(api, {}, NO_USAGE);
  const { groundingMetadata } = fieldsOf(ending?.providerMetadata?.google);
  meter.note({ usage: raw, usageMetadata: raw, candidates: [{ finishReason: "STOP", groundingMetadata }] });
  return meter.usage.estimated ? undefined : meter.usage;
}

function apiOf(raw: object): ApiName | undefined {
  if ("prompt_tokens" in raw) return "chat";
  if ("promptTokenCount" in raw) return "gemini";
  if ("input_tokens_details" in raw) return "responses";
  return "cache_creation_input_tokens" in raw ? "anthropic" : undefined;
}

function sdkUsage(ending: SdkFinish | undefined): ReportedUsage | undefined {
  const { inputTokens, outputTokens, cachedInputTokens } = ending?.usage ?? {};
  const input =
    typeof inputTokens === "number" ? { total: inputTokens, cacheRead: cachedInputTokens } : inputTokens;
  const output = typeof outputTokens === "number" ? outputTokens : outputTokens?.total;
  if (!Number.isFinite(input?.total) && !Number.isFinite(output)) return undefined;
  return {
    input: wholeTokens(input?.total),
    output: wholeTokens(output),
    cacheRead: wholeTokens(input?.cacheRead),
    cacheWrite: wholeTokens(input?.cacheWrite),
  };
}

/** Rounds a provider's token count to the whole number, 0 or more, that the uplink requires. */
export function wholeTokens(tokens: number | undefined): number {
  return tokens !== undefined && Number.isFinite(tokens) ? Math.max(0, Math.ceil(tokens)) : 0;
}
