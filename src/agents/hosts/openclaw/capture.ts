import { hash } from "node:crypto";
import { join } from "node:path";
import { writeDurably } from "../../../base/files.js";
import { redactText } from "../../../base/secrets.js";
import { readStored } from "../../../base/stored.js";
import type { HostLine } from "../../../warden/client/host-line.js";
import { type Settings, SUMMARY_CHARACTERS } from "./settings.js";
import { TOOL_NAMES } from "./tools.js";

/** Under the limits of a memory and of a message on the uplink. */
const MARK = {
  version: 1,
  code: "HOST_CONFIG_INVALID",
  cure: "remove it, and that conversation is saved again",
} as const;
const BATCH_BYTES_MAX = 950_000;
const CUT_MARK = "... [truncated]";

/** One of OpenClaw's messages. */
interface Entry {
  readonly role?: unknown;
  readonly content?: unknown;
  readonly toolName?: unknown;
  readonly timestamp?: unknown;
}

/** Where a turn is saved. */
interface Place {
  readonly session: string | undefined;
  readonly scope: string;
  /** If so, only the last turn is known to belong in `scope`. */
  readonly hasOtherSenders: boolean;
}

interface Said {
  readonly role: string;
  readonly name: string | undefined;
  readonly time: string | undefined;
  readonly content: string;
}

/**
 * Saves what is new in a conversation. How far each was saved is marked in a file, since a turn may be a process of
 * its own. Asking the vault instead would bring back what was forgotten.
 */
export class Capture {
  #saving: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly settings: Pick<Settings, "captureStrategy" | "maxMessageChars">,
    private readonly folder: string,
  ) {}

  /** One at a time: OpenClaw starts the next turn without waiting. */
  save(line: HostLine, place: Place, messages: readonly unknown[]): Promise<void> {
    const entries: Entry[] = messages.map((message) => Object(message));
    const done = this.#saving.then(() => this.#save(line, place, entries));
    this.#saving = done.catch(() => {});
    return done;
  }

  async #save(
    line: HostLine,
    { session, scope, hasOtherSenders }: Place,
    entries: readonly Entry[],
  ): Promise<void> {
    const mark = join(this.folder, "saved", `${hash("sha256", session ?? "")}.json`);
    const said = this.#choose(entries, readStored<{ until: string }>(mark, MARK)?.until, hasOtherSenders);
    for (const messages of batchesOf(said)) {
      await line.memory("add", { session, scope, messages });
      const time = messages.at(-1)?.time;
      if (time) writeDurably(mark, JSON.stringify({ version: MARK.version, until: time }));
    }
  }

  #choose(entries: readonly Entry[], savedUntil: string | undefined, hasOtherSenders: boolean): Said[] {
    const { captureStrategy, maxMessageChars } = this.settings;
    const turn = Math.max(
      0,
      entries.findLastIndex(({ role }) => role === "user"),
    );
    const unsaved = firstUnsaved(entries.map(timeOf), savedUntil, turn);
    const said = entries
      .slice(captureStrategy === "full" && !hasOtherSenders ? unsaved : Math.max(unsaved, turn))
      .flatMap(saidIn);
    if (captureStrategy === "full") return said.map((each) => cut(each, maxMessageChars));
    const spoken = said.filter(({ role }) => role !== "toolResult");
    if (captureStrategy === "last_turn") return spoken.map((each) => cut(each, maxMessageChars));
    return spoken
      .filter(({ role }, index) => role === "user" || index === spoken.length - 1)
      .map((each) => cut(each, Math.min(maxMessageChars, SUMMARY_CHARACTERS)));
  }
}

/** By place where it can be: a message that was sent during a turn is older than that turn's end. */
function firstUnsaved(
  times: readonly (string | undefined)[],
  savedUntil: string | undefined,
  turn: number,
): number {
  if (savedUntil === undefined) return 0;
  const last = times.lastIndexOf(savedUntil);
  if (last >= 0) return last + 1;
  // Compaction has taken that message out.
  const later = times.findIndex((time) => time !== undefined && time > savedUntil);
  return later < 0 ? turn : Math.min(later, turn);
}

function timeOf({ timestamp }: Entry): string | undefined {
  const isTime = typeof timestamp === "number" || typeof timestamp === "string";
  return (isTime && new Date(timestamp).toJSON()) || undefined;
}

/** Text alone: no thinking, images or notes of OpenClaw's own, and nothing that came out of the memory. */
function saidIn(entry: Entry): Said[] {
  const { role, content, toolName } = entry;
  if (role !== "user" && role !== "assistant" && role !== "toolResult") return [];
  const name = typeof toolName === "string" ? toolName.slice(0, 256) || undefined : undefined;
  if (name && TOOL_NAMES.includes(name)) return [];
  const parts = Array.isArray(content)
    ? content.map((part) => part?.type === "text" && part.text)
    : [content];
  const text = parts.filter((part) => typeof part === "string").join("\n");
  return text.trim() === "" ? [] : [{ role, name, time: timeOf(entry), content: text }];
}

/** Half a secret would no longer be recognised, so secrets go first, and a word that is cut goes whole. */
function cut(said: Said, characters: number): Said {
  if (said.content.length <= characters) return said;
  const text = redactText(said.content.slice(0, characters + 10_000), []);
  const start = text.slice(0, characters).replace(/(?<!\w)\w{1,100}$|[\ud800-\udbff]$/, "");
  return { ...said, content: start.trimEnd() + CUT_MARK };
}

function batchesOf(said: readonly Said[]): Said[][] {
  const batches: Said[][] = [];
  let room = 0;
  for (const each of said) {
    const bytes = Buffer.byteLength(JSON.stringify(each)) + 64; // The vault adds an id, and perhaps a time.
    if (bytes > room) {
      batches.push([]);
      room = BATCH_BYTES_MAX;
    }
    batches.at(-1)?.push(each);
    room -= bytes;
  }
  return batches;
}
