// Serves one request from an agent to its model. That usually takes one call upstream. If the gate refuses
// every tool call in the answer, the agent would have nothing to do and would stop. So the warden sends the
// refusals to the model itself, and joins the model's next answer to the first.
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Clock } from "../../../base/clock.js";
import { errorMessage } from "../../../base/errors.js";
import type { Usage } from "../../../record/events.js";
import type { RequestedCall } from "../../profile/model.js";
import { maskSecrets, relayResponse, setResponseHeaders } from "../routes/forward.js";
import { failureOf, Refused, type RouteOutcome, type RoutePermit } from "../routes/outcome.js";
import type { CredentialRoute } from "../routes/route.js";
import { type Answer, type AnswerParts, StreamedAnswer, WholeAnswer } from "./answer.js";
import { type AnsweredCall, promptOf, resultsOf, textIn, turnsOf } from "./conversation.js";
import type { HiddenTurns } from "./hidden-turns.js";
import { type AnswerStream, type ToolCall, UnreadableAnswer } from "./model.js";
import { buildBody, type ModelRequest } from "./request.js";
import type { Fields } from "./usage/fields.js";
import { estimateUsage, NO_USAGE, UsageMeter } from "./usage/meter.js";

/** The most answers in a row in which every call is refused. */
const ANSWERS_MAX = 8;
const KEEP_ALIVE_MS = 10_000;

/** The warden's side of a model route. Each promise resolves once its record is durable. */
export interface ConversationGate {
  /** True if the policy could refuse a tool call, so that an answer which cannot be read must not pass. */
  isRestricted(): boolean;
  /** True if `tools.deny` lists the tool. */
  isDenied(tool: string): boolean;
  /** Resolves to what the model is told if the call is refused, and to undefined if the agent may have it. */
  decide(call: ToolCall, signal: AbortSignal): Promise<string | undefined>;
  /** Resolves to true if any of the results belongs to a call that was waiting for one. */
  noteResults(results: readonly AnsweredCall[]): Promise<boolean>;
  noteVendorCall(call: RequestedCall): Promise<void>;
  notePrompt(prompt: string): Promise<void>;
  /** The model has answered `prompt`. `text` is set if the answer is final, which means that it has no calls. */
  noteAnswer(prompt: string, text: string | undefined, request: Fields): Promise<void>;
}

export interface ExchangeParts {
  readonly route: CredentialRoute;
  readonly request: ModelRequest;
  readonly response: ServerResponse;
  /** Aborted if the agent disconnects, or may no longer use the route. */
  readonly signal: AbortSignal;
  readonly gate: ConversationGate;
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
  #isStreaming = false;
  #isSilent = false;

  constructor(private readonly parts: ExchangeParts) {}

