import { parseExact } from "../../base/exact-json.js";
import { LOOP_HOST } from "../../record/tasks.js";
import { refusalError } from "../../warden/client/warden.js";
import { Claims, refusal } from "../../warden/endpoints/claims.js";
import type { Oversight } from "../../warden/oversight.js";
import type { Decider, Question } from "./deciders/decider.js";

/** A model behind the gate: each call is sealed, held to the constitution's budgets, and paid for. */
export class Counsel {
  /** A credit for each token, read or written. */
  spent = 0;

  constructor(
    private readonly oversight: Oversight,
    private readonly decider: Decider,
    private readonly terms: Pick<Question, "tau" | "maxTokens" | "signal">,
  ) {}

  /** `value` is the JSON in the answer, if there is any. The caller must check it. */
  async ask(messages: Question["messages"], schema: object): Promise<{ text: string; value: unknown }> {
    this.terms.signal.throwIfAborted();
    const call = { model: this.decider.name, prompt: messages, host: LOOP_HOST };
    const permit = await new Claims(this.oversight).proposeModelCall(call);
    if (!("finish" in permit)) throw refusalError(refusal(permit));
    const { text, usage, failure } = await this.decider
      .decide({ ...this.terms, messages, schema })
      .catch((error) => ({ text: "", usage: { input: 0, output: 0, cacheRead: 0 }, failure: error }));
    this.spent += usage.input + usage.output;
    await permit.finish({
      status: failure ? "failure" : "success",
      summary: failure ? "the model failed" : "the model answered",
      usage: { ...usage, cacheRead: usage.cacheRead ?? 0, cacheWrite: 0 },
    });
    this.terms.signal.throwIfAborted();
    if (failure) throw failure;
    return { text, value: jsonIn(text) };
  }
}

/** With no mask, a model puts words and fences around it. */
function jsonIn(text: string): unknown {
  const start = text.indexOf("{");
  const ends = Array.from(text.matchAll(/}/g), ({ index }) => index + 1);
  for (const end of ends.reverse().slice(0, 50)) {
    try {
      return parseExact(text.slice(start, end));
    } catch {
      // A shorter stretch may be whole.
    }
  }
  return undefined;
}
