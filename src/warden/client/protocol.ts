// The uplink: one JSON object on each line, in both directions. docs/reference/uplink.md describes it.
import { hash } from "node:crypto";

export const UPLINK_VERSION = 1;
/** Addresses inside the sandbox at which the warden itself answers, on any port. */
export const UPLINK_ADDRESS = "127.77.255.1";
export const GATEWAY_ADDRESS = "127.77.255.2";
export const HOOK_ADDRESS = "127.77.255.3";
/** The port that Lorica's own clients use with those addresses. */
export const ENDPOINT_PORT = 7000;

export const MEMORY_OPERATIONS = [
  "add",
  "search",
  "recall",
  "forget",
  "status",
  "profile",
  "profile_list",
  "profile_create",
  "profile_update",
] as const;
export type MemoryOperation = (typeof MEMORY_OPERATIONS)[number];

export interface ProposedAction {
  readonly tool: string;
  readonly arguments?: Readonly<Record<string, unknown>> | undefined;
  /** Why the agent wants to do this. It is stored and erased with the arguments. */
  readonly reason?: string | undefined;
  /**
   * What the action will run, write and connect to. A constitution can require the agent to stay within this.
   */
  readonly effects?:
    | {
        /**
         * Each is a shell command line or an argument list. It also covers the processes that the command
         * starts.
         */
        readonly commands?: readonly (string | readonly string[])[] | undefined;
        /** Each also covers everything under it. */
        readonly paths?: readonly string[] | undefined;
        /** HOST or HOST:PORT. */
        readonly hosts?: readonly string[] | undefined;
      }
    | undefined;
}

export interface ProposedModelCall {
  readonly model: string;
  /** The whole request. Only a salted hash is kept, unless the constitution says otherwise. */
  readonly prompt: unknown;
}

/** Token counts. `input` includes the tokens read from the cache and written to it. */
interface ReportedTokens {
  readonly input: number;
  readonly output: number;
  readonly cacheRead?: number | undefined;
  readonly cacheWrite?: number | undefined;
  /** The part of `cacheWrite` that is kept for an hour. */
  readonly cacheWriteHour?: number | undefined;
}

/** What a model call used. The optional fields only make its price more exact. */
export interface ReportedUsage extends ReportedTokens {
  /** The parts of `input`, `cacheRead` and `output` that are audio or images. */
  readonly audioInput?: number | undefined;
  readonly audioCacheRead?: number | undefined;
  readonly audioOutput?: number | undefined;
  readonly imageOutput?: number | undefined;
  readonly searches?: number | undefined;
  readonly fileSearches?: number | undefined;
  /** The vendor's speed or service tier, such as `fast` or `flex`. */
  readonly tier?: string | undefined;
  /** The passes of a call that made several. The counts above include them. */
  readonly iterations?: readonly (ReportedTokens & { readonly model?: string | undefined })[] | undefined;
  /** Set if the counts are a guess. */
  readonly estimated?: true | undefined;
}

export interface OutcomeReport {
  /** Null if it is not known how the action ended, or whether it ran. */
  readonly ok: boolean | null;
  readonly result?: unknown;
  /** Only for a model call. */
  readonly usage?: ReportedUsage | undefined;
}

/**
 * A request from the agent. The sender chooses `id`, and the reply repeats it. `host` names the agent
 * program, if this is one of its built-in tools or its own model call.
 */
export type UplinkRequest = { readonly id: number } & (
  | ({ readonly type: "proposal"; readonly host?: string | undefined } & ProposedAction)
  | ({ readonly type: "model"; readonly host?: string | undefined } & ProposedModelCall)
  | ({
      readonly type: "result";
      readonly call: string;
      readonly screen?: "whole" | "cut" | undefined;
    } & OutcomeReport)
  | {
      readonly type: "memory";
      readonly operation: MemoryOperation;
      readonly arguments: Readonly<Record<string, unknown>>;
    }
  | { readonly type: "plea"; readonly text: string }
  | {
      readonly type: "forget";
      readonly calls?: readonly string[] | undefined;
      readonly memories?: readonly string[] | undefined;
      readonly reason?: string | undefined;
    }
);

export type FromAgent =
  UplinkRequest | { readonly type: "heartbeat"; readonly nonce: string; readonly answer: string };

export interface Refused {
  readonly allowed: false;
  readonly call: string;
  readonly rule: string;
  /** The rule, the reason and what would be allowed, written for a model to read. */
  readonly message: string;
}

export type UplinkReply =
  | Refused
  | {
      readonly allowed?: true;
      readonly call?: string;
      readonly erased?: number;
      readonly text?: string;
      /** After a recall: true if `text` contains memories, and not just rules. */
      readonly hasMemories?: boolean;
      readonly withheld?: string | undefined;
    };

export type FromWarden =
  | {
      readonly type: "hello";
      readonly version: number;
      readonly run: string;
      readonly level: number;
      /** The maximum size of a message, in bytes. */
      readonly limit: number;
    }
  | { readonly type: "level"; readonly level: number }
  | { readonly type: "challenge"; readonly nonce: string }
  | ({ readonly type: "reply"; readonly id: number } & UplinkReply)
  | { readonly type: "error"; readonly id: number | undefined; readonly message: string };

/** The answer to a heartbeat challenge. `policy` is the constitution's hash. */
export function heartbeatAnswer(nonce: string, policy: string): string {
  return hash("sha256", `${nonce}:${policy}`);
}