  /** Rejects if the agent has not been told of a failure yet. The caller ends the response. */
  async run(): Promise<void> {
    const { request, response, clock, signal } = this.parts;
    const stopKeepAlive = clock.every(KEEP_ALIVE_MS, () => {
      if (this.#isStreaming && this.#isSilent && !signal.aborted) response.write(request.api.keepAlive);
      this.#isSilent = true;
    });
    try {
      await this.#converse();
    } catch (error) {
      if (!this.#isStreaming || signal.aborted || !(error instanceof Refused)) throw error;
      response.write(request.api.formatError(errorMessage(error), error.status));
    } finally {
      stopKeepAlive();
    }
  }

  async #converse(): Promise<void> {
    const { request, gate } = this.parts;
    const { api } = request;
    const { conversation, prompt } = await this.#readRequest();
    let sent = conversation;
    let stream = api.createStream();
    for (let count = 1; count <= ANSWERS_MAX; count++) {
      const answer = await this.#ask(sent, stream);
      if (answer?.ending !== "complete") return;
      const text = unlessUnreadable(() => textIn(api, answer.items)) ?? "";
      const vendorCalls = unlessUnreadable(() => answer.items.flatMap((item) => api.vendorCallsIn(item)));
      await Promise.all((vendorCalls ?? []).map((call) => gate.noteVendorCall(call)));
      if (!answer.continues)
        return gate.noteAnswer(prompt, answer.calls.length === 0 ? text : undefined, request.fields);
      const refusals = api.withRefusals(answer.refusals, undefined, answer.calls);
      this.#earlier.push(...answer.items, ...refusals);
      // With `conversation`, the vendor has already stored everything but the refusals.
      sent = request.fields.conversation ? refusals : [...conversation, ...this.#earlier];
      if (answer instanceof StreamedAnswer) {
        this.#earlierText += text;
        stream = answer.nextStream();
      }
    }
    throw new Refused(
      403,
      `Lorica refused every tool call in ${ANSWERS_MAX} of the model's answers in a row.`,
    );
  }

  /** Seals the tool results and the prompt that are new in the request, and restores what was hidden. */
  async #readRequest(): Promise<{ conversation: readonly Fields[]; prompt: string }> {
    const { request, gate, hiddenTurns } = this.parts;
    const { api, conversation, hasCalls } = request;
    const turns = unlessUnreadable(() => turnsOf(api, conversation))?.reverse() ?? [];
    // Some agents put each result right after its call, so that one answer looks like several turns.
    for (const turn of turns)
      if (!(await gate.noteResults(unlessUnreadable(() => resultsOf(api, turn)) ?? []))) break;
    const [last] = turns;
    const prompt = (last && hasCalls && unlessUnreadable(() => promptOf(api, last))) || "";
    await gate.notePrompt(prompt);
    return { conversation: unlessUnreadable(() => hiddenTurns.restore(request)) ?? conversation, prompt };
  }

  /** Makes one call upstream. Resolves to undefined if the upstream's error has been passed on instead. */
  async #ask(conversation: readonly Fields[], stream: AnswerStream): Promise<Answer | undefined> {
    const { request, signal } = this.parts;
    const { api } = request;
    const body = buildBody(request, conversation);
    const fields =
      conversation === request.conversation
        ? request.fields
        : { ...request.fields, [api.conversationField]: conversation };
    const estimate = estimateUsage(api.name, fields, body.length);
    const permit = await this.parts.admit(body, estimate);
    const meter = new UsageMeter(api.name, fields, estimate);
    let code: number | undefined;
    let answer: Answer | undefined;
    let failure: { readonly error: unknown } | undefined;
    try {
      const upstream = await this.parts.sendUpstream(body);
      code = upstream.statusCode ?? 502;
      if (code >= 300) await this.#relayError(upstream, code);
      else {
        const { isStream, chunks } = await this.#open(upstream);
        const parts = this.#answerParts(meter, () => answer as Answer);
        answer = isStream ? new StreamedAnswer(parts, stream) : new WholeAnswer(parts);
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
    const isCut = answer && !(failure?.error instanceof UnreadableAnswer) && this.#isStreaming;
    throw isCut ? failure?.error : problem.refusal;
  }

  async #relayError(upstream: IncomingMessage, code: number): Promise<void> {
    const { route, response } = this.parts;
    if (!response.headersSent) return relayResponse(route, upstream, response);
    upstream.destroy();
    throw new Refused(
      code,
      `The model's server answered HTTP ${code} when it was told of a refused tool call.`,
    );
  }

  /** Decides by its first character whether an answer is a stream, because not every server declares that. */
  async #open(upstream: IncomingMessage): Promise<{ isStream: boolean; chunks: AsyncIterable<Buffer> }> {
    const { route, request, response } = this.parts;
    if (!response.headersSent) setResponseHeaders(route, upstream, response, false);
    if (request.isStreamed) response.flushHeaders();
    const rest: AsyncIterableIterator<Buffer> = upstream[Symbol.asyncIterator]();
    let first = await rest.next();
    const seen: Buffer[] = [];
    for (; !first.done && String(first.value).trim() === ""; first = await rest.next()) {
      if (response.headersSent) await this.#send(first.value);
      else seen.push(first.value);
    }
    if (!first.done) seen.push(first.value);
    const isStream = !first.done && !/^\s*[{[]/.test(first.value.toString());
    if (this.#earlier.length > 0 && isStream !== this.#isStreaming)
      throw new Error("the upstream changed the form of its answer");
    this.#isStreaming = isStream;
    const chunks = (async function* (): AsyncIterable<Buffer> {
      yield* seen;
      yield* rest;
    })();
    return { isStream, chunks };
  }

  #answerParts(meter: UsageMeter, current: () => Answer): AnswerParts {
    const { request, gate, signal } = this.parts;
    return {
      request,
      meter,
      isRestricted: () => gate.isRestricted(),
      decide: (call) => gate.decide(call, signal),
      send: (bytes) => this.#send(bytes),
      onEnding: () => this.#remember(current()),
    };
  }

  #remember({ items, calls, refusals }: Answer): void {
    const { request, hiddenTurns } = this.parts;
    unlessUnreadable(() => {
      const text = this.#earlierText + textIn(request.api, items);
      hiddenTurns.remember(request, text, { earlier: this.#earlier, items, calls, refusals });
    });
  }

  /** Each piece is made of whole events, so the secret cannot be split between two of them. */
  async #send(bytes: Buffer): Promise<void> {
    const { route, response, signal } = this.parts;
    if (bytes.length === 0 || signal.aborted) return;
    this.#isSilent = false;
    if (!response.write(maskSecrets(route, bytes))) await once(response, "drain", { signal }).catch(() => {});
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
