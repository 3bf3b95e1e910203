// Seals the user's prompts and the model's final answers, as they pass through a model route.
import { hash } from "node:crypto";
import { redactText } from "../../base/secrets.js";
import { removeRecalledBlocks } from "../../memory/prompt-tags.js";
import type { MessageRecorder } from "../../sandbox/egress/models/exchange.js";
import { SeenMemories } from "../gate/memory-text.js";
import type { AgentServices } from "../session/agent-services.js";
import type { RunWriter } from "../session/run-writer.js";

const MESSAGE_CHARACTERS_MAX = 100_000;
/** Half a secret would not be recognised, so this much more is redacted before a message is cut. */
const SECRET_CHARACTERS_MAX = 10_000;
const UNANSWERED_MAX = 256;

export class RouteMessages implements MessageRecorder {
  /** The hashes of the sealed prompts that have no answer yet. A client may send one several times. */
  readonly #unanswered = new Set<string>();
  readonly #memories = new SeenMemories();

  constructor(
    private readonly services: Pick<AgentServices, "spec" | "secrets">,
    private readonly run: Pick<RunWriter, "seal">,
  ) {}

  get #isOn(): boolean {
    return this.services.spec.constitution.record.prompts !== false;
  }

  async notePrompt(prompt: string): Promise<void> {
    const digest = hash("sha256", prompt);
    if (!this.#isOn || prompt === "" || this.#unanswered.has(digest)) return;
    if (this.#unanswered.size >= UNANSWERED_MAX) this.#unanswered.clear();
    this.#unanswered.add(digest);
    await this.#seal("user", prompt);
  }

  async noteAnswer(prompt: string, text: string | undefined, request: unknown): Promise<void> {
    if (!this.#isOn) return;
    this.#unanswered.delete(hash("sha256", prompt));
    this.#memories.addFrom(request);
    if (text) await this.#seal("assistant", text);
  }

  async #seal(role: "user" | "assistant", whole: string): Promise<void> {
    const text = removeRecalledBlocks(whole).trim();
    if (text === "") return;
    const redacted = redactText(
      text.slice(0, MESSAGE_CHARACTERS_MAX + SECRET_CHARACTERS_MAX),
      this.services.secrets,
    );
    const cut =
      text.length > MESSAGE_CHARACTERS_MAX ? `${redacted.slice(0, MESSAGE_CHARACTERS_MAX)}[cut]` : redacted;
    const message = role === "user" ? cut : this.#memories.withoutQuotations(cut);
    const summary = role === "user" ? "a prompt went to the model" : "the model's final answer";
    await this.run.seal(
      { kind: "run/message", role, freeText: { message } },
      { source: "proxy", status: "success", summary },
    );
  }
}
