// Whose memories a turn may see and add to. It follows from what OpenClaw says of the turn, and never from the model.
import { hash } from "node:crypto";
import type { Context } from "./api.js";

/** Holds what the owner said, what was imported, and all that version 0.1 saved. */
const OWNERS_SCOPE = "";
const SCOPE_CHARACTERS_MAX = 120;
/** After `agent:ID:`. With the default settings each group, channel and thread has a session of its own. */
const GROUP_KEY = /^[^:]+:(?:[^:]+:)?(?:group|channel):/;
const DIRECT_KEY = /(?:^|:)direct:/;
/** The sessions of the command line and the Control UI, which only an operator of the gateway can reach. */
const LOCAL_KEY = /^(?:main$|global$|explicit:|dashboard:|tui-|$)/;
const LOCAL_CHANNELS = ["", "webchat", "cli"];

/**
 * A group's memories are the group's, and a direct message's are its sender's. A turn that cannot be traced to a person,
 * such as a subagent's or a timer's, may answer to anyone, so it has only the memories of its own session.
 */
export function scopeOf(context: Context, config: unknown): string {
  const key = keyOf(context);
  if (GROUP_KEY.test(key)) return nameOf(key);
  const channel = (context.channel ?? context.messageChannel ?? "").toLowerCase();
  const sender = senderOf(context);
  if (LOCAL_CHANNELS.includes(channel))
    return LOCAL_KEY.test(key) && isOperators(context) ? OWNERS_SCOPE : nameOf(`session:${key}`);
  if (!sender) return nameOf(`session:${key}`);
  if (isOwner(config, channel, sender)) return OWNERS_SCOPE;
  const account = context.accountId ?? context.agentAccountId ?? "default";
  return nameOf(`${channel}:${account}:direct:${sender}`);
}

/**
 * A tool is not told what started its turn. OpenClaw says `senderIsOwner` for the command line and the Control UI, and
 * leaves it out for a timer or a webhook, which can be set to run in the main session.
 */
export function toolScopeOf(context: Context, config: unknown): string {
  return scopeOf({ ...context, senderIsOwner: context.senderIsOwner === true }, config);
}

/** Whether the conversation's earlier turns may be somebody else's. By default OpenClaw puts all direct messages in one. */
export function hasOtherSenders(context: Context): boolean {
  const key = keyOf(context);
  return senderOf(context) !== undefined && !GROUP_KEY.test(key) && !DIRECT_KEY.test(key);
}

function keyOf({ sessionKey = "" }: Context): string {
  return sessionKey.replace(/^agent:[^:]+:/, "");
}

/** Hooks and tools have different names for it. */
function senderOf({ senderId, requesterSenderId }: Context): string | undefined {
  return (senderId ?? requesterSenderId)?.trim() || undefined;
}

function isOperators({ trigger = "user", inputProvenance, senderIsOwner }: Context): boolean {
  const isTyped =
    ["user", "manual"].includes(trigger) && (inputProvenance?.kind ?? "external_user") === "external_user";
  return isTyped && senderIsOwner !== false;
}

/** By OpenClaw's own list, since its hooks are not told. A wildcard there names nobody. */
function isOwner(config: unknown, channel: string, sender: string): boolean {
  const owners: unknown = Object(Object(config).commands).ownerAllowFrom;
  // On some channels people choose their ids, and one such as `telegram:1` must not pass for another channel's.
  const names = [`${channel}:${sender}`, ...(/^(?:\*$|[a-z][\w-]*:)/i.test(sender) ? [] : [sender])];
  return Array.isArray(owners) && owners.some((owner) => names.includes(String(owner).trim()));
}

/** Two names never become one: a slash, which ends a scope, is escaped, and a long name is replaced by its hash. */
function nameOf(text: string): string {
  const name = text.replace(/[%/]/g, encodeURIComponent);
  return name.length <= SCOPE_CHARACTERS_MAX ? name : hash("sha256", text);
}
