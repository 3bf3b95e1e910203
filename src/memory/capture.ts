// Validates and redacts a memory before it is stored.
import { types } from "node:util";
import { LoricaError } from "../base/errors.js";
import { redactText, secretValues } from "../base/secrets.js";
import { canonicalTime } from "../record/capsule/model.js";
import type { ConversationContent, Message, NewMemory, StoredMessage } from "./model.js";
import { removeRecalledBlocks } from "./prompt-tags.js";

export const CONTENT_BYTES_MAX = 1_000_000; // With its header, a block then fits IPFS's limit of 1 MiB.
export const LABEL_CHARACTERS_MAX = 256;
/** Matches a Solana secret key, either as the byte array of a wallet file or in Base58. */
const WALLET_SECRET =
  /\[(?:\s{0,8}\d{1,3}\s{0,8},){63}\s{0,8}\d{1,3}\s{0,8}\]|(?<![A-Za-z0-9])[1-9A-HJ-NP-Za-km-z]{87,88}(?![A-Za-z0-9])/g;

declare const CAPTURED: unique symbol;
/**
 * Content that has passed through `capture`. The vault stores no other messages, so none can skip redaction.
 */
export type Captured = ConversationContent & { readonly [CAPTURED]: true };

let knownSecrets: string[] | undefined;

export function invalidMemoryError(message: string, hint?: string): LoricaError {
  return new LoricaError("MEMORY_INVALID", message, hint);
}

/** Parses a time, reading text without a zone as UTC. `what` names the value in the error message. */
export function parseTimeMs(time: Date | string | number, what: string): number {
  const given = typeof time === "string" ? normalizeTime(time) : time;
  const isReadable = typeof given === "string" || typeof given === "number" || types.isDate(given);
  const ms = isReadable ? new Date(given).getTime() : Number.NaN;
  if (Number.isNaN(ms))
    throw invalidMemoryError(`${what} is not a time`, "write one such as 2026-05-01T09:30:00Z");
  return ms;
}

function normalizeTime(text: string): string | undefined {
  const [, day, clock = "00:00", seconds = ":00", zone = "Z"] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)?)? ?(Z|[+-]\d\d:?\d\d)?$/.exec(text.trim()) ?? [];
  return canonicalTime(`${day}T${clock}${seconds}${zone.replace(/(?<=\d\d)(?=\d\d)/, ":")}`);
}

/** Validates a new memory, redacts secrets, and removes text that was itself recalled from memory. */
export function capture({ session, messages, supersedes = [] }: NewMemory): Captured {
  if (!Array.isArray(messages)) throw invalidMemoryError("a memory needs a list of messages");
  // Check the length first, so that no time is spent on redacting an oversized text.
  requireWithinLimit(messages.reduce((sum, message) => sum + (message?.content?.length ?? 0), 0));
  const content: ConversationContent = {
    kind: "messages",
    ...(isGiven(session) && { session: requireLabel(session, "the session") }),
    supersedes: [supersedes].flat(),
    messages: messages.map(captureMessage).filter((message) => message.content.trim() !== ""),
  };
  requireWithinLimit(Buffer.byteLength(JSON.stringify(content)));
  if (content.messages.length === 0)
    throw new LoricaError("MEMORY_EMPTY", "there is no new text to remember");
  return content as Captured; // The only place where this type is made.
}

/**
 * Changes the session or the superseded CIDs. The messages stay as they are, so they need no second
 * redaction.
 */
export function amendCaptured(
  content: Captured,
  {
    session,
    supersedes = content.supersedes,
  }: Pick<NewMemory, "session"> & { supersedes?: readonly string[] },
): Captured {
  const amended = {
    ...content,
    supersedes,
    ...(isGiven(session) && { session: requireLabel(session, "the session") }),
  };
  requireWithinLimit(Buffer.byteLength(JSON.stringify(amended)));
  return amended;
}

function requireWithinLimit(bytes: number): void {
  if (bytes > CONTENT_BYTES_MAX)
    throw invalidMemoryError(
      `a memory holds at most ${CONTENT_BYTES_MAX} bytes`,
      "add it in parts, under one session",
    );
}

function captureMessage(given: Message, index: number): StoredMessage {
  const message = checkMessage({ ...given, id: given?.id ?? String(index) }, `message ${index + 1}`);
  knownSecrets ??= secretValues(process.env);
  const text = removeRecalledBlocks(message.content).toWellFormed();
  return { ...message, content: redactText(text, knownSecrets).replace(WALLET_SECRET, "[redacted]") };
}

/** Validates a message and fills in its defaults. It does not redact. */
export function checkMessage({ id = "0", role, name, time, content }: Message, what: string): StoredMessage {
  if (typeof content !== "string") throw invalidMemoryError(`the content of ${what} is not text`);
  return {
    id: requireLabel(typeof id === "number" ? String(id) : id, `the id of ${what}`),
    role: requireLabel(role, `the role of ${what}`),
    ...(isGiven(name) && { name: requireLabel(name, `the name of ${what}`) }),
    time: new Date(parseTimeMs(time ?? Date.now(), `the time of ${what}`)).toISOString(),
    content,
  };
}

function isGiven(value: unknown): boolean {
  return value !== undefined && value !== null && value !== "";
}

function requireLabel(value: unknown, what: string): string {
  if (typeof value === "string" && value !== "" && value.length <= LABEL_CHARACTERS_MAX)
    return value.toWellFormed();
  throw invalidMemoryError(`${what} must be text of 1 to ${LABEL_CHARACTERS_MAX} characters`);
}
