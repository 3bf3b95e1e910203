import { hash } from "node:crypto";
import { join } from "node:path";
import { writeDurably } from "../../../base/files.js";
import { redactText } from "../../../base/secrets.js";
import { SerialQueue } from "../../../base/serial-queue.js";
import { readStored } from "../../../base/stored.js";
import type { HostClient } from "../../../warden/client/host-client.js";
import { type PluginSettings, SUMMARY_CHARACTERS } from "./settings.js";
import { MEMORY_TOOL_NAMES } from "./tools.js";

/** The format of the file that records how far a conversation has been saved. */
const PROGRESS_FILE = {
  version: 1,
  code: "HOST_CONFIG_INVALID",
  remedy: "remove it, and that conversation is saved again",
} as const;
/** Below the size limits of both a memory and a message on the uplink. */
const BATCH_BYTES_MAX = 950_000;
const CUT_MARK = "... [truncated]";

/** One of OpenClaw's messages. */
interface HostMessage {
  readonly role?: unknown;
  readonly content?: unknown;
  readonly toolName?: unknown;
  readonly timestamp?: unknown;
}

/** Where a turn is saved. */
interface Destination {
  readonly session: string | undefined;
  readonly scope: string;
  /** If true, only the last turn is known to belong in `scope`. */
  readonly hasOtherSenders: boolean;
}

interface SavedMessage {
  readonly role: string;
  readonly name: string | undefined;
  readonly time: string | undefined;
  readonly content: string;
}

/**
 * Saves the new messages of a conversation to memory. Progress is kept in a file, because each turn may run
 * in a new process. Asking the vault what it already has would instead save forgotten memories again.
 */
export class ConversationSaver {
  readonly #saving = new SerialQueue();

  constructor(
    private readonly settings: Pick<PluginSettings, "captureStrategy" | "maxMessageChars">,
    private readonly folder: string,
  ) {}

  /** Saves are queued, because OpenClaw starts the next turn without waiting for this one. */
  save(client: HostClient, place: Destination, messages: readonly unknown[]): Promise<void> {
    const entries: HostMessage[] = messages.map((message) => Object(message));
    return this.#saving.run(() => this.#save(client, place, entries));
  }

  async #save(
    client: HostClient,
    { session, scope, hasOtherSenders }: Destination,
    entries: readonly HostMessage[],
  ): Promise<void> {
    const mark = join(this.folder, "saved", `${hash("sha256", session ?? "")}.json`);
    const saved = this.#choose(
      entries,
      readStored<{ until: string }>(mark, PROGRESS_FILE)?.until,
      hasOtherSenders,
    );
    for (const messages of batchesOf(saved)) {
      await client.memory("add", { session, scope, messages });
      const time = messages.at(-1)?.time;
      if (time) writeDurably(mark, JSON.stringify({ version: PROGRESS_FILE.version, until: time }));
    }
  }

  #choose(
    entries: readonly HostMessage[],
    savedUntil: string | undefined,
    hasOtherSenders: boolean,
  ): SavedMessage[] {
    const { captureStrategy, maxMessageChars } = this.settings;
    const turn = Math.max(
      0,
      entries.findLastIndex(({ role }) => role === "user"),
    );
    const unsaved = firstUnsaved(entries.map(timeOf), savedUntil, turn);
    const saved = entries
      .slice(captureStrategy === "full" && !hasOtherSenders ? unsaved : Math.max(unsaved, turn))
      .flatMap(extractText);
    if (captureStrategy === "full") return saved.map((each) => truncate(each, maxMessageChars));
    const spoken = saved.filter(({ role }) => role !== "toolResult");
    if (captureStrategy === "last_turn") return spoken.map((each) => truncate(each, maxMessageChars));
    return spoken
      .filter(({ role }, index) => role === "user" || index === spoken.length - 1)
      .map((each) => truncate(each, Math.min(maxMessageChars, SUMMARY_CHARACTERS)));
  }
}

/**
 * Returns the index of the first unsaved message. It goes by position where possible, since a message sent
 * during a turn has an earlier time than that turn's end.
 */
function firstUnsaved(
  times: readonly (string | undefined)[],
  savedUntil: string | undefined,
  turn: number,
): number {
  if (savedUntil === undefined) return 0;
  const last = times.lastIndexOf(savedUntil);
  if (last >= 0) return last + 1;
  // OpenClaw's compaction has removed that message.
  const later = times.findIndex((time) => time !== undefined && time > savedUntil);
  return later < 0 ? turn : Math.min(later, turn);
}

function timeOf({ timestamp }: HostMessage): string | undefined {
  const isTime = typeof timestamp === "number" || typeof timestamp === "string";
  return (isTime && new Date(timestamp).toJSON()) || undefined;
}

/**
 * Extracts the text to save. It leaves out reasoning, images, OpenClaw's own notes, and the results of memory
 * tools.
 */
function extractText(entry: HostMessage): SavedMessage[] {
  const { role, content, toolName } = entry;
  if (role !== "user" && role !== "assistant" && role !== "toolResult") return [];
  const name = typeof toolName === "string" ? toolName.slice(0, 256) || undefined : undefined;
  if (name && MEMORY_TOOL_NAMES.includes(name)) return [];
  const parts = Array.isArray(content)
    ? content.map((part) => part?.type === "text" && part.text)
    : [content];
  const text = parts.filter((part) => typeof part === "string").join("\n");
  return text.trim() === "" ? [] : [{ role, name, time: timeOf(entry), content: text }];
}

/**
 * Truncates a message. Half a secret would not be recognised, so it is redacted first and a split word is
 * dropped.
 */
function truncate(saved: SavedMessage, characters: number): SavedMessage {
  if (saved.content.length <= characters) return saved;
  const text = redactText(saved.content.slice(0, characters + 10_000), []);
  const start = text.slice(0, characters).replace(/(?<!\w)\w{1,100}$|[\ud800-\udbff]$/, "");
  return { ...saved, content: start.trimEnd() + CUT_MARK };
}

function batchesOf(saved: readonly SavedMessage[]): SavedMessage[][] {
  const batches: SavedMessage[][] = [];
  let remaining = 0;
  for (const each of saved) {
    const bytes = Buffer.byteLength(JSON.stringify(each)) + 64; // The vault adds an id, and perhaps a time.
    if (bytes > remaining) {
      batches.push([]);
      remaining = BATCH_BYTES_MAX;
    }
    batches.at(-1)?.push(each);
    remaining -= bytes;
  }
  return batches;
}
