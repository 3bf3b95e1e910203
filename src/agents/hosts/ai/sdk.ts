// The few AI SDK types that this adapter reads. They are the same in versions 6 and 7, so `ai` need not be a
// dependency.

/** A type loose enough to accept the models of either version. */
export interface AnyModel {
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

export interface SdkModel {
  readonly modelId: string;
  doGenerate(options: SdkCallOptions): PromiseLike<SdkFinish & { readonly content: readonly SdkPart[] }>;
  doStream(options: SdkCallOptions): PromiseLike<{ readonly stream: ReadableStream<SdkPart> }>;
}

export interface SdkCallOptions {
  readonly prompt: readonly SdkMessage[];
  readonly tools?: readonly { readonly name: string }[];
}

export type SdkMessage =
  | { readonly role: "system"; readonly content: string }
  | { readonly role: "user" | "assistant" | "tool"; readonly content: readonly SdkPart[] };

/**
 * How an answer ended. The string and number forms come from providers written for version 5, which both
 * later versions still accept.
 */
export interface SdkFinish {
  readonly finishReason?: string | { readonly unified: string };
  readonly usage?: {
    readonly inputTokens?: number | { total?: number; cacheRead?: number; cacheWrite?: number };
    readonly outputTokens?: number | { total?: number };
    readonly cachedInputTokens?: number;
    /** The usage as the vendor sent it. */
    readonly raw?: unknown;
  };
  readonly providerMetadata?: Readonly<Record<string, unknown>>;
}

/** One part of a message, an answer or a stream. */
export interface SdkPart extends SdkFinish {
  readonly type: string;
  readonly text?: string;
  readonly delta?: string;
  readonly toolCallId?: string;
  readonly toolName?: string;
  readonly providerExecuted?: boolean;
  readonly input?: unknown;
  readonly result?: unknown;
  readonly error?: unknown;
}

export type Execute = (input: unknown, options?: { readonly abortSignal?: AbortSignal }) => unknown;
