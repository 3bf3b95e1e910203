import type { ReportedUsage } from "../../../warden/client/protocol.js";

export interface Message {
  readonly role: "system" | "user" | "assistant";
  readonly content: string;
}

export interface Question {
  readonly messages: readonly Message[];
  readonly schema: object;
  readonly tau: number;
  readonly maxTokens: number;
  readonly signal: AbortSignal;
}

/** Tokens are spent even where a `failure` leaves no text. */
export interface Decision {
  readonly text: string;
  readonly usage: ReportedUsage;
  readonly failure?: Error;
}

/** A model, wherever it runs. */
export interface Decider {
  readonly name: string;
  /** The size of its vocabulary. A server has none that Lorica knows, and takes no τ. */
  readonly tokens: number | undefined;
  decide(question: Question): Promise<Decision>;
  close(): Promise<void>;
}
