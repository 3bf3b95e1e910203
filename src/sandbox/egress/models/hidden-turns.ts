// An agent never sees a refused call, so its copy of the conversation lacks that call and the refusal. This
// puts both back into its later requests. The model then remembers what was refused, and its signed thoughts
// and its prompt cache stay valid.
import { hash } from "node:crypto";
import { stringifyExact } from "../../../base/exact-json.js";
import { callsIn, promptOf, resultsOf, type Turn, textIn, turnsOf, withoutCalls } from "./conversation.js";
import type { ModelApi, RefusedCall, ToolCall } from "./model.js";
import type { ModelRequest } from "./request.js";
import type { Fields } from "./usage/fields.js";

/** Beyond this, the oldest refusals are forgotten. The agent's own copy of a conversation is still valid. */
const CHARACTERS_MAX = 32 << 20;
/** Some servers number their calls, so that the ids repeat. */
const UNIQUE_ID_CHARACTERS_MIN = 16;

/** What the model really said and was told, where the agent saw one answer. */
export interface RealAnswer {
  /** The answers in which every call was refused, each followed by its refusals. */
  readonly earlier: readonly Fields[];
  /** The last answer, its calls, and those of them that were refused. */
  readonly items: readonly Fields[];
  readonly calls: readonly ToolCall[];
  readonly refusals: readonly RefusedCall[];
}

export class HiddenTurns {
  /** By the mark of the answer that the agent saw, oldest first. */
  readonly #answers = new Map<string, RealAnswer & { readonly characters: number }>();
  #characters = 0;

  /** Notes an answer to `request`. `text` is all the text that the agent got in it. */
  remember(request: ModelRequest, text: string, real: RealAnswer): void {
    const isWhole = real.earlier.length + real.refusals.length === 0;
    if (isWhole && this.#answers.size === 0) return;
    const turns = turnsOf(request.api, request.conversation);
    const marker = new Marker(request);
    for (const turn of turns) marker.pass(turn);
    const mark = marker.next(passedCalls(real), text);
    // An answer with the same mark belongs to an earlier conversation, or to an attempt that was repeated.
    this.#forget(mark);
    const last = turns.at(-1);
    // If the agent began the answer itself, its own part could not be told from the rest.
    if (isWhole || (last?.answer.length && last.reply.length === 0)) return;
    const { length: characters } = stringifyExact([real.earlier, real.items]);
    this.#answers.set(mark, { ...real, characters });
    this.#characters += characters;
    for (const oldest of this.#answers.keys()) if (this.#characters > CHARACTERS_MAX) this.#forget(oldest);
  }

  /** Returns the conversation as the model had it. That is the request's own list if nothing was hidden. */
  restore(request: ModelRequest): readonly Fields[] {
    if (this.#answers.size === 0) return request.conversation;
    const { api } = request;
    const marker = new Marker(request);
    let isRestored = false;
    const restored = turnsOf(api, request.conversation).flatMap((turn) => {
      const mark = marker.pass(turn);
      const real = mark === undefined ? this.#findStored(request, turn) : this.#answers.get(mark);
      isRestored ||= real !== undefined;
      return real ? restoreTurn(api, turn, real) : [...turn.answer, ...turn.reply];
    });
    return isRestored ? restored : request.conversation;
  }

  /** If the vendor stores the conversation, a request holds only the results of the last answer's calls. */
  #findStored({ api, fields }: ModelRequest, turn: Turn): RealAnswer | undefined {
    if (!fields.previous_response_id && !fields.conversation) return undefined;
    const keys = new Set(resultsOf(api, turn).map(({ key }) => key));
    return [...this.#answers.values()].findLast(({ calls }) => calls.some(({ key }) => keys.has(key)));
  }

  #forget(mark: string): void {
    this.#characters -= this.#answers.get(mark)?.characters ?? 0;
    this.#answers.delete(mark);
  }
}

/**
 * Names the answers of a conversation, in order. Agents reformat what they send back, so a mark uses only an
 * answer's first call, or else its words. Unless that call has a unique id, the mark also covers all the earlier
 * prompts and answers, so that one conversation's refusals do not enter another.
 */
class Marker {
  #before = "";

  constructor(private readonly request: ModelRequest) {}

  /** Moves past a turn, and returns the mark of its answer if it has one. */
  pass(turn: Turn): string | undefined {
    const { api } = this.request;
    const { answer } = turn;
    const mark = answer.length > 0 ? this.next(callsIn(api, answer), textIn(api, answer)) : undefined;
    this.#before = digestOf(mark ?? "", promptOf(api, turn));
    return mark;
  }

  /** Returns the mark of an answer that follows the turns passed so far. */
  next([first]: readonly ToolCall[], text: string): string {
    const isUnique = first && first.key === first.id && first.key.length >= UNIQUE_ID_CHARACTERS_MIN;
    // Signed thoughts are valid only for the model that wrote them.
    return digestOf(this.request.model, isUnique ? "" : this.#before, first?.key ?? text);
  }
}

function digestOf(...texts: string[]): string {
  return hash("sha256", texts.map((text) => text.replace(/\s+/g, "")).join(" "));
}

function passedCalls({ calls, refusals }: RealAnswer): ToolCall[] {
  return calls.filter((call) => !refusals.some((refusal) => refusal.call === call));
}

function restoreTurn(api: ModelApi, { answer, reply }: Turn, real: RealAnswer): Fields[] {
  const [next, ...rest] = reply;
  const replies =
    real.refusals.length > 0 ? [...api.withRefusals(real.refusals, next, real.calls), ...rest] : reply;
  if (answer.length === 0) return replies;
  // An agent may drop a call, or move it next to its result. Restoring it here would leave it unanswered.
  const present = new Set(callsIn(api, answer).map(({ key }) => key));
  const absent = passedCalls(real).filter(({ key }) => !present.has(key));
  return [...real.earlier, ...withoutCalls(api, real.items, absent), ...replies];
}
