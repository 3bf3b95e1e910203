import { hash } from "node:crypto";
import { LoricaError } from "../../../base/errors.js";
import type { HostLine } from "../../../warden/client/host-line.js";
import type { MemoryOperation } from "../../../warden/client/protocol.js";
import type { Message } from "./sdk.js";

const TURNS_MAX = 256;
const QUERY_CHARACTERS_MAX = 10_000;
const SESSION_CHARACTERS_MAX = 256;
/** A save may be held for an operator, and the answer should not be. */
const WAIT_MS_MAX = 15_000;

/** All of the agent's memory, none, or one session's, such as one user's. */
export type MemoryScope = boolean | { readonly session: string };

/** Neither rejects. */
export interface Memory {
  recallInto(prompt: readonly Message[]): Promise<readonly Message[]>;
  save(prompt: readonly Message[], answer: string): Promise<void>;
}

/** The memory of all the models that one Lorica wraps. */
export class Recollection {
  /** What was recalled for recent turns. Their later steps get the same, which also keeps the provider's cache warm. */
  readonly #recalled = new Map<string, string>();

  constructor(
    private readonly line: HostLine,
    private readonly onError: (error: unknown) => void,
  ) {}

  within(scope: MemoryScope): Memory | undefined {
    if (scope === false) return undefined;
    const session = scope === true ? undefined : sessionOf(scope);
    return {
      recallInto: (prompt) => this.#recallInto(prompt, session),
      save: (prompt, answer) => this.#save(prompt, answer, session),
    };
  }

  async #recallInto(prompt: readonly Message[], session: string | undefined): Promise<readonly Message[]> {
    const { index, question, isFirstStep } = turnOf(prompt);
    const message = prompt[index];
    if (message?.role !== "user" || !question) return prompt;
    const key = hash("sha256", JSON.stringify([session, prompt.slice(0, index + 1).map(textOf)]));
    const text =
      (isFirstStep ? undefined : this.#recalled.get(key)) ??
      (await this.#ask("recall", { query: question.slice(0, QUERY_CHARACTERS_MAX), session }));
    this.#recalled.delete(key);
    this.#recalled.set(key, text);
    const [oldest] = this.#recalled.keys();
    if (oldest && this.#recalled.size > TURNS_MAX) this.#recalled.delete(oldest);
    if (text === "") return prompt;
    return prompt.with(index, { ...message, content: [{ type: "text", text }, ...message.content] });
  }

  /** Step by step, since a model cannot tell which step of a turn is the last. */
  async #save(prompt: readonly Message[], answer: string, session: string | undefined): Promise<void> {
    const { question, isFirstStep } = turnOf(prompt);
    const messages = [
      { role: "user", content: isFirstStep ? question : "" },
      { role: "assistant", content: answer.trim() },
    ].filter(({ content }) => content !== "");
    if (messages.length > 0) await this.#ask("add", { messages, session });
  }

  async #ask(operation: MemoryOperation, args: Readonly<Record<string, unknown>>): Promise<string> {
    try {
      return await this.line.memory(operation, args, AbortSignal.timeout(WAIT_MS_MAX));
    } catch (error) {
      this.onError(error);
      return "";
    }
  }
}

/** A user's id that is missing must not open everyone's memory. */
function sessionOf(scope: { readonly session: string }): string {
  const session: unknown = scope?.session;
  if (typeof session === "string" && session !== "" && session.length <= SESSION_CHARACTERS_MAX)
    return session;
  throw new LoricaError("USAGE", `memory.session must be text of 1 to ${SESSION_CHARACTERS_MAX} characters`);
}

function turnOf(prompt: readonly Message[]): { index: number; question: string; isFirstStep: boolean } {
  const index = prompt.findLastIndex(({ role }) => role === "user");
  const isFirstStep = !prompt.slice(index + 1).some(({ role }) => role === "tool");
  return { index, question: textOf(prompt[index]), isFirstStep };
}

function textOf(message: Message | undefined): string {
  if (message === undefined || message.role === "system") return "";
  return message.content
    .flatMap(({ type, text }) => (type === "text" ? text : []))
    .join("\n")
    .trim();
}
