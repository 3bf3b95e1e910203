import { messageWithHint } from "../../base/errors.js";
import { rejectNewerVersion } from "../../base/stored.js";
import { checkMessage } from "../capture.js";
import { DID_KEY } from "../custody/did.js";
import type { Message, Provenance } from "../model.js";
import type { ExternalMemory } from "./importer.js";
import { unreadableError } from "./importer.js";

/** A smaller timestamp is read as seconds, because as milliseconds it would be before March 1973. */
const MILLISECONDS_MIN = 1e11;

type Fields = Record<string, unknown>;

/**
 * Parses JSON Lines or a single JSON value. Each entry is either a message or a conversation with `messages`.
 */
export function parseChat(text: string, path: string, defaultSession: string): ExternalMemory[] {
  const all: (ExternalMemory & { messages: Message[] })[] = [];
  let open: (typeof all)[number] | undefined;
  for (const [place, entry] of parseEntries(text, path)) {
    try {
      const fields = requireObject(entry);
      if (fields.format === "lorica-token")
        throw new Error("it is a token, which is imported with --token FILE");
      const session = parseSession(fields);
      if (Array.isArray(fields.messages)) {
        const { cid, supersedes, expires } = fields as Partial<ExternalMemory>;
        if (cid) rejectNewerVersion("this export", fields.version);
        all.push({
          cid,
          session: session ?? (cid ? undefined : defaultSession), // An exported memory gets no default session.
          supersedes,
          expires: inMilliseconds(expires),
          from: parseProvenance(fields.from),
          messages: fields.messages.flatMap(parseMessage),
        });
        open = undefined;
      } else if (!isBookkeeping(fields)) {
        if (open?.session !== (session ?? defaultSession)) {
          open = { session: session ?? defaultSession, messages: [] };
          all.push(open);
        }
        // An agent's transcript wraps each message in an event, which carries the timestamp.
        open.messages.push(
          ...parseMessage(typeof fields.message === "object" ? { ...fields, ...fields.message } : fields),
        );
      }
    } catch (error) {
      throw unreadableError(path, `${place}: ${messageWithHint(error)}`);
    }
  }
  return all;
}

function parseEntries(text: string, path: string): [place: string, entry: unknown][] {
  try {
    return [JSON.parse(text)].flat().map((entry, index) => [`entry ${index + 1}`, entry]);
  } catch {
    if (text.trimStart().startsWith("["))
      throw unreadableError(path, "it starts with [ but is not a valid JSON array");
  }
  return text.split("\n").flatMap((line, index): [string, unknown][] => {
    try {
      return line.trim() === "" ? [] : [[`line ${index + 1}`, JSON.parse(line.trim())]];
    } catch {
      // The parser's message would quote private text.
      throw unreadableError(path, `line ${index + 1} is not JSON`);
    }
  });
}

function requireObject(entry: unknown): Fields {
  if (typeof entry === "object" && entry !== null && !Array.isArray(entry)) return entry as Fields;
  throw new Error("it is not a JSON object");
}

/** True for a transcript event that contains no message. */
function isBookkeeping(fields: Fields): boolean {
  return typeof fields.type === "string" && (fields.role ?? fields.message ?? fields.text) === undefined;
}

/** Reads who shared a memory, so that it is still marked as untrusted after an export and import. */
function parseProvenance(from: unknown): Provenance | undefined {
  const { id, cid } = (from ?? {}) as Fields;
  return typeof id === "string" && DID_KEY.test(id) ? { id, cid: String(cid).slice(0, 100) } : undefined;
}

function inMilliseconds<Time>(time: Time): Time | number {
  return typeof time === "number" && time < MILLISECONDS_MIN ? time * 1000 : time;
}

function parseSession(fields: Fields): string | undefined {
  const session = fields.session ?? fields.session_id ?? fields.sessionId ?? fields.conversation_id;
  return typeof session === "number" ? String(session) : ((session ?? undefined) as string | undefined);
}

function parseMessage(entry: unknown): Message[] {
  const {
    id,
    role,
    name,
    time,
    timestamp,
    created_at: createdAt,
    content,
    text,
    tool_calls: calls,
  } = requireObject(entry);
  const body = content ?? text ?? (calls || content === null ? "" : undefined);
  if (role === undefined || body === undefined) throw new Error("a message needs a `role` and a `content`");
  const when = time ?? timestamp ?? createdAt ?? undefined;
  const message = {
    id: id ?? undefined,
    role,
    name,
    time: inMilliseconds(when),
    content: Array.isArray(body)
      ? body.flatMap((part) => (typeof part === "string" ? part : (part?.text ?? []))).join("\n")
      : body,
  } as Message;
  checkMessage(message, "the message");
  return message.content.trim() === "" ? [] : [message];
}
