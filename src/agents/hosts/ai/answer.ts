import { errorMessage } from "../../../base/errors.js";
import type { OutcomeReport } from "../../../warden/client/protocol.js";
import type { SdkFinish, SdkPart } from "./sdk.js";
import { reportedUsage, wholeTokens } from "./usage.js";

const CHARACTERS_PER_TOKEN = 4;
const WEB_SEARCH = /^web_?search/i;

interface ToolCall {
  readonly tool: string | undefined;
  /** Set if the provider ran the tool. The gate never sees such a call, so this is its only record. */
  readonly byProvider?: { readonly input: unknown; result?: unknown };
}

/** Collects a model's answer, whole or streamed, for the record and the memory. */
export class AnswerCollector {
  text = "";
  readonly #toolCalls = new Map<string | undefined, ToolCall>();
  #characters = 0;
  #ending: SdkFinish | undefined;
  #error: string | undefined;

  constructor(private readonly promptCharacters: number) {}

  add(part: SdkPart): void {
    const { type, toolCallId, toolName: tool, input } = part;
    const text = part.text ?? part.delta ?? "";
    this.#characters += text.length;
    if (type === "text" || type === "text-delta") this.text += text;
    else if (type === "finish") this.#ending = part;
    else if (type === "error") this.fail(part.error);
    else if (type === "tool-call")
      this.#toolCalls.set(toolCallId, { tool, ...(part.providerExecuted && { byProvider: { input } }) });
    else if (type === "tool-result") {
      const byProvider = { input: this.#toolCalls.get(toolCallId)?.byProvider?.input, result: part.result };
      this.#toolCalls.set(toolCallId, { tool, byProvider });
    }
  }

  fail(error: unknown): void {
    this.#error ??= errorMessage(Object(error).message ?? error);
  }

  /**
   * The outcome to seal. Like the prompt's text, the answer's is left out, because it may repeat recalled
   * memories.
   */
  report(): OutcomeReport {
    const reason = this.#ending?.finishReason;
    const finishReason = typeof reason === "object" ? reason.unified : reason;
    const error = this.#error ?? (this.#ending ? undefined : "the stream ended before the answer did");
    const toolCalls = [...this.#toolCalls].map(([id, call]) => ({ id, ...call }));
    const searches = toolCalls.filter(({ tool = "", byProvider }) => byProvider && WEB_SEARCH.test(tool));
    const usage = reportedUsage(this.#ending, searches.length);
    return {
      ok: error === undefined && finishReason !== "error",
      result: { finishReason, toolCalls, error, ...(!usage && { usageIsEstimated: true }) },
      // Without an estimate, a stream that is always cut short would cost nothing.
      usage: usage ?? {
        input: wholeTokens(this.promptCharacters / CHARACTERS_PER_TOKEN),
        output: wholeTokens(this.#characters / CHARACTERS_PER_TOKEN),
        estimated: true,
      },
    };
  }
}
