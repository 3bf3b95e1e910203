// Adds recalled memories to a wrapped model's prompts, and saves its conversations.
import { hash } from "node:crypto";
import { LoricaError } from "../../../base/errors.js";
import type { HostClient } from "../../../warden/client/host-client.js";
import type { MemoryOperation } from "../../../warden/client/protocol.js";
import type { SdkMessage } from "./sdk.js";

const TURNS_MAX = 256;
const QUERY_CHARACTERS_MAX = 10_000;
const SESSION_CHARACTERS_MAX = 256;
/** A save may wait for an operator's approval, and must not delay the answer for longer than this. */
const WAIT_MS_MAX = 15_000;

/** Which memories a model uses: all of the agent's, none, or those of one session, such as one user's. */
export type MemoryScope = boolean | { readonly session: string };

/** Memory for one wrapped model. Neither method rejects; errors go to `onMemoryError`. */
export interface ModelMemory {
  recallInto(prompt: readonly SdkMessage[]): Promise<readonly SdkMessage[]>;
  save(prompt: readonly SdkMessage[], answer: string): Promise<void>;
}

/** The memory that is shared by all the models that one `Lorica` instance wraps. */
export class SharedMemory {
  /**
   * The text recalled for recent turns. Later steps of a turn reuse it, so the provider's prompt cache stays
   * valid.
   */
  readonly #recalled = new Map<string, string>();

  constructor(
    private readonly client: HostClient,
    private readonly onError: (error: unknown) => void,
  ) {}

  forScope(scope: MemoryScope): ModelMemory | undefined {
    if (scope === false) return undefined;
    const session = scope === true ? undefined : requireSession(scope);
    return {
      recallInto: (prompt) => this.#recallInto(prompt, session),
      save: (prompt, answer) => this.#save(prompt, answer, session),
    };
  }

  async #recallInto(
    prompt: readonly SdkMessage[],
    session: string | undefined,
  ): Promise<readonly SdkMessage[]> {
    const { index, question, isFirstStep } = currentTurn(prompt);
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

  /** Saves each step by itself, because a model wrapper cannot tell which step of a turn is the last. */
  async #save(prompt: readonly SdkMessage[], answer: string, session: string | undefined): Promise<void> {
    const { question, isFirstStep } = currentTurn(prompt);
    const messages = [
      { role: "user", content: isFirstStep ? question : "" },
      { role: "assistant", content: answer.trim() },
    ].filter(({ content }) => content !== "");
    if (messages.length > 0) await this.#ask("add", { messages, session });
  }

  async #ask(operation: MemoryOperation, args: Readonly<Record<string, unknown>>): Promise<string> {
    try {
      return await this.client.memory(operation, args, AbortSignal.timeout(WAIT_MS_MAX));
    } catch (error) {
      this.onError(error);
      return "";
    }
  }
}

/** Validates the session, so that a missing user id cannot give access to everyone's memories. */
function requireSession(scope: { readonly session: string }): string {
  const session: unknown = scope?.session;
  if (typeof session === "string" && session !== "" && session.length <= SESSION_CHARACTERS_MAX)
    return session;
  throw new LoricaError("USAGE", `memory.session must be text of 1 to ${SESSION_CHARACTERS_MAX} characters`);
}

function currentTurn(prompt: readonly SdkMessage[]): {
  index: number;
  question: string;
  isFirstStep: boolean;
} {
  const index = prompt.findLastIndex(({ role }) => role === "user");
  const isFirstStep = !prompt.slice(index + 1).some(({ role }) => role === "tool");
  return { index, question: textOf(prompt[index]), isFirstStep };
}

function textOf(message: SdkMessage | undefined): string {
  if (message === undefined || message.role === "system") return "";
  return message.content
    .flatMap(({ type, text }) => (type === "text" ? text : []))
    .join("\n")
    .trim();
}
