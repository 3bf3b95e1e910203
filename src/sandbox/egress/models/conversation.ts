// Reads the conversation that an agent sends with each request: its turns, and what is new in it.
import type { ModelApi, ToolCall, ToolResult } from "./model.js";
import type { Fields } from "./usage/fields.js";

/** What the model said in one answer, and what followed before its next one. */
export interface Turn {
  /** Empty for the items that come before the model's first answer. */
  readonly answer: Fields[];
  readonly reply: Fields[];
}

export interface AnsweredCall extends ToolResult {
  /** The `key` of the call that this result belongs to. */
  readonly key: string;
}

export function turnsOf(api: ModelApi, conversation: readonly Fields[]): Turn[] {
  let turn: Turn = { answer: [], reply: [] };
  const turns = [turn];
  for (const item of conversation) {
    const isAnswer = api.authorOf(item) === "model";
    if (isAnswer && turn.reply.length > 0) {
      turn = { answer: [], reply: [] };
      turns.push(turn);
    }
    (isAnswer ? turn.answer : turn.reply).push(item);
  }
  return turns;
}

export function callsIn(api: ModelApi, items: readonly Fields[]): ToolCall[] {
  return items.flatMap((item) => api.callsIn(item));
}

export function textIn(api: ModelApi, items: readonly Fields[]): string {
  return items.flatMap((item) => api.textsIn(item)).join("");
}

export function withoutCalls(api: ModelApi, items: readonly Fields[], calls: Iterable<ToolCall>): Fields[] {
  const parts = new Set(Array.from(calls, ({ part }) => part));
  return items.map((item) => api.withoutCalls(item, parts)).filter((item) => item !== undefined);
}

/** Pairs the results in a turn with their calls: by id where both have one, and otherwise by name and order. */
export function resultsOf(api: ModelApi, { answer, reply }: Turn): AnsweredCall[] {
  const calls = callsIn(api, answer);
  const byId = new Map(calls.map((call) => [call.id, call]));
  const byName = new Map<string | undefined, ToolCall[]>();
  for (const call of calls.toReversed()) {
    if (!byName.has(call.name)) byName.set(call.name, []);
    byName.get(call.name)?.push(call);
  }
  return reply
    .flatMap((item) => api.resultsIn(item))
    .map((result) => {
      const call = (result.id && byId.get(result.id)) || byName.get(result.name)?.pop();
      // If the vendor stores the conversation, the request has only the result.
      return { ...result, key: call?.key ?? result.id ?? "" };
    });
}

/** Returns what the user said in a turn, without what the agent's program added around it. */
export function promptOf(api: ModelApi, { reply }: Turn): string {
  const fromUser = reply.filter((item) => api.authorOf(item) === "user");
  const texts = fromUser.flatMap((item) => api.textsIn(item));
  const own = texts.filter((text) => !isOneElement(text.trim()));
  const hasResults = fromUser.some((item) => api.resultsIn(item).length > 0);
  return (own.length > 0 || hasResults ? own : texts.slice(-1)).join("\n\n").trim();
}

/** A text such as `<system-reminder>…</system-reminder>` was added by the agent's program. */
function isOneElement(text: string): boolean {
  const [, name] = /^<([\w-]{1,64})[\s>]/.exec(text) ?? [];
  return name !== undefined && text.endsWith(`</${name}>`);
}
