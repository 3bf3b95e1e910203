// Serves one request from an agent to its model. That usually takes one call upstream. If the gate refuses
// every tool call in the answer, the agent would have nothing to do and would stop. So the warden sends the
// refusals to the model itself, and joins the model's next answer to the first.
import type { IncomingMessage } from "node:http";
import type { Clock } from "../../../base/clock.js";
import type { Usage } from "../../../record/events.js";
import type { RequestedCall } from "../../profile/model.js";
import { spellingIn } from "../../profile/tools.js";
import { failureOf, Refused, type RouteOutcome, type RoutePermit } from "../routes/outcome.js";
import { type Answer, type AnswerParts, StreamedAnswer, WholeAnswer } from "./answer.js";
import { type AnsweredCall, promptOf, resultsOf, textIn, turnsOf } from "./conversation.js";
import type { HiddenTurns } from "./hidden-turns.js";
import { type AnswerStream, type ToolCall, UnreadableAnswer } from "./model.js";
import { Reply, type ReplyParts } from "./reply.js";
import { buildBody } from "./request.js";
import type { Fields } from "./usage/fields.js";
import { estimateUsage, NO_USAGE, UsageMeter } from "./usage/meter.js";

/** The most answers in a row in which every call is refused. */
const ANSWERS_MAX = 8;
/** If the request forces one tool, the model can change only its arguments. */
const FORCED_ANSWERS_MAX = 2;
const KEEP_ALIVE_MS = 10_000;

/** The warden's side of a model route. Each promise resolves once its record is durable. */
export interface ToolGate {
  /** True if the policy could refuse a tool call, so that an answer which cannot be read must not pass. */
  isRestricted(): boolean;
  /** True if `tools.deny` lists the tool. */
  isDenied(tool: string): boolean;
  /**
   * Resolves to what the model is told if the call is refused, and to undefined if the agent may have it.
   * `isOnlyChoice` is true if the request offered one tool and forced its use.
   */
  decide(call: ToolCall, signal: AbortSignal, isOnlyChoice: boolean): Promise<string | undefined>;
  /** Resolves to true if any of the results belongs to a call that was waiting for one. */
  noteResults(results: readonly AnsweredCall[]): Promise<boolean>;
  noteVendorCall(call: RequestedCall): Promise<void>;
}

export interface MessageRecorder {
  notePrompt(prompt: string): Promise<void>;
  /** The model has answered `prompt`. `text` is set if the answer is final, which means that it has no calls. */
  noteAnswer(prompt: string, text: string | undefined, request: Fields): Promise<void>;
}

interface ExchangeParts extends ReplyParts {
  readonly gate: ToolGate;
  readonly messages: MessageRecorder;
  readonly hiddenTurns: HiddenTurns;
  readonly clock: Pick<Clock, "every">;
  /** Seals the intent of a call upstream. Rejects with `Refused` if the gate refuses it. */
  admit(body: Buffer, estimate: Usage): Promise<RoutePermit>;
  sendUpstream(body: Buffer): Promise<IncomingMessage>;
}

export class ModelExchange {
  /** The answers in which every call was refused, each followed by its refusals, and the text that they had. */
  readonly #earlier: Fields[] = [];
  #earlierText = "";
  readonly #reply: Reply;

  constructor(private readonly parts: ExchangeParts) {
    this.#reply = new Reply(parts);
  }

