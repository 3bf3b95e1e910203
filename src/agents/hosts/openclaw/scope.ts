// Decides whose memories a turn may read and add to. The scope comes only from what OpenClaw reports about
// the turn, never from the model, so one sender cannot talk it into another's memories.
import { hash } from "node:crypto";
import type { TurnContext } from "./api.js";

/** The owner's scope. It also holds imported memories, and everything that version 0.1 saved. */
const OWNERS_SCOPE = "";
const SCOPE_CHARACTERS_MAX = 120;
/**
 * These match a session key after its `agent:ID:`. By default each group, channel and thread has its own
 * session.
 */
const GROUP_KEY = /^[^:]+:(?:[^:]+:)?(?:group|channel):/;
const DIRECT_KEY = /(?:^|:)direct:/;
/** The sessions of the command line and the Control UI, which only an operator of the gateway can reach. */
const LOCAL_KEY = /^(?:main$|global$|explicit:|dashboard:|tui-|$)/;
const LOCAL_CHANNELS = ["", "webchat", "cli"];

/**
 * Returns the memory scope of a turn. A group has one scope, and a direct message uses its sender's. A turn
 * that cannot be traced to a person, such as a subagent's or a timer's, might reply to anyone, so it gets
 * only the scope of its own session.
 */
export function turnScope(context: TurnContext, config: unknown): string {
  const key = shortSessionKey(context);
  if (GROUP_KEY.test(key)) return scopeName(key);
  const channel = (context.channel ?? context.messageChannel ?? "").toLowerCase();
  const sender = senderOf(context);
  if (LOCAL_CHANNELS.includes(channel))
    return LOCAL_KEY.test(key) && isTypedByOperator(context) ? OWNERS_SCOPE : scopeName(`session:${key}`);
  if (!sender) return scopeName(`session:${key}`);
  if (isOwner(config, channel, sender)) return OWNERS_SCOPE;
  const account = context.accountId ?? context.agentAccountId ?? "default";
  return scopeName(`${channel}:${account}:direct:${sender}`);
}

/**
 * Returns the memory scope of a tool call. A tool is not told what started its turn, so this requires
 * `senderIsOwner`. OpenClaw sets that for the command line and the Control UI, but not for a timer or a
 * webhook, which can be configured to run in the main session.
 */
export function toolCallScope(context: TurnContext, config: unknown): string {
  return turnScope({ ...context, senderIsOwner: context.senderIsOwner === true }, config);
}

/**
 * True if earlier turns may be from other people. By default OpenClaw puts all direct messages in one
 * conversation.
 */
export function hasOtherSenders(context: TurnContext): boolean {
  const key = shortSessionKey(context);
  return senderOf(context) !== undefined && !GROUP_KEY.test(key) && !DIRECT_KEY.test(key);
}

function shortSessionKey({ sessionKey = "" }: TurnContext): string {
  return sessionKey.replace(/^agent:[^:]+:/, "");
}

/** Hooks and tools receive the sender's id under different names. */
function senderOf({ senderId, requesterSenderId }: TurnContext): string | undefined {
  return (senderId ?? requesterSenderId)?.trim() || undefined;
}

function isTypedByOperator({ trigger = "user", inputProvenance, senderIsOwner }: TurnContext): boolean {
  const isTyped =
    ["user", "manual"].includes(trigger) && (inputProvenance?.kind ?? "external_user") === "external_user";
  return isTyped && senderIsOwner !== false;
}

/**
 * Looks the sender up in OpenClaw's list of owners, since hooks are not told. A wildcard there matches
 * nobody.
 */
function isOwner(config: unknown, channel: string, sender: string): boolean {
  const owners: unknown = Object(Object(config).commands).ownerAllowFrom;
  // On some channels people choose their own ids. An id such as `telegram:1` must not match an owner on
  // another channel.
  const names = [`${channel}:${sender}`, ...(/^(?:\*$|[a-z][\w-]*:)/i.test(sender) ? [] : [sender])];
  return Array.isArray(owners) && owners.some((owner) => names.includes(String(owner).trim()));
}

/**
 * Makes a scope name. Different texts get different names: a slash, which would end the scope, is escaped,
 * and a long name is replaced by its hash.
 */
function scopeName(text: string): string {
  const name = text.replace(/[%/]/g, encodeURIComponent);
  return name.length <= SCOPE_CHARACTERS_MAX ? name : hash("sha256", text);
}
