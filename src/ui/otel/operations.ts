// Names, attributes and metrics for model calls and tool calls, following OpenTelemetry's GenAI conventions.
import type { Usage } from "../../record/events.js";
import type { Measurement } from "./metrics.js";
import type { Attributes } from "./otlp.js";

export interface Operation {
  readonly name: string;
  readonly isClient: boolean;
  readonly attributes: Attributes;
  /** Returns the metric values for a call that actually ran. */
  measure(seconds: number, error: string | undefined, provenance: Attributes): Measurement[];
}

export function toolOperation(tool: string, callId: string): Operation {
  const kind = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool };
  return {
    name: `execute_tool ${tool}`,
    isClient: false,
    attributes: { ...kind, "gen_ai.tool.call.id": callId },
    measure: (seconds, error, provenance) => [
      ["gen_ai.execute_tool.duration", seconds, { ...kind, ...provenance, "error.type": error }],
    ],
  };
}

/**
 * `target` ends with the request's path, if the proxy saw the request. The provider name is derived from that
 * path, so it identifies the API format and not the company that served the request.
 */
export function modelOperation(model: string, usage: Partial<Usage> = {}, target?: string): Operation {
  const operation = operationAt(target ?? "");
  const kind = {
    "gen_ai.operation.name": operation,
    "gen_ai.provider.name": target && providerAt(target),
    "gen_ai.request.model": model,
  };
  return {
    name: `${operation} ${model}`,
    isClient: true,
    attributes: {
      ...kind,
      "gen_ai.usage.input_tokens": usage.input,
      "gen_ai.usage.output_tokens": usage.output,
      "gen_ai.usage.cache_read.input_tokens": usage.cacheRead || undefined,
      "gen_ai.usage.cache_creation.input_tokens": usage.cacheWrite || undefined,
      "lorica.usage.estimated": usage.estimated,
    },
    measure: (seconds, error, provenance) => [
      ["gen_ai.client.operation.duration", seconds, { ...kind, ...provenance, "error.type": error }],
      ...(["input", "output"] as const).flatMap((type): Measurement[] =>
        usage[type]
          ? [
              [
                "gen_ai.client.token.usage",
                usage[type],
                { ...kind, ...provenance, "gen_ai.token.type": type },
              ],
            ]
          : [],
      ),
    ],
  };
}

function operationAt(target: string): string {
  if (/\/embeddings\/?$/i.test(target)) return "embeddings";
  return /(?<!\/chat)\/completions\/?$/i.test(target) ? "text_completion" : "chat";
}

function providerAt(target: string): string {
  if (/\/messages\/?$/i.test(target)) return "anthropic";
  return /\/models\/[^/]+:\w+$/.test(target) ? "gcp.gemini" : "openai";
}