  /** Rejects if the agent has not been told of a failure yet. The caller ends the response. */
  async run(): Promise<void> {
    const stopKeepAlive = this.parts.clock.every(KEEP_ALIVE_MS, () => this.#reply.keepAlive());
    await this.#converse()
      .catch((error) => this.#reply.fail(error))
      .finally(stopKeepAlive);
  }

  async #converse(): Promise<void> {
    const { request, gate, messages } = this.parts;
    const { api, fields } = request;
    const { conversation, prompt } = await this.#readRequest();
    const answersMax = request.forcesTool ? FORCED_ANSWERS_MAX : ANSWERS_MAX;
    let sent = conversation;
    let stream = api.createStream();
    for (let count = 1; ; count++) {
      const answer = await this.#ask(sent, stream, prompt);
      if (answer?.ending !== "complete" || answer.unreadBecause) return;
      const text = unlessUnreadable(() => textIn(api, answer.items)) ?? "";
      const vendorCalls = unlessUnreadable(() => answer.items.flatMap((item) => api.vendorCallsIn(item)));
      await Promise.all((vendorCalls ?? []).map((call) => gate.noteVendorCall(call)));
      if (!answer.continues)
        return messages.noteAnswer(prompt, answer.calls.length === 0 ? text : undefined, fields);
      if (count === answersMax) {
        const last = answer.refusals.at(-1)?.message;
        throw new Refused(
          403,
          `Every tool call in ${count} of the model's answers in a row was refused. ${last}`,
        );
      }
      const refusals = api.withRefusals(answer.refusals, undefined, answer.calls);
      this.#earlier.push(...this.#itemsToResend(answer), ...refusals);
      // With `conversation`, the vendor has already stored everything but the refusals.
      sent = fields.conversation ? refusals : [...conversation, ...this.#earlier];
      if (answer instanceof StreamedAnswer) {
        this.#earlierText += text;
        stream = answer.nextStream();
      }
    }
  }

  /** Seals the tool results that are new in the request, finds its prompt, and restores what was hidden. */
  async #readRequest(): Promise<{ conversation: readonly Fields[]; prompt: string }> {
    const { request, gate, hiddenTurns } = this.parts;
    const { api, conversation, hasCalls } = request;
    const turns = unlessUnreadable(() => turnsOf(api, conversation))?.reverse() ?? [];
    // Some agents put each result right after its call, so that one answer looks like several turns.
    for (const turn of turns)
      if (!(await gate.noteResults(unlessUnreadable(() => resultsOf(api, turn)) ?? []))) break;
    const [last] = turns;
    return {
      conversation: unlessUnreadable(() => hiddenTurns.restore(request)) ?? conversation,
      prompt: (last && hasCalls && unlessUnreadable(() => promptOf(api, last))) || "",
    };
  }

  /** Makes one call upstream. Resolves to undefined if the upstream's error has been passed on instead. */
  async #ask(
    conversation: readonly Fields[],
    stream: AnswerStream,
    prompt: string,
  ): Promise<Answer | undefined> {
    const { request, signal, messages } = this.parts;
    const { api } = request;
    const reply = this.#reply;
    const body = buildBody(request, conversation);
    const fields =
      conversation === request.conversation
        ? request.fields
        : { ...request.fields, [api.conversationField]: conversation };
    const estimate = estimateUsage(api.name, fields, body.length);
    const permit = await this.parts.admit(body, estimate);
    await messages.notePrompt(prompt);
    const meter = new UsageMeter(api.name, fields, estimate);
    let code: number | undefined;
    let answer: Answer | undefined;
    let failure: { readonly error: unknown } | undefined;
    try {
      const upstream = await this.parts.sendUpstream(body);
      code = upstream.statusCode ?? 502;
      if (code >= 300) await reply.relayError(upstream, code);
      else {
        const chunks = await reply.begin(upstream);
        const parts = this.#answerParts(meter, () => answer as Answer);
        answer = reply.isStream ? new StreamedAnswer(parts, stream) : new WholeAnswer(parts);
        await answer.read(chunks).finally(() => upstream.destroy());
      }
    } catch (error) {
      failure = { error };
    }
    // An upstream keeps working, and charging, after its caller has disconnected.
    const isCharged = code === undefined ? signal.aborted : code < 300;
    // Some agents disconnect as soon as they have the last event.
    if (signal.aborted && answer?.ending === "complete") failure = undefined;
    const problem = failure && failureOf(failure.error, signal);
    await permit.finish({
      ...(problem?.outcome ?? outcomeOf(code, answer)),
      usage: isCharged ? meter.usage : NO_USAGE,
    });
    await answer?.sent;
    if (!problem) return answer;
    // A stream that the upstream cut short is cut short for the agent too, so that its client tries again.
    const isCut = answer && !(failure?.error instanceof UnreadableAnswer) && reply.isStream;
    throw isCut ? failure?.error : problem.refusal;
  }

  #answerParts(meter: UsageMeter, current: () => Answer): AnswerParts {
    const { request, gate, signal } = this.parts;
    const { tools, forcesTool } = request;
    return {
      request,
      meter,
      // An answer that continues another one cannot be sent on without editing it.
      isRestricted: () => this.#earlier.length > 0 || gate.isRestricted(),
      decide: (call) =>
        gate.decide(
          { ...call, name: spellingIn(tools, call.name) },
          signal,
          forcesTool && tools.length === 1,
        ),
      send: (bytes) => this.#reply.send(bytes),
      onEnding: () => this.#remember(current()),
    };
  }

  #remember(answer: Answer): void {
    const { request, hiddenTurns } = this.parts;
    const { calls, refusals } = answer;
    unlessUnreadable(() => {
      const items = this.#itemsToResend(answer);
      const text = this.#earlierText + textIn(request.api, items);
      hiddenTurns.remember(request, text, { earlier: this.#earlier, items, calls, refusals });
    });
  }

  #itemsToResend({ items }: Answer): Fields[] {
    const { api, fields } = this.parts.request;
    return items.filter((item) => api.canResend?.(item, fields) ?? true);
  }
}

function outcomeOf(code: number | undefined, answer: Answer | undefined): RouteOutcome {
  if (!answer) return { status: Number(code) < 400 ? "success" : "failure", summary: `HTTP ${code}` };
  if (answer.ending === "failed") return { status: "failure", summary: `HTTP ${code}, and then an error` };
  if (answer.ending === undefined)
    return { status: "failure", summary: `HTTP ${code}, but the answer ended early` };
  const unread = answer.unreadBecause && `; not checked for tool calls, because ${answer.unreadBecause}`;
  return { status: "success", summary: `HTTP ${code}${unread ?? ""}` };
}

/** For reading that no verdict depends on. If a conversation has an unknown shape, the upstream will say so. */
function unlessUnreadable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof UnreadableAnswer) return undefined;
    throw error;
  }
}
