// The uplink: one JSON object on each line, in both directions. docs/uplink.md describes it.
import { hash } from "node:crypto";

export const UPLINK_VERSION = 1;
/** Addresses inside the sandbox at which the warden itself answers, on any port. */
export const UPLINK_ADDRESS = "127.77.255.1";
export const GATEWAY_ADDRESS = "127.77.255.2";
export const DOOR_PORT = 7000;
export const MESSAGE_BYTES_MAX = 1 << 20;

export interface ProposedAction {
  readonly tool: string;
  readonly arguments?: Readonly<Record<string, unknown>> | undefined;
  /** Why. It stays in the ledger for good, while the arguments can be erased. */
  readonly reason?: string | undefined;
  /** What the action will run, write and reach, for a constitution that holds the agent to its word. */
  readonly effects?:
    | {
        /** Each as a shell would be given it, or as its words. It covers all that it starts. */
        readonly commands?: readonly (string | readonly string[])[] | undefined;
        /** Each covers what lies under it. */
        readonly paths?: readonly string[] | undefined;
        /** HOST or HOST:PORT. */
        readonly hosts?: readonly string[] | undefined;
      }
    | undefined;
}

/** `id` is the sender's, and comes back in the reply. */
export type Request = { readonly id: number } & (
  | ({ readonly type: "proposal" } & ProposedAction)
  | { readonly type: "result"; readonly call: string; readonly ok: boolean; readonly result?: unknown }
  | { readonly type: "plea"; readonly text: string }
  | {
      readonly type: "forget";
      readonly calls?: readonly string[] | undefined;
      readonly memories?: readonly string[] | undefined;
      readonly reason?: string | undefined;
    }
);

export type FromAgent =
  Request | { readonly type: "heartbeat"; readonly nonce: string; readonly answer: string };

export interface Refused {
  readonly allowed: false;
  readonly call: string;
  readonly rule: string;
  /** The rule, the reason and what would pass, in words that a model can use. */
  readonly message: string;
}

export type Reply = Refused | { readonly allowed?: true; readonly call?: string; readonly erased?: number };

export type FromWarden =
  | { readonly type: "hello"; readonly version: number; readonly run: string; readonly level: number }
  | { readonly type: "level"; readonly level: number }
  | { readonly type: "challenge"; readonly nonce: string }
  | ({ readonly type: "reply"; readonly id: number } & Reply)
  | { readonly type: "error"; readonly id: number | undefined; readonly message: string };

export function heartbeatAnswer(nonce: string, policy: string): string {
  return hash("sha256", `${nonce}:${policy}`);
}
