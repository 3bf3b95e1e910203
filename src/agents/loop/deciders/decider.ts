import type { ReportedUsage } from "../../../warden/client/protocol.js";

export interface PromptMessage {
  readonly role: "system" | "user" | "assistant";
  readonly content: string;
}

export interface DecisionRequest {
  readonly messages: readonly PromptMessage[];
  readonly schema: object;
  readonly tau: number;
  readonly maxTokens: number;
  readonly signal: AbortSignal;
}

/** A model's answer. `usage` counts even if there is a `failure` and no text. */
export interface Decision {
  readonly text: string;
  readonly usage: Pick<ReportedUsage, "input" | "output" | "cacheRead">;
  readonly failure?: Error;
}

/** A model that chooses the next action, either in this process or on a server. */
export interface Decider {
  readonly name: string;
  /** The size of its vocabulary. Undefined for a server, to which τ does not apply. */
  readonly vocabularySize: number | undefined;
  decide(question: DecisionRequest): Promise<Decision>;
  close(): Promise<void>;
}
