import { messageWithHint } from "../../base/errors.js";
import { refuseLater } from "../../base/stored.js";
import { checkMessage } from "../capture.js";
import { DID_KEY } from "../custody/did.js";
import type { Message, Provenance } from "../model.js";
import type { ExternalMemory } from "./importer.js";
import { unreadableError } from "./importer.js";

/** Smaller times are in seconds: as milliseconds they would be before March 1973. */
const MILLISECONDS_MIN = 1e11;

type Fields = Record<string, unknown>;

/** JSON Lines or one JSON value. Each entry is a message, or a conversation with `messages`. */
export function parseChat(text: string, path: string, defaultSession: string): ExternalMemory[] {
  const all: (ExternalMemory & { messages: Message[] })[] = [];
  let open: (typeof all)[number] | undefined;
  for (const [place, entry] of entriesOf(text, path)) {
    try {
      const fields = fieldsOf(entry);
      if (fields.format === "lorica-token")
        throw new Error("it is a token, which is imported with --token FILE");
      const session = sessionOf(fields);
      if (Array.isArray(fields.messages)) {
        const { cid, supersedes, expires } = fields as Partial<ExternalMemory>;
        if (cid) refuseLater("this export", fields.version);
        all.push({
          cid,
          session: session ?? (cid ? undefined : defaultSession), // An exported memory stays as it was.
          supersedes,
          expires: inMilliseconds(expires),
          from: provenanceOf(fields.from),
          messages: fields.messages.flatMap(messageOf),
        });
        open = undefined;
      } else if (!isBookkeeping(fields)) {
        if (open?.session !== (session ?? defaultSession)) {
          open = { session: session ?? defaultSession, messages: [] };
          all.push(open);
        }
        // A transcript wraps each message in an event, which has its time.
        open.messages.push(
          ...messageOf(typeof fields.message === "object" ? { ...fields, ...fields.message } : fields),
        );
      }
    } catch (error) {
      throw unreadableError(path, `${place}: ${messageWithHint(error)}`);
    }
  }
  return all;
}

function entriesOf(text: string, path: string): [place: string, entry: unknown][] {
  try {
    return [JSON.parse(text)].flat().map((entry, index) => [`entry ${index + 1}`, entry]);
  } catch {
    if (text.trimStart().startsWith("["))
      throw unreadableError(path, "it starts as a JSON array, and is not one");
  }
  return text.split("\n").flatMap((line, index): [string, unknown][] => {
    try {
      return line.trim() === "" ? [] : [[`line ${index + 1}`, JSON.parse(line.trim())]];
    } catch {
      throw unreadableError(path, `line ${index + 1} is not JSON`); // The parser's message would quote private text.
    }
  });
}

function fieldsOf(entry: unknown): Fields {
  if (typeof entry === "object" && entry !== null && !Array.isArray(entry)) return entry as Fields;
  throw new Error("it is not a JSON object");
}

/** An event of a transcript in which nobody says anything. */
function isBookkeeping(fields: Fields): boolean {
  return typeof fields.type === "string" && (fields.role ?? fields.message ?? fields.text) === undefined;
}

/** What was shared stays marked, through an export and back. */
function provenanceOf(from: unknown): Provenance | undefined {
  const { id, cid } = (from ?? {}) as Fields;
  return typeof id === "string" && DID_KEY.test(id) ? { id, cid: String(cid).slice(0, 100) } : undefined;
}

function inMilliseconds<Time>(time: Time): Time | number {
  return typeof time === "number" && time < MILLISECONDS_MIN ? time * 1000 : time;
}

function sessionOf(fields: Fields): string | undefined {
  const session = fields.session ?? fields.session_id ?? fields.sessionId ?? fields.conversation_id;
  return typeof session === "number" ? String(session) : ((session ?? undefined) as string | undefined);
}

function messageOf(entry: unknown): Message[] {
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
  } = fieldsOf(entry);
  const said = content ?? text ?? (calls || content === null ? "" : undefined);
  if (role === undefined || said === undefined) throw new Error("a message needs a `role` and a `content`");
  const when = time ?? timestamp ?? createdAt ?? undefined;
  const message = {
    id: id ?? undefined,
    role,
    name,
    time: inMilliseconds(when),
    content: Array.isArray(said)
      ? said.flatMap((part) => (typeof part === "string" ? part : (part?.text ?? []))).join("\n")
      : said,
  } as Message;
  checkMessage(message, "the message");
  return message.content.trim() === "" ? [] : [message];
}
