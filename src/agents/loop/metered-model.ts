import { parseExact } from "../../base/exact-json.js";
import { LOOP_HOST } from "../../record/tasks.js";
import { refusalError } from "../../warden/client/warden.js";
import { Claims, toRefusedReply } from "../../warden/endpoints/claims.js";
import type { AgentServices } from "../../warden/session/agent-services.js";
import type { Decider, DecisionRequest } from "./deciders/decider.js";

/**
 * A model behind the gate. Each call is sealed, counted against the constitution's budgets, and charged in
 * credits.
 */
export class MeteredModel {
  /** The credits used so far: one for each token read or written. */
  spent = 0;

  constructor(
    private readonly services: AgentServices,
    private readonly decider: Decider,
    private readonly settings: Pick<DecisionRequest, "tau" | "maxTokens" | "signal">,
  ) {}

  /** `value` is the JSON in the answer, if there is any. The caller must check it. */
  async ask(
    messages: DecisionRequest["messages"],
    schema: object,
  ): Promise<{ text: string; value: unknown }> {
    this.settings.signal.throwIfAborted();
    const call = { model: this.decider.name, prompt: messages, host: LOOP_HOST };
    const permit = await new Claims(this.services).proposeModelCall(call);
    if (!("finish" in permit)) throw refusalError(toRefusedReply(permit));
    const { text, usage, failure } = await this.decider
      .decide({ ...this.settings, messages, schema })
      .catch((error) => ({ text: "", usage: { input: 0, output: 0, cacheRead: 0 }, failure: error }));
    this.spent += usage.input + usage.output;
    await permit.finish({
      status: failure ? "failure" : "success",
      summary: failure ? "the model failed" : "the model answered",
      usage: { ...usage, cacheRead: usage.cacheRead ?? 0, cacheWrite: 0 },
    });
    this.settings.signal.throwIfAborted();
    if (failure) throw failure;
    return { text, value: extractJson(text) };
  }
}

/**
 * Finds the JSON object in an answer. Without a token mask, a model may surround it with prose or code
 * fences.
 */
function extractJson(text: string): unknown {
  const start = text.indexOf("{");
  const ends = Array.from(text.matchAll(/}/g), ({ index }) => index + 1);
  for (const end of ends.reverse().slice(0, 50)) {
    try {
      return parseExact(text.slice(start, end));
    } catch {
      // Try again up to an earlier closing brace.
    }
  }
  return undefined;
}
